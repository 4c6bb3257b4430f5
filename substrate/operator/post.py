"""Puts into the outbox what a statement means for peers, in that statement's own transaction."""

from engramgate.substrate.log import statements as s
from engramgate.substrate.log.messages import Cited, Message, Named, Withdrawn
from engramgate.substrate.log.visibility import Actor, may_cross
from engramgate.substrate.records import Receipt
from engramgate.substrate.storage import outbox
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog


class Post:
    def __init__(self, db: Database) -> None:
        self.has_posted = False
        self._db = db

    def citations(
        self, log: StoredLog, actor: Actor, write: Receipt, step: str | None, parents: list[Engram]
    ) -> None:
        """One message for each tenant of a peer's among the parents."""
        cited: dict[tuple[int, int], list[str]] = {}
        for each in parents:
            if each.peer:
                cited.setdefault((each.peer, each.log), []).append(each.id)
        for (peer, _), ids in cited.items():
            genesis = s.parse_leaf(log.leaves(0, 1)[0]).statement
            assert isinstance(genesis, s.Genesis)
            by = Named(log.name, genesis.body.cause), Named(actor.name, actor.cause)
            self._send(peer, Cited(tuple(ids), *by, write.seq, write.id, step))

    def withdrawals(self, log: StoredLog, changed: list[Engram], *, erased: bool) -> None:
        """For the peers that hold what the log's last entry has closed to them."""
        by_row = {each.row: each for each in changed}
        for row, peer, key, believes_open in outbox.holders(self._db, by_row):
            is_open = may_cross(by_row[row].label, log.opted_in, key in log.federated())
            if erased or (believes_open and not is_open):
                outbox.mark_sent(self._db, peer, [row], is_open=False)
                self._send(peer, Withdrawn(by_row[row].id, log.size - 1, erased))

    def _send(self, peer: int, message: Message) -> None:
        outbox.post(self._db, peer, message)
        self.has_posted = True
