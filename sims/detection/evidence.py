"""The test of significance: each tenant's vote settles a bet against chance.

A tenant's vote is the share x of its engrams that lie in a ball, and chance explains a share b. A
bet with stake s multiplies the evidence by 1 - s + s x / b. Under chance that averages at most 1,
however one tenant's engrams depend on each other. Its logarithm is concave in x, so a tenant that
shows a larger sample of its engrams adds more evidence on average, and never less.

One ball in a hundred is above its b, and enough tenants would expose each. So evidence counts only
while the mean vote is also above the most that chance could explain at all.

The evidence is a mean over six stakes, and over the ball and its core. The j-th tested anchor
alarms at the level L = (j + 99)(j + 100) / (100 alpha), and no factor exceeds sqrt(L / 2). So a
later anchor needs more evidence, and more sharing makes every anchor later. In every case tried the
votes gained more than that cost, but this is measured and not proved.
"""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from engramgate.sims.detection.reference import Chances, untested

_STAKES = np.array([0.02, 0.05, 0.12, 0.3, 0.6, 0.9])
_BALL_AND_CORE = np.array([0.8, 0.2])

Array = TypeVar("Array", bound=NDArray[Any])


class Evidence:
    """Anchors are numbered as they are added. One whose chance is NaN is not tested."""

    def __init__(self, alpha: float) -> None:
        self._alpha, self._added, self._tested = alpha, 0, 0
        self.least_chances: Chances | float = 0.0
        self._chances = untested(0)
        self._levels = np.zeros(0)
        self._votes = np.zeros(0, np.int64)
        self._shares = np.zeros((0, 2))  # the sum of the votes
        self._gains = np.zeros((0, 2, len(_STAKES)))  # over what as many misses would have left
        self.peak = np.zeros(0)  # the highest evidence so far, as a multiple of the alarm's level
        self.in_core = np.zeros(0, bool)  # whether most of that peak came from the core

    def add(self, chances: Chances) -> None:
        tested = self._tested + np.cumsum(~np.isnan(chances[:, 0, 0]))
        new = slice(self._added, self._added + len(chances))
        self._added, self._tested = new.stop, int(tested[-1])
        for name in ("_chances", "_levels", "_votes", "_shares", "_gains", "peak", "in_core"):
            setattr(self, name, with_room(getattr(self, name), self._added))
        self._chances[new] = chances
        # The reciprocals sum to alpha, which therefore covers every anchor and every look.
        self._levels[new] = (tested + 99.0) * (tested + 100.0) / (100 * self._alpha)

    def vote(self, anchors: NDArray[np.intp], shares: NDArray[np.float64]) -> NDArray[np.intp]:
        """One tenant's shares of these anchors' balls and cores. Returns those that now alarm."""
        self._votes[anchors] += 1
        hit = (shares[:, 0] > 0) & ~np.isnan(self._chances[anchors, 0, 0])
        anchors = anchors[hit]
        chances = np.maximum(self._chances[anchors], self.least_chances)
        self._shares[anchors] += shares[hit]
        ratios = shares[hit] / chances[..., 0]
        # Two votes never reach the level and three can, however many anchors came before.
        most = np.sqrt(self._levels[anchors, None, None] / 2)
        won = np.minimum(1 - _STAKES + _STAKES * ratios[:, :, None], most)
        self._gains[anchors] += np.log(won / (1 - _STAKES))
        logs = self._gains[anchors] + self._votes[anchors, None, None] * np.log1p(-_STAKES)
        parts = np.exp(np.minimum(logs, 600)).mean(axis=2) * _BALL_AND_CORE
        parts *= self._shares[anchors] > self._votes[anchors, None] * chances[..., 1]
        evidence, before = parts.sum(axis=1) / self._levels[anchors], self.peak[anchors]
        higher = evidence > before
        self.peak[anchors[higher]] = evidence[higher]
        self.in_core[anchors[higher]] = parts[higher, 1] > parts[higher, 0]
        return np.compress((before < 1) & (evidence >= 1), anchors)


def with_room(array: Array, rows: int) -> Array:
    """The array if it has so many rows, or else a copy with zeros added, to twice as many."""
    if rows <= len(array):
        return array
    padding = [(0, 2 * rows - len(array))] + [(0, 0)] * (array.ndim - 1)
    return np.pad(array, padding)  # type: ignore[return-value]
