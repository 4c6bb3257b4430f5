"""Canonical JSON (RFC 8785) and the domain tags of every hash and signature."""

import hashlib
from typing import Any

import msgspec
import rfc8785

from engramgate.errors import InputError

QNFT_TAG = b"engramgate/qnft/v1\0"
STATEMENT_ID_TAG = b"engramgate/statement-id/v1\0"
SIGNATURE_TAG = b"engramgate/signature/v1\0"
COMMITMENT_TAG = b"engramgate/commitment/v1\0"
WORKSPACE_KEY_TAG = b"engramgate/workspace-key/v1\0"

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
    plain_value = type(value) is str or (type(value) is int and abs(value) < 2**53)
    return plain_value and type(key) is str and key.isascii()


def tagged_hash(tag: bytes, data: bytes) -> str:
    return hashlib.sha256(tag + data).hexdigest()


def commit_to(content: bytes, salt: bytes) -> str:
    """What stands in the log in place of canonical `content`. Without the salt it says nothing."""
    return tagged_hash(COMMITMENT_TAG, salt + content)
