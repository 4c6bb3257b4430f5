"""A bundle's files, and their records."""

from collections.abc import Mapping

import msgspec

from engramgate.substrate.log.statements import (
    MAX_LEAF_BYTES,
    Count,
    Hash,
    Proof,
    Record,
    Successors,
)

FORMATS = (1, 2)  # the second only adds to the first
MANIFEST = "manifest"
ENTRIES = "entries.jsonl"
CHECKPOINT = "checkpoint"
VKEY = "operator.vkey"
TEXTS = "texts.jsonl"
FOREIGN = "foreign.jsonl"
WITNESSED = "witnessed.jsonl"  # only where there is something to put in it
FILES = (MANIFEST, ENTRIES, CHECKPOINT, VKEY, TEXTS, FOREIGN)

MAGIC = "engramgate bundle "
MAX_LINE_BYTES = 2 * MAX_LEAF_BYTES


class OpenedText(Record):
    seq: Count
    salt: Hash
    content: msgspec.Raw


class ForeignLog(Record, tag="log", tag_field="kind"):
    """For a peer's tenant, `operator` is that peer's first key, and `successors` its line then."""

    checkpoint: str
    operator: Hash | None = None
    successors: Successors = ()


class Witnessed(Record):
    checkpoint: str


class ForeignEntry(Record, tag="entry", tag_field="kind"):
    leaf: str
    proof: Proof


def manifest_text(
    origin: str, size: int, sha256_by_file: Mapping[str, str], format: int = FORMATS[-1]
) -> str:
    files = "".join(f"{name} {digest}\n" for name, digest in sha256_by_file.items())
    return f"{MAGIC}{format}\nlog {origin} {size}\n{files}"
