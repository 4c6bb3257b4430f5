"""What a tenant's log shows of operators: its own one's keys, and its dealings with others."""

from dataclasses import replace
from functools import lru_cache

from engramgate.reports.audit.rows import Entry, Peer, PeerRead, Succession
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.checkpoints import VerifierKey


@lru_cache(maxsize=256)
def vkey_of(first_key: str) -> str:
    """An operator as the tables give it, which is as its `.vkey` file does."""
    return str(VerifierKey.of(first_key))


class Operators:
    """Takes only entries that the log's rules have admitted."""

    def __init__(self) -> None:
        self.own = ""
        self.peers: dict[str, Peer] = {}
        self.reads: list[PeerRead] = []
        self.successions: list[Succession] = []

    def add(self, entry: Entry, leaf: s.Leaf) -> None:
        match leaf.statement:
            case s.Genesis(body=genesis):
                self.own = vkey_of(genesis.operator)
            case s.Succession(body=succession):
                for successor in succession.successors:
                    key = replace(VerifierKey.parse(self.own), public=bytes.fromhex(successor.key))
                    self.successions.append(Succession(entry.seq, entry.time, str(key)))
            case s.Federation(body=decision):
                peer = self._peer(decision.operator)
                peer.consents, peer.decided_seq = decision.consents, entry.seq
            case s.Notice(body=s.NoticeBody(by_operator=str(key))):
                self._peer(key)
            case s.Read():
                for asked, owners in (leaf.peers or {}).items():
                    served = sum(len((leaf.served or {})[owner]) for owner in owners or ())
                    answer = (self._peer(asked).operator, owners is not None, served)
                    self.reads.append(PeerRead(entry.seq, entry.time, entry.agent, *answer))

    def named(self, first_key: str | None) -> str:
        """An entry names no operator where it means its own."""
        return vkey_of(first_key) if first_key else self.own

    def _peer(self, first_key: str) -> Peer:
        return self.peers.setdefault(first_key, Peer(vkey_of(first_key)))
