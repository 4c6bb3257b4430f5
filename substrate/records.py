"""What the substrate hands back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from engramgate.substrate.log.namespaces import Layer
from engramgate.substrate.log.visibility import Visibility

DAY_MS = 86_400_000


@dataclass(frozen=True, slots=True)
class Origin:
    """Where an engram's knowledge came from. `observed_ms` defaults to the time of writing."""

    source: str | None = None
    observed_ms: int | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Hit:
    """An engram as a reader gets it. `id` is its QNFT; `score` is the cosine, in a search."""

    id: str
    text: str
    tenant: str
    tenant_qnft: str
    author: str
    author_qnft: str
    visibility: Visibility
    parent_chain: tuple[str, ...]
    source: str | None
    time_ms: int
    score: float | None = None
    origin: Origin = field(default_factory=Origin)
    reason: str | None = None
    key: str | None = None
    layer: Layer | None = None
    no_read: bool = False


@dataclass(frozen=True, slots=True)
class Receipt:
    """Where a statement stands in its log. For a write, `id` is the new engram's QNFT."""

    id: str
    seq: int
    hash: str
    time_ms: int
    repeated: bool = False
    hits: tuple[Hit, ...] = ()


@dataclass(frozen=True, slots=True)
class Citation:
    """Another tenant's agent named `engram` as a parent. Its query and its text are not here.

    `citing_engram` is None for a step that only retrieved it.
    """

    engram: str
    tenant: str
    tenant_qnft: str
    agent: str
    agent_qnft: str
    step: str | None
    time_ms: int
    citing_engram: str | None


@dataclass(frozen=True, slots=True)
class Resemblance:
    """The operator's note that an engram is worded like other tenants' that it does not cite."""

    engram: str
    author: str
    originals: tuple[str, ...]
    time_ms: int


@dataclass(frozen=True, slots=True)
class Policies:
    """What a tenant has decided. `keeper` is the agent that writes its conventions."""

    opted_in: bool
    retention_days: Mapping[Visibility, int] = field(hash=False)
    keeper: str | None


def tokens_in(key: str, text: str) -> int:
    """An estimate that needs no model: a token for every four bytes of UTF-8."""
    return -(-len((key + text).encode()) // 4)
