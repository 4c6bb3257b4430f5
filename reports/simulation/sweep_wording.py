"""A sweep's sentences, from its summary. The page and the terminal share them."""

from collections.abc import Mapping
from typing import Any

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


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def answer(summary: Row) -> str:
    row = next(row for row in _headline_rows(summary, "needed") if row["chance"] == 0.5)
    goal = f"an even chance of a significant pattern by {summary['by']:,} tenants"
    if row["verdict"] == "reachable":
        return f"For {goal}, about {percent(row['opt_in'])} must opt in ({opt_in_interval(row)})."
    top = _headline_rows(summary, "reach")[-1]
    evidence = f"with every tenant opted in, {top['reached']:,} of {top['runs']:,} runs got there"
    if row["verdict"] == "not reachable":
        return f"Not reachable: no opt-in gives {goal}; {evidence}."
    return f"Undecided: these runs cannot tell whether any opt-in gives {goal}; {evidence}."


def opt_in_interval(row: Row) -> str:
    if row["high"] is None:
        return f"95% interval {percent(row['low'])} to out of reach"
    return f"95% interval {percent(row['low'])} to {percent(row['high'])}"


def base(summary: Row) -> str:
    [row] = _headline_rows(summary, "base")
    start = f"At the scenario's own {percent(row['opt_in'])} opt-in"
    if row["median"] is None:
        missed = f"{row['censored']:,} of {row['runs']:,} runs"
        return f"{start}, {missed} had no significant pattern within {row['horizon']:,} tenants."
    beyond = f"beyond {row['horizon']:,}"
    low, high = (beyond if row[end] is None else f"{row[end]:,.0f}" for end in ("low", "high"))
    interval = (
        "too few runs for an interval" if row["low"] is None else f"95% interval {low} to {high}"
    )
    return (
        f"{start}, the median network has its first at {row['median']:,.0f} tenants ({interval})."
    )


def ranking(summary: Row) -> str:
    rows = _headline_rows(summary, "sensitivity")
    factors = [row for row in rows if row["factor"] != "chance"]
    if not factors:
        return "No ranking of the factors: none was varied."
    if factors[0]["total"] is None:
        censored = rows[0]["censored_share"]
        if not censored:
            return "No ranking of the factors: every run had the same threshold."
        return (
            f"No ranking of the factors: {censored:.0%} of its runs never had a significant "
            "pattern. Raise the scenario's tenants, or narrow the ranges."
        )
    floor = factors[0]["total"] - factors[0]["total_margin"]
    leaders = [
        FACTOR_NAMES[f["factor"]] for f in factors if f["total"] + f["total_margin"] >= floor
    ]
    others = " and ".join(filter(None, [", ".join(leaders[1:-1]), leaders[-1]]))
    if len(leaders) == 1:
        return f"Over the ranges swept, {leaders[0]} moves the threshold most."
    return (
        f"Over the ranges swept, {leaders[0]} has the largest estimated effect, but its interval "
        f"overlaps that of {others}."
    )


def corpus(summary: Row) -> str:
    if summary["corpus"]["synthetic"]:
        return "The corpus is synthetic, so these figures describe no real texts."
    return f"The corpus is {summary['corpus']['name']}, with {summary['corpus']['texts']:,} texts."


def _headline_rows(summary: Row, table: str) -> list[Row]:
    return [row for row in summary[table] if row["threshold"] == HEADLINE]
