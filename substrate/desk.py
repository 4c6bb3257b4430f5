"""All that an agent's handle asks of a store. Tenants and actors are QNFTs, unless named."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from engramgate.substrate.log.statements import Submission
from engramgate.substrate.log.visibility import Actor, Readers
from engramgate.substrate.records import Receipt


class Outcome(NamedTuple):
    """`answer` is whatever a read gives beside its hits, such as a lineage."""

    receipt: Receipt
    answer: Any = None


class Premise(NamedTuple):
    """The readers that a fact's new version was signed to keep, checked as it is written."""

    tenant: str
    actor: str
    key: str
    readers: Readers


class Desk(Protocol):
    """Only `submit` changes anything or serves a text. The rest help to prepare a statement."""

    def submit(
        self, submissions: Sequence[Submission], premise: Premise | None = None
    ) -> list[Outcome]:
        """One agent's next statements: all of them, or none."""

    def next_counter(self, tenant: str, actor: str) -> int: ...
    def turn(self, actor: str, *, take: bool) -> AbstractContextManager[None]:
        """Waits while another handle has this agent's turn to sign. With `take`, then holds it."""

    def actor_named(self, tenant: str, name: str) -> Actor | None: ...
    def premise(self, tenant: str, actor: str, key: str) -> Premise: ...
    def peer_key(self, peer: str) -> str:
        """The first key, in hex, of the operator that has this name here or this verifier key."""

    def steps_among(self, tenant: str, ids: Sequence[str]) -> set[str]: ...
