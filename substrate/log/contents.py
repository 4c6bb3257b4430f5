"""What stands beside the log, behind a commitment: texts, reasoning and read requests."""

from typing import Annotated, Any, TypeVar

import msgspec
from msgspec import Meta

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.canonical import canonical, commit_to, with_doubles
from engramgate.substrate.log.namespaces import Layer
from engramgate.substrate.log.statements import (
    MAX_IDS,
    Count,
    EmptyBody,
    Record,
    Roles,
    RolesBody,
    Submission,
)

MAX_TEXT = 250_000
MAX_K = 1000
MAX_METADATA_DEPTH = 16
MAX_METADATA_BYTES = 65_536
_NESTED = (dict, list, tuple)

Text = Annotated[str, Meta(max_length=MAX_TEXT)]
Short = Annotated[str, Meta(max_length=4096)]


class EngramContent(Record):
    text: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT)]
    source: Short | None = None
    observed_ms: Count | None = None
    metadata: dict[str, Any] | None = None
    tags: Roles = ()
    reason: Short | None = None
    key: Short | None = None
    layer: Layer | None = None
    importance: Annotated[int, Meta(ge=0, le=10)] = 5
    roles: RolesBody | None = None


class RolesContent(Record):
    """For a grant or a change of class."""

    roles: RolesBody


class StepContent(Record):
    text: Text
    event: Short | None = None


class SearchRequest(Record):
    query: Text
    k: Annotated[int, Meta(ge=1, le=MAX_K)]
    own_tenant: bool = False
    tags: Roles = ()
    min_score: float | None = None


class CitationsRequest(Record):
    retrievals: bool = False


class EngramRequest(Record):
    id: Short


class ListRequest(Record):
    limit: Annotated[int, Meta(ge=1, le=MAX_IDS)]
    after: Short | None = None


class KeyRequest(Record):
    key: Short


class PrefixRequest(Record):
    prefix: Short
    limit: Annotated[int, Meta(ge=1, le=MAX_IDS)]


class ContextRequest(Record):
    budget: Count


REQUESTS: dict[str, type[Record]] = {
    "search": SearchRequest,
    "list": ListRequest,
    "citations": CitationsRequest,
    "facts": PrefixRequest,
    "context": ContextRequest,
    **dict.fromkeys(("policies", "holds", "resemblances"), EmptyBody),
    **dict.fromkeys(("get", "lineage", "origins"), EngramRequest),
    **dict.fromkeys(("fact", "history", "note", "versions"), KeyRequest),
}
C = TypeVar("C", bound=Record)
_decode_engram = msgspec.json.Decoder(EngramContent).decode


def parse_content(content: Any, kind: type[C]) -> C:
    try:
        return msgspec.convert(content, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"cannot use this request: {error}") from None


def open_content(submission: Submission, commitment: str, kind: type[C]) -> tuple[C, bytes]:
    """The content, parsed and in canonical form, provided that it is what the actor signed."""
    content = parse_content(submission.content, kind)
    if isinstance(content, EngramContent) and content.metadata:
        _check_metadata(content.metadata)
    raw = canonical(submission.content)
    if submission.content and "roles" in submission.content:
        # The statement seals them. Within the commitment, a proof of the text would show them.
        raw = canonical({name: v for name, v in submission.content.items() if name != "roles"})
    if submission.salt is None or commit_to(raw, bytes.fromhex(submission.salt)) != commitment:
        raise Refused("commitment", "the content is not what the statement commits to")
    return content, raw


def _check_metadata(metadata: dict[str, Any]) -> None:
    """Every reader decodes it, so one writer must not be able to make that fail."""
    level: list[Any] = [metadata]
    for _ in range(MAX_METADATA_DEPTH):
        values = (each.values() if isinstance(each, dict) else each for each in level)
        level = [inner for some in values for inner in some if isinstance(inner, _NESTED)]
    if level or len(canonical(metadata)) > MAX_METADATA_BYTES:
        limits = f"{MAX_METADATA_DEPTH} levels and {MAX_METADATA_BYTES} bytes"
        raise InputError(f"cannot use this request: metadata is limited to {limits}")


def stored_engram(raw: bytes) -> EngramContent:
    content = _decode_engram(raw)
    if content.metadata:
        content.metadata = with_doubles(content.metadata)
    return content
