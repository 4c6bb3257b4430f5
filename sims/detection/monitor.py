"""The two detectors, fed with engrams as they become public.

Each public engram is an anchor, unless it shares a root with one already counted. An anchor is
corroborated once its ball holds engrams of `witnesses` tenants, its own included.

It is significant once other tenants' votes give enough evidence. A tenant's engrams fall into
windows of `window_days`. It votes once on each anchor, as the window that holds its next engram
closes. The vote is the share of that window's engrams, after the anchor, that lie in the ball.

Tenants vote, and not engrams, because one tenant's engrams come in bursts. A vote is a share
because a tenant that shares much hits every ball at least once, so hit or miss would say nothing.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from engramgate.sims.detection.balls import BLOCK, edges, inside
from engramgate.sims.detection.evidence import Evidence, with_room
from engramgate.sims.detection.reference import Chances, untested
from engramgate.substrate.embedders import Vectors

WITNESSES = 5
ALPHA = 0.05
WINDOW_DAYS = 60.0


class Sighting(NamedTuple):
    """A public engram. `roots` are the first of what it cites or copies: itself, if nothing."""

    key: int
    tenant: int
    day: float
    text: str
    vector: Vectors
    roots: frozenset[Hashable]


class Anchors(NamedTuple):
    """The engrams that are public and count, as columns. A day that has not come is infinite.

    `density` sums how far inside an anchor's ball the others lie, so it is highest at the centre.
    """

    keys: NDArray[np.int64]
    density: NDArray[np.float64]
    corroborated_on: NDArray[np.float64]
    significant_on: NDArray[np.float64]
    evidence: NDArray[np.float64]
    in_core: NDArray[np.bool_]


class _Window(NamedTuple):
    ends: float
    places: list[int]


class Monitor:
    """An engram's place is its number among those that count."""

    def __init__(
        self,
        tau: float,
        *,
        alpha: float = ALPHA,
        witnesses: int = WITNESSES,
        window_days: float = WINDOW_DAYS,
    ) -> None:
        self._tau, self._wanted, self._window_days = tau, witnesses, window_days
        self._evidence = Evidence(alpha)
        self._place: dict[int, int] = {}
        self._roots: set[Hashable] = set()
        self._windows: dict[int, _Window] = {}  # the open ones, the oldest first
        self._voted: dict[int, int] = {}  # a tenant has voted on the anchors before this place
        self._vectors: Vectors = np.zeros((0, 0), np.float32)
        self._engrams = np.zeros(
            0,
            [
                *((name, np.int64) for name in ("key", "tenant", "witnessed")),
                ("witnesses", np.int64, (witnesses,)),  # padded with the anchor itself
                *((name, float) for name in ("density", "corroborated_on", "significant_on")),
                ("present", bool),
            ],
        )

    def add(self, sightings: Sequence[Sighting], chances: Chances | None = None) -> None:
        """In order of their days. Without `chances`, these cannot become significant."""
        chances = untested(len(sightings)) if chances is None else chances
        fresh = [at for at, each in enumerate(sightings) if self._is_independent(each)]
        for start in range(0, len(fresh), BLOCK):
            block = fresh[start : start + BLOCK]
            self._evidence.add(chances[block])
            self._add_block([sightings[at] for at in block])

    def remove(self, keys: Iterable[int]) -> None:
        """Withdrawn engrams stop being anchors and witnesses. Votes already cast stand."""
        gone, known = [self._place[key] for key in keys if key in self._place], self._known
        known["present"][gone] = False
        bereft = known["present"] & np.isin(known["witnesses"], gone).any(axis=1)
        for anchor in np.flatnonzero(bereft).tolist():
            near = self._vectors[: len(known)] @ self._vectors[anchor] >= edges(self._tau)[0]
            self._count_witnesses(anchor, np.flatnonzero(near & known["present"]))

    def advance(self, day: float, *, close_all: bool = False) -> None:
        """Casts the votes of the windows that ended before this day."""
        while self._windows:
            tenant, window = next(iter(self._windows.items()))
            if window.ends >= day and not close_all:
                return
            del self._windows[tenant]
            self._vote(tenant, np.array(window.places), min(day, window.ends))

    def explain(self, least: Chances | float) -> None:
        """In all later votes, no ball's chances are lower than these."""
        self._evidence.least_chances = least

    def corroborated(self) -> NDArray[np.int64]:
        """A row of keys for each such anchor: its own, then the first of each other witness."""
        known = self._known
        enough = known["present"] & (known["witnessed"] == self._wanted)
        keys: NDArray[np.int64] = known["key"][known["witnesses"][enough]]
        return keys

    def anchors(self) -> Anchors:
        known = self._known
        at = np.flatnonzero(known["present"])
        enough = known["witnessed"][at] == self._wanted
        return Anchors(
            known["key"][at],
            known["density"][at],
            np.where(enough, known["corroborated_on"][at], np.inf),
            known["significant_on"][at],
            self._evidence.peak[at],
            self._evidence.in_core[at],
        )

    @property
    def _known(self) -> NDArray[np.void]:
        return self._engrams[: len(self._place)]

    def _is_independent(self, sighting: Sighting) -> bool:
        """By where it came from. The same words from a tenant that never saw them are a witness."""
        if independent := self._roots.isdisjoint(sighting.roots):
            self._roots |= sighting.roots
        return independent

    def _add_block(self, block: list[Sighting]) -> None:
        start, vectors = len(self._place), np.stack([each.vector for each in block])
        end = start + len(block)
        self._place |= {each.key: place for place, each in enumerate(block, start)}
        self._engrams = with_room(self._engrams, end)
        self._vectors = with_room(self._vectors if start else vectors, end)
        self._vectors[start:end] = vectors
        known = self._known
        known[start:] = [(each.key, each.tenant, 0, 0, 0, np.inf, np.inf, True) for each in block]
        depths = vectors @ self._vectors[:end].T - edges(self._tau)[0]
        near = (depths >= 0) & np.ascontiguousarray(known["present"])
        for place, each in enumerate(block, start):
            ball = np.flatnonzero(near[place - start, :place])
            known["density"][ball] += (depth := depths[place - start, ball])
            known["density"][place] = depth.sum()
            self._bear_witness(place, ball, each.day)
            self._count_witnesses(place, ball)
            known["corroborated_on"][place] = each.day  # unless a later witness completes it
            self.advance(each.day)
            window = _Window(each.day + self._window_days, [])
            self._windows.setdefault(each.tenant, window).places.append(place)

    def _bear_witness(self, place: int, ball: NDArray[np.intp], day: float) -> None:
        known = self._engrams
        tenants, witnesses, witnessed = known["tenant"], known["witnesses"], known["witnessed"]
        if len(short := ball[witnessed[ball] < self._wanted]):
            short = short[(tenants[witnesses[short]] != tenants[place]).all(axis=1)]
            witnesses[short, witnessed[short]] = place
            witnessed[short] += 1
            known["corroborated_on"][short] = day

    def _count_witnesses(self, anchor: int, ball: NDArray[np.intp]) -> None:
        tenants = self._engrams["tenant"]
        found = {tenants[anchor]: anchor}
        for place in ball:
            if len(found) == self._wanted:
                break
            found.setdefault(tenants[place], place)
        self._engrams["witnessed"][anchor] = len(found)
        padding = [anchor] * (self._wanted - len(found))
        self._engrams["witnesses"][anchor] = [*found.values(), *padding]

    def _vote(self, tenant: int, places: NDArray[np.intp], day: float) -> None:
        """Once on each anchor of another tenant's, with the engrams that came after it."""
        first, last = self._voted.get(tenant, 0), int(places[-1])
        self._voted[tenant] = last
        anchors, hits = np.arange(first, last), np.zeros((2, last - first))
        for start in range(0, len(places), BLOCK):
            block = places[start : start + BLOCK]
            found = inside(self._vectors[block], self._vectors[first:last], self._tau)
            hits += (found & (block[:, None] > anchors)).sum(axis=1, dtype=np.int16)
        shares = hits / (len(places) - np.searchsorted(places, anchors, side="right"))
        others = self._engrams["tenant"][first:last] != tenant
        alarmed = self._evidence.vote(anchors[others], shares.T[others])
        self._engrams["significant_on"][alarmed] = day
