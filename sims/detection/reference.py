"""How often chance would hit an engram's ball, judged by ordinary texts.

The reference bounds what can be seen. With n texts in it, chance could explain a share of at least
14/n, so a pattern must be more common than that among public engrams, however many there are.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, ndtri

from engramgate.errors import InputError
from engramgate.sims.detection.balls import BLOCK, inside
from engramgate.substrate.embedders import Vectors

# For each engram, then its ball and core: the most of their share that chance explains, and the
# most that it could at all. NaN for an engram that is not tested.
Chances = NDArray[np.float64]

MIN_TEXTS = 20
_CONFIDENCES = np.array([0.99, 1 - 1e-6])
_MARGIN = 1.25  # for a reference that is only roughly like what tenants write
_TRIAL_BALLS = 1000


def check_size(texts: Iterable[str]) -> None:
    if (count := len(set(texts))) < MIN_TEXTS:
        raise InputError(
            f"the reference needs at least {MIN_TEXTS} distinct texts, and has {count}"
        )


def untested(engrams: int) -> Chances:
    return np.full((engrams, 2, len(_CONFIDENCES)), np.nan)


def least_chances(texts: int) -> Chances:
    """Those of a ball that holds none of so many texts."""
    return np.asarray(betaincinv(1, texts, _CONFIDENCES))


class Reference:
    """With `owners`, one tenant's texts count for less than as many independent ones."""

    def __init__(
        self, vectors: Vectors, tau: float, owners: NDArray[np.int64] | None = None
    ) -> None:
        self.vectors, self._tau = vectors, tau
        # For the ball and the core, what a text adds to the count, to the mean of the tenants'
        # shares, and to that mean's variance.
        self._weights = np.zeros((2, len(vectors), 3), np.float32)
        self._weights[..., 0] = 1
        if owners is not None:
            sizes = np.bincount(owners)
            burst = 1 + (sizes[owners] - 1) * self._burstiness(owners)[:, None]
            part = 1 / (sizes[owners] * np.count_nonzero(sizes))
            self._weights[:] = np.stack(np.broadcast_arrays(1 / burst, part, part**2 * burst), -1)

    def chances(self, anchors: Vectors) -> Chances:
        """One-sided Clopper-Pearson bounds, on a count raised by the margin.

        A small tenant votes like a large one, so they also cover the mean tenant's share.
        """
        sums = np.zeros((len(anchors), 2, 3))
        for start in range(0, len(anchors), BLOCK):
            found = inside(anchors[start : start + BLOCK], self.vectors, self._tau)
            for size in range(2):
                sums[start : start + BLOCK, size] = found[size] @ self._weights[size]
        counts, means, variances = np.split(sums, 3, axis=-1)
        total = self._weights[..., :1].sum(axis=1, dtype=float)
        counts = np.minimum(_MARGIN * counts, total)
        by_text = betaincinv(counts + 1, np.maximum(total - counts, 1e-9), _CONFIDENCES)
        by_tenant = _MARGIN * means + ndtri(_CONFIDENCES) * np.sqrt(variances)
        return np.asarray(np.clip(by_tenant, by_text, 1))

    def _burstiness(self, owners: NDArray[np.int64]) -> NDArray[np.float64]:
        """For balls and cores, the correlation between two texts of one tenant lying in one."""
        order = np.argsort(owners, kind="stable")
        _, starts, sizes = np.unique(owners[order], return_index=True, return_counts=True)
        trials = np.random.default_rng(0).permutation(len(owners))[:_TRIAL_BALLS]
        found = inside(self.vectors[trials], self.vectors[order], self._tau)
        found &= owners[trials, None] != owners[order]  # a ball is sure to be hit by its own
        counts = np.stack([np.add.reduceat(each, starts, 1, np.float32) for each in found])
        share = counts.sum(axis=2) / len(owners)
        pairs = (counts * (counts - 1) / np.maximum(sizes - 1, 1)).sum(axis=2)
        both = pairs / max(1, sizes[sizes > 1].sum())
        spread = np.maximum((share * (1 - share)).sum(axis=1), 1e-9)
        return np.asarray(np.clip((both - share**2).sum(axis=1) / spread, 0, 1))
