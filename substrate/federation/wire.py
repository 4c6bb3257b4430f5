"""The requests and answers that pass between operators, and the signatures on them."""

import hashlib
import re
import time
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta, Raw

from engramgate.substrate.bundle.layout import ForeignEntry
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.contents import MAX_K, Text
from engramgate.substrate.log.identity import Key, signature_holds
from engramgate.substrate.log.messages import Message
from engramgate.substrate.log.statements import (
    MAX_IDS,
    Count,
    Hash,
    Ids,
    Proof,
    Record,
    Roles,
    Successors,
    decoded,
)
from engramgate.substrate.log.succession import Line

PATH = "/federation/v1"
SIGNATURE = "engramgate-signature"
MAX_REQUEST_BYTES = 4 * 2**20
MAX_ANSWER_BYTES = 32 * 2**20
MAX_PROOF_ENTRIES = 1000
MAX_ITEMS = MAX_K  # hits, ids, messages or pairs, in one request or answer

T = TypeVar("T")
SomeIds = Annotated[tuple[Hash, ...], Meta(min_length=1, max_length=MAX_ITEMS)]
encode = msgspec.json.Encoder().encode


class Search(Record, tag="search"):
    query: Text
    k: Annotated[int, Meta(ge=1, le=MAX_K)]
    tags: Roles = ()


class Get(Record, tag="get"):
    ids: SomeIds


class Trace(Record, tag="trace"):
    ids: SomeIds


class Tree(Record):
    size: Annotated[int, Meta(ge=1, lt=2**53)]
    root: Hash


class Pair(Record):
    log: Hash
    old: Tree
    new: Tree


class Consistency(Record, tag="consistency"):
    pairs: Annotated[tuple[Pair, ...], Meta(max_length=MAX_ITEMS)]


class Deliver(Record, tag="deliver"):
    messages: Annotated[tuple[Message, ...], Meta(max_length=MAX_ITEMS)]


Ask = Search | Get | Trace | Consistency | Deliver


class Request(Record):
    operator: Hash
    successors: Successors
    to: Hash
    time_ms: Count
    nonce: Hash
    ask: Raw


class Answer(Record):
    successors: Successors
    request: Hash
    result: Raw


class ProvenHit(Record):
    id: Hash
    salt: Hash
    content: Raw
    checkpoint: str
    entries: Annotated[tuple[ForeignEntry, ...], Meta(max_length=MAX_PROOF_ENTRIES)]


class Found(Record):
    """Each of `hits` is a `ProvenHit`. `behind` leads past withheld parents, in a trace."""

    hits: Annotated[tuple[Raw, ...], Meta(max_length=MAX_ITEMS)]
    complete: bool
    behind: Annotated[dict[Hash, Ids], Meta(max_length=MAX_IDS)] = {}  # noqa: RUF012


class Proofs(Record):
    proofs: Annotated[tuple[Proof | None, ...], Meta(max_length=MAX_ITEMS)]


class Delivered(Record):
    """For each message, None if it has been acted on, now or before, or else why not."""

    refusals: Annotated[tuple[str | None, ...], Meta(max_length=MAX_ITEMS)]


def decode(data: bytes | Raw, kind: type[T], what: str) -> T:
    return decoded(lambda raw: msgspec.json.decode(raw, type=kind), data, what)


def wall_clock_ms() -> int:
    """Not the store's clock, which a simulation may set: both operators must agree on this one."""
    return time.time_ns() // 1_000_000


def digest(body: bytes | Raw) -> bytes:
    return hashlib.sha256(body).digest()


def sign(key: Key, tag: bytes, body: bytes) -> str:
    return key._sign(tag + digest(body)).hex()


def signer_of(
    known: Line, successors: Successors, tag: bytes, body_digest: bytes, sig: str
) -> Line:
    """The sender's line, provided that it extends what is known and its last key signed."""
    line = known.followed_to(successors)
    signature = bytes.fromhex(sig) if re.fullmatch(r"[0-9a-f]{128}", sig) else b""
    if not signature_holds(line.current.public, tag + body_digest, signature):
        raise Refused("signature", "the message is not signed by the key that is listed for it")
    return line
