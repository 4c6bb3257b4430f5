"""The simulation's two detectors, on what a real store's tenants have published.

They get the network-public and world-public engrams of tenants that are opted in, in order of
publication. Tau comes from the reference or, without one, from the distinct public texts. A small
store, or one with a single topic, then sets it so high that it can hide a pattern.

Alpha holds for one run. A tenant whose window is still open votes on what it has, and its vote can
change by the next run.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Literal

import numpy as np

from engramgate.errors import InputError
from engramgate.sims.detection.balls import BLOCK, ball_threshold, edges, merge_balls
from engramgate.sims.detection.monitor import Anchors, Monitor, Sighting
from engramgate.sims.detection.reference import Reference, check_size
from engramgate.sims.material import Progress, Rows, embed_cached
from engramgate.substrate import Hit, Substrate
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.operator.published import Published
from engramgate.substrate.records import DAY_MS

FORMAT_VERSION = 1
EXAMPLES = 3
MAX_ENGRAMS = 50_000


@dataclass(frozen=True)
class Example:
    id: str
    text: str
    tenant: str
    author: str


@dataclass(frozen=True)
class Contributor:
    tenant: str
    tenant_qnft: str
    author: str
    author_qnft: str
    engrams: tuple[str, ...]


@dataclass(frozen=True)
class Pattern:
    """Overlapping balls, merged under the strongest, whose `status` this is.

    `evidence` is that ball's evidence as a multiple of its alarm level, and None unless it is
    significant. An engram can be in two patterns. Of several with a common root, only the first is
    listed.
    """

    status: Literal["corroborated", "significant"]
    evidence: float | None
    tenants: int
    engrams: int
    examples: tuple[Example, ...]
    contributors: tuple[Contributor, ...]


@dataclass(frozen=True)
class Survey:
    """`tenants` and `engrams` count only what is public. `tau` is None with no text at all."""

    format_version: int
    embedder: str
    tenants: int
    engrams: int
    reference_texts: int | None
    tau: float | None
    patterns: tuple[Pattern, ...]


def find_patterns(
    path: str | os.PathLike[str],
    *,
    operator_key: str | os.PathLike[str] | None = None,
    reference: Sequence[str] | None = None,
    progress: Progress | None = None,
) -> Survey:
    """Opens the store read-only, so a writer can keep running.

    `reference` holds ordinary texts. Without it, no pattern is called significant.
    """
    with Substrate(path, operator_key=operator_key, read_only=True) as store:
        public = store._published(MAX_ENGRAMS)
    expected = None if reference is None else _embedded(reference, public, progress)
    distinct = list({hit.text: row for row, hit in enumerate(public.hits)}.values())
    sample = public.vectors[distinct] if expected is None else expected
    tau = ball_threshold(sample) if len(sample) else None
    return Survey(
        FORMAT_VERSION,
        public.embedder_name,
        len({hit.tenant for hit in public.hits}),
        len(public.hits),
        None if reference is None else len(reference),
        tau,
        () if tau is None else _patterns(_watch(public, tau, expected, progress), public, tau),
    )


def _embedded(reference: Sequence[str], public: Published, progress: Progress | None) -> Vectors:
    check_size(reference)
    if public.embedder is None:
        raise InputError(
            f"this store's embedder, {public.embedder_name!r}, is not built in, so a reference "
            "cannot be embedded to match; leave the reference out"
        )
    return embed_cached(public.embedder, reference, progress)


def _watch(
    public: Published, tau: float, expected: Vectors | None, progress: Progress | None
) -> Anchors:
    """Keys are positions in the order of publication."""
    monitor, numbers = Monitor(tau), dict[str, int]()
    reference = None if expected is None else Reference(expected, tau)
    # An engram may be promoted long after it was written, and is then dated as the one before it.
    times = accumulate((hit.time_ms for hit in public.hits), max)
    sightings = []
    for key, (hit, time_ms) in enumerate(zip(public.hits, times, strict=True)):
        tenant, day = numbers.setdefault(hit.tenant, len(numbers)), time_ms / DAY_MS
        vector, roots = public.vectors[key], public.roots[key]
        sightings.append(Sighting(key, tenant, day, hit.text, vector, roots))
    for start in range(0, len(sightings), BLOCK):
        block = slice(start, start + BLOCK)
        chances = reference.chances(public.vectors[block]) if reference else None
        monitor.add(sightings[block], chances)
        if progress:
            progress("detectors", min(block.stop, len(sightings)), len(sightings))
    monitor.advance(sightings[-1].day if sightings else 0, close_all=True)
    return monitor.anchors()


def _patterns(anchors: Anchors, public: Published, tau: float) -> tuple[Pattern, ...]:
    vectors, significant = public.vectors[anchors.keys], np.isfinite(anchors.significant_on)
    order = np.lexsort((-anchors.density, -anchors.evidence * significant))
    ranked = order[(significant | np.isfinite(anchors.corroborated_on))[order]]
    patterns = []
    for leader, joined in merge_balls(vectors, ranked.tolist(), tau).items():
        in_core = bool(significant[leader] and anchors.in_core[leader])
        members = vectors @ vectors[leader] >= edges(tau)[in_core]
        members[[leader] if in_core else joined] = True
        evidence = float(anchors.evidence[leader]) if significant[leader] else None
        patterns.append(_describe(public, anchors.keys[leader], anchors.keys[members], evidence))
    return tuple(patterns)


def _describe(public: Published, leader: int, keys: Rows, evidence: float | None) -> Pattern:
    nearest_first = keys[np.argsort(-(public.vectors[keys] @ public.vectors[leader]), stable=True)]
    by_author: dict[tuple[str, str, str, str], list[str]] = {}
    for hit in (public.hits[key] for key in keys):
        who = (hit.tenant, hit.tenant_qnft, hit.author, hit.author_qnft)
        by_author.setdefault(who, []).append(hit.id)
    return Pattern(
        "corroborated" if evidence is None else "significant",
        evidence,
        len({who[0] for who in by_author}),
        len(keys),
        _examples([public.hits[key] for key in nearest_first]),
        tuple(Contributor(*who, tuple(ids)) for who, ids in by_author.items()),
    )


def _examples(hits: list[Hit]) -> tuple[Example, ...]:
    chosen: list[Example] = []
    for hit in hits:
        if all(hit.tenant != each.tenant for each in chosen):
            chosen.append(Example(hit.id, hit.text, hit.tenant, hit.author))
        if len(chosen) == EXAMPLES:
            break
    return tuple(chosen)
