"""The copy rule: whether a write that resembles another tenant's engram is refused or noted.

  1. Only texts that the writer may read, or was served, count for anything here. Otherwise its
     receipts and refusals would spell out the rest.
  2. An original is another tenant's engram that the tenant was served, that the text resembles,
     and that is not among the write's ancestors.
  3. A text that the tenant had before it was served the original is its own.
  4. The write is refused if it takes enough of an original's distinctive wording, unless the
     writer declares it independent. Any other resemblance is noted in the writer's log.

Wording is not distinctive if the tenant had it first, or if MANY_SOURCES of other tenants' engrams
have it, among the served texts and the nearest. wording.py says what resembles what.

It runs before the write's transaction, so a long text delays nobody else.
"""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.errors import StoreError
from engramgate.substrate.log import contents as c
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.operator.intake import Opened
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.wording import ServedTexts, Wording
from engramgate.substrate.pacing import paced
from engramgate.substrate.storage import copies, credit, engrams, logs
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

DISTINCTIVE_LETTERS = 32
DISTINCTIVE_SHARE = 0.5
MANY_SOURCES = 3
_NEIGHBOURS = 30
_PAGE = 100
_LONGEST_SOURCE = 20_000  # bytes; or another tenant could make every such write slow


class Originals(NamedTuple):
    """If any is `refused`, there is no write to note."""

    refused: list[Engram]
    noted: list[Engram]


def originals_of(parts: Parts, batch: list[Opened]) -> dict[int, Originals]:
    """By position in the batch, which is one agent's. Nothing is raised: it may be a forgery."""
    found, served = {}, None
    for position, opened in enumerate(paced(batch)):
        if isinstance(opened.content, c.EngramContent) and opened.signature.holds:
            served = served or _caught_up(parts, opened.statement.log)
            if not served.up_to:
                break
            new = Wording(opened.content.text)
            with served.lock:
                rows = served.candidates(new)
            if rows and (originals := _judge(parts, served, opened, new, sorted(rows))):
                found[position] = originals
    return found


def _caught_up(parts: Parts, tenant: str) -> ServedTexts:
    db, served = parts.db, parts.cache.get(tenant, ServedTexts)
    with served.lock:
        with db.transaction(write=False):
            reads = credit.served_from_others(db, tenant, served.up_to)
            restored = copies.count_restored(db) if served.blank else served.restored
        fresh = {row: seq for seq, row in reversed(reads) if row not in served.first_served}
        if restored != served.restored:
            fresh |= {row: served.first_served[row] for row in served.blank}
        for each in _paged(db, list(fresh)):
            served.first_served[each.row] = fresh[each.row]
            if each.content:
                served.add(each.row, each.opened().text)
                served.blank.discard(each.row)
            elif each.peer:
                served.blank.add(each.row)
        served.restored = restored
        if reads:
            served.up_to = reads[-1][0]
        parts.cache.weigh(tenant, served.bytes_held())
    return served


def _paged(db: Database, rows: list[int]) -> Iterator[Engram]:
    for start in range(0, len(rows), _PAGE):
        with db.transaction(write=False):
            page = engrams.by_row(db, rows[start : start + _PAGE])
        yield from page


def _judge(
    parts: Parts, served: ServedTexts, opened: Opened, new: Wording, rows: list[int]
) -> Originals | None:
    db, statement = parts.db, opened.statement
    assert isinstance(statement, s.Write)
    with db.transaction(write=False):
        tenant = logs.tenant_of(db, statement.log)
        assert tenant is not None
        log = StoredLog(db, tenant)
        if (writer := log.actor(statement.actor_qnft_seed_hex)) is None:
            return None
        seen = credit.served_among(db, log.actor_row(writer), rows)
        parents = engrams.by_id(db, statement.body.parent_chain)
        family = engrams.ancestors(db, (each.row for each in parents))
    known = [e for e in _paged(db, rows) if e.open_to(writer) or (e.content and e.row in seen)]
    originals = [e for e in known if e.row not in family and new.resembles(_wording(e))]
    if not originals:
        return None

    case = _Case(new, originals[: s.MAX_IDS], served.first_served)
    near = _nearest(parts, writer, log.row, opened.vector)
    case.allow_for_own(each for each in near if each.log == log.row)
    if statement.body.independent:
        return Originals([], case.originals) if case.originals else None
    case.allow_for_sources({e.row: e for e in known + near if e.log != log.row}.values())
    if case.distinctive():  # about to refuse, so it is worth reading all that the tenant had
        with db.transaction(write=False):
            older = engrams.written_before(db, log.row, case.served_at)
        case.allow_for_own(each for each in _paged(db, older) if _is_its_own(each, writer))
    refused = case.distinctive()
    return Originals(refused, [] if refused else case.originals) if case.originals else None


class _Case:
    """A text, the originals that it resembles, and which of its grams are not theirs alone."""

    def __init__(self, new: Wording, originals: list[Engram], first_served: dict[int, int]) -> None:
        self.originals = originals
        self.served_at = max(first_served[each.row] for each in originals)
        self._new, self._first_served = new, first_served
        self._ordinary = new.no_marks()

    def allow_for_own(self, own: Iterable[Engram]) -> None:
        for each in own:
            if each.seq < self.served_at and self.originals:
                self._ordinary |= self._new.shared_with(text := _wording(each))
                if self._new.letters in text.letters:
                    first = self._first_served
                    self.originals = [e for e in self.originals if first[e.row] < each.seq]

    def allow_for_sources(self, others: Iterable[Engram]) -> None:
        ids, holders = {each.id for each in self.originals}, np.zeros(len(self._ordinary), int)
        for each in others:
            if ids.isdisjoint(each.parent_chain) and len(each.content or b"") <= _LONGEST_SOURCE:
                holders += self._new.shared_with(_wording(each))
        self._ordinary |= holders >= MANY_SOURCES

    def distinctive(self) -> list[Engram]:
        return [each for each in self.originals if self._is_distinctive(each)]

    def _is_distinctive(self, original: Engram) -> bool:
        letters, ordinary = self._new.taken_from(_wording(original), self._ordinary)
        return letters - ordinary >= max(DISTINCTIVE_LETTERS, DISTINCTIVE_SHARE * letters)


def _nearest(parts: Parts, writer: Actor, log: int, vector: Vectors | None) -> list[Engram]:
    # The index is only a cache, and must not stop a write. The embedder may have changed, too.
    with suppress(StoreError), parts.transaction():
        if vector is not None and len(vector) == parts.index.space.dimensions:
            rows = (row for _, row in parts.index.nearest(writer, log, vector, _NEIGHBOURS))
            return [each for each in engrams.by_row(parts.db, rows) if each.open_to(writer)]
    return []


def _is_its_own(engram: Engram, writer: Actor) -> bool:
    """A colleague's no_read fact does not count: it opens only to one who knows its key."""
    is_author = engram.label.author == writer.qnft
    return engram.open_to(writer) or (is_author and engram.opens_by_key(writer))


def _wording(engram: Engram) -> Wording:
    return Wording(engram.opened().text)
