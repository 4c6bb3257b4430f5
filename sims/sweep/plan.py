"""What moves the threshold: a map, a sensitivity ranking, and the opt-in needed by N tenants."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import pandas as pd

from engramgate import __version__
from engramgate.errors import InputError
from engramgate.sims.material import Material, Progress, load_material
from engramgate.sims.replications import check_workers, records
from engramgate.sims.scenario import Scenario
from engramgate.sims.sweep import design
from engramgate.sims.sweep.design import Levels
from engramgate.sims.sweep.inverse import OPT_INS, needed_table, reach_table
from engramgate.sims.sweep.runs import Point, open_runner
from engramgate.sims.sweep.sensitivity import sensitivity_table, sobol_points

FORMAT_VERSION = 1
# The headline figures come from the ladder and the base scenario, so these get more runs.
_LADDER_MULTIPLE = 4


@dataclass(frozen=True, eq=False)
class Sweep:
    """A finished sweep. Each table has a row for each `threshold` and for each of these:

    - `runs`: a run, with its `part` of the sweep, its factors, `horizon` and `replication`. It is
      `censored` if it never got there, and `tenants` is then missing.
    - `map` and `base`: a cell, and the base scenario. They count `runs` and `censored` ones, and
      give the `median` with its `low` and `high`, which are missing beyond the horizon.
    - `sensitivity`: a factor, with its `total` and `first` Sobol index, the 95% `_margin` of each,
      and the `censored_share`. The indices are missing if over half of the runs are censored.
    - `reach`: an opt-in, with its `runs`, how many `reached` the threshold by `by` tenants, and
      that `share` with its `low` and `high`.
    - `needed`: a wanted `chance`. `inverse.needed_table` explains its columns.

    `engramgate.reports.sweep_figures` draws them with `threshold_map`, `sensitivity_bars` and
    `opt_in_curves`.
    """

    scenario: Scenario
    material: Material
    seed: int
    by: int
    levels: dict[str, tuple[float, ...]]
    notes: tuple[str, ...]
    base: pd.DataFrame
    map: pd.DataFrame
    sensitivity: pd.DataFrame
    reach: pd.DataFrame
    needed: pd.DataFrame
    runs: pd.DataFrame
    resumed: int

    def summary(self) -> dict[str, Any]:
        """The contents of sweep.json, which do not depend on where or in how many goes it ran."""
        tables = ("needed", "base", "sensitivity", "reach", "map")
        return {
            "format_version": FORMAT_VERSION,
            "engramgate": __version__,
            "seed": self.seed,
            "scenario": msgspec.to_builtins(self.scenario),
            "corpus": {
                "name": self.material.name,
                "synthetic": self.material.synthetic,
                "embedder": self.material.embedder,
                "texts": len(self.material.texts),
            },
            "by": self.by,
            "levels": {name: list(values) for name, values in self.levels.items()},
            "notes": list(self.notes),
            **{name: records(getattr(self, name)) for name in tables},
        }


def sweep(
    scenario: Scenario | None = None,
    material: Material | None = None,
    *,
    levels: Levels | None = None,
    by: int = 100,
    replications: int = 7,
    samples: int = 32,
    seed: int = 0,
    workers: int | None = None,
    cluster: str | None = None,
    journal: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Varies opt-in, sharing, topic skew and arrival rate around a scenario.

    Without a scenario, timing is continuous, so that arrival rate can matter. `levels` replaces
    the default values of the factors that it names. `samples` sizes the Sobol design. `cluster`
    is a Dask scheduler's address. `journal` is a file that keeps finished runs for a later call.
    """
    base = scenario or design.DEFAULT_SCENARIO
    _check_sizes(samples, seed, workers, cluster)
    values = design.checked_levels(base, {**design.default_levels(base), **(levels or {})})
    grid = design.grid_points(base, values, replications)
    repeats = range(replications * _LADDER_MULTIPLE)
    ladder = _ladder(base, by, repeats)
    material = material or load_material()
    file = None if journal is None else Path(journal)
    with open_runner(
        material, seed, workers=workers, progress=progress, cluster=cluster, journal=file
    ) as runner:
        plain = runner.run("base", [(base, replication) for replication in repeats])
        rungs = runner.run("inverse", ladder)
        cells = runner.run("map", grid)
        sobol = runner.run("sensitivity", sobol_points(base, values, samples, seed))
    reach = reach_table(rungs, by)
    return Sweep(
        scenario=base,
        material=material,
        seed=seed,
        by=by,
        levels=values,
        notes=tuple(design.idle_factors(base).values()),
        base=design.map_table(plain),
        map=design.map_table(cells),
        sensitivity=sensitivity_table(sobol, values, seed),
        reach=reach,
        needed=needed_table(reach),
        runs=pd.concat([plain, rungs, cells, sobol], ignore_index=True),
        resumed=runner.resumed,
    )


def sweep_grid(
    scenario: Scenario | None = None,
    material: Material | None = None,
    *,
    levels: Levels | None = None,
    replications: int = 7,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Only the map, as in `Sweep.map`, and only over `levels`: by default opt-in and sharing."""
    base = scenario or design.DEFAULT_SCENARIO
    _check_sizes(2, seed, workers, None)
    usual = design.default_levels(base)
    chosen = levels or {name: usual[name] for name in ("opt_in", "share_rate")}
    points = design.grid_points(base, design.checked_levels(base, chosen), replications)
    with open_runner(
        material or load_material(), seed, workers=workers, progress=progress
    ) as runner:
        return design.map_table(runner.run("map", points))


def _ladder(base: Scenario, by: int, repeats: range) -> list[Point]:
    design.check_count(
        "the runs of the opt-in ladder", len(repeats) * len(OPT_INS), design.MOST_RUNS
    )
    try:
        rungs = [base.replace(opt_in=opt_in, tenants=by) for opt_in in OPT_INS]
    except InputError as error:
        raise InputError(f"cannot ask for patterns by {by:,} tenants: {error}") from None
    return [(rung, replication) for rung in rungs for replication in repeats]


def _check_sizes(samples: int, seed: int, workers: int | None, cluster: str | None) -> None:
    if not 2 <= samples <= 2**16 or samples.bit_count() != 1:
        raise InputError(f"samples must be a power of two from 2 to 65,536, not {samples:,}")
    if seed < 0:
        raise InputError(f"the seed cannot be negative, and is {seed}")
    check_workers(workers)
    if workers is not None and cluster is not None:
        raise InputError("give workers or a cluster, not both: a cluster brings its own workers")
