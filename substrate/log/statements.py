"""The schema of statements and leaves: format 2 of the log, as in docs/reference/formats.md.

A later release may add a type, or a field with a default. It may not change what is here, so every
entry of format 1 is one of format 2 as well.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.log.canonical import canonical_record, commit_to
from engramgate.substrate.log.identity import MAX_NAME
from engramgate.substrate.log.visibility import Tier, Visibility

MAX_IDS = 10_000
MAX_ROLES = 256
MAX_SUCCESSORS = 1000
MAX_LEAF_BYTES = 2**21
NO_HASH = "0" * 64

T = TypeVar("T")
Hash = Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")]
Signature = Annotated[str, Meta(pattern=r"\A[0-9a-f]{128}\Z")]
Count = Annotated[int, Meta(ge=0, le=2**53 - 1)]
Name = Annotated[str, Meta(min_length=1, max_length=MAX_NAME)]
Cause = Annotated[str, Meta(max_length=MAX_NAME)]
Roles = Annotated[tuple[Name, ...], Meta(max_length=MAX_ROLES)]
Ids = Annotated[tuple[Hash, ...], Meta(max_length=MAX_IDS)]
Proof = Annotated[tuple[Hash, ...], Meta(max_length=64)]
Served = dict[Hash, Ids]


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class GenesisBody(Record):
    name: Name
    cause: Cause
    operator: Hash
    principal: Name


class GrantBody(Record):
    name: Name
    cause: Cause
    key: Hash
    tier: Tier
    roles: Roles
    may_publish: bool
    sealed_roles: Hash | None = None


class RotationBody(Record):
    key: Hash


class AgentBody(Record):
    agent: Hash


class PolicyBody(Record):
    opted_in: bool


class FederationBody(Record):
    operator: Hash
    consents: bool


class Successor(msgspec.Struct, forbid_unknown_fields=True, frozen=True):
    """An operator's next key, endorsed by the one before it."""

    key: Hash
    endorsement: Signature


Successors = Annotated[tuple[Successor, ...], Meta(max_length=MAX_SUCCESSORS)]


class SuccessionBody(Record):
    successors: Annotated[Successors, Meta(min_length=1)]


class StepBody(Record):
    commitment: Hash
    previous: Hash | None
    cause: Hash | None = None


class ReadBody(Record):
    op: Literal[
        "search", "get", "list", "lineage", "citations", "origins",
        "fact", "history", "note", "facts", "context", "versions",
        "policies", "holds", "resemblances",
    ]  # fmt: skip
    commitment: Hash
    step: Hash | None
    peers: bool = False


class WriteBody(Record):
    commitment: Hash
    visibility_class: Visibility
    roles: Roles
    parent_chain: Ids
    step: Hash | None
    no_read: bool = False
    author_only: bool = False
    permanent: bool = False
    sealed_roles: Hash | None = None
    independent: bool = False


class ReclassificationBody(Record):
    engram: Hash
    visibility_class: Visibility
    roles: Roles
    sealed_roles: Hash | None = None


class RolesBody(Record):
    """What a `sealed_roles` stands for. It has an entry of its own, which no excerpt shows."""

    names: Annotated[tuple[Name, ...], Meta(min_length=1, max_length=MAX_ROLES)]
    salt: Hash

    @property
    def seal(self) -> str:
        return commit_to(canonical_record(self.names), bytes.fromhex(self.salt))


class ErasureBody(Record):
    engrams: Ids
    steps: Ids = ()


class ExpiryBody(Record):
    engrams: Ids


class ResemblanceBody(Record):
    engram: Hash
    originals: Ids


class NoticeBody(Record):
    cited: Ids
    by_log: Hash
    by_seq: Count
    by_actor: Hash
    by_engram: Hash
    by_step: Hash | None
    by_operator: Hash | None = None


class RetentionBody(Record):
    visibility_class: Visibility
    days: Annotated[int, Meta(ge=0, le=1_000_000)] | None


class HoldBody(Record):
    engrams: Ids
    held: bool


class EmptyBody(Record):
    pass


class ReembeddingBody(Record):
    embedder: Name
    dimensions: Count
    done: bool


class _Header(Record, tag_field="type"):
    v: Literal[1]
    log: Hash
    actor_qnft_seed_hex: Hash
    key: Hash
    n: Count


class Genesis(_Header, tag="genesis"):
    body: GenesisBody


class Grant(_Header, tag="grant"):
    body: GrantBody


class Rotation(_Header, tag="rotation"):
    body: RotationBody


class Revocation(_Header, tag="revocation"):
    body: AgentBody


class Policy(_Header, tag="policy"):
    body: PolicyBody


class Federation(_Header, tag="federation"):
    body: FederationBody


class Succession(_Header, tag="succession"):
    body: SuccessionBody


class Reasoning(_Header, tag="step"):
    body: StepBody


class Read(_Header, tag="read"):
    body: ReadBody


class Write(_Header, tag="write"):
    body: WriteBody


class Reclassification(_Header, tag="reclassification"):
    body: ReclassificationBody


class Erasure(_Header, tag="erasure"):
    body: ErasureBody


class Notice(_Header, tag="notice"):
    body: NoticeBody


class Keeper(_Header, tag="keeper"):
    body: AgentBody


class Retention(_Header, tag="retention"):
    body: RetentionBody


class Hold(_Header, tag="hold"):
    body: HoldBody


class TenantErasure(_Header, tag="tenant-erasure"):
    body: EmptyBody


class Expiry(_Header, tag="expiry"):
    body: ExpiryBody


class Reembedding(_Header, tag="reembedding"):
    body: ReembeddingBody


class RoleNames(_Header, tag="roles"):
    body: RolesBody


class Resemblance(_Header, tag="resemblance"):
    body: ResemblanceBody


WithRoles = GrantBody | WriteBody | ReclassificationBody
ByOperator = Notice | Expiry | Reembedding | RoleNames | Resemblance | Succession
Statement = (
    Genesis
    | Grant
    | Rotation
    | Revocation
    | Policy
    | Federation
    | Reasoning
    | Read
    | Write
    | Reclassification
    | Erasure
    | Keeper
    | Retention
    | Hold
    | TenantErasure
    | ByOperator
)


class Leaf(Record):
    """A signed statement as the operator placed it. `served` maps a tenant to its engrams.

    `served` is outside the statement because the actor signs before it knows the answer.
    `sizes` has, for each other tenant in `served` in order, how much of its log shows its consent.
    The whole size of that log would tell the reader how busy its owner is.
    `peers` maps each operator that was asked to its tenants in `served`, or to None if it failed.
    """

    chain_seq: Count
    h_prev: Hash
    time_ms: int  # any, so that a clock that was once wrong does not void a log
    statement: Statement
    sig: Signature
    served: Served | None = None
    sizes: tuple[Count, ...] | None = None
    peers: dict[Hash, Ids | None] | None = None

    def other_owners(self) -> list[str]:
        return sorted((self.served or {}).keys() - {self.statement.log})

    def operator_by_owner(self) -> dict[str, str]:
        """For the tenants of other operators."""
        return {
            owner: peer for peer, owners in (self.peers or {}).items() for owner in owners or ()
        }

    def size_by_owner(self) -> dict[str, int]:
        """Empty in format 1."""
        return dict(zip(self.other_owners(), self.sizes or (), strict=False))


class Signed(Record):
    statement: Statement
    sig: Signature
    salt: Hash | None


@dataclass(frozen=True)
class Submission:
    """A signed statement, with the content and the salt that its commitment hides.

    What its `sealed_roles` stands for travels in the content as `roles`, outside the commitment.
    """

    statement: dict[str, Any]
    sig: str
    content: dict[str, Any] | None = None
    salt: str | None = None


def parse_submission(submission: Submission) -> Signed:
    try:
        return msgspec.convert(submission, Signed, from_attributes=True)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(f"malformed statement: {error}") from None


_decode_leaf = msgspec.json.Decoder(Leaf).decode


def decoded(decode: Callable[[Any], T], data: bytes | msgspec.Raw, what: str) -> T:
    """Decodes JSON that another party wrote. `what` names it in the refusal."""
    try:
        return decode(data)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise Refused("format", f"{what} is malformed: {str(error)[:200]}") from None


def parse_leaf(raw: bytes) -> Leaf:
    if len(raw) > MAX_LEAF_BYTES:
        raise Refused("format", f"the entry is longer than {MAX_LEAF_BYTES} bytes")
    leaf = decoded(_decode_leaf, raw, "the entry")
    if canonical_record(leaf) != raw:
        raise Refused("format", "the entry is not in canonical form, so its bytes were changed")
    return leaf
