"""The patterns that a history's replications agree on, described from the history itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from engramgate.sims.detection.balls import edges, merge_balls
from engramgate.sims.history.record import History
from engramgate.sims.model.trace import Run

MOST_PATTERNS = 100
EXAMPLES = 3


@dataclass(frozen=True)
class Surfaced:
    """A pattern has its `status` in more than half of the runs, by the history's end.

    `surfaced_on` and `surfaced_at_tenants` are when that many had it. The texts, tenants and dates
    of writing are of all the history's texts in its leading ball, shared or not, or in that ball's
    core if the evidence came from there.
    """

    status: Literal["corroborated", "significant"]
    examples: tuple[str, ...]
    tenants: tuple[str, ...]
    texts: int
    first_written: str
    last_written: str
    surfaced_on: str
    surfaced_at_tenants: int
    significant_runs: int
    corroborated_runs: int


def anchors_of(run: Run) -> pd.DataFrame:
    """Those that were corroborated or significant today, each dated by the look that showed it."""
    assert run.today is not None
    table = pd.DataFrame(run.today._asdict())
    table["text"] = [run.engrams[key].text for key in run.today.keys.tolist()]
    table["evidence"] = np.log1p(table["evidence"]) * np.isfinite(table["significant_on"])
    looks = np.array([*(look.day for look in run.looks), np.inf])
    for column in ("significant_on", "corroborated_on"):
        table[column] = looks[np.searchsorted(looks, table[column])]
    found = table[["significant_on", "corroborated_on"]].min(axis=1) < np.inf
    return table[found].assign(replication=run.world.replication)


def strongest_text(run: Run) -> int | None:
    """That of the significant anchor with most evidence, at the end of a projection."""
    assert run.last is not None
    if not np.isfinite(run.last.significant_on).any():
        return None
    return run.engrams[int(run.last.keys[run.last.evidence.argmax()])].text


def most_typical(history: History, texts: Sequence[int | None]) -> str | None:
    if not (rows := [text for text in texts if text is not None]):
        return None
    vectors = history.material.vectors[rows]
    return history.material.texts[rows[int((vectors @ vectors.sum(axis=0)).argmax())]]


def surfaced(history: History, runs: Sequence[pd.DataFrame]) -> tuple[Surfaced, ...]:
    """Significant patterns first, the strongest leading; then the others, by their tenants."""
    anchors = pd.concat(runs, ignore_index=True)
    anchors["core_evidence"] = anchors["evidence"] * anchors["in_core"]
    texts = anchors.groupby("text").agg(
        evidence=("evidence", "sum"), core=("core_evidence", "sum"), near=("density", "max")
    )
    texts = texts.sort_values(["evidence", "near"], ascending=False, kind="stable")
    vectors, tau = history.material.vectors[texts.index], history.material.tau
    found = []
    for leader, joined in merge_balls(vectors, range(len(texts)), tau, MOST_PATTERNS).items():
        members = anchors[anchors["text"].isin(texts.index[joined])]
        days = members.groupby("replication")[["significant_on", "corroborated_on"]].min()
        in_core = 2 * texts["core"].iloc[leader] > texts["evidence"].iloc[leader]
        if pattern := _described(history, int(texts.index[leader]), days, len(runs), in_core):
            found.append(pattern)
    significant = [each for each in found if each.status == "significant"]
    others = (each for each in found if each.status != "significant")
    return (*significant, *sorted(others, key=lambda each: -len(each.tenants)))


def _described(
    history: History, leader: int, days: pd.DataFrame, runs: int, in_core: bool
) -> Surfaced | None:
    """`days` has a row for each run in which the pattern was either."""
    significant, corroborated = (np.sort(days[c][np.isfinite(days[c])]) for c in days.columns)
    half = runs // 2  # as for a median, so that this agrees with the threshold
    if len(reached := significant if len(significant) > half else corroborated) <= half:
        return None
    material, day = history.material, float(reached[half])
    cosines = (material.vectors @ material.vectors[leader])[history.texts]
    rows = np.flatnonzero(
        (cosines >= edges(material.tau)[int(in_core)]) | (history.texts == leader)
    )
    nearest_first = history.texts[rows[np.argsort(-cosines[rows], kind="stable")]]
    examples = list(dict.fromkeys([leader, *nearest_first.tolist()]))[:EXAMPLES]
    return Surfaced(
        "significant" if reached is significant else "corroborated",
        tuple(material.texts[text] for text in examples),
        tuple(history.names[each] for each in dict.fromkeys(history.tenants[rows].tolist())),
        len(rows),
        history.date(history.days[rows[0]]),
        history.date(history.days[rows[-1]]),
        history.date(min(day, history.today)),
        int(np.searchsorted(history.arrivals, day, side="right")),
        len(significant),
        len(corroborated),
    )
