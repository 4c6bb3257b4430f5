"""The copy rule: whether a write that resembles another tenant's engram is refused or noted.

  1. Only texts that the writer may read, or was served, count for anything here. Otherwise its
     receipts and refusals would spell out the rest.
  2. An original is another tenant's engram that the tenant was served, that the text resembles,
     and that is not among the write's ancestors.
  3. A text that the tenant had before it was served the original is its own.
  4. The write is refused if it takes enough of an original's distinctive wording, unless the
     writer declares it independent. Any other resemblance is noted in the writer's log.

It runs before the write's transaction, so a long text delays nobody else.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import NamedTuple

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.errors import StoreError
from engramgate.substrate.log import contents as c
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.visibility import Actor
from engramgate.substrate.operator.intake import Opened
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.wording import ServedTexts, Wording
from engramgate.substrate.storage import credit, engrams, facts, logs
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

DISTINCTIVE_LETTERS = 32
DISTINCTIVE_SHARE = 0.5
MANY_SOURCES = 3
_NEIGHBOURS = 30
_PAGE = 100


class Originals(NamedTuple):
    refused: list[Engram]
    noted: list[Engram]


def originals_of(parts: Parts, batch: list[Opened]) -> dict[int, Originals]:
    """By position in the batch, which is one agent's. Nothing is raised: it may be a forgery."""
    found, served = {}, None
    for position, opened in enumerate(batch):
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
    db, served = parts.db, parts.served.get(tenant) or ServedTexts()
    with served.lock:
        with db.transaction(write=False):
            reads = credit.served_from_others(db, tenant, served.up_to)
        fresh = {row: seq for seq, row in reversed(reads) if row not in served.first_served}
        for each in _paged(db, list(fresh)):
            served.first_served[each.row] = fresh[each.row]
            if each.content:
                served.add(each.row, each.opened().text)
        if reads:
            served.up_to = reads[-1][0]
            parts.served[tenant] = served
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
    assert isinstance(statement, s.Write) and isinstance(opened.content, c.EngramContent)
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

    others = _others(parts, writer, log.row, opened.vector, opened.content.key)
    own = [(each.seq, _wording(each)) for each in others if each.log == log.row]
    had_since = min((seq for seq, text in own if new.letters in text.letters), default=log.size)
    originals = [each for each in originals if served.first_served[each.row] < had_since]
    if not originals:
        return None
    first_served = max(served.first_served[each.row] for each in originals)
    ids = {each.id for each in originals}
    sources = {
        e.row: e for e in known + others if e.log != log.row and ids.isdisjoint(e.parent_chain)
    }
    holders = Counter(chain.from_iterable(new.shared_with(_wording(e)) for e in sources.values()))
    common = {gram for gram, count in holders.items() if count >= MANY_SOURCES}
    common.update(*(new.shared_with(text) for seq, text in own if seq < first_served))
    verdict = Originals([], [])
    for each in originals[: s.MAX_IDS]:
        is_refused = not statement.body.independent and _is_distinctive(new, each, common)
        (verdict.refused if is_refused else verdict.noted).append(each)
    return verdict


def _is_distinctive(new: Wording, original: Engram, common: set[str]) -> bool:
    text = _wording(original)
    taken, ordinary = sum(text.runs(new.known)), sum(text.runs(common))
    return taken - ordinary >= max(DISTINCTIVE_LETTERS, DISTINCTIVE_SHARE * taken)


def _others(
    parts: Parts, writer: Actor, log: int, vector: Vectors | None, key: str | None
) -> list[Engram]:
    """What else the writer may read that could have this wording: near texts, and old versions."""
    db, rows = parts.db, set[int]()
    # The index is only a cache, and must not stop a write. The embedder may have changed, too.
    with suppress(StoreError), parts.transaction():
        if vector is not None and len(vector) == parts.index.space.dimensions:
            for own_tenant in (True, False):
                near = parts.index.nearest(writer, log, vector, _NEIGHBOURS, own_tenant=own_tenant)
                rows.update(row for _, row in near)
    with db.transaction(write=False):
        versions = [] if key is None else islice(facts.versions(db, log, key), _PAGE)
        found = [each for each in versions if each.opens_by_key(writer)]
        return found + [each for each in engrams.by_row(db, sorted(rows)) if each.open_to(writer)]


def _wording(engram: Engram) -> Wording:
    return Wording(engram.opened().text)
