"""Which networks a sweep grows, and the map that summarises them."""

import itertools
import math
from collections.abc import Mapping, Sequence

import pandas as pd

from engramgate.errors import InputError
from engramgate.sims.scenario import Scenario
from engramgate.sims.statistics import median_threshold
from engramgate.sims.sweep.runs import FACTORS, Point

MOST_LEVELS = 25
MOST_RUNS = 1_000_000
# Continuous, so that arrival rate can matter. Searches cost time, and derive nothing by default.
DEFAULT_SCENARIO = Scenario(timing="continuous", searches_per_tenant=0.0)

Levels = Mapping[str, Sequence[float]]


def idle_factors(scenario: Scenario) -> dict[str, str]:
    """The factors that cannot move the threshold in this scenario, each with the reason."""
    idle = {}
    if scenario.timing == "on-join" and not scenario.churn_rate:
        idle["arrival_rate"] = (
            "Arrival rate cannot matter here, so it was not varied: tenants share on joining and "
            'nobody leaves, so only their order counts. Set timing = "continuous" to study it.'
        )
    if scenario.tenancy == "groups":
        idle["topic_skew"] = (
            "Topic skew cannot matter here, so it was not varied: each tenant is one of the "
            "corpus's groups, and brings that group's topics."
        )
    return idle


def default_levels(scenario: Scenario) -> dict[str, Sequence[float]]:
    rate = scenario.arrival_rate
    levels: dict[str, Sequence[float]] = {
        "opt_in": (0.1, 0.3, 1.0),
        "share_rate": (0.03, 0.1, 0.3),
        "topic_skew": (0.75, 1.0, 1.5),
        "arrival_rate": (rate / 4, rate),
    }
    return {name: values for name, values in levels.items() if name not in idle_factors(scenario)}


def checked_levels(scenario: Scenario, levels: Levels) -> dict[str, tuple[float, ...]]:
    """Every factor's values in order. One that is not named stays at the scenario's value."""
    idle = idle_factors(scenario)
    for name, values in levels.items():
        if name not in FACTORS:
            raise InputError(f"cannot vary {name!r}; the factors are {', '.join(FACTORS)}")
        check_count(f"the number of values of {name}", len(values), MOST_LEVELS)
        for value in values:
            scenario.replace(**{name: float(value)})
    return {
        name: tuple(sorted({float(value) for value in levels[name]}))
        if name in levels and (name not in idle or len(levels[name]) == 1)
        else (float(getattr(scenario, name)),)
        for name in FACTORS
    }


def check_count(what: str, count: int, most: int) -> None:
    if not 1 <= count <= most:
        raise InputError(f"{what} must be from 1 to {most:,}, not {count:,}")


def grid_points(scenario: Scenario, levels: Levels, replications: int) -> list[Point]:
    """Every cell gets the same replications, so two cells differ by their factors alone."""
    check_count("replications", replications, MOST_RUNS)
    check_count("the map's runs", replications * math.prod(map(len, levels.values())), MOST_RUNS)
    cells = (dict(zip(levels, cell, strict=True)) for cell in itertools.product(*levels.values()))
    networks = (scenario.replace(**cell) for cell in cells)
    return [(network, replication) for network in networks for replication in range(replications)]


def map_table(runs: pd.DataFrame) -> pd.DataFrame:
    """A row for each cell and threshold. A missing median or bound lies beyond the horizon."""
    rows = []
    for _, cell in runs.groupby(["threshold", *FACTORS], sort=False):
        found = [None if pd.isna(tenants) else int(tenants) for tenants in cell["tenants"]]
        where = {name: cell[name].iloc[0] for name in ("threshold", *FACTORS, "horizon")}
        counts = {"runs": len(found), "censored": found.count(None)}
        rows.append({**where, **counts, **median_threshold(found)})
    return pd.DataFrame(rows).astype(dict.fromkeys(("median", "low", "high"), "Float64"))
