"""Checks a bundle's cosigned checkpoints against its log, as that streams by."""

from collections.abc import Iterator

from engramgate.substrate.errors import Refused
from engramgate.substrate.log.checkpoints import Checkpoint, Note
from engramgate.substrate.log.cosignatures import Cosignature, Quorum, cosignatures_on
from engramgate.substrate.log.verifier import LogCheck


class WitnessCheck:
    """`cosignatures` are those of the trusted witnesses, each on a prefix of this log.

    `claimed` has, by name, the size up to which any other signer appears. That proves nothing.
    """

    def __init__(self, quorum: Quorum, earlier: Iterator[str]) -> None:
        self.cosignatures: list[Cosignature] = []
        self.claimed: dict[str, int] = {}
        self._quorum, self._earlier = quorum, earlier
        self._next = self._parsed()
        self._on_whole = 0

    def follow(self, log: LogCheck) -> None:
        while self._next and self._next[1].size == log.state.size:
            if self._next[1] != log.checkpoint():
                size = log.state.size
                raise Refused("history", f"its first {size} entries are not the cosigned ones")
            self._take(self._next[0], log)
            self._next = self._parsed()

    def finish(self, checkpoint: str, log: LogCheck) -> None:
        """`checkpoint` has been found to cover exactly that log."""
        if self._next:
            size = self._next[1].size
            raise Refused(
                "history",
                f"a cosigned checkpoint of {size} entries is out of order, or beyond the log's end",
            )
        self._on_whole = self._take(Note.parse(checkpoint), log)

    def shortfall(self) -> str | None:
        """A fork can show the cosignatures of the part that it shares, so only the whole counts."""
        if self._on_whole >= (needed := self._quorum.needed):
            return None
        size, _ = self._quorum.reach(self.cosignatures)
        part = f"its first {size} entries were" if size else "no part of it was"
        return (
            f"its checkpoint has {self._on_whole} of the {needed} cosignatures that are needed "
            f"from the given witnesses, and {part} cosigned earlier; a fork is not ruled out"
        )

    def _parsed(self) -> tuple[Note, Checkpoint] | None:
        if (text := next(self._earlier, None)) is None:
            return None
        return (note := Note.parse(text)), Checkpoint.parse(note.text)

    def _take(self, note: Note, log: LogCheck) -> int:
        self.cosignatures += (found := cosignatures_on(note, self._quorum.witnesses))
        others = {name for name, _ in note.signatures} - {each.witness.name for each in found}
        self.claimed |= dict.fromkeys(sorted(others - {log.line.first.name}), log.state.size)
        return len(found)
