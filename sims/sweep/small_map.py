"""The coarse maps that go with every simulation's report.

Their tables have the columns of `Sweep.map`. A cell has a sixth of the study's replications, from 1
to 11.
"""

import pandas as pd

from engramgate.sims.material import Material, Progress
from engramgate.sims.scenario import Scenario
from engramgate.sims.study import Study
from engramgate.sims.sweep import sweep_grid
from engramgate.sims.sweep.design import idle_factors

_OPT_INS = (0.1, 0.3, 0.6, 1.0)
_SHARE_RATES = (0.05, 0.1, 0.3)
_SKEWS = (0.0, 0.5, 1.0, 1.5, 2.0)
_MOST_REPLICATIONS = 11
_MOST_PUBLIC = 50_000


def replications_per_cell(study: Study) -> int:
    return min(_MOST_REPLICATIONS, max(1, study.replications // 6))


def small_map(study: Study, *, workers: int | None, progress: Progress | None) -> pd.DataFrame:
    """Leaves out a share rate that would take too long, and is empty if all would."""
    writes = study.scenario.tenants * study.scenario.writes_per_tenant
    share_rates = [rate for rate in _SHARE_RATES if rate * writes <= _MOST_PUBLIC]
    if not share_rates:
        return pd.DataFrame()
    return sweep_grid(
        study.scenario,
        study.material,
        levels={"opt_in": _OPT_INS, "share_rate": share_rates},
        replications=replications_per_cell(study),
        seed=study.seed,
        workers=workers,
        progress=progress,
    )


def skew_curve(
    scenario: Scenario,
    material: Material,
    *,
    replications: int,
    seed: int,
    workers: int | None,
    progress: Progress | None,
) -> pd.DataFrame:
    """The map over topic skew alone, the scenario's included. Empty where skew cannot matter."""
    if "topic_skew" in idle_factors(scenario):
        return pd.DataFrame()
    others = (skew for skew in _SKEWS if not skew or abs(skew - scenario.topic_skew) > 0.2)
    return sweep_grid(
        scenario,
        material,
        levels={"topic_skew": (*others, scenario.topic_skew)},
        replications=replications,
        seed=seed,
        workers=workers,
        progress=progress and (lambda _, done, total: progress("skews", done, total)),
    )
