"""What one replication leaves behind."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from engramgate.sims.detection.monitor import Anchors
from engramgate.sims.material import Rows
from engramgate.sims.model.world import World

CURVES = ("public", "corroborated_balls", "corroborated_labels", "significant")
# A threshold is the first count of tenants at which this curve reaches this height.
THRESHOLDS = {
    "corroborated.first": ("corroborated_labels", 1),
    "corroborated.ten": ("corroborated_labels", 10),
    "significant.first": ("significant", 1),
}


@dataclass(slots=True)
class Engram:
    """The times are counts of tenants that had arrived."""

    tenant: int
    text: int
    parents: tuple[int, ...]
    published_at: int | None = None
    withdrawn_at: int | None = None

    def is_public_at(self, tenants: int) -> bool:
        if self.published_at is None or self.published_at > tenants:
            return False
        return self.withdrawn_at is None or self.withdrawn_at > tenants


class Look(NamedTuple):
    """The height of each curve on a day. A user's detector adds a curve of its alarms."""

    day: float
    tenants: int
    heights: dict[str, int]


@dataclass
class Run:
    """`leaks` counts hits of another tenant's that the model had not made public.

    `today` and `last` are what the detectors had at the end of a history and of the run, with
    engrams as keys.
    """

    world: World
    tenants: int = 0
    engrams: list[Engram] = field(default_factory=list)
    looks: list[Look] = field(default_factory=list)
    passages: dict[str, Look | None] = field(default_factory=dict)
    today: Anchors | None = None
    last: Anchors | None = None
    searches: int = 0
    citations: int = 0
    leaks: int = 0

    def public_at(self, tenants: int) -> list[int]:
        return [
            number
            for number, engram in enumerate(self.engrams)
            if engram.published_at and engram.is_public_at(tenants)
        ]

    def note(self, look: Look) -> None:
        self.looks.append(look)
        theirs = {f"{name}.first": (name, 1) for name in look.heights if name not in CURVES}
        for name, (curve, height) in (THRESHOLDS | theirs).items():
            if not self.passages.get(name):
                self.passages[name] = look if look.heights[curve] >= height else None

    @property
    def curve(self) -> dict[str, Rows]:
        """Item n - 1 of each is what the monitor last saw before tenant n + 1 arrived."""
        counts = [look.tenants for look in self.looks]
        last = np.searchsorted(counts, np.arange(1, counts[-1] + 1), side="right")
        return {
            name: np.array([0, *(look.heights[name] for look in self.looks)], np.int64)[last]
            for name in self.looks[0].heights
        }

    @property
    def thresholds(self) -> dict[str, int | None]:
        return {name: look.tenants if look else None for name, look in self.passages.items()}
