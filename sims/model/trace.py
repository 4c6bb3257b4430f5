"""What one replication leaves behind."""

from dataclasses import dataclass, field

import numpy as np

from engramgate.sims.material import Rows
from engramgate.sims.model.world import Mix, World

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
    written_at: int
    published_at: int | None = None
    withdrawn_at: int | None = None

    def is_public_at(self, tenants: int) -> bool:
        if self.published_at is None or self.published_at > tenants:
            return False
        return self.withdrawn_at is None or self.withdrawn_at > tenants


@dataclass
class Run:
    """`leaks` counts hits of another tenant's that the model had not made public."""

    world: World
    engrams: list[Engram] = field(default_factory=list)
    mixes: list[Mix] = field(default_factory=list)
    looks: list[tuple[int, int, int, int]] = field(default_factory=list)
    searches: int = 0
    citations: int = 0
    leaks: int = 0

    def public_at(self, tenants: int) -> list[int]:
        return [
            number
            for number, engram in enumerate(self.engrams)
            if engram.published_at and engram.is_public_at(tenants)
        ]

    @property
    def curve(self) -> dict[str, Rows]:
        """Item n - 1 of each is what the monitor saw just before tenant n + 1 arrived."""
        return dict(zip(CURVES, np.array(self.looks, np.int64).T, strict=True))

    @property
    def thresholds(self) -> dict[str, int | None]:
        curve = self.curve
        reached = {name: np.flatnonzero(curve[of] >= at) for name, (of, at) in THRESHOLDS.items()}
        return {name: int(found[0]) + 1 if len(found) else None for name, found in reached.items()}
