"""What a simulation leaves: summary.json, a CSV file for each table, and report.html."""

import json
from collections.abc import Mapping
from pathlib import Path

import msgspec
import pandas as pd

from engramgate.reports import folder as output
from engramgate.reports.commands import command
from engramgate.reports.pages import render
from engramgate.reports.simulation import study_figures
from engramgate.reports.simulation import study_wording as wording
from engramgate.reports.simulation.figures import picture
from engramgate.reports.simulation.sweep_figures import threshold_map
from engramgate.reports.tables import as_csv
from engramgate.sims import Study
from engramgate.sims.sweep.small_map import replications_per_cell

_TABLES = ("thresholds", "curves", "lift", "architectures")
NAMES = ("summary.json", "report.html", "map.csv", "skews.csv", *(f"{t}.csv" for t in _TABLES))
# A replay uses the same folder. Its fitted.toml is never removed, as it may be this run's scenario.
_RESULTS = (*NAMES, "patterns.csv", "matches.csv", "opt_ins.csv", "check.csv")


def write_study(study: Study, grid: pd.DataFrame, skews: pd.DataFrame, folder: Path) -> None:
    files = {
        **{f"{table}.csv": as_csv(getattr(study, table)) for table in _TABLES},
        "map.csv": as_csv(grid),
        "skews.csv": as_csv(skews),
        "report.html": _page(study, grid, skews),
    }
    save(study, files, folder)


def save(result: wording.Result, files: Mapping[str, str], folder: Path) -> None:
    """Writes a run's files in place of an earlier run's. Any other file in the folder is kept."""
    summary = json.dumps(result.summary(), indent=2, allow_nan=False) + "\n"
    files = {**files, "summary.json": summary}
    output.prepare(folder, tuple(files))
    output.remove(folder, [name for name in _RESULTS if name not in files])
    output.save(folder, files)


def remove_study(folder: Path) -> None:
    output.remove(folder, _RESULTS)


def _page(study: Study, grid: pd.DataFrame, skews: pd.DataFrame) -> str:
    figures = {
        "patterns": picture(study_figures.patterns_figure, study),
        "spread": picture(study_figures.spread_figure, study),
    }
    if not study.lift.empty:
        figures["lift"] = picture(study_figures.lift_figure, study)
    if not study.architectures.empty:
        figures["architectures"] = picture(study_figures.architectures_figure, study)
    if not grid.empty:
        figures["map"] = picture(threshold_map, grid)
    if not skews.empty:
        figures["skews"] = picture(study_figures.skew_figure, skews, study.scenario.topic_skew)
    return render(
        "simulation/study.html",
        result=study,
        figures=figures,
        command=command,
        say=wording,
        skews=skews,
        map_replications=replications_per_cell(study),
        scenario=msgspec.structs.asdict(study.scenario),
    )
