"""The inverse question: what opt-in gives patterns by N tenants?"""

import pandas as pd
from scipy.stats import binomtest

OPT_INS = (0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1.0)
CHANCES = (0.5, 0.8)


def reach_table(runs: pd.DataFrame, by: int) -> pd.DataFrame:
    """For each opt-in, the share of runs there by `by` tenants, with a Clopper-Pearson interval."""
    rows = []
    for (threshold, opt_in), group in runs.groupby(["threshold", "opt_in"], sort=False):
        reached = int((group["tenants"] <= by).sum())
        low, high = binomtest(reached, len(group)).proportion_ci(0.95)
        rows.append((threshold, opt_in, len(group), reached, reached / len(group), low, high))
    return pd.DataFrame(
        rows, columns=["threshold", "opt_in", "runs", "reached", "share", "low", "high"]
    )


def needed_table(reach: pd.DataFrame) -> pd.DataFrame:
    """The opt-in needed for each threshold and wanted chance.

    - `opt_in` is the lowest from which every share of runs is at least that chance.
    - `low` is, going up, the last opt-in whose whole interval is below the chance, or else 0.
    - `high` is, going down, the last whose whole interval is above it.
    - `verdict` is "reachable" if there is a `high`, "not reachable" if every interval is below the
      chance, and otherwise "undecided".

    The interval assumes that more opt-in never lowers the chance. Single runs can break that, so
    look at the curve. "Not reachable" does not assume it.
    """
    rows = [
        {"threshold": threshold, "chance": chance, **_needed(ladder, chance)}
        for threshold, ladder in reach.groupby("threshold", sort=False)
        for chance in CHANCES
    ]
    return pd.DataFrame(rows).astype(dict.fromkeys(("opt_in", "low", "high"), "Float64"))


def _needed(ladder: pd.DataFrame, chance: float) -> dict[str, str | float | None]:
    """Each end of the interval is a fixed sequence of tests that stops at its first failure.

    That keeps each end's error at 2.5% however many rungs there are, and however they correlate.
    """
    up = ladder.sort_values("opt_in")
    down = up[::-1]
    too_little = _last_while(up, up["high"] < chance)
    estimate = _last_while(down, down["share"] >= chance)
    enough = _last_while(down, down["low"] >= chance)
    if (up["high"] < chance).all():
        return {"verdict": "not reachable", "opt_in": None, "low": None, "high": None}
    verdict = "undecided" if enough is None else "reachable"
    return {"verdict": verdict, "opt_in": estimate, "low": too_little or 0.0, "high": enough}


def _last_while(ladder: pd.DataFrame, holds: "pd.Series[bool]") -> float | None:
    passed = ladder["opt_in"][holds.cummin()]
    return float(passed.iloc[-1]) if len(passed) else None
