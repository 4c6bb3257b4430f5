"""One replication on the reference memory, beside the same one on the light store."""

import tempfile
import time
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from engramgate.sims.model.network import Extensions, run_model
from engramgate.sims.model.substrate_memory import SubstrateMemory
from engramgate.sims.model.world import World


@dataclass(frozen=True)
class SubstrateRun:
    """Replication 0 on the reference memory. Chroma's search is approximate, so it may differ.

    It is `verified` if every log verifies and the citation notices match the citations made.
    `leaks` counts the times that a tenant was served another's private engram.
    """

    tenants: int
    engrams: int
    entries: int
    searches: int
    citations: int
    leaks: int
    verified: bool
    chroma_collections: int
    thresholds: dict[str, int | None]
    light_thresholds: dict[str, int | None]
    seconds: float

    @property
    def is_sound(self) -> bool:
        return self.verified and not self.leaks

    def summary(self) -> dict[str, Any]:
        return {key: value for key, value in asdict(self).items() if key != "seconds"}


def run_on_substrate(world: World, extensions: Extensions | None = None) -> SubstrateRun:
    """Each search leaves a note, so that there are citations to check in any scenario."""
    light = run_model(world, None, extensions, notes=True)
    started = time.perf_counter()
    # Above any tenant's own size, so that Chroma serves the public audience and no other.
    exact_limit = max([20, *Counter(each.tenant for each in light.engrams).values()])
    with tempfile.TemporaryDirectory(prefix="engramgate-") as folder:
        memory = SubstrateMemory(world.material, Path(folder), exact_limit)
        with memory.store:
            run = run_model(world, memory, extensions, notes=True)
            citations = memory.citations()
            verified, entries = memory.verify()
        collections = len(list(Path(folder).glob("index/*/*/header.bin")))
    return SubstrateRun(
        tenants=run.tenants,
        engrams=len(run.engrams),
        entries=entries,
        searches=run.searches,
        citations=citations,
        leaks=run.leaks,
        verified=verified and citations == run.citations,
        chroma_collections=collections,
        thresholds=run.thresholds,
        light_thresholds=light.thresholds,
        seconds=round(time.perf_counter() - started, 2),
    )
