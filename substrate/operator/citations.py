"""Who has built on a tenant's engrams, and which of its own resemble others'."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import groupby
from operator import attrgetter, itemgetter

from engramgate.substrate.log.statements import Notice, parse_leaf
from engramgate.substrate.log.visibility import Actor, may_read
from engramgate.substrate.records import Citation, Resemblance
from engramgate.substrate.storage import credit, engrams, peers
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.logs import StoredLog


def citations(db: Database, log: StoredLog, reader: Actor, retrievals: bool) -> list[Citation]:
    """Oldest first."""
    found = list(_from_notices(db, log))
    if retrievals:
        cited = {(each.engram, each.step) for each in found}
        read = (Citation(*each, None) for each in credit.retrievals(db, log.row))
        found += [each for each in read if (each.engram, each.step) not in cited]
        found.sort(key=attrgetter("time_ms"))
    standings = {id: log.engram(id) for id in {each.engram for each in found}}
    shown = {id for id, each in standings.items() if each and may_read(reader, each.label, False)}
    return [each for each in found if each.engram in shown]


def _from_notices(db: Database, log: StoredLog) -> Iterator[Citation]:
    names_of, peer_with = cache(partial(credit.names_of, db)), cache(partial(peers.with_key, db))
    for leaf in map(parse_leaf, log.notices()):
        assert isinstance(leaf.statement, Notice)
        notice = leaf.statement.body
        tenant, agent = names_of(notice.by_log, notice.by_actor)
        who = (tenant, notice.by_log, agent, notice.by_actor, notice.by_step)
        peer = peer_with(notice.by_operator) if notice.by_operator else None
        operator = (peer.name, peer.vkey) if peer else (None, None)
        for cited in notice.cited:
            yield Citation(cited, *who, leaf.time_ms, notice.by_engram, *operator)


def resemblances(db: Database, log: StoredLog, reader: Actor) -> list[Resemblance]:
    links = groupby(credit.resemblances(db, log.row), itemgetter(0))
    originals = {row: tuple(id for _, id in group) for row, group in links}
    return [
        Resemblance(each.id, each.author, originals[each.row], each.time_ms)
        for each in engrams.by_row(db, originals)
        if each.known_to(reader)
    ]
