"""What a simulation leaves: summary.json, a CSV file for each table, and report.html."""

import json
from pathlib import Path

import msgspec
import pandas as pd

from engramgate.reports import folder as output
from engramgate.reports import study_figures
from engramgate.reports import study_wording as wording
from engramgate.reports.figures import data_uri
from engramgate.reports.pages import render
from engramgate.reports.sweep_figures import threshold_map
from engramgate.reports.tables import as_csv
from engramgate.sims import Study
from engramgate.sims.sweep.small_map import replications_per_cell

_TABLES = ("thresholds", "curves", "lift", "architectures")
NAMES = ("summary.json", "report.html", "map.csv", *(f"{table}.csv" for table in _TABLES))


def write_study(study: Study, grid: pd.DataFrame, folder: Path) -> None:
    """Writes a run's files in place of an earlier run's. Any other file in the folder is kept."""
    files = {
        **{f"{table}.csv": as_csv(getattr(study, table)) for table in _TABLES},
        "map.csv": as_csv(grid),
        "report.html": _page(study, grid),
        "summary.json": json.dumps(study.summary(), indent=2, allow_nan=False) + "\n",
    }
    output.prepare(folder, NAMES)
    output.save(folder, files)


def remove_study(folder: Path) -> None:
    """Removes an earlier run from a prepared folder."""
    for name in NAMES:
        (folder / name).unlink(missing_ok=True)


def _page(study: Study, grid: pd.DataFrame) -> str:
    figures = {
        "patterns": study_figures.patterns_figure(study),
        "spread": study_figures.spread_figure(study),
    }
    if not study.lift.empty:
        figures["lift"] = study_figures.lift_figure(study)
    if not study.architectures.empty:
        figures["architectures"] = study_figures.architectures_figure(study)
    if not grid.empty:
        figures["map"] = threshold_map(grid)
    return render(
        "simulate.html",
        study=study,
        figures={name: data_uri(figure) for name, figure in figures.items()},
        answer=wording.answer(study),
        against_100=wording.against_100(study),
        corpus=wording.corpus(study),
        cautions=wording.cautions(study),
        thresholds=wording.threshold_rows(study),
        threshold_names=wording.THRESHOLDS,
        lift=wording.lift(study),
        sound=wording.is_sound(study),
        substrate=wording.substrate(study),
        map_replications=replications_per_cell(study),
        scenario=msgspec.structs.asdict(study.scenario),
    )
