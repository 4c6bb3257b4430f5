"""Feeds the detectors from a simulated store, and scores what they find against the labels."""

from collections.abc import Hashable
from typing import Literal

from engramgate.sims.detection.monitor import WITNESSES, Monitor, Sighting
from engramgate.sims.model.memory import Memory, Parents
from engramgate.sims.model.trace import Run


class Watch:
    def __init__(self, run: Run, memory: Memory) -> None:
        # An engram that may have become public or been withdrawn; or a tenant whose window ended.
        self.news: list[tuple[Literal["engram", "window"], int]] = []
        self._material, self._memory = run.world.material, memory
        reference = self._material.vectors[run.world.reference_rows]
        self._monitor = Monitor(self._material.tau, reference)
        self._label: dict[Hashable, int] = {}  # of each public engram; the monitor never sees it
        self._roots: dict[int, frozenset[Hashable]] = {}

    def note_parents(self, engram: int, parents: Parents) -> None:
        self._roots[engram] = frozenset().union(*map(self._roots_of, parents))

    def look(self) -> tuple[int, int, int, int]:
        """The height of each of the trace's curves."""
        self._read_news()
        balls = [
            [self._label[key] for key in keys] for keys in self._monitor.corroborated().values()
        ]
        surfaced = {labels[0] for labels in balls if 2 * labels.count(labels[0]) > WITNESSES}
        return len(self._label), len(balls), len(surfaced), len(self._monitor.significant())

    def _read_news(self) -> None:
        """The news says only where to look. What counts is what the store then shows."""
        fresh: list[Sighting] = []
        for kind, number in self.news:
            if kind == "engram" and (shown := self._memory.observe(number)):
                tenant, text = shown
                vector = self._material.vectors[text]
                fresh.append(Sighting(number, tenant, text, vector, self._roots_of(number)))
                self._label[number] = int(self._material.labels[text])
                continue
            self._monitor.add(fresh)
            fresh = []
            if kind == "window":
                self._monitor.close_window(number)
            elif self._label.pop(number, None) is not None:
                self._monitor.remove([number])
        self._monitor.add(fresh)
        self.news = []

    def _roots_of(self, engram: int) -> frozenset[Hashable]:
        return self._roots.get(engram) or frozenset([engram])
