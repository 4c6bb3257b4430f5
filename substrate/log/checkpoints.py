"""C2SP signed notes, their verifier keys, and the checkpoints written in them."""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256
from typing import ClassVar, NamedTuple, Self

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.identity import Key, signature_holds

MAX_NOTE = 262_144  # signed-note asks for room for 16 signatures, which may be post-quantum ones
_VKEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([^\n]{44})\n(?:[^\n]+\n)*")
_NOT_TEXT = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public: bytes

    TYPE: ClassVar[bytes] = b"\1"
    KIND: ClassVar[str] = "an Ed25519 key"

    @classmethod
    def of(cls, key: Key | str) -> Self:
        """An operator's first key, or its public half in hex."""
        public = key if isinstance(key, str) else key.public
        return cls(f"engramgate/{public[:16]}", bytes.fromhex(public))

    @classmethod
    def parse(cls, text: str, whose: str = "the operator's") -> Self:
        match = _VKEY.fullmatch(text.strip()) if isinstance(text, str) else None
        if match is None or _NOT_TEXT.search(match[1]):
            raise InputError(
                f"{whose} key is not of the form NAME+ID+KEY; use the public key, from a .vkey file"
            )
        material = b64decode(match[3])
        key = cls(match[1], material[1:])
        if material[:1] != cls.TYPE or key.id.hex() != match[2]:
            raise InputError(f"{whose} key is damaged, or is not {cls.KIND}")
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + self.TYPE + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(self.TYPE + self.public).decode()}"

    def origin(self, tenant: str) -> str:
        """The first line of the checkpoints of the tenant with this QNFT."""
        return f"{self.name}/{tenant}"

    def signature_line(self, signature: bytes) -> str:
        return f"— {self.name} {b64encode(self.id + signature).decode()}\n"


class Note(NamedTuple):
    """A signed note taken apart, with nothing verified. A signature starts with its key's id."""

    text: str
    signatures: list[tuple[str, bytes]]

    @classmethod
    def parse(cls, note: str) -> "Note":
        text, gap, lines = note.rpartition("\n\n")
        if len(note) > MAX_NOTE or not gap or not lines.endswith("\n") or _NOT_TEXT.search(note):
            raise Refused("checkpoint", "this is not a signed note, or its line ends were changed")
        signatures = []
        for line in lines[:-1].split("\n"):
            if (match := _SIGNATURE.fullmatch(line)) is None:
                raise Refused("checkpoint", "a signature line of the note is malformed")
            signatures.append((match[1], unbase64(match[2])))
        return cls(text + "\n", signatures)

    def signatures_by(self, key: VerifierKey) -> list[bytes]:
        signer = (key.name, key.id)
        return [raw[4:] for name, raw in self.signatures if (name, raw[:4]) == signer]


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n"

    @classmethod
    def parse(cls, text: str) -> "Checkpoint":
        match = _CHECKPOINT.fullmatch(text)
        if match is None or len(root := unbase64(match[3])) != 32:
            raise Refused("checkpoint", "the signed note is not a checkpoint")
        return cls(match[1], int(match[2]), root)

    @classmethod
    def open(cls, note: str, *keys: VerifierKey) -> "Checkpoint":
        return cls.parse(open_note(note, *keys))


def sign_note(text: str, key: Key, name: str | None = None) -> str:
    verifier = VerifierKey(name, bytes.fromhex(key.public)) if name else VerifierKey.of(key)
    return f"{text}\n{verifier.signature_line(key._sign(text.encode()))}"


def open_note(note: str, *keys: VerifierKey) -> str:
    """The note's text, if one of `keys` signed it. Other signers are passed over."""
    parsed = Note.parse(note)
    ours = [(key, signature) for key in keys for signature in parsed.signatures_by(key)]
    if not ours:
        raise Refused("checkpoint", "it was not signed by the given key; check that key")
    if not all(signature_holds(key.public, parsed.text.encode(), each) for key, each in ours):
        raise Refused("checkpoint", "the note's signature does not match its text")
    return parsed.text


def unbase64(text: str) -> bytes:
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        data = b""
    if b64encode(data).decode() != text:  # spare bits would give one signature many spellings
        raise Refused("checkpoint", "the note holds malformed base64")
    return data
