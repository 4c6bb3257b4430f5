"""Which factor moves the threshold most: Sobol indices, with chance as one more factor."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from SALib.analyze import sobol as analysis
from SALib.sample import sobol as sampling

from engramgate.sims.scenario import Scenario
from engramgate.sims.sweep.design import Levels
from engramgate.sims.sweep.runs import Point

CHANCE = "chance"
MOST_CENSORED = 0.5
# With fewer, the bootstrap has too little to draw from, and its intervals are too narrow.
FEWEST_SAMPLES = 16
_REPLICATIONS = 2**30


def sobol_points(base: Scenario, levels: Levels, samples: int, seed: int) -> list[Point]:
    """Saltelli's design. Runs that differ in one factor share a replication, so they are paired."""
    factors = _varied(levels)
    unit = _unit_design(factors, samples, seed)
    return [
        (
            base.replace(
                **{f: _scaled(f, levels[f], u) for f, u in zip(factors, row, strict=True)}
            ),
            int(chance * _REPLICATIONS),
        )
        for *row, chance in unit.tolist()
    ]


def _unit_design(factors: list[str], samples: int, seed: int) -> NDArray[np.float64]:
    """SALib's blocks: a point A, A with each coordinate in turn taken from a point B, and B."""
    size = len(factors) + 1
    rows = sampling.sample(_problem(factors), samples, calc_second_order=False, seed=seed)
    blocks: NDArray[np.float64] = rows.reshape(samples, size + 2, size)
    # In a short Sobol sequence A and B can correlate at 0.85, which hides a factor, and its
    # bootstrap interval does not show it. Dealing the Bs out at random makes them independent.
    blocks[:, -1] = np.random.default_rng(seed).permutation(blocks[:, -1])
    for column in range(size):
        blocks[:, 1 + column, column] = blocks[:, -1, column]
    return blocks.reshape(-1, size)


def sensitivity_table(runs: pd.DataFrame, levels: Levels, seed: int) -> pd.DataFrame:
    """`runs` are those of `sobol_points`, in order. A misleading index is left missing.

    An index is a share, but its estimate can stray outside 0 to 1. It is then put at the nearer
    end and keeps its margin, so its interval still holds every share that it held before.
    """
    tables = [
        _indices(group, _varied(levels), seed).assign(
            threshold=str(threshold),
            censored_share=group["censored"].mean(),
            samples=len(group) // (len(_varied(levels)) + 3),
        )
        for threshold, group in runs.groupby("threshold", sort=False)
    ]
    table = pd.concat(tables, ignore_index=True)
    return table[["threshold", *table.columns.drop("threshold")]]


def _indices(runs: pd.DataFrame, factors: list[str], seed: int) -> pd.DataFrame:
    # Dropping censored runs would hide the very factors that stop a pattern from surfacing. They
    # stay, tied just past the horizon, so the indices are those of the capped threshold.
    capped = np.log(runs["tenants"].fillna(runs["horizon"] + 1).to_numpy(float))
    columns = {"total": "ST", "total_margin": "ST_conf", "first": "S1", "first_margin": "S1_conf"}
    table = pd.DataFrame({"factor": [*factors, CHANCE], **dict.fromkeys(columns, np.nan)})
    if runs["censored"].mean() > MOST_CENSORED or np.ptp(capped) == 0:
        return table
    # SALib takes seed 0 for no seed.
    found = analysis.analyze(
        _problem(factors), capped, calc_second_order=False, num_resamples=1000, seed=seed + 1
    )
    table = table.assign(**{ours: found[theirs] for ours, theirs in columns.items()})
    table = table.sort_values("total", ascending=False, kind="stable")
    return table.assign(**{name: table[name].clip(0, 1) for name in columns})


def _varied(levels: Levels) -> list[str]:
    return [factor for factor, values in levels.items() if len(values) > 1]


def _problem(factors: list[str]) -> dict[str, Any]:
    names = [*factors, CHANCE]
    return {"num_vars": len(names), "names": names, "bounds": [[0, 1]] * len(names)}


def _scaled(factor: str, levels: Sequence[float], unit: float) -> float:
    """Rates and shares act by ratio, so they are log-uniform, unless their range starts at 0."""
    low, high = min(levels), max(levels)
    if factor == "topic_skew" or low == 0:
        return low + unit * (high - low)
    return float(low * (high / low) ** unit)
