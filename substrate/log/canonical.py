"""Canonical JSON (RFC 8785) and the domain tags of every hash and signature."""

import hashlib
from decimal import Decimal
from typing import Any

import msgspec
import rfc8785

from engramgate.errors import InputError

QNFT_TAG = b"engramgate/qnft/v1\0"
STATEMENT_ID_TAG = b"engramgate/statement-id/v1\0"
SIGNATURE_TAG = b"engramgate/signature/v1\0"
COMMITMENT_TAG = b"engramgate/commitment/v1\0"
WORKSPACE_KEY_TAG = b"engramgate/workspace-key/v1\0"
SUCCESSOR_TAG = b"engramgate/successor/v1\0"
REQUEST_TAG = b"engramgate/peer-request/v1\0"
ANSWER_TAG = b"engramgate/peer-answer/v1\0"

_SAFE = 2**53
_PLAIN_DIGITS_BELOW = 10**21

# This is RFC 8785 only where keys are ASCII, integers are below 2^53 and there are no floats.
# The schemas in statements.py admit nothing else, and it is many times faster than `canonical`.
canonical_record = msgspec.json.Encoder(order="sorted").encode


def canonical(value: Any) -> bytes:
    """RFC 8785 for any JSON value."""
    try:
        if type(value) is dict and all(_is_plain(*item) for item in value.items()):
            return canonical_record(value)
        return rfc8785.dumps(value)
    except (rfc8785.CanonicalizationError, UnicodeError, RecursionError) as error:
        raise InputError(f"this cannot be stored as JSON: {error}") from None


def _is_plain(key: object, value: object) -> bool:
    plain_value = type(value) is str or (type(value) is int and abs(value) < _SAFE)
    return plain_value and type(key) is str and key.isascii()


def with_doubles(value: Any) -> Any:
    """RFC 8785 and JavaScript write 1.7e18 in plain digits, which Python reads as an integer.

    `canonical` takes none of that size. One that would lose a digit stays, and so is refused.
    """
    if isinstance(value, dict):
        return {name: with_doubles(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [*map(with_doubles, value)]
    is_large = isinstance(value, int) and _SAFE <= abs(value) < _PLAIN_DIGITS_BELOW
    return float(value) if is_large and Decimal(repr(float(value))) == value else value


def tagged_hash(tag: bytes, data: bytes) -> str:
    return hashlib.sha256(tag + data).hexdigest()


def commit_to(content: bytes, salt: bytes) -> str:
    """What stands in the log in place of canonical `content`. Without the salt it says nothing."""
    return tagged_hash(COMMITMENT_TAG, salt + content)
