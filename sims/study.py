"""Many replications on the light store, and the first of them again on the reference memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
import pandas as pd

from engramgate import __version__
from engramgate.sims.material import Material, Progress, load_material
from engramgate.sims.model.network import Extensions, Starter, run_model
from engramgate.sims.model.substrate_run import SubstrateRun, run_on_substrate
from engramgate.sims.model.watch import Detectors
from engramgate.sims.model.world import World
from engramgate.sims.replications import (
    Tables,
    check_sizes,
    in_parallel,
    joined,
    means,
    passages,
    tables_of,
)
from engramgate.sims.scenario import Scenario
from engramgate.sims.usefulness.architectures import compare_architectures
from engramgate.sims.usefulness.lift import lift_summary, measure_lift

FORMAT_VERSION = 1
_BATCH = 5


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """Tidy tables from the light store, each with a `replication` column.

    - `thresholds` has the `tenants` and `day` of each `threshold`, missing if it was not reached.
    - `curves` has, for each count of `tenants`, the `public` engrams, `corroborated_balls`,
      `corroborated_labels` and `significant` anchors, and the alarms of your own detectors.
    - `lift` has the rows of `usefulness.lift.measure_lift`.
    - `architectures` has those of `usefulness.architectures.compare_architectures`.

    `engramgate simulate` writes each to a CSV file of its name, and adds `map.csv` and `skews.csv`
    from `sweep.small_map`. `engramgate.reports.study_figures` draws a study with `patterns_figure`,
    `spread_figure`, `lift_figure` and `architectures_figure`.
    """

    scenario: Scenario
    material: Material
    seed: int
    replications: int
    thresholds: pd.DataFrame
    curves: pd.DataFrame
    lift: pd.DataFrame
    architectures: pd.DataFrame
    substrate: SubstrateRun

    def __repr__(self) -> str:
        return f"Study({self.replications} replications on {self.material.name}, seed {self.seed})"

    def summary(self) -> dict[str, Any]:
        """What summary.json holds. It is the same for a seed, whatever the number of workers.

        Each threshold, such as `["significant"]["first"]`, has its `median` count of tenants, the
        `low` and `high` ends of its interval, and its median `day`. These are None where they fall
        on a run that never got there. Your own detectors' thresholds are under `detectors`.
        """
        material = self.material
        return {
            "format_version": FORMAT_VERSION,
            **passages(self.thresholds),
            **lift_summary(self.lift),
            "architectures": means(self.architectures, ["architecture", "tenants"]),
            "substrate": self.substrate.summary(),
            "scenario": msgspec.structs.asdict(self.scenario),
            "corpus": {
                "name": material.name,
                "synthetic": material.synthetic,
                "embedder": material.embedder,
                "texts": len(material.texts),
                "set_aside": material.set_aside,
                "labels": len(material.label_names),
                "tau": round(material.tau, 4),
            },
            "replications": self.replications,
            "seed": self.seed,
            "engramgate": __version__,
        }


def simulate(
    scenario: Scenario | None = None,
    material: Material | None = None,
    *,
    replications: int = 200,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
    processes: Sequence[Starter] = (),
    detectors: Detectors | None = None,
) -> Study:
    """Without `material` the corpus is generated. `workers` defaults to one for each core.

    Each of `processes` is a SimPy generator function, started once a run with its `Network`.
    `detectors` maps a name to what makes a `Detector` from tau and the reference's vectors.
    """
    check_sizes(replications, workers)
    scenario, extensions = (
        (scenario or Scenario()).replace(),
        Extensions(processes, detectors or {}),
    )
    material = material or load_material(progress=progress)
    first = World(scenario, material, seed, 0)  # refuses what cannot run, before any worker starts
    batches = [range(replications)[at : at + _BATCH] for at in range(0, replications, _BATCH)]
    jobs: list[Callable[[], Any]] = [
        partial(run_on_substrate, first, extensions),
        *(partial(_replicate, scenario, material, seed, batch, extensions) for batch in batches),
    ]
    substrate, *done = in_parallel(dict(enumerate(jobs)), workers, progress).values()
    tables = joined([run for batch in done for run in batch])
    return Study(scenario, material, seed, replications, substrate=substrate, **tables)


def _replicate(
    scenario: Scenario, material: Material, seed: int, batch: range, extensions: Extensions
) -> list[Tables]:
    runs = (run_model(World(scenario, material, seed, n), None, extensions) for n in batch)
    return [
        tables_of(run, lift=measure_lift(run), architectures=compare_architectures(run))
        for run in runs
    ]
