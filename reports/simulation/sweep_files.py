"""What a sweep leaves: sweep.json, its tables as CSV, and report.html."""

import json
from pathlib import Path

from engramgate.reports import folder
from engramgate.reports.commands import command
from engramgate.reports.pages import render
from engramgate.reports.simulation import study_wording, sweep_figures, sweep_wording
from engramgate.reports.simulation.figures import picture
from engramgate.reports.tables import as_csv
from engramgate.sims.sweep import Sweep

_TABLES = ("runs", "map", "sensitivity", "reach", "needed")
NAMES = ("sweep.json", "report.html", *(f"{table}.csv" for table in _TABLES))


def write_sweep(result: Sweep, out: Path) -> None:
    files = {
        "sweep.json": json.dumps(result.summary(), indent=2) + "\n",
        **{f"{table}.csv": as_csv(getattr(result, table)) for table in _TABLES},
        "report.html": _page(result),
    }
    folder.prepare(out, NAMES)
    folder.save(out, files)


def _page(result: Sweep) -> str:
    return render(
        "simulation/sweep.html",
        sweep=result.summary(),
        command=command,
        setting=study_wording.setting,
        say=sweep_wording,
        maps={
            name: picture(sweep_figures.threshold_map, result.map, threshold=name)
            for name in sweep_wording.THRESHOLD_NAMES
        },
        curves=picture(sweep_figures.opt_in_curves, result.reach, by=result.by),
        bars=picture(sweep_figures.sensitivity_bars, result.sensitivity),
    )
