"""Every path by which an engram leaves for another operator."""

from collections.abc import Callable
from functools import cache

from msgspec import Raw

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.errors import Refused
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.proofs import Prover, proven_hit
from engramgate.substrate.log import merkle
from engramgate.substrate.log.statements import MAX_IDS
from engramgate.substrate.log.succession import Signatory
from engramgate.substrate.log.visibility import may_cross
from engramgate.substrate.operator import lineage
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.storage import engrams, logs, outbox
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.storage.peers import KnownPeer

_ROOM_FOR_HITS = wire.MAX_ANSWER_BYTES - 4 * 2**20  # the rest is for the line, and for `behind`
_LINKS = 20_000


class Consents:
    """The tenants' consent to one peer, looked up once for each within a transaction."""

    def __init__(self, db: Database, peer: KnownPeer) -> None:
        self._db = db
        self.entry = cache(lambda log: logs.consented_at(db, log, peer.key))

    def steadied(self, found: list[Engram], is_open: Callable[[Engram], bool]) -> list[Engram]:
        """Those that are open, and stay so until this commits: a later withdrawal is passed on."""
        found = [*filter(is_open, found)]
        if self._db.serial:
            return found
        engrams.hold_owners(self._db, (each.row for each in found))
        self.entry.cache_clear()
        return [*filter(is_open, engrams.by_row(self._db, (each.row for each in found)))]

    def open(self, engram: Engram) -> bool:
        """Never for a copy: what one peer shared is not passed on to another."""
        if engram.content is None or engram.peer:
            return False
        return may_cross(engram.label, engram.opted_in, self.entry(engram.log) is not None)


class Offer:
    """What one peer may have, within one transaction."""

    def __init__(self, parts: Parts, peer: KnownPeer, prover: Prover, operator: Signatory) -> None:
        self._db, self._index = parts.db, parts.index
        self._peer, self._prover, self._operator = peer, prover, operator
        self._consents = Consents(parts.db, peer)
        self._logs: dict[str, StoredLog | None] = {}

    def answer(
        self, ask: wire.Search | wire.Get | wire.Trace | wire.Consistency, query: Vectors | None
    ) -> wire.Found | wire.Proofs:
        match ask:
            case wire.Search():
                assert query is not None
                near = self._index.nearest_for_peer(self._peer.key, query, ask.k, ask.tags)
                return self._found(engrams.by_row(self._db, (row for _, row in near)))
            case wire.Get():
                return self._found(engrams.by_id(self._db, dict.fromkeys(ask.ids)))
            case wire.Trace():
                return self._trace(engrams.by_id(self._db, set(ask.ids)))
            case wire.Consistency():
                return wire.Proofs(tuple(map(self._consistency, ask.pairs)))

    def is_open(self, engram: Engram) -> bool:
        return self._consents.open(engram)

    def _found(self, candidates: list[Engram]) -> wire.Found:
        wanted, room = self._consents.steadied(candidates, self.is_open), _ROOM_FOR_HITS
        hits: dict[int, Raw] = {}
        salts = engrams.salts(self._db, (each.row for each in wanted[: wire.MAX_ITEMS]))
        for each in wanted[: wire.MAX_ITEMS]:
            if b'"roles":' in (each.content or b"") and each.opened().roles:
                continue  # a commitment that covers role names cannot be opened without them
            consent = self._consents.entry(each.log) or 0
            try:
                proof = self._prover.proof(each, consent, self._operator, self._log)
            except Refused:
                continue
            hit = proven_hit(each, salts[each.row], proof)
            if (room := room - len(hit)) < 0:
                break
            hits[each.row] = Raw(hit)
        outbox.mark_sent(self._db, self._peer.row, hits, is_open=True)
        return wire.Found(tuple(hits.values()), len(hits) == len(wanted))

    def _trace(self, named: list[Engram]) -> wire.Found:
        """A peer that has had an engram knows its parents' ids, whether or not it is still open."""
        holders = outbox.holders(self._db, (each.row for each in named))
        had = {row for row, peer, *_ in holders if peer == self._peer.row}
        start = [each for each in named if each.row in had or self.is_open(each)]
        family = lineage.family_of(self._db, start, {})
        shown = [each for each in reversed(family.values()) if self.is_open(each)]
        ends = {e.id for e in family.values() if e.peer == self._peer.row} | {e.id for e in shown}
        beyond = lineage.nearest_shown(family, ends, {})
        # The asker may be able to follow a third operator's engram, or only to go past it.
        to_others = lineage.nearest_shown(
            family, ends | {e.id for e in family.values() if e.peer}, {}
        )
        found, room = self._found(shown), _LINKS
        for parent in {parent for each in (*start, *shown) for parent in each.parent_chain}:
            if far := dict.fromkeys([*beyond.get(parent, ()), *to_others.get(parent, ())]):
                if (room := room - len(far) - 1) < 0 or len(far) > MAX_IDS:
                    found.complete = False
                    break
                found.behind[parent] = tuple(far)
        return found

    def _consistency(self, pair: wire.Pair) -> tuple[str, ...] | None:
        """Only one who was shown a root can name it, so this tells nothing of a log's size."""
        log, old, new = self._log(pair.log), pair.old, pair.new
        if log is None or not old.size <= new.size <= log.size:
            return None
        if any(merkle.root(tree.size, log.node).hex() != tree.root for tree in (old, new)):
            return None
        return tuple(node.hex() for node in merkle.consistency_proof(old.size, new.size, log.node))

    def _log(self, tenant: str) -> StoredLog | None:
        if tenant not in self._logs:
            found = logs.tenant_of(self._db, tenant)
            self._logs[tenant] = StoredLog(self._db, found) if found else None
        return self._logs[tenant]
