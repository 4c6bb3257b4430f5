"""Replays a history many times, projects it, and runs it once on the reference memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import joblib
import msgspec
import numpy as np
import pandas as pd

from engramgate import __version__
from engramgate.sims.detection.reference import Chances, untested
from engramgate.sims.history import check, fitted
from engramgate.sims.history.fit import CONFIDENCE, Fit, can_fit, fit
from engramgate.sims.history.record import History
from engramgate.sims.history.surfaced import (
    Surfaced,
    anchors_of,
    most_typical,
    strongest_text,
    surfaced,
)
from engramgate.sims.history.world import HistoryWorld, Setting
from engramgate.sims.material import Progress
from engramgate.sims.model.network import Extensions, Starter, run_model
from engramgate.sims.model.substrate_run import SubstrateRun, run_on_substrate
from engramgate.sims.model.watch import Detectors
from engramgate.sims.replications import (
    Tables,
    check_sizes,
    in_parallel,
    joined,
    means,
    passage,
    passages,
    records,
    tables_of,
)
from engramgate.sims.scenario import Scenario
from engramgate.sims.study import FORMAT_VERSION
from engramgate.sims.sweep.small_map import skew_curve
from engramgate.sims.usefulness.lift import lift_summary, measure_lift

REPLICATIONS = 20
OPT_INS = (0.1, 0.3, 0.6, 1.0)
# For the runs beside the main ones: how many, and how large each may be.
SIDE_REPLICATIONS = 7
MOST_PUBLIC = 30_000
_PROJECTED_PUBLIC = 6000
_TEXTS_IN_MEMORY = 200_000  # over all workers, as each holds the whole history
_MATCHES = ["replication", "tenants", "own_engrams", "own_matched", "shared_matched"]


class _Replayed(NamedTuple):
    tables: Tables
    anchors: pd.DataFrame
    measures: check.Measures
    strongest_text: int | None


@dataclass(frozen=True, eq=False, repr=False)
class Replay:
    """A history's replications. Beyond its own tenants, all is projected.

    - `thresholds`, `curves` and `lift` are as in a `Study`. Without labels, `lift` has no rows.
    - `matches` has lift's close matches, which need no labels.
    - `opt_ins` has median thresholds at other opt-ins, of up to seven runs each. An opt-in that
      would make over 30,000 texts public is left out, and so is `patterns_if_all_shared`.
    - `skews` has them by topic skew, for networks drawn from the fitted scenario against a
      reference in which the topics are about equal. It asks when such a network would show that
      some topics are more popular than others.
    - `check` has, for each `measure` of the second half, what the first half `predicted` with its
      `low` and `high`, what was `observed`, and whether that is `within`. It takes three
      replications.
    - `projected_text` is a text of the first significant pattern, if that comes after today.

    `engramgate simulate --history` writes each table and `patterns` to a CSV file of its name, and
    the fitted scenario to `fitted.toml`, with each interval in a comment.
    """

    history: History
    scenario: Scenario
    fit: Fit | None
    seed: int
    replications: int
    patterns: tuple[Surfaced, ...]
    patterns_if_all_shared: tuple[Surfaced, ...] | None
    projected_text: str | None
    thresholds: pd.DataFrame
    curves: pd.DataFrame
    lift: pd.DataFrame
    matches: pd.DataFrame
    opt_ins: pd.DataFrame
    skews: pd.DataFrame
    check: pd.DataFrame
    substrate: SubstrateRun
    unused_keys: tuple[str, ...]
    wanted_tenants: int

    def __repr__(self) -> str:
        return f"Replay({self.replications} replications of {self.history!r}, seed {self.seed})"

    def summary(self) -> dict[str, Any]:
        """What summary.json holds. It is the same for a seed, whatever the number of workers.

        Its thresholds are those of `Study.summary`, each also with its `date` and whether that is
        `projected`.
        """
        history, material, found = self.history, self.history.material, passages(self.thresholds)
        for detector in ("significant", "corroborated"):
            for each in found[detector].values():
                each["date"] = None if each["day"] is None else history.date(each["day"])
                each["projected"] = each["day"] is not None and history.is_ahead(each["day"])
        everything, is_file = self.patterns_if_all_shared, history.reference_name is not None
        until, first = next(iter(history.references.items()), (None, None))
        estimates = self.fit.estimates if self.fit else {}
        return {
            "format_version": FORMAT_VERSION,
            **found,
            "patterns": msgspec.json.decode(msgspec.json.encode(self.patterns)),
            "patterns_if_all_shared": msgspec.json.decode(msgspec.json.encode(everything)),
            "projected_text": self.projected_text,
            **lift_summary(self.lift),
            "matches": means(self.matches, ["tenants", "own_engrams"]),
            "opt_ins": records(self.opt_ins),
            "skews": records(self.skews),
            "estimates": {
                key: each._asdict() | {"confidence": CONFIDENCE} for key, each in estimates.items()
            },
            "check": records(self.check),
            "substrate": self.substrate.summary(),
            "scenario": msgspec.structs.asdict(self.scenario),
            "history": {
                "name": material.name,
                "tenants": len(history.names),
                "texts": len(history.days),
                "rows_without_text": history.skipped,
                "first_date": history.date(0),
                "last_date": history.date(history.today),
                "labelled": history.labelled,
                "topics": len(material.label_names),
                "embedder": material.embedder,
                "tau": round(material.tau, 4),
            },
            "reference": {
                "kind": "file" if is_file else "earlier part",
                "name": history.reference_name or material.name,
                "until": None if is_file or until is None else history.date(until),
                "texts": len(first.vectors) if first else 0,
            },
            "replications": self.replications,
            "seed": self.seed,
            "engramgate": __version__,
        }


def replay(
    history: History,
    scenario: Scenario | None = None,
    *,
    replications: int = REPLICATIONS,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress | None = None,
    processes: Sequence[Starter] = (),
    detectors: Detectors | None = None,
) -> Replay:
    """Each replication draws who opts in and what is shared, by the scenario.

    The history itself says who writes what and when. The other arguments are those of `simulate`.
    """
    check_sizes(replications, workers)
    workers = workers or min(joblib.cpu_count(), max(2, _TEXTS_IN_MEMORY // len(history.days)))
    given, extensions = (scenario or Scenario()).replace(), Extensions(processes, detectors or {})
    estimated, today = fit(history) if can_fit(history) else None, len(history.names)
    scenario = fitted.fitted_scenario(history, estimated, given)
    whole = Setting(history, estimated, _chances(history, progress), seed)
    growing = estimated and estimated.growing
    half = check.first_half(whole) if growing and replications >= check.MIN_RUNS else None
    runs, few = range(replications), range(min(replications, SIDE_REPLICATIONS))

    until_today = msgspec.structs.replace(scenario, tenants=today)
    real = HistoryWorld(whole, until_today, 0, public_only=False)
    jobs: dict[tuple[str, float, int], Callable[[], Any]] = {
        ("substrate", 0, 0): partial(run_on_substrate, real, extensions)
    }
    if len(history.days) <= MOST_PUBLIC:
        everything = msgspec.structs.replace(until_today, opt_in=1.0, share_rate=1.0)
        jobs["everything", 0, 0] = partial(_replayed, whole, everything, 0, Extensions(processes))
    rungs = _rungs(history, scenario)
    for opt_in, rung in rungs.items():
        jobs |= {("rung", opt_in, n): partial(_rung, whole, rung, n, extensions) for n in few}
    jobs |= {("main", 0, n): partial(_replayed, whole, scenario, n, extensions) for n in runs}
    if half:
        early = fitted.fitted_scenario(half.history, half.fit, given)
        early = msgspec.structs.replace(early, tenants=today, window_days=scenario.window_days)
        jobs |= {("half", 0, n): partial(_predicted, half, early, n, extensions) for n in runs}
    done = in_parallel(jobs, workers, progress)

    def results(part: str, opt_in: float = 0) -> list[Any]:
        return [result for key, result in done.items() if key[:2] == (part, opt_in)]

    tables, anchors, replayed, strongest = zip(*results("main"), strict=True)
    main = joined(list(tables))
    ladder = {q: (rung, joined(results("rung", q))) for q, rung in rungs.items()}
    all_shared = [each.anchors for each in results("everything")]
    lift, first = main["lift"], passages(main["thresholds"])["significant"]["first"]["day"]
    is_projected = first is not None and history.is_ahead(first)
    checked = check.check_table(whole, results("half"), replayed) if half else None
    return Replay(
        history=history,
        scenario=scenario,
        fit=estimated,
        seed=seed,
        replications=replications,
        patterns=surfaced(history, anchors),
        patterns_if_all_shared=_significant(surfaced(history, all_shared)) if all_shared else None,
        projected_text=most_typical(history, strongest) if is_projected else None,
        thresholds=main["thresholds"],
        curves=main["curves"],
        lift=lift if history.labelled else lift.iloc[:0],
        matches=lift.loc[lift["carry_over"] == 1, _MATCHES].reset_index(drop=True),
        opt_ins=_opt_ins(history, ladder | {scenario.opt_in: (scenario, main)}),
        skews=_skews(whole, scenario, len(few), workers, progress),
        check=pd.DataFrame(columns=check.COLUMNS) if checked is None else checked,
        substrate=done["substrate", 0, 0],
        unused_keys=tuple(fitted.unused_keys(given, scenario)),
        wanted_tenants=fitted.wanted_tenants(history, given),
    )


def _chances(history: History, progress: Progress | None) -> Chances:
    """Once for every text, as all replications share the references."""
    vectors, references, step = history.material.vectors, history.references.values(), 2048
    chances = np.repeat(untested(len(vectors))[None], len(references), axis=0)
    for start in range(0, len(vectors), step):
        for found, reference in zip(chances, references, strict=True):
            found[start : start + step] = reference.chances(vectors[start : start + step])
        if progress:
            progress("comparing with the reference", min(start + step, len(vectors)), len(vectors))
    return chances


def _rungs(history: History, scenario: Scenario) -> dict[float, Scenario]:
    """The scenario at other opt-ins, the largest first, as far as each is quick to run."""
    rungs = {}
    for opt_in in sorted(set(OPT_INS) - {scenario.opt_in}, reverse=True):
        if opt_in * scenario.share_rate * len(history.days) <= MOST_PUBLIC:
            rung = msgspec.structs.replace(scenario, opt_in=opt_in)
            rungs[opt_in] = fitted.cut_short(history, rung, _PROJECTED_PUBLIC)
    return rungs


def _replayed(
    setting: Setting, scenario: Scenario, replication: int, extensions: Extensions
) -> _Replayed:
    run = run_model(
        HistoryWorld(setting, scenario, replication, public_only=True), None, extensions
    )
    today = len(setting.history.names)
    tables = tables_of(run, lift=measure_lift(run, today))
    return _Replayed(tables, anchors_of(run), check.detected(run, today), strongest_text(run))


def _rung(setting: Setting, scenario: Scenario, replication: int, extensions: Extensions) -> Tables:
    world = HistoryWorld(setting, scenario, replication, public_only=True)
    return tables_of(run_model(world, None, Extensions(extensions.processes), stop_early=True))


def _predicted(
    half: Setting, scenario: Scenario, replication: int, extensions: Extensions
) -> check.Measures:
    world = HistoryWorld(half, scenario, replication, public_only=True)
    run = run_model(world, None, Extensions(extensions.processes))
    return check.grown(half, scenario, replication) | check.detected(run, scenario.tenants)


def _significant(patterns: Sequence[Surfaced]) -> tuple[Surfaced, ...]:
    return tuple(pattern for pattern in patterns if pattern.status == "significant")


def _opt_ins(history: History, ladder: dict[float, tuple[Scenario, Tables]]) -> pd.DataFrame:
    rows = []
    for opt_in, (scenario, tables) in sorted(ladder.items()):
        for name, runs in tables["thresholds"].groupby("threshold", sort=False):
            found = passage(runs)
            date = None if found["day"] is None else history.date(found["day"])
            where = {"opt_in": opt_in, "threshold": name, "horizon": scenario.tenants}
            rows.append(where | {"runs": len(runs), **found, "date": date})
    return pd.DataFrame(rows)


def _skews(
    whole: Setting, scenario: Scenario, runs: int, workers: int | None, progress: Progress | None
) -> pd.DataFrame:
    if not (whole.fit and (drawn := fitted.against_even_topics(whole.history, scenario))):
        return pd.DataFrame()
    return skew_curve(
        *drawn, replications=runs, seed=whole.seed, workers=workers, progress=progress
    )
