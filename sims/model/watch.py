"""Feeds the detectors from a simulated store, and scores what they find against the labels."""

from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from itertools import groupby
from typing import Protocol

import numpy as np

from engramgate.sims.detection.evidence import with_room
from engramgate.sims.detection.monitor import Monitor, Sighting
from engramgate.sims.model.memory import Memory, Parents
from engramgate.sims.model.trace import CURVES
from engramgate.sims.model.world import World
from engramgate.substrate.embedders import Vectors


class Detector(Protocol):
    """A detector of your own. It is shown every public engram, derived ones too."""

    def add(self, sightings: Sequence[Sighting]) -> None: ...
    def remove(self, keys: Sequence[int]) -> None:
        """These engrams were withdrawn."""

    def alarms(self) -> Collection[object]:
        """What it has found so far. Its threshold is the first look at which there is any."""


# By name, what makes a detector for one run from tau and the reference's vectors.
Detectors = Mapping[str, Callable[[float, Vectors], Detector]]


class Watch:
    def __init__(self, world: World, memory: Memory, detectors: Detectors) -> None:
        # The day on which an engram may have become public, or been withdrawn.
        self.news: list[tuple[float, int]] = []
        self._world, self._memory = world, memory
        scenario, tau = world.scenario, world.material.tau
        self.monitor = Monitor(
            tau, alpha=scenario.alpha, witnesses=scenario.witnesses, window_days=world.window_days
        )
        self._theirs = {name: make(tau, world.ordinary) for name, make in detectors.items()}
        self._public: set[int] = set()
        self._labels = np.zeros(0, np.int64)  # by engram; no detector sees them
        self._roots: dict[int, frozenset[Hashable]] = {}

    def note_parents(self, engram: int, parents: Parents) -> None:
        self._roots[engram] = frozenset().union(*map(self._roots_of, parents))

    def look(self, day: float, *, close_all: bool) -> dict[str, int]:
        """The height of each of the trace's curves.

        A label has surfaced if it is a corroborated anchor's, and most of that anchor's witnesses
        carry it. The anchor is one of them, and each other tenant's first engram in the ball
        another.
        """
        self._read_news()
        self.monitor.advance(day, close_all=close_all)
        balls = self._labels[self.monitor.corroborated()]
        agreed = 2 * (balls == balls[:, :1]).sum(axis=1) > balls.shape[1]
        significant = int(np.isfinite(self.monitor.anchors().significant_on).sum())
        ours = (len(self._public), len(balls), len(np.unique(balls[agreed, 0])), significant)
        theirs = {name: len(detector.alarms()) for name, detector in self._theirs.items()}
        return dict(zip(CURVES, ours, strict=True)) | theirs

    def _read_news(self) -> None:
        """The news says only where to look. What counts is what the store then shows."""
        shown = [(day, engram, self._memory.observe(engram)) for day, engram in self.news]
        self.news = []
        for _, stretch in groupby(shown, key=lambda each: each[2] is None):
            items = list(stretch)
            if found := [(engram, day, *seen) for day, engram, seen in items if seen]:
                self._add(found)
            elif gone := [engram for _, engram, _ in items if engram in self._public]:
                self._public.difference_update(gone)
                self.monitor.remove(gone)
                for detector in self._theirs.values():
                    detector.remove(gone)

    def _add(self, found: list[tuple[int, float, int, int]]) -> None:
        material = self._world.material
        engrams, days, _, texts = map(np.array, zip(*found, strict=True))
        self._public.update(engrams.tolist())
        self._labels = with_room(self._labels, engrams.max() + 1)
        self._labels[engrams] = material.labels[texts]
        sightings = [
            Sighting(key, tenant, day, material.texts[text], vector, self._roots_of(key))
            for (key, day, tenant, text), vector in zip(found, material.vectors[texts], strict=True)
        ]
        self.monitor.add(sightings, self._world.chances(texts, days))
        for detector in self._theirs.values():
            detector.add(sightings)

    def _roots_of(self, engram: int) -> frozenset[Hashable]:
        return self._roots.get(engram) or frozenset([engram])
