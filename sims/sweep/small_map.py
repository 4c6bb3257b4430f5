"""The coarse map of opt-in against sharing that goes with every simulation's report."""

import pandas as pd

from engramgate.errors import InputError
from engramgate.sims.material import Progress
from engramgate.sims.scenario import Scenario
from engramgate.sims.study import Study
from engramgate.sims.sweep import sweep_grid

_OPT_INS = (0.1, 0.3, 0.6, 1.0)
_SHARE_RATES = (0.05, 0.1, 0.3)
_MOST_REPLICATIONS = 11


def replications_per_cell(study: Study) -> int:
    return min(_MOST_REPLICATIONS, max(1, study.replications // 6))


def small_map(study: Study, *, workers: int | None, progress: Progress | None) -> pd.DataFrame:
    """Leaves out a share rate that would pass the model's limits, and is empty if all would."""
    share_rates = [rate for rate in _SHARE_RATES if _can_run(study.scenario, rate)]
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


def _can_run(scenario: Scenario, share_rate: float) -> bool:
    try:
        scenario.replace(opt_in=max(_OPT_INS), share_rate=share_rate)
    except InputError:
        return False
    return True
