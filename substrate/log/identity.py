"""Names, QNFTs and Ed25519 keys."""

import os
import unicodedata
from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct
from nacl.bindings import crypto_sign, crypto_sign_open, crypto_sign_seed_keypair
from nacl.exceptions import CryptoError

from engramgate.errors import InputError
from engramgate.substrate.log.canonical import (
    QNFT_TAG,
    SIGNATURE_TAG,
    WORKSPACE_KEY_TAG,
    canonical_record,
    tagged_hash,
)

Entropy = Callable[[int], bytes]
MAX_NAME = 256


def check_name(name: object, what: str) -> str:
    """Names are exact strings, so this only ever refuses: it never trims or folds."""
    if not isinstance(name, str):
        raise InputError(f"{what} name must be text, not {type(name).__name__}")
    if not name.strip():
        raise InputError(f"{what} name is blank")
    if len(name) > MAX_NAME:
        raise InputError(f"{what} name has {len(name)} characters; the limit is {MAX_NAME}")
    if any(unicodedata.category(char) in ("Cc", "Cs") for char in name):
        raise InputError(f"{what} name {name!r} holds a control character or a lone surrogate")
    return name


def qnft(name: str, scope: str, cause: str) -> str:
    """A public identifier, never key material."""
    return tagged_hash(QNFT_TAG, canonical_record({"name": name, "scope": scope, "cause": cause}))


def operator_qnft(public_key: str) -> str:
    return qnft("operator", "", public_key)


class Key:
    """An Ed25519 signing key. Whoever holds it can act as the agent that it was granted to."""

    def __init__(self, seed: bytes) -> None:
        if not isinstance(seed, bytes) or len(seed) != 32:
            raise InputError("an Ed25519 key is made from exactly 32 bytes")
        public, self._secret = crypto_sign_seed_keypair(seed)
        self._seed = seed
        self.public: str = public.hex()

    @classmethod
    def generate(cls, entropy: Entropy | None = None) -> "Key":
        return cls((entropy or os.urandom)(32))

    def sign_statement(self, statement: Mapping[str, Any] | Struct) -> str:
        try:
            return self._sign(SIGNATURE_TAG + canonical_record(statement)).hex()
        except (TypeError, UnicodeError) as error:
            raise InputError(f"cannot sign this statement: {error}") from None

    def _sign(self, message: bytes) -> bytes:
        return crypto_sign(message, self._secret)[:64]

    def __repr__(self) -> str:
        return f"Key(public={self.public!r})"


def workspace_key(operator: Key) -> Key:
    """The key of the tenant that holds the operator's facts. It needs no file of its own."""
    return Key(bytes.fromhex(tagged_hash(WORKSPACE_KEY_TAG, operator._seed)))


def signature_holds(public_key: bytes, message: bytes, signature: bytes) -> bool:
    if len(public_key) != 32 or len(signature) != 64:
        return False
    try:
        crypto_sign_open(signature + message, public_key)
    except CryptoError:
        return False
    return True
