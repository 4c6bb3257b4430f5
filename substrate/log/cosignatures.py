"""Witnesses' signatures on checkpoints, by C2SP tlog-cosignature with Ed25519."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.checkpoints import Checkpoint, Note, VerifierKey
from engramgate.substrate.log.identity import Key, signature_holds

_YEAR_10000_S = 253_402_300_800


@dataclass(frozen=True)
class WitnessKey(VerifierKey):
    TYPE = b"\4"
    KIND = "a witness's Ed25519 key (type 4)"


class Cosignature(NamedTuple):
    """By `time_ms`, on its own clock, the witness had seen the log's first `size` entries."""

    witness: WitnessKey
    size: int
    time_ms: int
    line: str


def _cosigned(text: str, time_s: int) -> bytes:
    return f"cosignature/v1\ntime {time_s}\n{text}".encode()


def cosign(text: str, witness: WitnessKey, key: Key, time_s: int) -> str:
    return witness.signature_line(time_s.to_bytes(8) + key._sign(_cosigned(text, time_s)))


def cosignatures_on(note: Note, witnesses: Iterable[WitnessKey]) -> list[Cosignature]:
    """At most one by each. A line that names one of them and does not verify is refused."""
    size, found = Checkpoint.parse(note.text).size, {}
    for witness in witnesses:
        for raw in note.signatures_by(witness):
            time_s = int.from_bytes(raw[:8])
            holds = signature_holds(witness.public, _cosigned(note.text, time_s), raw[8:])
            if not holds or time_s >= _YEAR_10000_S:
                raise Refused("witness", f"the cosignature of {witness.name} does not verify")
            found[witness] = Cosignature(witness, size, 1000 * time_s, witness.signature_line(raw))
    return [*found.values()]


class Quorum(NamedTuple):
    """The witnesses that a verifier trusts, and how many of them must agree."""

    witnesses: tuple[WitnessKey, ...] = ()
    needed: int = 0

    @classmethod
    def of(cls, vkeys: Iterable[str], needed: int | None) -> "Quorum":
        keys = [WitnessKey.parse(vkey, "the witness's") for vkey in vkeys]
        # A cosignature does not cover its signer's name, so one key is one witness.
        distinct = tuple({key.public: key for key in keys}.values())
        if needed is not None and not (type(needed) is int and 1 <= needed <= len(distinct)):
            raise InputError(
                f"a quorum of {needed!r} cannot be had from {len(distinct)} different witness keys"
            )
        return cls(distinct, needed or len(distinct))

    def reach(self, cosignatures: Iterable[Cosignature]) -> tuple[int, int | None]:
        """How many entries enough witnesses have cosigned, and by when. They are of one log."""
        latest = {each.witness: each for each in sorted(cosignatures, key=lambda c: c[1:3])}
        if not 0 < self.needed <= len(latest):
            return 0, None
        size = sorted(each.size for each in latest.values())[-self.needed]
        times = sorted(each.time_ms for each in latest.values() if each.size >= size)
        return size, times[self.needed - 1]
