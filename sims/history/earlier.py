"""A history's own past as its reference.

Nothing in the first part is tested. A later engram meets the longest part that had ended by its
day.
"""

from typing import NamedTuple

import numpy as np

from engramgate.sims.material import Rows
from engramgate.sims.model.world import Days

REFERENCE_TEXTS = 20_000
_TEXTS_A_TENANT = 200
# A part ends once these shares of the tenants have arrived, and of the texts are written.
_ENDS = ((1 / 3, 1 / 5), (1 / 2, 2 / 5), (2 / 3, 3 / 5))


class Part(NamedTuple):
    """Its last day, and a sample of its rows that no large tenant dominates."""

    until: float
    rows: Rows


def earlier_parts(tenants: Rows, days: Days) -> list[Part]:
    """Ever longer ones, as a longer reference lets less pass for chance.

    Each ends before the last time, so that something is left to test.
    """
    parts, latest = list[Part](), days[days < days[-1]][-1]
    for arrived, written in _ENDS:
        arrival = days[np.argmax(tenants == int(tenants.max() * arrived))]
        until = float(min(max(arrival, days[int(len(days) * written)]), latest))
        rows = _sample(tenants[: np.searchsorted(days, until, side="right")])
        if not parts or len(rows) > len(parts[-1].rows):
            parts.append(Part(until, rows))
    return parts


def _sample(tenants: Rows) -> Rows:
    rows = np.random.default_rng(0).permutation(len(tenants))
    order = np.argsort(tenants[rows], kind="stable")
    turn = np.empty(len(rows), np.int64)
    turn[order] = np.arange(len(rows)) - np.searchsorted(tenants[rows][order], tenants[rows][order])
    return rows[turn < _TEXTS_A_TENANT][:REFERENCE_TEXTS]
