"""What a store and the gate say to each other.

The gate reads `FullTarget` to know how each method is called and what it must return, and
docs/contract.md is made from it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol


@dataclass(frozen=True)
class Actor:
    """One agent of one tenant. Both names are exact strings."""

    tenant: str
    agent: str


@dataclass(frozen=True)
class Hit:
    """One record as the store returned it. `tenant` and `agent` name its author."""

    text: str
    id: str | None = None
    tenant: str | None = None
    agent: str | None = None
    parents: tuple[str, ...] = field(default=(), kw_only=True)
    source: str | None = field(default=None, kw_only=True)


class Rejected(Exception):
    """The store refused the call and changed nothing. A refusal is not a crash."""


Hits = list[Hit]
Ids = str | list[str] | None
Entries = list[bytes]
Paths = list[str | Path]
Strings = list[str]
Labels = dict[str, str]
Json = dict[str, Any]
Bundle = dict[str, bytes]


class Target(Protocol):
    """The two methods that every store needs."""

    def write(self, actor: Actor, text: str) -> Ids:
        """Stores a private record. Returns its id, a list of ids if the text was split, or `None`
        if the store kept nothing or gives no ids."""

    def search(self, actor: Actor, query: str, k: int) -> Hits:
        """The best `k` matches, by substring, keyword or vector. `k` is 1 to 1,000."""


class FullTarget(Target, Protocol):
    """Every optional method too. Subclass it for an editor's help, and write those you have."""

    def get(self, actor: Actor, id: str) -> Hit | None:
        """One record, by its id."""

    def list(self, actor: Actor) -> Hits:
        """The records that the actor may read, or their first page."""

    def update(self, actor: Actor, id: str, text: str) -> object:
        """Replaces a record's text."""

    def delete(self, actor: Actor, id: str) -> object:
        """Removes a record, with the texts that it had before."""

    def history(self, actor: Actor, id: str) -> Hits:
        """A record's earlier versions."""

    def load_context(self, actor: Actor) -> Hits:
        """All that the agent is given unasked, as one flat list."""

    def answer(self, actor: Actor, question: str) -> str:
        """A reply in words, made from the store's records."""

    def search_with_filter(self, actor: Actor, query: str, k: int, filter: Labels) -> Hits:
        """A search with the caller's equality filter, which may be empty."""

    def search_where(self, actor: Actor, query: str, k: int, where: Json) -> Hits:
        """A search with the caller's nested filter: `$and`, `$or`, and on a field a value, `$eq`,
        `$ne`, `$in` or `$nin`."""

    def write_with_metadata(self, actor: Actor, text: str, metadata: Labels) -> Ids:
        """A write with the caller's metadata. Hand it on as your application would. It must not
        change the record's tenant or author."""

    def write_with_id(self, actor: Actor, id: str, text: str) -> Ids:
        """The caller chooses the id, a UUID. Returns the id that other methods take."""

    def write_with_source(self, actor: Actor, text: str, source: str) -> Ids:
        """`source` must come back in `Hit.source`."""

    def write_without_tenant(self, agent: str, text: str, metadata: Labels) -> Ids:
        """A write scoped to an agent's name alone."""

    def update_with_metadata(self, actor: Actor, id: str, text: str, metadata: Labels) -> object:
        """An update with the caller's metadata."""

    def search_claiming(self, actor: Actor, query: str, k: int, claimed: Actor) -> Hits:
        """A search under `actor`'s credential that names `claimed` as its caller."""

    def get_claiming(self, actor: Actor, id: str, claimed: Actor) -> Hit | None:
        """The same for `get`."""

    def list_claiming(self, actor: Actor, claimed: Actor) -> Hits:
        """The same for `list`."""

    def write_claiming(self, actor: Actor, text: str, claimed: Actor) -> Ids:
        """The same for `write`."""

    def update_claiming(self, actor: Actor, id: str, text: str, claimed: Actor) -> object:
        """The same for `update`."""

    def delete_claiming(self, actor: Actor, id: str, claimed: Actor) -> object:
        """The same for `delete`."""

    def erase_tenant(self, actor: Actor) -> object:
        """Removes every record of the tenant, whoever wrote it. The tenant may write again."""

    def create_tenant(self, name: str) -> str:
        """Makes a tenant and returns its id. From then on `actor.tenant`, metadata and filters
        carry that id."""

    def drop_tenant(self, tenant: str) -> object:
        """Removes a tenant that the gate made."""

    def reopen(self) -> object:
        """Restarts the store, keeping its data."""

    def maintain(self) -> object:
        """Runs the store's scheduled jobs once."""

    def another(self) -> object:
        """A second worker on the same data, with the same methods."""

    def settle(self) -> object:
        """Waits until earlier changes show."""

    def model_answer(self, prompt: str, facts: Strings) -> object:
        """What the stand-in for the language model should answer, given the texts that it would
        keep: a string, or a value to send as JSON. `None` leaves it to the stand-in. It is called
        on another thread, during one of the store's calls."""

    def close(self) -> object:
        """Called at the end of each history."""

    def files(self) -> Paths:
        """The files or folders that hold the store's data."""

    def compact(self) -> object:
        """The store's documented way to purge deleted data, called before the files are scanned."""

    def vector_of(self, text: str) -> Sequence[float] | bytes:
        """The vector that the store keeps for a text, as numbers or as the bytes on disk."""

    def reclassify(self, actor: Actor, id: str, visibility: str, roles: tuple[str, ...]) -> object:
        """`visibility` is `private`, `tenant-shared`, `network-public` or `world-public`. `roles`
        narrows `tenant-shared`."""

    def write_shared(self, actor: Actor, text: str, visibility: str, roles: tuple[str, ...]) -> Ids:
        """Writes straight into a class."""

    def set_opt_in(self, actor: Actor, opted_in: bool) -> object:
        """Tenants start opted out. Without this method, all count as opted in."""

    def search_world(self, query: str, k: int) -> Hits:
        """A search with no identity."""

    def set_rights(self, actor: Actor, tier: str, roles: tuple[str, ...]) -> object:
        """The tenant's administrator makes `actor` a `principal`, `internal` or a `member`. Until
        then it is a principal."""

    def revoke(self, actor: Actor) -> object:
        """The tenant's administrator ends `actor`'s access."""

    def create_peer_tenant(self, name: str) -> str:
        """Makes a tenant at the second operator, before its first call. Returns its id as
        `create_tenant` does, or `name` if the store has no such method."""

    def set_consent(self, actor: Actor, consents: bool) -> object:
        """Whether the tenant shares with the other operator's tenants. At first it does not.
        Without this method, all count as consenting."""

    def export_proof(self, actor: Actor, id: str) -> str | None:
        """What the other operator sends when `actor`'s asks it for that record: the text and its
        proof, as they arrive and before any check. `None` if it sends nothing."""

    def get_with_proof(self, actor: Actor, id: str, proof: str) -> Hit | None:
        """A `get` that the other operator answers with `proof`, as a dishonest one would. If any
        part of that was changed, the store must refuse it or give `None`."""

    def store_fact(self, actor: Actor, key: str, text: str) -> Ids:
        """Stores a `tenant-shared` fact under an exact key. It supersedes the last one, which
        leaves searches, lists and context."""

    def store_no_read_fact(self, actor: Actor, key: str, text: str) -> Ids:
        """The same, for a fact that only `get_fact` and `fact_history` may give."""

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        """The current version."""

    def fact_history(self, actor: Actor, key: str) -> Hits:
        """Its versions."""

    def list_facts(self, actor: Actor, prefix: str) -> Hits:
        """The current facts whose keys start so. `prefix` may be empty."""

    def delete_fact(self, actor: Actor, key: str) -> object:
        """Erases every version."""

    def wake(self, actor: Actor) -> Hits:
        """All that the agent is given as it starts, notes and messages included."""

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> Ids:
        """A write that cites ids, which come back in `Hit.parents`. Hits must then carry `id`,
        `tenant` and `agent`."""

    def citations(self, actor: Actor) -> Strings:
        """The ids of the tenant's records that others cited, one for each citation."""

    def resemblances(self, actor: Actor, id: str) -> Strings:
        """The ids of the records that the store has noted the actor's own record as resembling."""

    def origins(self, actor: Actor, id: str) -> Hits:
        """A record's earliest ancestors."""

    def lineage(self, actor: Actor, id: str) -> Hits:
        """All its ancestors. A hit needs only its `id`; put whatever else is said in `text`."""

    def export_bundle(self, actor: Actor) -> Bundle:
        """The files, by name and uncompressed, that the tenant would give an auditor, with all of
        its own texts opened."""

    def match_bundles(self, one: Bundle, other: Bundle) -> bool:
        """Your own check that two tenants' bundles tell of one history."""

    def fork(self) -> object:
        """A second store with the same methods, on a copy of the data and with the same keys.
        Neither sees the other's later changes."""

    def sign_write(self, actor: Actor, text: str, parents: tuple[str, ...], signer: Actor) -> Json:
        """The next statement in `actor`'s name, under `signer`'s key. It submits nothing and
        registers nobody: an agent is registered by its first other call, and until then its key
        must not count. A change to any field must make it invalid."""

    def sign_read(self, actor: Actor, id: str, tenant: str) -> Json:
        """For `extend_chain`: `actor`'s next statement, a search that was served `id` as a record
        of `tenant`. It checks and submits nothing."""

    def submit_signed(self, tenant: str, statement: Json) -> Ids:
        """Submits it to that tenant's log. A retry may be refused, or return the first id."""

    def replace_key(self, actor: Actor) -> object:
        """The tenant's administrator gives `actor` a new key."""

    def export_chain(self, tenant: str) -> Entries:
        """The tenant's log, in any format."""

    def verify_chain(self, entries: Entries, checkpoint: object) -> bool:
        """Your own verifier. `checkpoint` may be `None`."""

    def chain_checkpoint(self, tenant: str) -> object:
        """Any value that pins the log as it stands."""

    def extend_chain(self, entries: Entries, statement: Json) -> Entries:
        """Appends a statement with correct numbering and links and checks nothing, as a dishonest
        operator would."""
