"""Chooses the fewest entries of another tenant's log that show an engram's author and consent."""

from engramgate.substrate.bundle.layout import ForeignEntry
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import merkle
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.checkpoints import Checkpoint
from engramgate.substrate.log.succession import Signatory
from engramgate.substrate.storage.logs import StoredLog


def checkpoint_of(log: StoredLog, size: int, operator: Signatory) -> str:
    origin = operator.line.first.origin(log.tenant)
    return operator.sign_note(Checkpoint(origin, size, merkle.root(size, log.node)).text)


class Selection:
    """Refuses to grow beyond `limit` entries."""

    def __init__(self, log: StoredLog, limit: float = float("inf")) -> None:
        self._chosen: set[int] = {0}  # the genesis, which names the tenant
        self._log, self._limit = log, limit
        self._read: dict[int, tuple[bytes, s.Leaf]] = {}

    def add_engram(self, engram: str, written: int, size: int) -> None:
        """Its write, its changes of class, and the opt-in, as they stood in a log of that size."""
        history = [self._leaf(seq) for seq in (*self._log.decisions(engram, size), written)]
        last = history[0].statement
        assert isinstance(last, s.Write | s.Reclassification)
        if last.body.visibility_class == "network-public":
            history += map(self._leaf, self._log.decisions("", size)[:1])
        self._add(history)

    def add_entry(self, seq: int) -> None:
        self._add([self._leaf(seq)])

    def excerpt(self, operator: Signatory) -> tuple[str, list[ForeignEntry]]:
        """A checkpoint, and the chosen entries with their proofs in it."""
        size = max(self._chosen) + 1  # a later checkpoint would tell how busy the tenant has been
        entries = [
            ForeignEntry(
                self._entry(seq)[0].decode(),
                tuple(node.hex() for node in merkle.inclusion_proof(seq, size, self._log.node)),
            )
            for seq in sorted(self._chosen)
        ]
        return checkpoint_of(self._log, size, operator), entries

    def _add(self, history: list[s.Leaf]) -> None:
        while history:
            leaf = history.pop()
            if leaf.chain_seq not in self._chosen:
                self._chosen.add(leaf.chain_seq)
                history += self._authority(leaf)

    def _authority(self, signed: s.Leaf) -> list[s.Leaf]:
        """The signer's last grant before this entry, and its rotations since."""
        found = []
        for seq in self._log.decisions(signed.statement.actor_qnft_seed_hex, signed.chain_seq):
            found.append(leaf := self._leaf(seq))
            if isinstance(leaf.statement, s.Grant):
                break
        return found

    def _leaf(self, seq: int) -> s.Leaf:
        return self._entry(seq)[1]

    def _entry(self, seq: int) -> tuple[bytes, s.Leaf]:
        if seq not in self._read:
            if len(self._read) >= self._limit:
                raise Refused("proof", f"the proof would need more than {self._limit} entries")
            [raw] = self._log.leaves(seq, seq + 1)
            self._read[seq] = raw, s.parse_leaf(raw)
        return self._read[seq]
