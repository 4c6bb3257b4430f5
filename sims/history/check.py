"""Checks the projection: fitted on the first half of the tenants, it predicts the second.

Five measures are compared: the day of the last arrival, the texts written by then, public engrams,
corroborated topics, and the share of runs with a significant pattern.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
from msgspec import structs
from scipy.special import stdtrit

from engramgate.sims.history.fit import can_fit, fit
from engramgate.sims.history.world import HistoryWorld, Setting
from engramgate.sims.model.trace import Run
from engramgate.sims.scenario import Scenario

MIN_RUNS = 3
COLUMNS = ["measure", "predicted", "low", "high", "observed", "within"]

Measures = dict[str, float]


def first_half(whole: Setting) -> Setting | None:
    history = whole.history
    half = history.until(history.arrivals[(len(history.names) - 1) // 2])
    if not can_fit(half) or len(half.names) == len(history.names):
        return None
    return replace(whole, history=half, fit=found) if (found := fit(half)).growing else None


def detected(run: Run, tenants: int) -> Measures:
    """What the monitor saw when that many tenants had arrived."""
    look = next(look for look in run.looks if look.tenants >= tenants)
    return {
        "public": look.heights["public"],
        "corroborated_labels": look.heights["corroborated_labels"],
        "any_significant": bool(look.heights["significant"]),
    }


def grown(half: Setting, scenario: Scenario, replication: int) -> Measures:
    """The day on which a projection's last tenant arrives, and the texts written by then."""
    world = HistoryWorld(
        half, structs.replace(scenario, share_rate=1), replication, public_only=True
    )
    day = float(world.arrival_days[-1])
    written = (world.writes(tenant, True).days <= day for tenant in range(scenario.tenants))
    return {"day": day, "texts": sum(int(each.sum()) for each in written)}


def check_table(
    whole: Setting, predicted: Sequence[Measures], replayed: Sequence[Measures]
) -> pd.DataFrame:
    """A row for each measure, with the range in which 95% of further projections should fall.

    What is observed depends on who opts in, and is then the mean of the replays.
    """
    day = float(whole.history.arrivals[-1])
    facts = {"day": day, "texts": int((whole.history.days <= day).sum())}
    runs, observed = pd.DataFrame(predicted, dtype=float), pd.DataFrame(replayed).assign(**facts)
    margin = stdtrit(len(runs) - 1, 0.975) * np.sqrt(1 + 1 / len(runs)) * runs.std()
    table = pd.DataFrame(
        {
            "predicted": runs.mean(),
            "low": (runs.mean() - margin).clip(lower=0),
            "high": runs.mean() + margin,
            "observed": observed.mean(),
        }
    ).loc[runs.columns]
    # A share of runs, so its range is that of the difference between two such shares.
    both = table.loc["any_significant", ["predicted", "observed"]].mean()
    error = 1.96 * np.sqrt(both * (1 - both) * (1 / len(runs) + 1 / len(observed)))
    share = runs["any_significant"].mean()
    table.loc["any_significant", ["low", "high"]] = np.clip([share - error, share + error], 0, 1)
    table["within"] = table["observed"].between(table["low"], table["high"])
    return table.round(4).reset_index(names="measure")[COLUMNS]
