"""What a replayed history leaves: summary.json, fitted.toml, CSV files and report.html."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import msgspec
import pandas as pd

from engramgate.reports.pages import render
from engramgate.reports.simulation import history_wording as wording
from engramgate.reports.simulation import study_figures, study_files, study_wording
from engramgate.reports.simulation.figures import picture
from engramgate.reports.tables import as_csv
from engramgate.reports.wording import set_percent
from engramgate.sims import Replay, Scenario
from engramgate.sims.history.fit import CONFIDENCE
from engramgate.sims.history.fitted import runnable
from engramgate.sims.history.surfaced import Surfaced

SCENARIO = "fitted.toml"
_TABLES = ("thresholds", "curves", "lift", "skews", "matches", "opt_ins", "check")
NAMES = ("summary.json", "report.html", "patterns.csv", SCENARIO, *(f"{t}.csv" for t in _TABLES))


def write_replay(replay: Replay, folder: Path) -> None:
    files = {
        **{f"{table}.csv": as_csv(getattr(replay, table)) for table in _TABLES},
        "patterns.csv": as_csv(_patterns(replay)),
        SCENARIO: _scenario(replay),
        "report.html": _page(replay),
    }
    study_files.save(replay, files, folder)


def _patterns(replay: Replay) -> pd.DataFrame:
    lists = ("examples", "tenants")
    rows = [
        asdict(each) | {name: "\n".join(getattr(each, name)) for name in lists}
        for each in replay.patterns
    ]
    return pd.DataFrame(rows, columns=[field.name for field in fields(Surfaced)])


def _scenario(replay: Replay) -> str:
    """No text of the user's goes in, so nothing needs escaping."""
    history = replay.history
    intervals = {key: span for _, key, _, span in wording.estimate_rows(replay)}
    lines = [
        f"# Written by engramgate for {len(history.names):,} tenants, up to "
        f"{history.date(history.today)}.",
        "# Only the keys with an interval are estimates. `tenants` is how far to project.",
    ]
    chosen = ("format_version", "tenants", "opt_in", "share_rate")
    for key, value in msgspec.structs.asdict(runnable(replay.scenario)).items():
        if key in intervals:
            lines.append(
                f"{key} = {value!r}  # {set_percent(CONFIDENCE)} interval: {intervals[key]}"
            )
        elif key in chosen or value != getattr(Scenario(), key):
            lines.append(f"{key} = {json.dumps(value)}")
    return "\n".join(lines) + "\n"


def _page(replay: Replay) -> str:
    figures = {"patterns": picture(study_figures.patterns_figure, replay)}
    if not replay.skews.empty:
        figures["skews"] = picture(
            study_figures.skew_figure, replay.skews, replay.scenario.topic_skew
        )
    return render(
        "simulation/history.html",
        result=replay,
        figures=figures,
        say=study_wording,
        tell=wording,
        confidence=CONFIDENCE,
        scenario=msgspec.structs.asdict(replay.scenario),
    )
