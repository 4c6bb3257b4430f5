"""Thresholds with their intervals, and the closed form that the model is checked against."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import bdtr, bdtrc, hyp1f1

from engramgate.sims.model.world import Mix
from engramgate.sims.scenario import Scenario

# With fewer, no two order statistics enclose a median at 95%. Other intervals wait for as many.
RUNS_FOR_INTERVAL = 6


def median_threshold(passages: Iterable[float | None]) -> dict[str, float | None]:
    """The median, with a 95% interval from order statistics. None is a run that never got there.

    Such a run ranks above all others. Under `RUNS_FOR_INTERVAL` runs, no interval is given.
    """
    ranked = sorted(math.inf if passage is None else passage for passage in passages)
    count = len(ranked)
    median = (ranked[(count - 1) // 2] + ranked[count // 2]) / 2
    cut = int((bdtr(np.arange(count), count, 0.5) <= 0.025).sum())
    low, high = (ranked[cut - 1], ranked[-cut]) if cut else (math.inf, math.inf)
    found = {"median": median, "low": low, "high": high}
    return {name: _plain(value) for name, value in found.items()}


def _plain(value: float) -> float | None:
    if math.isinf(value):
        return None
    return int(value) if value == int(value) else value


def expected_labels(scenario: Scenario, popularity: Mix, tenants: int) -> float:
    """How many labels enough tenants have published, on average, if all are alike and on-join."""
    shared, spread = scenario.writes_per_tenant * scenario.share_rate, scenario.concentration
    chance = scenario.opt_in * (1 - hyp1f1(spread * popularity, spread, -shared))
    wanted = scenario.witnesses
    return float(bdtrc(wanted - 1, tenants, chance).sum()) if tenants >= wanted else 0.0
