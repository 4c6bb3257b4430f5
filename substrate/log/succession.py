"""An operator's line of keys. The first is its identity, and each endorses the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.canonical import SUCCESSOR_TAG, canonical_record
from engramgate.substrate.log.checkpoints import VerifierKey, sign_note
from engramgate.substrate.log.identity import Key, operator_qnft, signature_holds
from engramgate.substrate.log.statements import MAX_SUCCESSORS, Successor


def first_key(vkey: str) -> VerifierKey:
    """A peer is known by this key, whatever has succeeded it."""
    key = VerifierKey.parse(vkey, "the peer's")
    if key != VerifierKey.of(key.public.hex()):
        raise InputError(
            f"the key of {key.name} is not that operator's first one; ask it for its operator.vkey"
        )
    return key


def _endorsed(operator: str, key: str) -> bytes:
    return SUCCESSOR_TAG + canonical_record({"operator": operator, "key": key})


def check_successors(operator: str, key: str, successors: Sequence[Successor]) -> None:
    """`operator` is a QNFT, and `key` the one that these come after."""
    for each in successors:
        message = _endorsed(operator, each.key)
        if not signature_holds(bytes.fromhex(key), message, bytes.fromhex(each.endorsement)):
            raise Refused("succession", "a successor is not endorsed by the key before it")
        key = each.key


@dataclass(frozen=True)
class Line:
    """Its keys all sign under the name of the first, so a log keeps its origin."""

    first: VerifierKey
    successors: tuple[Successor, ...] = ()

    @property
    def identity(self) -> str:
        return self.first.public.hex()

    @property
    def keys(self) -> list[VerifierKey]:
        return [self.first, *map(self._named, self.successors)]

    @property
    def current(self) -> VerifierKey:
        return self._named(self.successors[-1]) if self.successors else self.first

    def _named(self, successor: Successor) -> VerifierKey:
        return replace(self.first, public=bytes.fromhex(successor.key))

    def followed_to(self, successors: tuple[Successor, ...]) -> "Line":
        """`successors` is a claim of the whole line, and must begin with all that is known."""
        known = len(self.successors)
        if successors[:known] != self.successors:
            raise Refused(
                "succession",
                "it signs with a key that was replaced, or not with the successor it showed before",
            )
        check_successors(
            operator_qnft(self.identity), self.current.public.hex(), successors[known:]
        )
        line = Line(self.first, successors)
        if len(successors) > known and len(set(line.keys)) <= len(successors):
            raise Refused("succession", "the operator's line of keys has the same key twice")
        return line


class Signatory(NamedTuple):
    """An operator, with the private half of its current key."""

    line: Line
    key: Key

    def sign_note(self, text: str) -> str:
        return sign_note(text, self.key, self.line.first.name)

    def succeeded_by(self, key: Key) -> "Signatory":
        if len(self.line.successors) >= MAX_SUCCESSORS:
            raise Refused(
                "succession", f"an operator's key has at most {MAX_SUCCESSORS} successors"
            )
        endorsement = self.key._sign(_endorsed(operator_qnft(self.line.identity), key.public))
        successors = (*self.line.successors, Successor(key.public, endorsement.hex()))
        return Signatory(self.line.followed_to(successors), key)
