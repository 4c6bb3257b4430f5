"""The two detectors. They see tenants, vectors and ancestry, and never a label.

An engram's ball holds the engrams whose cosine to it is at least tau. docs/simulation.md has the
method, and the reason for each of its parts.
"""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from engramgate.substrate.embedders import Vectors

WITNESSES = 5
ALPHA = 0.05
_CONFIDENCE = 0.99
_RHOS = np.array([2, 4, 8, 16, 32])


class Sighting(NamedTuple):
    """A public engram. `roots` are its ancestors that have no parent: itself, if it has none."""

    key: Hashable
    tenant: Hashable
    text: Hashable
    vector: Vectors
    roots: frozenset[Hashable]


class _Window:
    """One tenant's evidence: how many engrams it showed, and which earlier anchors they hit."""

    def __init__(self, anchors: int) -> None:
        self.engrams = 0
        self.hits = np.zeros(anchors, bool)


class _Evidence:
    """For each anchor and each rho, the running log likelihood ratio."""

    def __init__(self, tau: float, reference: Vectors) -> None:
        self._tau, self._reference = tau, reference
        self._log_miss = np.empty(
            (0, 1 + len(_RHOS))
        )  # of one engram: under the null, then each rho
        self._log_ratios = np.empty((0, len(_RHOS)))
        self.peak = np.empty(0)  # the highest evidence so far, as a multiple of the alarm's level

    def add(self, anchors: Vectors) -> None:
        inside = (anchors @ self._reference.T >= self._tau).sum(axis=1)
        outside = len(self._reference) - inside
        bound = betaincinv(inside + 1, np.maximum(outside, 1e-9), _CONFIDENCE)[:, None]
        null = np.minimum(bound, 1 - 1e-12)
        rates = np.hstack([null, np.maximum(null, np.minimum(null * _RHOS, 0.9))])
        self._log_miss = np.vstack([self._log_miss, np.log1p(-rates)])
        self._log_ratios = np.vstack([self._log_ratios, np.zeros((len(anchors), len(_RHOS)))])
        self.peak = np.append(self.peak, np.zeros(len(anchors)))

    def vote(self, window: _Window) -> None:
        tested = len(window.hits)
        log_miss = window.engrams * self._log_miss[:tested]
        seen = np.where(window.hits[:, None], np.log(-np.expm1(log_miss)), log_miss)
        self._log_ratios[:tested] += seen[:, 1:] - seen[:, :1]
        j = np.arange(1.0, tested + 1)
        level = (j + 99) * (j + 100) / (100 * ALPHA)
        evidence = np.exp(np.minimum(self._log_ratios[:tested], 600)).mean(axis=1)
        self.peak[:tested] = np.maximum(self.peak[:tested], evidence / level)


class Monitor:
    """Watches engrams as they become public. Without a reference, nothing is significant."""

    def __init__(self, tau: float, reference: Vectors | None) -> None:
        self._tau = tau
        self._evidence = None if reference is None else _Evidence(tau, reference)
        self._seen: list[Sighting] = []
        self._place: dict[Hashable, int] = {}
        self._vectors: Vectors = np.empty((0, 0), np.float32)
        self._present = np.empty(0, bool)
        self._short = np.empty(0, bool)  # of witnesses
        self._witnesses: list[dict[Hashable, int]] = []
        self._texts: set[Hashable] = set()
        self._roots: set[Hashable] = set()
        self._windows: dict[Hashable, _Window | None] = {}

    def add(self, sightings: Iterable[Sighting]) -> None:
        fresh = [each for each in sightings if self._is_a_new_voice(each)]
        if not fresh:
            return
        start, vectors = len(self._seen), np.stack([each.vector for each in fresh])
        self._make_room(vectors)
        if self._evidence:
            self._evidence.add(vectors)
        for place, each in enumerate(fresh, start):
            self._seen.append(each)
            self._place[each.key] = place
            self._present[place] = True
            ball = self._ball(place)
            for anchor in np.flatnonzero(ball[:place] & self._short[:place]).tolist():
                self._witnesses[anchor].setdefault(each.tenant, place)
                self._short[anchor] = len(self._witnesses[anchor]) < WITNESSES
            self._witnesses.append({})
            self._count_witnesses(place, ball)
            if each.tenant not in self._windows:
                self._windows[each.tenant] = _Window(place)
            if window := self._windows[each.tenant]:
                window.engrams += 1
                window.hits |= ball[: len(window.hits)]

    def remove(self, keys: Iterable[Hashable]) -> None:
        """Withdrawn engrams stop being anchors and witnesses. Votes already cast stand."""
        gone = {self._place[key] for key in keys if key in self._place}
        self._present[list(gone)] = False
        for anchor in np.flatnonzero(self._present).tolist() if gone else ():
            if not gone.isdisjoint(self._witnesses[anchor].values()):
                self._count_witnesses(anchor, self._ball(anchor))

    def close_window(self, tenant: Hashable) -> None:
        """Casts the tenant's one vote on each anchor that was public before its first engram."""
        if window := self._windows.get(tenant):
            self._windows[tenant] = None
            if self._evidence:
                self._evidence.vote(window)

    def corroborated(self) -> dict[Hashable, list[Hashable]]:
        """For each such anchor: itself, and the first engram of four other tenants."""
        return {
            self._seen[anchor].key: [self._seen[at].key for at in self._witnesses[anchor].values()]
            for anchor in np.flatnonzero(self._present & ~self._short).tolist()
        }

    def significant(self) -> dict[Hashable, float]:
        """For each anchor whose alarm has sounded: its peak evidence over the alarm's level."""
        if self._evidence is None:
            return {}
        peak = self._evidence.peak
        alarmed = np.flatnonzero((peak >= 1) & self._present[: len(peak)]).tolist()
        return {self._seen[anchor].key: float(peak[anchor]) for anchor in alarmed}

    def ball(self, key: Hashable) -> list[Hashable]:
        return [self._seen[at].key for at in np.flatnonzero(self._ball(self._place[key])).tolist()]

    def _is_a_new_voice(self, sighting: Sighting) -> bool:
        if sighting.text in self._texts or not self._roots.isdisjoint(sighting.roots):
            return False
        self._texts.add(sighting.text)
        self._roots |= sighting.roots
        return True

    def _ball(self, place: int) -> NDArray[np.bool_]:
        count = len(self._seen)
        near = np.vecdot(self._vectors[:count], self._vectors[place]) >= self._tau
        ball: NDArray[np.bool_] = near & self._present[:count]
        return ball

    def _count_witnesses(self, anchor: int, ball: NDArray[np.bool_]) -> None:
        self._witnesses[anchor] = found = {self._seen[anchor].tenant: anchor}
        for place in np.flatnonzero(ball).tolist():
            if len(found) == WITNESSES:
                break
            found.setdefault(self._seen[place].tenant, place)
        self._short[anchor] = len(found) < WITNESSES

    def _make_room(self, vectors: Vectors) -> None:
        start, end = len(self._seen), len(self._seen) + len(vectors)
        if end > len(self._vectors):
            more = 2 * end - len(self._vectors)
            blank = np.zeros((more, vectors.shape[1]), np.float32)
            self._vectors = np.vstack([self._vectors, blank]) if start else blank
            self._present = np.append(self._present, np.zeros(more, bool))
            self._short = np.append(self._short, np.zeros(more, bool))
        self._vectors[start:end] = vectors
