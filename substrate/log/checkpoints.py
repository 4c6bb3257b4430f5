"""C2SP signed notes, their verifier keys, and the checkpoints written in them."""

import re
from base64 import b64decode, b64encode
from dataclasses import dataclass
from hashlib import sha256

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.identity import Key, signature_holds

MAX_NOTE = 65_536
_ED25519 = b"\1"
_VKEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+([A-Za-z0-9+/]{44})")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([^\n]{44})\n(?:[^\n]+\n)*")
_NOT_TEXT = re.compile(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]")


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def of(cls, key: Key) -> "VerifierKey":
        return cls(f"engramgate/{key.public[:16]}", bytes.fromhex(key.public))

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        match = _VKEY.fullmatch(text.strip())
        if match is None or _NOT_TEXT.search(match[1]):
            raise InputError("the operator's key is not of the form NAME+ID+KEY")
        material = b64decode(match[3])
        key = cls(match[1], material[1:])
        if material[:1] != _ED25519 or key.id.hex() != match[2]:
            raise InputError("the operator's key is damaged, or is not an Ed25519 key")
        return key

    @property
    def id(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{b64encode(_ED25519 + self.public).decode()}"

    def origin(self, tenant: str) -> str:
        """The first line of the checkpoints of the tenant with this QNFT."""
        return f"{self.name}/{tenant}"


@dataclass(frozen=True)
class Checkpoint:
    origin: str
    size: int
    root: bytes

    def signed_by(self, key: Key) -> str:
        return sign_note(f"{self.origin}\n{self.size}\n{b64encode(self.root).decode()}\n", key)

    @classmethod
    def open(cls, note: str, key: VerifierKey) -> "Checkpoint":
        match = _CHECKPOINT.fullmatch(open_note(note, key))
        if match is None or len(root := _unbase64(match[3])) != 32:
            raise Refused("checkpoint", "the signed note is not a checkpoint")
        return cls(match[1], int(match[2]), root)


def sign_note(text: str, key: Key) -> str:
    verifier = VerifierKey.of(key)
    signature = b64encode(verifier.id + key._sign(text.encode())).decode()
    return f"{text}\n— {verifier.name} {signature}\n"


def open_note(note: str, key: VerifierKey) -> str:
    """The note's text, if `key` signed it. Other signers, such as witnesses, are passed over."""
    text, gap, lines = note.rpartition("\n\n")
    if len(note) > MAX_NOTE or not gap or not lines.endswith("\n") or _NOT_TEXT.search(note):
        raise Refused("checkpoint", "this is not a signed note, or its line ends were changed")
    text += "\n"
    ours = []
    for line in lines[:-1].split("\n"):
        match = _SIGNATURE.fullmatch(line)
        if match is None:
            raise Refused("checkpoint", "a signature line of the note is malformed")
        signature = _unbase64(match[2])
        if match[1] == key.name and signature[:4] == key.id:
            ours.append(signature[4:])
    if not ours:
        raise Refused("checkpoint", "the note was not signed by the given key")
    if not all(signature_holds(key.public, text.encode(), each) for each in ours):
        raise Refused("checkpoint", "the note's signature does not match its text")
    return text


def _unbase64(text: str) -> bytes:
    try:
        data = b64decode(text, validate=True)
    except ValueError:
        data = b""
    if b64encode(data).decode() != text:  # spare bits would give one signature many spellings
        raise Refused("checkpoint", "the note holds malformed base64")
    return data
