"""Runs many replications side by side, and turns them into tidy tables and their summaries."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

import joblib
import msgspec
import numpy as np
import pandas as pd

from engramgate.errors import InputError
from engramgate.sims.material import Progress
from engramgate.sims.model.trace import THRESHOLDS, Run
from engramgate.sims.statistics import median_threshold

MAX_REPLICATIONS = 10_000

Name = TypeVar("Name", bound=Hashable)
Tables = dict[str, pd.DataFrame]


def check_sizes(replications: int, workers: int | None) -> None:
    if not 1 <= replications <= MAX_REPLICATIONS:
        raise InputError(f"replications must be from 1 to {MAX_REPLICATIONS}, not {replications}")
    check_workers(workers)


def check_workers(workers: int | None) -> None:
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")


def in_parallel(
    jobs: Mapping[Name, Callable[[], Any]], workers: int | None, progress: Progress | None
) -> dict[Name, Any]:
    """Jobs start in their order, so put the longest first. Results are in that order too."""
    pool = joblib.Parallel(workers or -1, return_as="generator_unordered", batch_size=1)
    done: dict[Name, Any] = dict.fromkeys(jobs)
    results = pool(joblib.delayed(_named)(name, job) for name, job in jobs.items())
    for finished, (name, result) in enumerate(results, 1):
        done[name] = result
        if progress:
            progress("simulating", finished, len(jobs))
    return done


def _named(name: Name, job: Callable[[], Any]) -> tuple[Name, Any]:
    return name, job()


def tables_of(run: Run, **others: Iterable[Mapping[str, object]]) -> Tables:
    """A run's thresholds and curves, and these other rows, each under its replication."""
    looks, curve = run.passages.values(), run.curve
    tables = {
        "thresholds": pd.DataFrame(
            {
                "threshold": list(run.passages),
                "tenants": pd.array([look.tenants if look else None for look in looks], "Int64"),
                "day": [round(look.day, 6) if look else np.nan for look in looks],
            }
        ),
        "curves": pd.DataFrame({"tenants": np.arange(1, len(curve["public"]) + 1)} | curve),
        **{name: pd.DataFrame(list(rows)) for name, rows in others.items()},
    }
    for table in tables.values():
        table.insert(0, "replication", run.world.replication)
    return tables


def joined(runs: list[Tables]) -> Tables:
    return {name: pd.concat([run[name] for run in runs], ignore_index=True) for name in runs[0]}


def passage(runs: pd.DataFrame) -> dict[str, float | None]:
    """One threshold's median count of tenants with its interval, and its median day."""
    tenants, days = (
        median_threshold(None if pd.isna(each) else float(each) for each in runs[column])
        for column in ("tenants", "day")
    )
    return tenants | {"censored_runs": int(runs["tenants"].isna().sum()), "day": days["median"]}


def passages(thresholds: pd.DataFrame) -> dict[str, Any]:
    """As summary.json has them. Those of a user's own detectors are under `detectors`."""
    summary: dict[str, Any] = {}
    for name, runs in thresholds.groupby("threshold", sort=False):
        detector, which = str(name).split(".")
        place = summary if name in THRESHOLDS else summary.setdefault("detectors", {})
        place.setdefault(detector, {})[which] = passage(runs)
    return summary


def means(table: pd.DataFrame, keys: list[str]) -> list[dict[str, Any]]:
    if table.empty:
        return []
    return records(
        table.drop(columns="replication").groupby(keys, sort=False).mean().round(4).reset_index()
    )


def records(table: pd.DataFrame) -> list[dict[str, Any]]:
    rows: list[dict[str, Any]] = msgspec.json.decode(table.to_json(orient="records"))
    return rows
