"""Chooses the fewest entries of another tenant's log that show an engram's author and consent."""

from engramgate.substrate.log import statements as s
from engramgate.substrate.storage.logs import StoredLog


class Selection:
    def __init__(self, log: StoredLog) -> None:
        self.chosen: set[int] = {0}  # the genesis, which names the tenant
        self._log = log

    def add_engram(self, engram: str, written: int, size: int) -> None:
        """Its write, its changes of class, and the opt-in, as they stood in a log of that size."""
        history = [self._leaf(seq) for seq in (*self._log.decisions(engram, size), written)]
        last = history[0].statement
        assert isinstance(last, s.Write | s.Reclassification)
        if last.body.visibility_class == "network-public":
            history += map(self._leaf, self._log.decisions("", size)[:1])
        while history:
            leaf = history.pop()
            if leaf.chain_seq not in self.chosen:
                self.chosen.add(leaf.chain_seq)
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
        return s.parse_leaf(self._log.leaves(seq, seq + 1)[0])
