"""A bundle's files, and their records."""

from typing import Annotated

import msgspec
from msgspec import Meta

from engramgate.substrate.log.statements import MAX_LEAF_BYTES, Count, Hash, Record

FORMATS = (1, 2)  # they differ only in the entries that the log may have
MANIFEST = "manifest"
ENTRIES = "entries.jsonl"
CHECKPOINT = "checkpoint"
VKEY = "operator.vkey"
TEXTS = "texts.jsonl"
FOREIGN = "foreign.jsonl"
FILES = (MANIFEST, ENTRIES, CHECKPOINT, VKEY, TEXTS, FOREIGN)

MAGIC = "engramgate bundle "
MAX_LINE_BYTES = 2 * MAX_LEAF_BYTES


class OpenedText(Record):
    seq: Count
    salt: Hash
    content: msgspec.Raw


class ForeignLog(Record, tag="log", tag_field="kind"):
    checkpoint: str


class ForeignEntry(Record, tag="entry", tag_field="kind"):
    leaf: str
    proof: Annotated[tuple[Hash, ...], Meta(max_length=64)]


def manifest_text(
    origin: str, size: int, texts_sha256: str, foreign_sha256: str, format: int = FORMATS[-1]
) -> str:
    files = f"{TEXTS} {texts_sha256}\n{FOREIGN} {foreign_sha256}\n"
    return f"{MAGIC}{format}\nlog {origin} {size}\n{files}"
