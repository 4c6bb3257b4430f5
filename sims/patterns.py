"""The simulation's two detectors, on what a real store's tenants have published."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, cast

import numpy as np

from engramgate.errors import InputError
from engramgate.sims.detection.monitor import Monitor, Sighting
from engramgate.sims.material import Progress, ball_threshold, embed_cached
from engramgate.substrate import Hit, Substrate
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.operator.published import Published

FORMAT_VERSION = 1
EXAMPLES = 3
# A tenant's one vote rests on its first engrams. With many more it would hit most balls by chance.
WINDOW = 20
MIN_REFERENCE = 20
MAX_ENGRAMS = 50_000
_BATCH = 256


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
    """`evidence` is the leading ball's evidence over its alarm level, where that is reached."""

    status: Literal["corroborated", "significant"]
    evidence: float | None
    tenants: int
    engrams: int
    examples: tuple[Example, ...]
    contributors: tuple[Contributor, ...]


@dataclass(frozen=True)
class Survey:
    """`tenants` and `engrams` count only what is public. `tau` is None below two distinct texts."""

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
    with Substrate(path, operator_key=operator_key, read_only=True) as store:
        public = store._published(MAX_ENGRAMS)
    expected = None if reference is None else _embedded(reference, public, progress)
    distinct = list({hit.text: row for row, hit in enumerate(public.hits)}.values())
    sample = public.vectors[distinct] if expected is None else expected
    tau = float(ball_threshold(sample)) if len(sample) > 1 else None
    return Survey(
        FORMAT_VERSION,
        public.embedder_name,
        len({hit.tenant for hit in public.hits}),
        len(public.hits),
        None if reference is None else len(reference),
        tau,
        () if tau is None else _patterns(_watch(public, Monitor(tau, expected), progress), public),
    )


def _embedded(reference: Sequence[str], public: Published, progress: Progress | None) -> Vectors:
    if (count := len(set(reference))) < MIN_REFERENCE:
        raise InputError(
            f"the reference needs at least {MIN_REFERENCE} distinct texts, and has {count}"
        )
    if public.embedder is None:
        raise InputError(
            f"this store's embedder, {public.embedder_name!r}, is not built in, so a reference "
            "cannot be embedded to match; leave the reference out"
        )
    return embed_cached(public.embedder, reference, progress)


def _watch(public: Published, monitor: Monitor, progress: Progress | None) -> Monitor:
    """Keys are positions in the order of publication."""
    totals = Counter(hit.tenant for hit in public.hits)
    batch: list[Sighting] = []
    seen: Counter[str] = Counter()
    for key, hit in enumerate(public.hits):
        batch.append(Sighting(key, hit.tenant, hit.text, public.vectors[key], public.roots[key]))
        seen[hit.tenant] += 1
        votes = seen[hit.tenant] == min(WINDOW, totals[hit.tenant])
        if votes or len(batch) == _BATCH:
            monitor.add(batch)
            batch.clear()
            if progress:
                progress("detectors", key + 1, len(public.hits))
        if votes:
            monitor.close_window(hit.tenant)
    monitor.add(batch)
    return monitor


def _patterns(monitor: Monitor, public: Published) -> tuple[Pattern, ...]:
    evidence = cast(dict[int, float], monitor.significant())
    anchors = {*monitor.corroborated(), *evidence}
    balls = cast(dict[int, set[int]], {key: {key, *monitor.ball(key)} for key in anchors})
    reach = {key: len({public.hits[each].tenant for each in ball}) for key, ball in balls.items()}
    ranked = sorted(balls, key=lambda key: (-evidence.get(key, 0), -reach[key], key))
    return tuple(
        _describe(public, leader, members, evidence.get(leader))
        for leader, members in merge_balls({key: balls[key] for key in ranked}).items()
    )


def merge_balls(balls: dict[int, set[int]]) -> dict[int, set[int]]:
    """Each ball, strongest first, joins the leader that holds its anchor or half of it, or leads.

    Only a leader's own ball attracts. Joining on any overlap would chain distinct topics into one.
    """
    merged: dict[int, set[int]] = {}
    leaders_of: dict[int, list[int]] = {}
    for anchor, ball in balls.items():
        shared = Counter(leader for key in sorted(ball) for leader in leaders_of.get(key, ()))
        for leader, count in shared.most_common():
            if anchor in balls[leader] or 2 * count >= len(ball):
                merged[leader] |= ball
                break
        else:
            merged[anchor] = set(ball)
            for key in ball:
                leaders_of.setdefault(key, []).append(anchor)
    return merged


def _describe(public: Published, leader: int, members: set[int], evidence: float | None) -> Pattern:
    keys = np.array(sorted(members))
    nearest_first = keys[np.argsort(-(public.vectors[keys] @ public.vectors[leader]), stable=True)]
    by_author: dict[tuple[str, str, str, str], list[str]] = {}
    for hit in (public.hits[key] for key in keys):
        who = (hit.tenant, hit.tenant_qnft, hit.author, hit.author_qnft)
        by_author.setdefault(who, []).append(hit.id)
    return Pattern(
        "corroborated" if evidence is None else "significant",
        None if evidence is None else float(evidence),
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
