"""A company's history, in order of time, with its texts embedded and its reference settled."""

import os
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Literal

import numpy as np

from engramgate import corpus
from engramgate.errors import InputError
from engramgate.sims.detection.balls import ball_threshold
from engramgate.sims.detection.reference import MIN_TEXTS, Reference, check_size
from engramgate.sims.history.earlier import REFERENCE_TEXTS, earlier_parts
from engramgate.sims.history.topics import found_topics, labelled_topics
from engramgate.sims.material import Material, Progress, Rows, embed_cached
from engramgate.sims.model.world import Days
from engramgate.sims.scenario import MAX_TENANTS
from engramgate.substrate import Embedder, MiniLMEmbedder

MAX_TEXTS = 500_000
MAX_YEARS = 100

File = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class History:
    """`tenants`, `days` and `texts` have an item for each row.

    A tenant is its place in `names`, by arrival. A day counts from `start`. A text is its row in
    `material`, whose labels are the history's own if it is `labelled`, and else topics found here.
    `references` are by the day after which each is used: the file `reference_name` from the start,
    or else the rows up to that day. There is none if those are too few.
    """

    material: Material
    labelled: bool
    names: tuple[str, ...]
    start: datetime
    tenants: Rows
    days: Days
    texts: Rows
    references: dict[float, Reference]
    reference_name: str | None
    skipped: int = 0
    ignored_labels: bool = False
    guessed_labels: int = 0

    def __repr__(self) -> str:
        return f"History({self.material.name!r}, {len(self.names)} tenants, {len(self.days)} texts)"

    @property
    def today(self) -> float:
        return float(self.days[-1])

    @cached_property
    def arrivals(self) -> Days:
        """A tenant arrives with its first text."""
        return self.days[np.unique(self.tenants, return_index=True)[1]]

    def rows_by_tenant(self) -> list[Rows]:
        ends = np.cumsum(np.bincount(self.tenants))
        return np.split(np.argsort(self.tenants, kind="stable"), ends[:-1])

    def date(self, day: float) -> str:
        last = (datetime.max.replace(tzinfo=self.start.tzinfo) - self.start).days
        return (self.start + timedelta(days=min(day, last))).date().isoformat()

    def is_ahead(self, day: float | None) -> bool:
        """Whether a look's day, or None for never, lies beyond the history's last second."""
        return day is None or day > self.today + 1e-5

    def until(self, day: float) -> "History":
        """What was known on that day."""
        known = slice(int(np.searchsorted(self.days, day, side="right")))
        tenants = self.tenants[known]
        names = self.names[: tenants.max() + 1]
        references = {after: each for after, each in self.references.items() if after <= day}
        return replace(
            self,
            names=names,
            tenants=tenants,
            days=self.days[known],
            texts=self.texts[known],
            references=references,
        )


def load_history(
    path: File,
    *,
    reference: File | None = None,
    tenant_column: str | None = None,
    time_column: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
    embedder: Embedder | None = None,
    progress: Progress | None = None,
) -> History:
    """Reads a file of tenants, times and texts, and embeds it once: by default with MiniLM.

    `reference` is a corpus of ordinary texts. Without it, the history's earlier part is used.
    """
    rows = corpus.read_history(
        path,
        tenant_column=tenant_column,
        time_column=time_column,
        text_column=text_column,
        label_column=label_column,
        encoding=encoding,
        date_order=date_order,
    )
    ordinary = None if reference is None else _ordinary_texts(reference, text_column, encoding)
    name, start, embedder = Path(path).name, min(rows.times), embedder or MiniLMEmbedder()
    days = np.array([(time - start) / timedelta(days=1) for time in rows.times])
    _check(name, len(days), len(set(rows.tenants)), days.max())
    order = np.argsort(days, kind="stable")
    _check_strays(name, days[order], start, max(rows.times))
    names, tenants = _numbered([rows.tenants[row] for row in order])
    distinct, texts = _numbered([rows.texts[row] for row in order])
    days, vectors = days[order], embed_cached(embedder, distinct, progress)

    if ordinary is None:
        parts = earlier_parts(tenants, days)
        parts = [each for each in parts if len(np.unique(texts[each.rows])) >= MIN_TEXTS]
        tau = ball_threshold(vectors[np.unique(texts[parts[0].rows])] if parts else vectors)
        references = {day: Reference(vectors[texts[at]], tau, tenants[at]) for day, at in parts}
    else:
        sample = embed_cached(embedder, ordinary, progress)
        references = {-np.inf: Reference(sample, tau := ball_threshold(sample))}

    label_of = {t: label for t, label in zip(rows.texts, rows.labels or (), strict=False) if label}
    labelled = labelled_topics([label_of.get(text, "") for text in distinct], vectors)
    topics = labelled[0] if labelled else found_topics(tenants, texts, vectors)
    topic_names = labelled[1] if labelled else tuple(map("topic {}".format, np.unique(topics) + 1))
    return History(
        Material(name, False, embedder.name, distinct, topics, topic_names, None, vectors, tau),
        labelled is not None,
        names,
        start,
        tenants,
        days,
        texts,
        references,
        None if reference is None else Path(reference).name,
        rows.skipped,
        ignored_labels=bool(label_of) and labelled is None,
        guessed_labels=len(distinct) - len(label_of) if labelled else 0,
    )


def _ordinary_texts(path: File, text_column: str | None, encoding: str | None) -> list[str]:
    """It may be an export like the history, with the same column of texts, or any corpus."""
    try:
        texts = corpus.read_corpus(path, text_column=text_column, encoding=encoding).texts
    except InputError:
        if text_column is None:
            raise
        texts = corpus.read_corpus(path, encoding=encoding).texts
    check_size(texts)
    rows = np.sort(np.random.default_rng(0).permutation(len(texts))[:REFERENCE_TEXTS])
    return [texts[row] for row in rows]


def _check(name: str, texts: int, tenants: int, days: float) -> None:
    for count, most, what in ((texts, MAX_TEXTS, "texts"), (tenants, MAX_TENANTS, "tenants")):
        if count > most:
            raise InputError(f"{name} has {count:,} {what}; a history may have {most:,}")
    if tenants < 2:
        raise InputError(f"{name} has only one tenant, so there is nobody to share with")
    if not days:
        raise InputError(f"every row of {name} has the same time, so there is no order to replay")
    if days > 366 * MAX_YEARS:
        raise InputError(
            f"{name} spans {days / 365.25:,.0f} years, and the limit is {MAX_YEARS}; "
            "look for a wrong time in its earliest or latest row"
        )


def _check_strays(name: str, days: Days, first: datetime, last: datetime) -> None:
    """A few rows years away from all others, such as of 1970, would ruin every rate and date."""
    gaps = np.diff(days)
    before = int(gaps.argmax()) + 1
    strays, stray = min((before, first), (len(days) - before, last))
    if gaps.max() > max(365, 0.75 * days[-1]) and strays <= len(days) / 100:
        raise InputError(
            f"in {name}, a gap of {gaps.max():,.0f} days separates {strays:,} of its rows from "
            f"all the others; correct or remove those, such as the one of {stray:%Y-%m-%d}"
        )


def _numbered(values: list[str]) -> tuple[tuple[str, ...], Rows]:
    """The distinct values in order of appearance, and each value's place among them."""
    places: dict[str, int] = {}
    numbers = np.array([places.setdefault(value, len(places)) for value in values], np.int64)
    return tuple(places), numbers
