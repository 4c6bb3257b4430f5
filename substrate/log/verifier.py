"""Checks an exported log, trusting only the operator's key. It needs no store.

In this order:
  1. the checkpoints are signed under that key's name;
  2. each entry is canonical, has the next number and links to the one before (format, sequence,
     link), then obeys rules.py;
  3. the key is in the log's line of operator's keys, and the checkpoints are signed by that line:
     the log's own by its last key (checkpoint);
  4. an earlier checkpoint, if there is one, is a prefix of the log (history);
  5. the log's own checkpoint covers exactly these entries (checkpoint).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

from engramgate._readable import utc
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import merkle, rules
from engramgate.substrate.log.checkpoints import Checkpoint, Note, VerifierKey
from engramgate.substrate.log.memory_state import MemoryState
from engramgate.substrate.log.statements import NO_HASH, Genesis, Leaf, Succession, parse_leaf
from engramgate.substrate.log.succession import Line

_BEFORE = "the log may end, or have been forked, before a rotation of the operator's key"


@dataclass(frozen=True)
class Verification:
    """`entries` passed their own checks. On failure, `seq` is the first bad entry, if one is.

    The first `witnessed` entries were cosigned by a quorum, by `witnessed_ms` on their own clocks.
    """

    ok: bool
    entries: int
    seq: int | None = None
    rule: str | None = None
    reason: str | None = None
    history: Literal["consistent", "unknown"] = "unknown"
    witnessed: int = 0
    witnessed_ms: int | None = None

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if not self.ok:
            place = "the log" if self.seq is None else f"entry {self.seq}"
            return f"{place} breaks the rule '{self.rule}': {self.reason}"
        if self.witnessed_ms is not None:
            extend = ", extend the earlier checkpoint" if self.history == "consistent" else ""
            return (
                f"{self.entries} entries verify{extend}, and were cosigned by "
                f"{utc(self.witnessed_ms)}, when the witnesses had seen no other version"
            )
        if self.history == "consistent":
            return f"{self.entries} entries verify, and extend the earlier checkpoint"
        return (
            f"{self.entries} entries verify; whether the log was cut or forked is unknown "
            "without a checkpoint held elsewhere"
        )


class LogCheck:
    """A log under verification, one entry at a time. Every method raises `Refused`."""

    def __init__(self, key: VerifierKey, checkpoint: str | None, since: str | None) -> None:
        self.state = MemoryState("")
        self.line = Line(key)
        self._key = key
        self._head = NO_HASH
        self._tree = merkle.RunningRoot()
        self._notes = checkpoint, since
        self._own = None if checkpoint is None else _claimed(checkpoint, key)
        try:
            self._held = None if since is None else _claimed(since, key)
        except Refused as refusal:
            raise Refused("checkpoint", f"in the earlier checkpoint, {refusal}") from None
        self._held_root = merkle.EMPTY_ROOT

    def add(self, raw: bytes) -> tuple[Leaf, rules.Admitted]:
        leaf, state = parse_leaf(raw), self.state
        if leaf.chain_seq != state.size:
            raise Refused("sequence", f"the entry here is numbered {leaf.chain_seq}")
        if leaf.h_prev != self._head:
            raise Refused("link", "it does not link to the entry before; one of them was changed")
        if state.size == 0:
            first, state.tenant = leaf.statement, leaf.statement.log
            if isinstance(first, Genesis) and first.body.operator != self.line.identity:
                self.line = Line(VerifierKey.of(first.body.operator))
                if self.line.first.name != self._key.name:  # as a successor's would be
                    raise Refused("genesis", "the log belongs to an operator with another key")
        admitted = rules.admit(state, leaf.statement, rules.Signature.of(leaf.statement, leaf.sig))
        rules.serve(state, admitted.actor, leaf)
        if isinstance(leaf.statement, Succession):
            successors = self.line.successors + leaf.statement.body.successors
            self.line = replace(self.line, successors=successors)
        digest = merkle.leaf_hash(raw)
        self._tree.add(digest)
        self._head = digest.hex()
        state.size += 1
        if self._held and self._held.size == state.size:
            self._held_root = self._tree.root()
        return leaf, admitted

    def checkpoint(self) -> Checkpoint:
        """Of the entries so far."""
        return Checkpoint(self._key.origin(self.state.tenant), self.state.size, self._tree.root())

    def finish(self) -> Verification:
        size, own, held = self.state.size, self._own, self._held
        if size == 0:
            raise Refused("genesis", "the log is empty")
        self._check_signers()
        if any(c and c.origin != self._key.origin(self.state.tenant) for c in (own, held)):
            raise Refused("checkpoint", "the checkpoint is of another tenant's log")
        if held and held.size > size:
            raise Refused("history", f"it was cut: it once had {held.size} entries, and has {size}")
        if held and held.root != self._held_root:
            raise Refused("history", f"its first {held.size} entries were rewritten or forked")
        if own and own.size != size:
            raise Refused("checkpoint", f"its checkpoint covers {own.size} entries, not {size}")
        if own and own.root != self._tree.root():
            raise Refused("checkpoint", "its entries are not those that its checkpoint covers")
        return Verification(True, size, history="consistent" if held else "unknown")

    def _check_signers(self) -> None:
        (own, held), line = self._notes, self.line
        if self._key not in line.keys:
            raise Refused("succession", f"the given key was never this log's operator's: {_BEFORE}")
        if own is not None:
            if not Note.parse(own).signatures_by(line.current):
                raise Refused("checkpoint", "the note was not signed by the operator's latest key")
            Checkpoint.open(own, line.current)
        if held is not None:
            try:
                Checkpoint.open(held, *line.keys)
            except Refused as refusal:
                reason = f"in the earlier checkpoint, {refusal} or a successor: {_BEFORE}"
                raise Refused("checkpoint", reason) from None


def _claimed(note: str, key: VerifierKey) -> Checkpoint:
    """A note by another key of that name is judged at the end, when the line is known."""
    parsed = Note.parse(note)
    if not parsed.signatures_by(key) and any(name == key.name for name, _ in parsed.signatures):
        return Checkpoint.parse(parsed.text)
    return Checkpoint.open(note, key)


def verify_log(
    leaves: Iterable[bytes], vkey: str, *, checkpoint: str | None = None, since: str | None = None
) -> Verification:
    """`checkpoint` covers exactly these leaves; `since` is an earlier one, held elsewhere."""
    passed, current = 0, None
    try:
        check = LogCheck(VerifierKey.parse(vkey), checkpoint, since)
        for current, raw in enumerate(leaves):
            check.add(raw)
            passed = current + 1
        current = None
        return check.finish()
    except Refused as refusal:
        return Verification(False, passed, current, refusal.rule, refusal.reason)
