"""The rows of an audit's tables, as `audit.json` and the CSV files hold them.

`None`, or an empty cell, is what the bundles do not show. An operator is given by its first
verifier key, and an empty `agent` is the operator. A list in a CSV cell is JSON.
"""

from dataclasses import dataclass
from typing import Literal


@dataclass(slots=True)
class Entry:
    seq: int
    time: str
    agent: str
    type: str
    id: str
    action: str


@dataclass(slots=True)
class Grant:
    """A key with its rights, from one entry until the entry that replaced or revoked it."""

    agent: str
    agent_qnft: str
    key: str
    tier: str
    roles: tuple[str, ...]
    may_publish: bool
    granted_by: str
    from_seq: int
    until_seq: int | None = None
    ended_by: str | None = None


@dataclass(slots=True)
class Consent:
    """One decision for one engram, or for none in particular. `seq` is in the log of `tenant`."""

    tenant: str
    seq: int
    time: str
    agent: str
    decision: str
    engram: str | None = None
    tenant_qnft: str | None = None
    operator: str | None = None
    agent_qnft: str | None = None


@dataclass(slots=True)
class Citation:
    """One engram cited across tenants. `direction` is `in` to the audited tenant, or `out`."""

    direction: str
    seq: int
    time: str
    other_tenant: str | None
    other_tenant_qnft: str
    citing_agent: str | None
    citing_agent_qnft: str
    citing_engram: str
    cited_engram: str
    matched: bool = False
    other_operator: str | None = None


@dataclass(slots=True)
class Engram:
    """One of the tenant's engrams, one that it was served, or a source of either.

    One of its own is `shared` if other tenants may read it at the end of the log.
    """

    id: str
    tenant: str | None = None
    tenant_qnft: str | None = None
    author: str | None = None
    author_qnft: str | None = None
    seq: int | None = None
    time: str | None = None
    visibility: str | None = None
    parents: tuple[str, ...] | None = None
    erased_seq: int | None = None
    text: str | None = None
    source: str | None = None
    reasoning: str | None = None
    key: str | None = None
    reason: str | None = None
    no_read: bool | None = None
    author_only: bool | None = None
    permanent: bool | None = None
    held: bool | None = None
    erased_time: str | None = None
    step: str | None = None
    independent: bool | None = None
    operator: str | None = None
    shared: bool | None = None


@dataclass(slots=True)
class ForeignEngram:
    """Whether another tenant's engram is open to this one. A `source` is cited, or leads to one.

    With its owner's bundle, `standing` is as of that bundle's last entry. Without, it is
    `once-shared` if some bundle has its owner's consent, and otherwise `unknown`.
    """

    engram: str
    source: bool
    standing: Literal["shared", "withdrawn", "not-shared", "erased", "once-shared", "unknown"]
    as_of_seq: int | None = None
    as_of_time: str | None = None


@dataclass(slots=True)
class Erasure:
    """One engram's end. `type` is the entry's; an expiry has the policy then in force."""

    seq: int
    time: str
    agent: str
    type: str
    engram: str
    age_days: int
    policy_seq: int | None = None
    policy_days: int | None = None

    @property
    def is_early(self) -> bool:
        """No rule of the log depends on time, so such an expiry verifies."""
        return self.policy_days is not None and self.age_days < self.policy_days


@dataclass(slots=True)
class Hold:
    engram: str
    seq: int
    time: str
    agent: str
    released_seq: int | None = None
    released_time: str | None = None
    released_by: str | None = None


@dataclass(slots=True)
class Policy:
    """A retention policy, from one entry until the entry that replaced or ended it."""

    visibility: str
    days: int
    seq: int
    time: str
    agent: str
    until_seq: int | None = None


@dataclass(slots=True)
class Served:
    """The first time that an agent was served an engram.

    Exposure would grow with the square of the log, so no table lists it. An engram is exposed to
    whatever its author was served at a lower `seq`, and is not among its parents.
    """

    agent_qnft: str
    seq: int
    engram: str
    operator: str | None = None


@dataclass(slots=True)
class Step:
    """A reasoning step. `cause` is a step's id. `event` and `reasoning` are None unless opened."""

    id: str
    seq: int
    time: str
    agent: str
    cause: str | None
    event: str | None = None
    reasoning: str | None = None
    erased_seq: int | None = None
    erased_time: str | None = None
    erased_by: str | None = None


@dataclass(slots=True)
class Resemblance:
    """The operator's note that an engram is worded like one `original` that it does not cite."""

    seq: int
    time: str
    engram: str
    author: str | None
    independent: bool | None
    original: str
    original_tenant: str | None
    original_tenant_qnft: str | None
    original_operator: str | None = None


@dataclass(slots=True)
class Peer:
    """Another operator that the log names, with the tenant's last decision on sharing with it."""

    operator: str
    consents: bool = False
    decided_seq: int | None = None


@dataclass(slots=True)
class PeerRead:
    """One operator's part in a read. `engrams` counts those of its tenants that were served."""

    seq: int
    time: str
    agent: str
    operator: str
    answered: bool
    engrams: int


@dataclass(slots=True)
class Succession:
    """A later key of the operator, and the entry that put it in this log."""

    seq: int
    time: str
    key: str


@dataclass(slots=True)
class Cosignature:
    """By `time`, on its own clock, the witness with this key had seen the first `entries`."""

    witness: str
    entries: int
    time: str


@dataclass(slots=True)
class ClaimedWitness:
    """A name on a signature that no given key checks. Anyone could have written it."""

    name: str
    entries: int
