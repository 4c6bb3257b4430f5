"""Many replications on the light store, and the first of them again on the real substrate."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import msgspec
import numpy as np
import pandas as pd

from engramgate import __version__
from engramgate.errors import InputError
from engramgate.sims.material import Material, Progress, load_material
from engramgate.sims.model.network import run_model
from engramgate.sims.model.substrate_memory import SubstrateMemory
from engramgate.sims.model.trace import THRESHOLDS
from engramgate.sims.model.world import World
from engramgate.sims.scenario import Scenario
from engramgate.sims.statistics import median_threshold
from engramgate.sims.usefulness.architectures import compare_architectures
from engramgate.sims.usefulness.lift import measure_lift

FORMAT_VERSION = 1
MAX_REPLICATIONS = 10_000
_BATCH = 5


@dataclass(frozen=True)
class SubstrateRun:
    """Replication 0 on the real substrate. Chroma's search is approximate, so it may differ."""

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


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Tidy tables from the light store, each with a `replication` column."""

    scenario: Scenario
    material: Material
    seed: int
    replications: int
    thresholds: pd.DataFrame
    curves: pd.DataFrame
    lift: pd.DataFrame
    architectures: pd.DataFrame
    substrate: SubstrateRun

    def __repr__(self) -> str:
        return f"Study({self.replications} replications on {self.material.name}, seed {self.seed})"

    def summary(self) -> dict[str, Any]:
        """What summary.json holds. It is the same for a seed, whatever the number of workers."""
        material = self.material
        summary: dict[str, Any] = {"format_version": FORMAT_VERSION}
        for name in THRESHOLDS:
            runs = self.thresholds.loc[self.thresholds["threshold"] == name, "tenants"]
            found = median_threshold(None if pd.isna(run) else int(run) for run in runs)
            detector, which = name.split(".")
            summary.setdefault(detector, {})[which] = found | {
                "censored_runs": int(runs.isna().sum())
            }
        return summary | {
            "lift": self._lift(carried=True),
            "lift_without_full_carry_over": self._lift(carried=False),
            "architectures": _means(self.architectures, ["architecture", "tenants"]),
            "substrate": {k: v for k, v in asdict(self.substrate).items() if k != "seconds"},
            "scenario": msgspec.structs.asdict(self.scenario),
            "corpus": {
                "name": material.name,
                "synthetic": material.synthetic,
                "embedder": material.embedder,
                "texts": len(material.texts),
                "set_aside": material.set_aside,
                "labels": len(material.label_names),
                "tau": round(material.tau, 4),
            },
            "replications": self.replications,
            "seed": self.seed,
            "engramgate": __version__,
        }

    def _lift(self, *, carried: bool) -> list[dict[str, Any]]:
        if self.lift.empty:
            return []
        rows = self.lift[(self.lift["carry_over"] == 1) == carried]
        return _means(rows, ["tenants", "own_engrams", "carry_over"])


def _means(table: pd.DataFrame, keys: list[str]) -> list[dict[str, Any]]:
    if table.empty:
        return []
    means = table.drop(columns="replication").groupby(keys, sort=False).mean().round(4)
    records: list[dict[str, Any]] = msgspec.json.decode(
        means.reset_index().to_json(orient="records")
    )
    return records


class _Tables(NamedTuple):
    thresholds: pd.DataFrame
    curves: pd.DataFrame
    lift: pd.DataFrame
    architectures: pd.DataFrame


def simulate(
    scenario: Scenario | None = None,
    material: Material | None = None,
    *,
    replications: int = 200,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Study:
    """Without `material` the corpus is generated. `workers` defaults to one for each core."""
    if not 1 <= replications <= MAX_REPLICATIONS:
        raise InputError(f"replications must be from 1 to {MAX_REPLICATIONS}, not {replications}")
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    scenario = (scenario or Scenario()).replace()
    material = material or load_material(progress=progress)
    first = World(scenario, material, seed, 0)  # refuses what cannot run, before any worker starts
    batches = [range(replications)[at : at + _BATCH] for at in range(0, replications, _BATCH)]
    jobs = [joblib.delayed(run_on_substrate)(first)]
    jobs += [joblib.delayed(_replicate)(scenario, material, seed, batch) for batch in batches]
    done: dict[int, _Tables] = {}
    pool = joblib.Parallel(workers or -1, return_as="generator_unordered", batch_size=1)
    for finished, result in enumerate(pool(jobs), 1):
        if isinstance(result, SubstrateRun):
            substrate = result
        else:
            done |= result
        if progress:
            progress("simulating", finished, len(jobs))
    tables = zip(*(done[number] for number in range(replications)), strict=True)
    joined = _Tables(*(pd.concat(parts, ignore_index=True) for parts in tables))
    return Study(scenario, material, seed, replications, *joined, substrate)


def _replicate(
    scenario: Scenario, material: Material, seed: int, batch: range
) -> dict[int, _Tables]:
    return {number: _Tables(*_tables(World(scenario, material, seed, number))) for number in batch}


def _tables(world: World) -> Iterator[pd.DataFrame]:
    run = run_model(world)
    passages = pd.array(list(run.thresholds.values()), dtype="Int64")
    for table in (
        pd.DataFrame({"threshold": list(THRESHOLDS), "tenants": passages}),
        pd.DataFrame({"tenants": np.arange(1, len(run.looks) + 1)} | run.curve),
        pd.DataFrame(measure_lift(run)),
        pd.DataFrame(compare_architectures(run)),
    ):
        table.insert(0, "replication", world.replication)
        yield table


def run_on_substrate(world: World) -> SubstrateRun:
    started = time.perf_counter()
    # Above a tenant's own size, so that Chroma serves the public audience and few others.
    exact_limit = max(20, int(1.6 * world.scenario.writes_per_tenant))
    with tempfile.TemporaryDirectory(prefix="engramgate-") as folder:
        memory = SubstrateMemory(world.material, Path(folder), exact_limit)
        with memory.store:
            run = run_model(world, memory)
            citations = memory.citations()
            verified, entries = memory.verify()
        collections = len(list(Path(folder).glob("index/*/*/header.bin")))
    seconds = round(time.perf_counter() - started, 2)
    return SubstrateRun(
        tenants=len(run.mixes),
        engrams=len(run.engrams),
        entries=entries,
        searches=run.searches,
        citations=citations,
        leaks=run.leaks,
        verified=verified and citations == run.citations,
        chroma_collections=collections,
        thresholds=run.thresholds,
        light_thresholds=run_model(world).thresholds,
        seconds=seconds,
    )
