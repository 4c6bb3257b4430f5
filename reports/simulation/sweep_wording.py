"""A sweep's sentences, from its summary. The page and the terminal share them."""

from collections.abc import Mapping
from typing import Any

from engramgate.reports.wording import percent, rounded, set_percent
from engramgate.sims.sweep.sensitivity import FEWEST_SAMPLES

Row = Mapping[str, Any]

HEADLINE = "significant.first"
THRESHOLD_NAMES = {
    "significant.first": "the first significant pattern",
    "corroborated.first": "the first corroborated topic",
    "corroborated.ten": "ten corroborated topics",
}
FACTOR_NAMES = {
    "opt_in": "opt-in",
    "share_rate": "sharing",
    "topic_skew": "topic skew",
    "arrival_rate": "arrival rate",
    "chance": "chance",
}


def answer(summary: Row) -> str:
    row = next(row for row in _headline_rows(summary, "needed") if row["chance"] == 0.5)
    goal = f"an even chance of a significant pattern by {summary['by']:,} tenants"
    if row["verdict"] == "reachable":
        return (
            f"For {goal}, about {set_percent(row['opt_in'])} must opt in ({opt_in_interval(row)})."
        )
    top = _headline_rows(summary, "reach")[-1]
    evidence = f"with every tenant opted in, {top['reached']:,} of {top['runs']:,} runs got there"
    if row["verdict"] == "not reachable":
        return f"Not reachable: no opt-in gives {goal}; {evidence}."
    return f"Undecided: these runs cannot tell whether any opt-in gives {goal}; {evidence}."


def opt_in_interval(row: Row) -> str:
    if row["high"] is None:
        return f"95% interval {set_percent(row['low'])} or more, and perhaps out of reach"
    return f"95% interval {set_percent(row['low'])} to {set_percent(row['high'])}"


def base(summary: Row) -> str:
    [row] = _headline_rows(summary, "base")
    start = f"At the scenario's own {set_percent(row['opt_in'])} opt-in"
    if row["median"] is None:
        missed = f"{row['censored']:,} of {row['runs']:,} runs"
        return f"{start}, {missed} had no significant pattern within {row['horizon']:,} tenants."
    beyond = f"beyond {row['horizon']:,}"
    low, high = (beyond if row[end] is None else rounded(row[end]) for end in ("low", "high"))
    interval = (
        "too few runs for an interval" if row["low"] is None else f"95% interval {low} to {high}"
    )
    return (
        f"{start}, the first significant pattern comes at a median of "
        f"{rounded(row['median'])} tenants ({interval})."
    )


def ranking(summary: Row) -> str:
    rows = _headline_rows(summary, "sensitivity")
    factors = [row for row in rows if row["factor"] != "chance"]
    if not factors:
        return "No ranking of the factors: none was varied."
    if factors[0]["total"] is None:
        censored = rows[0]["censored_share"]
        if not censored:
            return "No ranking of the factors: every run needed the same number of tenants."
        return (
            f"No ranking of the factors: {percent(censored)} of the runs never had a significant "
            "pattern. Raise the scenario's tenants, or narrow the ranges."
        )
    if not is_ranked(summary):
        return (
            f"No ranking of the factors: {factors[0]['samples']} samples are too few. Use "
            f"--samples {FEWEST_SAMPLES} or more, and 256 to tell close factors apart."
        )
    floor = factors[0]["total"] - factors[0]["total_margin"]
    leaders = [
        FACTOR_NAMES[f["factor"]] for f in factors if f["total"] + f["total_margin"] >= floor
    ]
    others = " and ".join(filter(None, [", ".join(leaders[1:-1]), leaders[-1]]))
    if len(leaders) == 1:
        return f"Over the ranges swept, {leaders[0]} matters most to when the first pattern comes."
    return (
        f"Over the ranges swept, {leaders[0]} seems to matter most, but its interval overlaps "
        f"that of {others}, so the order is not settled. A larger --samples may settle it."
    )


def is_ranked(summary: Row) -> bool:
    first = _headline_rows(summary, "sensitivity")[0]
    return first["total"] is not None and first.get("samples", FEWEST_SAMPLES) >= FEWEST_SAMPLES


def corpus(summary: Row) -> str:
    if summary["corpus"]["synthetic"]:
        return "The corpus is synthetic, so these figures describe no real texts."
    return f"The corpus is {summary['corpus']['name']}, with {summary['corpus']['texts']:,} texts."


def _headline_rows(summary: Row, table: str) -> list[Row]:
    return [row for row in summary[table] if row["threshold"] == HEADLINE]
