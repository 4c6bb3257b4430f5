"""What a replayed history says, in the sentences that its page and the terminal share."""

from collections.abc import Mapping
from typing import Any

from engramgate.reports.simulation import study_wording as study
from engramgate.reports.wording import counted, percent, rounded, set_percent, three_digits
from engramgate.sims import Replay
from engramgate.sims.history import fit
from engramgate.sims.history.check import MIN_RUNS
from engramgate.sims.history.replay import MOST_PUBLIC
from engramgate.sims.history.topics import LABELLED_SHARE, MAX_LABELS
from engramgate.sims.replications import records

_CHARACTERS = 120
ESTIMATES = {
    "arrival_rate": "New tenants a day",
    "writes_per_tenant": "Texts that a tenant writes in all",
    "size_spread": "How much tenants differ in size (0: not at all)",
    "topic_skew": "How unequal topics are (0: all equal)",
    "concentration": "How alike tenants' topics are (higher: more alike)",
}
_MEASURES = {
    "day": "Date on which the last tenant arrives",
    "texts": "Texts written by then",
    "public": "Public engrams",
    "corroborated_labels": "Corroborated topics",
    "any_significant": "Runs with a significant pattern by then",
}


def answer(replay: Replay) -> str:
    """At how many tenants, about when, and under what opt-in."""
    history, scenario = replay.history, replay.scenario
    given, found = f"If {assumptions(replay)}", study.estimate(replay, "significant.first")
    if not history.references:
        return "Nothing can be tested for significance: this history needs a reference."
    if found["median"] is None:
        beyond = scenario.tenants > len(history.names)
        return (
            f"{given}, no significant pattern surfaces among your "
            f"{counted(len(history.names), 'tenant')}"
            + (f", and none is projected by {scenario.tenants:,}." if beyond else ".")
        )
    at = study.tenants(found, replay.replications, scenario.tenants)
    verb = "is projected to surface" if _is_projected(replay, found) else "would have surfaced"
    return f"{given}, the first significant pattern {verb} at {at}, around {_date(replay, found)}."


def projected(replay: Replay) -> str:
    if not (text := replay.projected_text):
        return ""
    return (
        "That assumes that new tenants go on writing what recent ones did, a past incident "
        f'included. The pattern is of texts like "{quoted(text)}".'
    )


def quoted(text: str) -> str:
    return text[:_CHARACTERS] + "..." * (len(text) > _CHARACTERS)


def assumptions(replay: Replay) -> str:
    return f"{study.sharing(replay.scenario)} of what they write"


def corroborated(replay: Replay) -> str:
    found = study.estimate(replay, "corroborated.first")
    if found["median"] is None:
        return f"No topic is corroborated, even at {replay.scenario.tenants:,} tenants."
    return (
        f"The first corroborated topic comes at {rounded(found['median'])} tenants, around "
        f"{_date(replay, found)}{' (projected)' * _is_projected(replay, found)}."
    )


def opt_in(replay: Replay) -> str:
    """The least that would have been enough by today, and what full sharing would have shown."""
    rows = [r for r in records(replay.opt_ins) if r["threshold"] == "significant.first"]
    enough = [row for row in rows if not _is_projected(replay, row)]
    everything = replay.patterns_if_all_shared
    if not replay.history.references:
        return ""
    if enough:
        return (
            f"An opt-in of {set_percent(enough[0]['opt_in'])} is the lowest tried that gives a "
            f"significant pattern by today. It comes at {rounded(enough[0]['median'])} tenants."
        )
    none = (
        f"While sharers publish {set_percent(replay.scenario.share_rate)} of their texts, no "
        f"opt-in up to {set_percent(rows[-1]['opt_in'])} gives a significant pattern by today."
    )
    if everything:
        first = min(everything, key=lambda each: each.surfaced_at_tenants)
        return (
            f"{none} Had everyone shared everything, one would have surfaced at "
            f'{first.surfaced_at_tenants:,} tenants: "{quoted(first.examples[0])}".'
        )
    return none + " Nor would everyone sharing everything." * (everything is not None)


def gain(replay: Replay) -> str:
    if replay.history.labelled:
        return study.pays(replay) or (
            "Too few tenants wrote enough texts to measure when sharing pays a newcomer that has "
            "some of its own."
        )
    own, alone, shared = match_rows(replay)[:3][-1]
    return (
        f"Today a newcomer with {own} texts of its own finds a close match for {alone} of its next "
        f"texts, and for {shared} with the public memory. Whether those matches are right "
        "cannot be measured without a column `label` that gives each text's topic."
    )


def match_rows(replay: Replay) -> list[tuple[str, str, str]]:
    today = replay.matches[replay.matches["tenants"] == len(replay.history.names)]
    return [
        (f"{row['own_engrams']:,}", percent(row["own_matched"]), percent(row["shared_matched"]))
        for row in records(today.groupby("own_engrams", as_index=False).mean())
    ]


def source(replay: Replay) -> str:
    history = replay.history
    size = f"{counted(len(history.days), 'text')} of {counted(len(history.names), 'tenant')}"
    return (
        f"The history is {history.material.name}: {size}, from {history.date(0)} to "
        f"{history.date(history.today)}, which this report calls today."
    )


def reference(replay: Replay) -> str:
    history = replay.history
    if not history.references:
        return "Its earlier part has too few distinct texts to be the reference; give --reference."
    (until, first), *longer = history.references.items()
    texts = counted(len(first.vectors), "text")
    if history.reference_name:
        return (
            f"The reference is the file {history.reference_name} ({texts}), so any topic that "
            "it lacks can be significant."
        )
    return (
        f"The reference is the history's own earlier part ({texts}, up to {history.date(until)}). "
        + "Later texts are compared with a longer part. " * bool(longer)
        + "A significant pattern is therefore one that has grown since, and none can come sooner."
    )


def cautions(replay: Replay) -> list[str]:
    history, lines = replay.history, []
    last_arrival, growing = history.date(history.arrivals[-1]), replay.fit and replay.fit.growing
    if history.references and _is_projected(replay, study.estimate(replay, "significant.first")):
        lines.append(
            "That no pattern was significant by today does not show that nothing happened. With "
            "few tenants or texts, the test can miss even a large incident, so read the "
            "corroborated patterns too."
        )
    if replay.fit is None:
        lines.append(
            f"Nothing is estimated or projected: that takes {fit.MIN_TENANTS} tenants and "
            f"{fit.MIN_TEXTS} texts."
        )
    elif not replay.fit.growing:
        lines.append(f"Nothing is projected: no tenant has arrived since {last_arrival}.")
    elif replay.replications < MIN_RUNS:
        lines.append(f"The projection is unchecked: that takes {MIN_RUNS} runs.")
    elif replay.check.empty:
        lines.append(
            f"The projection is unchecked: that takes a first half with {fit.MIN_TENANTS} tenants, "
            f"{fit.MIN_TEXTS} texts and steady arrivals."
        )
    elif missed := int((~replay.check["within"]).sum()):
        lines.append(
            "Take anything beyond today with care: fitted on the first half of the tenants, the "
            f"projection missed {missed} of {len(replay.check)} figures of the second."
        )
    if growing and replay.scenario.tenants < replay.wanted_tenants:
        lines.append(
            f"The run stops at {replay.scenario.tenants:,} tenants, short of "
            f"{replay.wanted_tenants:,}, as a longer projection would hold too many texts."
        )
    if growing and (history.today - history.arrivals[-1]) * replay.scenario.arrival_rate > 10:
        lines.append(
            f"No tenant has arrived since {last_arrival}. Projected dates assume that they start "
            "again at the earlier rate."
        )
    if history.guessed_labels:
        lines.append(
            f"A model chose the label of {counted(history.guessed_labels, 'text')} that had none, "
            "by the nearest topic. That flatters accuracy."
        )
    if history.ignored_labels:
        lines.append(
            f"The labels were not used: that takes 2 to {MAX_LABELS:,} different ones, on "
            f"{set_percent(LABELLED_SHARE)} of the texts."
        )
    if history.skipped:
        lines.append(f"Skipped for lack of text: {counted(history.skipped, 'row')}.")
    if replay.unused_keys:
        lines.append(f"A replay does not use the scenario's {', '.join(replay.unused_keys)}.")
    return lines


def opt_in_rows(replay: Replay) -> list[tuple[str, str, str, str, str]]:
    """Opt-in; tenants, interval and date of the first significant pattern; runs that found one."""
    rows = []
    for row in records(replay.opt_ins):
        if row["threshold"] == "significant.first":
            tenants, date = f"over {row['horizon']:,}", "not reached"
            if row["median"] is not None:
                tenants = rounded(row["median"])
                date = row["date"] + " (projected)" * _is_projected(replay, row)
            span = study.interval(row, row["runs"], row["horizon"]) or study.NO_INTERVAL
            runs = f"{row['runs'] - row['censored_runs']} of {row['runs']}"
            rows.append((set_percent(row["opt_in"]), tenants, span, date, runs))
    return rows


def pace(replay: Replay) -> str:
    assert replay.fit
    days = study.days(replay.scenario.active_days)
    if replay.fit.lasting:
        return f"Your tenants are not seen to stop writing, so each is taken to go on for {days}."
    return f"A tenant writes for {days}."


def left_out(replay: Replay) -> str:
    if replay.patterns_if_all_shared is not None:
        return ""
    return f"Other settings were run only if they make at most {MOST_PUBLIC:,} texts public."


def estimate_rows(replay: Replay) -> list[tuple[str, str, str, str]]:
    estimates = replay.fit.estimates if replay.fit else {}
    return [
        (
            ESTIMATES[key],
            key,
            three_digits(value) if value < 1e6 else "no difference seen",
            f"{three_digits(low)} " + ("or more" if high is None else f"to {three_digits(high)}"),
        )
        for key, (value, low, high) in estimates.items()
    ]


def check_rows(replay: Replay) -> list[tuple[str, str, str, str]]:
    def shown(row: Mapping[str, Any], column: str) -> str:
        if row["measure"] == "day":
            return replay.history.date(row[column])
        return (
            percent(row[column])
            if row["measure"] == "any_significant"
            else three_digits(row[column])
        )

    return [
        (
            _MEASURES[row["measure"]],
            shown(row, "predicted"),
            f"{shown(row, 'low')} to {shown(row, 'high')}",
            shown(row, "observed") + " (missed)" * (not row["within"]),
        )
        for row in records(replay.check)
    ]


def _is_projected(replay: Replay, found: Mapping[str, Any]) -> bool:
    return replay.history.is_ahead(found["day"])


def _date(replay: Replay, found: Mapping[str, Any]) -> str:
    return replay.history.date(found["day"])
