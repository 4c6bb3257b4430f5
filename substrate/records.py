"""What the substrate hands back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from engramgate.substrate.log.namespaces import Layer
from engramgate.substrate.log.visibility import Visibility

DAY_MS = 86_400_000
FailureKind = Literal["unreachable", "declined", "refused", "incomplete", "unasked"]


@dataclass(frozen=True, slots=True)
class Origin:
    """Where an engram's knowledge came from. Whoever may read the engram may read this.

    Without a `source`, the origin is the author. `observed_ms` defaults to the time of writing. A
    search can ask for `tags`. `metadata` is JSON of at most 16 levels and 64 KiB. A whole number in
    it must be below 2^53, and a float such as 1.7e18 comes back as it was.
    """

    source: str | None = None
    observed_ms: int | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    tags: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Hit:
    """An engram as a reader gets it. `id` is its QNFT, and `parent_chain` the ids that it cites.

    `score` is the cosine, in a search. `reason` is a consolidation's. `key`, `layer` and `no_read`
    are a fact's. For another operator's engram, `operator` is that peer's name here and
    `operator_key` its first key.
    """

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
    operator: str | None = None
    operator_key: str | None = None


@dataclass(frozen=True, slots=True)
class Failure:
    """A peer or a witness that gave no answer that could be used in full.

    It was `unreachable` in time, it `declined`, its answer was `refused` as false, replayed or too
    large, it left its answer `incomplete`, or it was `unasked`.
    """

    name: str
    kind: FailureKind
    reason: str

    def __str__(self) -> str:
        return f"{self.name}: {self.reason}"


class Hits(list[Hit]):
    """A list of hits. It is `partial` if any peer is among its `failures`."""

    def __init__(self, hits: Iterable[Hit] = (), failures: Iterable[Failure] = ()) -> None:
        super().__init__(hits)
        self.failures = tuple(failures)

    @property
    def partial(self) -> bool:
        """Whether a peer's part of the answer is missing."""
        return bool(self.failures)


@dataclass(frozen=True, slots=True)
class Receipt:
    """A statement's place in its tenant's log: the entry's number `seq`, and its `hash`.

    `id` is the statement's, and for a write the new engram's. `repeated` marks the answer to a
    retry. `hits` and `failures` are a read's.
    """

    id: str
    seq: int
    hash: str
    time_ms: int
    repeated: bool = False
    hits: tuple[Hit, ...] = ()
    failures: tuple[Failure, ...] = ()


@dataclass(frozen=True, slots=True)
class Citation:
    """Another tenant's agent named `engram` as a parent. Its query and its text are not here.

    `citing_engram` is None for a step that only retrieved it. `operator` is as in a `Hit`.
    """

    engram: str
    tenant: str
    tenant_qnft: str
    agent: str
    agent_qnft: str
    step: str | None
    time_ms: int
    citing_engram: str | None
    operator: str | None = None
    operator_key: str | None = None


@dataclass(frozen=True, slots=True)
class Resemblance:
    """The operator's note that an engram is worded like other tenants' that it does not cite."""

    engram: str
    author: str
    originals: tuple[str, ...]
    time_ms: int


@dataclass(frozen=True, slots=True)
class Policies:
    """What a tenant has decided. `keeper` is the agent that writes its conventions.

    `federated` maps the first key of each operator that it shares with to that peer's name here.
    """

    opted_in: bool
    retention_days: Mapping[Visibility, int] = field(hash=False)
    keeper: str | None
    federated: Mapping[str, str | None] = field(default_factory=dict, hash=False)


def tokens_in(key: str, text: str) -> int:
    """An estimate that needs no model: a token for every four bytes of UTF-8."""
    return -(-len((key + text).encode()) // 4)
