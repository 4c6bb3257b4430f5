"""The sentences that a simulation's page and terminal summary share."""

import json
from collections.abc import Mapping
from typing import Any

import pandas as pd

from engramgate.reports.wording import counted, percent, rounded, set_percent, three_digits
from engramgate.sims import Replay, Scenario, Study
from engramgate.sims.replications import passage
from engramgate.sims.statistics import RUNS_FOR_INTERVAL
from engramgate.sims.usefulness.lift import break_even

THRESHOLDS = {
    "significant.first": "First significant pattern",
    "corroborated.first": "First corroborated topic",
    "corroborated.ten": "Ten corroborated topics",
}
_FEW_REPLICATIONS = 50
_USUAL_TENANTS = 100
NO_INTERVAL = "too few runs"

Result = Study | Replay


def answer(study: Study) -> str:
    """The median threshold in one sentence, with its interval and what it rests on."""
    found = estimate(study, "significant.first")
    corpus = "On a synthetic corpus, when" if study.material.synthetic else "When"
    given = f"{corpus} {assumptions(study)}"
    if found["median"] is None:
        return (
            f"{given}, the typical run has no significant pattern by "
            f"{counted(study.scenario.tenants, 'tenant')} ({reached(study, 'significant.first')} "
            "runs found one)."
        )
    return (
        f"{given}, the first significant pattern surfaces at a median of "
        f"{tenants(found, study.replications, study.scenario.tenants)}."
    )


def wait(study: Study) -> str:
    found, rate = estimate(study, "significant.first"), study.scenario.arrival_rate
    if found["median"] is None:
        return ""
    arriving = f"{rate:g} new {'tenant' if rate == 1 else 'tenants'} a day"
    return f"With {arriving}, that is after {days(found['day'])}."


def days(number: float) -> str:
    if number < 1:
        return "less than a day"
    return "about a day" if rounded(number) == "1" else f"about {rounded(number)} days"


def against_100(study: Study) -> str:
    if study.scenario.tenants < 100:
        return ""
    return (
        f"By 100 tenants, {reached(study, 'significant.first', 100)} runs had a significant "
        f"pattern, and {reached(study, 'corroborated.first', 100)} had a corroborated topic."
    )


def corpus(study: Study) -> str:
    material = study.material
    size = (
        f"{counted(len(material.texts), 'text')} on {counted(len(material.label_names), 'topic')}"
    )
    if material.synthetic:
        return (
            f"The corpus is synthetic ({size}): it shows the method, "
            "and says nothing about real texts."
        )
    unused = counted(material.set_aside, "other row")
    aside = f" Set aside as repeats or for their labels: {unused}." if material.set_aside else ""
    return f"The corpus is {material.name}: {size}, embedded by {material.embedder}.{aside}"


def cautions(study: Study) -> list[str]:
    scenario, lines = study.scenario, []
    if scenario.colluders:
        lines.append(
            f"With {counted(scenario.colluders, 'colluder')}, a pattern may be their work."
        )
    elif scenario.tenancy == "mixed" and not scenario.topic_skew and not scenario.planted_share:
        lines.append("With no topic skew there is nothing to find, so any alarm is a false one.")
    if study.replications < _FEW_REPLICATIONS:
        lines.append(f"This is a rough answer, from {counted(study.replications, 'run')}.")
    return lines


def threshold_rows(result: Result) -> list[tuple[str, str, str, str]]:
    """For each threshold: its name, median, interval and how many runs reached it."""
    rows = []
    for name, words in THRESHOLDS.items():
        found = estimate(result, name)
        median = "not reached" if found["median"] is None else rounded(found["median"])
        span = interval(found, result.replications, result.scenario.tenants)
        rows.append((words, median, span or NO_INTERVAL, reached(result, name)))
    return rows


def lift_size(result: Result) -> int:
    """The network size at which a newcomer's gain is quoted."""
    if isinstance(result, Replay):
        return len(result.history.names)
    return min(_USUAL_TENANTS, result.scenario.tenants)


def break_even_rows(result: Result) -> list[tuple[str, str, str, str, str]]:
    """Own engrams, break-even share, its interval, and the gain if all or none carry over."""
    if result.lift.empty:
        return []
    lift = result.lift[result.lift["tenants"] == lift_size(result)]
    points = lift.groupby(["own_engrams", "carry_over"])["points"].mean().to_dict()
    return [
        (
            f"{row['own_engrams']:,}",
            _share(row["carry_over"]),
            _shares(row, result.replications),
            rounded(points[row["own_engrams"], 1.0], 1, signed=True),
            rounded(points[row["own_engrams"], 0.0], 1, signed=True),
        )
        for row in break_even(lift)
    ]


def pays(result: Result) -> str:
    """When sharing pays a newcomer, by how much it already has."""
    rows = [row for row in break_even_rows(result) if row[0] != "0"]
    if not rows:
        return ""
    paying, losing = ([r for r in rows if (r[1] == "never") is never] for never in (False, True))
    at = f"At {counted(lift_size(result), 'tenant')}"
    if not paying:
        return (
            f"{at}, sharing does not pay a newcomer with {rows[0][0]} engrams of its own or more."
        )
    (own, share, *_), *others = paying
    more = "".join(f" With {row[0]}, it takes {row[1]}." for row in others)
    never = f" With {' or '.join(row[0] for row in losing)}, no share is enough." if losing else ""
    return (
        f"{at}, sharing pays a newcomer with {own} engrams of its own if at least {share} of "
        f"other tenants' answers are right for it too.{more}{never}"
    )


def _share(share: float | None) -> str:
    return "never" if share is None else percent(share)


def _shares(row: Mapping[str, Any], runs: int) -> str:
    if row["low"] is None:
        return NO_INTERVAL if runs < RUNS_FOR_INTERVAL else "never"
    return f"{_share(row['low'])} to {_share(row['high'])}"


def substrate(result: Result) -> str:
    run = result.substrate
    logs = "its logs verify" if run.verified else "its logs do not verify"
    leaks = counted(run.leaks, "leak") if run.leaks else "no leak"
    return (
        f"{'Passed' if run.is_sound else 'Failed'}: the reference memory had {leaks} in "
        f"{counted(run.searches, 'search', 'searches')}, made "
        f"{counted(run.citations, 'citation')}, and {logs}."
    )


def setting(value: object) -> str:
    """A scenario's value. An estimate has more digits than it deserves."""
    return three_digits(value) if isinstance(value, float) else json.dumps(value).strip('"')


def sharing(scenario: Scenario) -> str:
    shared = set_percent(scenario.share_rate)
    return f"{set_percent(scenario.opt_in)} of tenants opt in and share {shared}"


def assumptions(study: Study) -> str:
    scenario = study.scenario
    if scenario.tenancy == "groups":
        return f"{sharing(scenario)} of their writes, and each tenant is one of the corpus's groups"
    return (
        f"{sharing(scenario)} of about {scenario.writes_per_tenant:,g} writes each, at topic skew "
        f"{scenario.topic_skew:g}"
    )


def estimate(result: Result, name: str) -> Mapping[str, Any]:
    return passage(_runs(result, name))


def tenants(found: Mapping[str, Any], runs: int, horizon: int) -> str:
    span = interval(found, runs, horizon)
    doubt = "too few runs for an interval" if span is None else f"95% interval {span}"
    return f"{rounded(found['median'])} tenants ({doubt})"


def interval(found: Mapping[str, Any], runs: int, horizon: int) -> str | None:
    if 0.5**runs > 0.025:  # even the least and greatest run would not cover 95%
        return None
    low, high = (
        f"beyond {horizon:,}" if found[end] is None else rounded(found[end])
        for end in ("low", "high")
    )
    return low if found["low"] is None else f"{low} to {high}"


def reached(result: Result, name: str, by: float = float("inf")) -> str:
    return f"{(_runs(result, name)['tenants'] <= by).sum():,} of {result.replications:,}"


def _runs(result: Result, name: str) -> pd.DataFrame:
    return result.thresholds[result.thresholds["threshold"] == name]
