"""Acts on a peer's messages. One that comes again changes nothing."""

from collections.abc import Iterable

from engramgate.errors import InputError
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.offer import Consents
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.identity import check_name, qnft
from engramgate.substrate.log.messages import Cited, Message
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.storage import copies, engrams, outbox, peers
from engramgate.substrate.storage.notices import Due
from engramgate.substrate.storage.peers import KnownPeer


class Inbox:
    """For one transaction. Call `follow_up` after the commit."""

    def __init__(self, parts: Parts, peer: KnownPeer) -> None:
        self._has_erased = False
        self._db, self._peer, self._transaction = parts.db, peer, Transaction(parts)
        self._consents = Consents(parts.db, peer)

    def take(self, messages: Iterable[Message]) -> wire.Delivered:
        self._db.lock("peers")
        with self._transaction:
            return wire.Delivered(tuple(map(self._take, messages)))

    def follow_up(self) -> None:
        self._transaction.follow_up()
        if self._has_erased:
            self._db.scrub()

    def _take(self, message: Message) -> str | None:
        if isinstance(message, Cited):
            return self._give_notice(message)
        withdrawal = (message.engram, message.seq, message.erased)
        self._has_erased |= copies.withdraw(self._db, self._peer.row, *withdrawal)
        return None

    def _give_notice(self, citation: Cited) -> str | None:
        db, peer, (tenant, agent) = self._db, self._peer, (citation.tenant, citation.agent)
        try:
            check_name(tenant.name, "the tenant's")
            check_name(agent.name, "the agent's")
        except InputError as error:
            return str(error)
        cited = engrams.by_id(db, citation.cited)
        had = {row for row, by, *_ in outbox.holders(db, (e.row for e in cited)) if by == peer.row}
        # A store that was restored from a backup has forgotten some of what it gave.
        unknown = [each for each in cited if each.row not in had]
        forgotten = {each.row for each in self._consents.steadied(unknown, self._consents.open)}
        if len(had | forgotten) != len(citation.cited) or len({each.log for each in cited}) != 1:
            return "the cited engrams are not all one tenant's that the sender may have been given"
        outbox.mark_sent(db, peer.row, forgotten, is_open=True)
        # Made here from the sender's key, so that it cannot speak for another operator's tenant.
        by_log = qnft(tenant.name, peer.key, tenant.cause)
        by_actor = qnft(agent.name, by_log, agent.cause)
        if not outbox.was_told(db, cited[0].log, by_log, citation.engram):
            peers.put_agent(db, peer.row, tenant.name, by_log, agent.name, by_actor)
            by = (by_log, citation.seq, by_actor, citation.engram, citation.step, peer.key)
            due = Due(s.NoticeBody(citation.cited, *by))
            self._transaction.notices.add(cited[0].label.tenant, due)
        return None
