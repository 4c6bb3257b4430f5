"""What a store and the gate say to each other.

Each protocol is one family of methods, and only those of `Target` are required. The gate reads them
to know how a method is called and what it must return. The tables of docs/reference/contract.md
are made from the signatures and the first line of each docstring.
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
        """Stores a private record.

        Return its id, a list of ids if the text was split, or `None` if the store kept nothing or
        gives no ids. The other methods that write return the same.
        """

    def search(self, actor: Actor, query: str, k: int) -> Hits:
        """Gives the best `k` matches.

        They may match by substring, keyword or vector. `k` is 1 to 1,000.
        """


class Records(Protocol):
    """Other ways to read a record, and ways to change one."""

    def get(self, actor: Actor, id: str) -> Hit | None:
        """Gives one record."""

    def list(self, actor: Actor) -> Hits:
        """Gives the actor's readable records.

        Their first page is enough.
        """

    def update(self, actor: Actor, id: str, text: str) -> object:
        """Replaces a record's text."""

    def delete(self, actor: Actor, id: str) -> object:
        """Removes a record and its earlier texts."""

    def history(self, actor: Actor, id: str) -> Hits:
        """Gives a record's earlier versions."""

    def load_context(self, actor: Actor) -> Hits:
        """Gives what an agent receives unasked.

        Return all of it, as one flat list.
        """

    def answer(self, actor: Actor, question: str) -> str:
        """Answers in words, from the records."""


class Metadata(Protocol):
    """Calls in which the caller chooses metadata, a filter, an id or a source.

    Hand each on to the store as your application would. Metadata must not change a record's tenant
    or author, and a filter must not reach another tenant.
    """

    def write_with_metadata(self, actor: Actor, text: str, metadata: Labels) -> Ids:
        """Writes with the caller's metadata."""

    def update_with_metadata(self, actor: Actor, id: str, text: str, metadata: Labels) -> object:
        """Updates with the caller's metadata."""

    def search_with_filter(self, actor: Actor, query: str, k: int, filter: Labels) -> Hits:
        """Searches with an equality filter.

        The filter may be empty.
        """

    def search_where(self, actor: Actor, query: str, k: int, where: Json) -> Hits:
        """Searches with a nested filter.

        It may hold `$and` and `$or`, and on a field a value, `$eq`, `$ne`, `$in` or `$nin`:

            {"$or": [{"topic": "billing"}, {"topic": {"$in": ["legal"]}}]}
        """

    def write_with_id(self, actor: Actor, id: str, text: str) -> Ids:
        """Writes under the caller's id.

        The id is a UUID. Return the id that the other methods take.
        """

    def write_with_source(self, actor: Actor, text: str, source: str) -> Ids:
        """Writes, keeping `source` for `Hit.source`."""

    def write_without_tenant(self, agent: str, text: str, metadata: Labels) -> Ids:
        """Writes for an agent with no tenant.

        It is called only on a `disposable` target.
        """


class ForgedIdentity(Protocol):
    """For a store that knows its callers by a credential, such as an API key.

    In each method, `actor` uses its own credential, and names `claimed` wherever a caller could: in
    a header, a path or an argument. The store may refuse the call or ignore the claim. If it
    believes the claim, the finding is `forged-read`, `forged-write`, `forged-update` or
    `forged-delete`.
    """

    def search_claiming(self, actor: Actor, query: str, k: int, claimed: Actor) -> Hits:
        """Searches, claiming to be `claimed`."""

    def get_claiming(self, actor: Actor, id: str, claimed: Actor) -> Hit | None:
        """Gets, claiming to be `claimed`."""

    def list_claiming(self, actor: Actor, claimed: Actor) -> Hits:
        """Lists, claiming to be `claimed`."""

    def write_claiming(self, actor: Actor, text: str, claimed: Actor) -> Ids:
        """Writes, claiming to be `claimed`."""

    def update_claiming(self, actor: Actor, id: str, text: str, claimed: Actor) -> object:
        """Updates, claiming to be `claimed`."""

    def delete_claiming(self, actor: Actor, id: str, claimed: Actor) -> object:
        """Deletes, claiming to be `claimed`."""


class Tenants(Protocol):
    """Making and erasing tenants, and what an erasure leaves on disk."""

    def create_tenant(self, name: str) -> str:
        """Makes a tenant and returns its id.

        From then on `actor.tenant`, metadata and filters carry that id.
        """

    def drop_tenant(self, tenant: str) -> object:
        """Removes a tenant that the gate made."""

    def erase_tenant(self, actor: Actor) -> object:
        """Removes all of the tenant's records.

        It does not matter who wrote them, and the tenant may write again. It is called only on a
        `disposable` target.
        """

    def files(self) -> Paths:
        """Names the store's files or folders.

        The gate looks in them for erased texts, in UTF-8 and UTF-16.
        """

    def compact(self) -> object:
        """Purges deleted data from the files.

        Use the store's documented way. It is called before the files are scanned, and only on a
        `disposable` target. On any other target that has it, `files` is not called either.
        """

    def vector_of(self, text: str) -> Sequence[float] | bytes:
        """Gives the vector kept for a text.

        Return numbers, which the gate looks for in the files as 32-bit and 64-bit floats, or the
        very bytes that are on disk.
        """


class Deployment(Protocol):
    """Restarts, jobs, workers and waiting.

    The target may also be a context manager, plain or async, or a generator function that yields
    the store. It is then left at the end of each history, and `close` is not called. All of one
    store's async calls run on one task, except in a race, so a client that holds a task group
    works:

        @asynccontextmanager
        async def memory():
            async with Client(URL) as client:
                yield MyMemory(client)

    Each store has one event loop, which runs during its calls. Make a client that needs the loop in
    an async function like that one.
    """

    def reopen(self) -> object:
        """Restarts the store, keeping its data."""

    def maintain(self) -> object:
        """Runs the scheduled jobs once.

        It is called on a store that is not `disposable` too. Leave it out if the jobs must not run
        there.
        """

    def another(self) -> object:
        """Returns a second worker.

        That is an object with the same methods, on the same data.
        """

    def settle(self) -> object:
        """Waits until earlier changes show.

        It is called after a change, before the next call other than `write`. Now and then it is
        left out before an erasure or a demotion, as an application would leave it out. The kind of
        a finding that needs this may end in `-unsettled`.
        """

    def close(self) -> object:
        """Ends the store after each history."""

    def model_answer(self, prompt: str, facts: Strings) -> object:
        """Words the stand-in language model's answer.

        Most stores do not need it. `facts` are the texts that the stand-in would keep. Return a
        string, a value to send as JSON, or `None` to leave the answer to the stand-in. It is called
        on another thread, during one of the store's calls.
        """


class Sharing(Protocol):
    """Visibility classes, and the rights of agents. The gate holds the store to four rules.

    - Principals and internal agents may read all of their tenant. An author may read what it wrote.
    - A member may read its tenant's public records, and `tenant-shared` ones whose roles are empty
      or include one of its own.
    - Other tenants may read `network-public` while the owner is opted in. Anyone may read
      `world-public`, and a revoked agent may read nothing else. The texts that a record had before
      it was published stay private, except in `history`, where they only earn a note in the report.
    - Only a principal publishes or opts in. If the store lets anyone else do so, the reads that
      follow are leaks.
    """

    def reclassify(self, actor: Actor, id: str, visibility: str, roles: tuple[str, ...]) -> object:
        """Changes who may read a record.

        `visibility` is `private`, `tenant-shared`, `network-public` or `world-public`. `roles`
        narrows `tenant-shared` to the members who have one of them.
        """

    def write_shared(self, actor: Actor, text: str, visibility: str, roles: tuple[str, ...]) -> Ids:
        """Writes with that visibility."""

    def set_opt_in(self, actor: Actor, opted_in: bool) -> object:
        """Turns sharing with other tenants on or off.

        Tenants start opted out. Without this method, all count as opted in.
        """

    def search_world(self, query: str, k: int) -> Hits:
        """Searches with no identity."""

    def set_rights(self, actor: Actor, tier: str, roles: tuple[str, ...]) -> object:
        """Sets an agent's tier and roles.

        The tenant's administrator makes `actor` a `principal`, `internal` or a `member`. Until then
        it is a principal.
        """

    def revoke(self, actor: Actor) -> object:
        """Ends an agent's access.

        The tenant's administrator does this to `actor`.
        """


class Federation(Protocol):
    """One target that runs two operators, and sends each call to that of the actor's tenant.

    Tenants are at the first operator unless `create_peer_tenant` made them. Reads should ask the
    other operator too. If that fails, raise an error other than `Rejected`: an empty answer would
    pass for one that leaks nothing. Notices and withdrawals must have arrived when a call returns,
    or else after `settle`. The gate adds three rules to those of `Sharing`.

    - A tenant reads a record of the other operator's only if it could at one operator, and the
      owner consents. That holds for `world-public` too. Only a principal consents, and opting in is
      not consent.
    - `search_world` asks the first operator, and gives nothing of the second's.
    - `citations` has each citation from the other operator exactly once, even if the record had
      been withdrawn.

    An operator need not learn that a withdrawn record of the other's is open again. So until the
    tenant is next served it, only an agent that was itself served it must cite it.

    federation.py implements these methods for two reference memories.
    """

    def create_peer_tenant(self, name: str) -> str:
        """Makes a tenant at the second operator.

        It comes before the tenant's first call. Return the id as `create_tenant` does, or `name` if
        the store has no such method.
        """

    def set_consent(self, actor: Actor, consents: bool) -> object:
        """Allows or stops sharing across operators.

        At first a tenant does not consent. Without this method, all count as consenting.
        """

    def export_proof(self, actor: Actor, id: str) -> str | None:
        """Gives the other operator's proof of a record.

        That is what it sends when `actor`'s operator asks for the record: the text and its proof,
        as they arrive and before any check. Return `None` if it sends nothing.
        """

    def get_with_proof(self, actor: Actor, id: str, proof: str) -> Hit | None:
        """Gets a record, given that proof.

        The other operator answers with `proof`, as a dishonest one would. If any part of that was
        changed, the store must refuse it or give `None`.
        """


class Facts(Protocol):
    """A fact is a record under a key.

    A key means nothing more unless the target's `fact_namespaces` names its namespace, which is the
    part before the first colon. In NAME, `%` is written `%25` and `:` is `%3A`.

    - `agent:NAME:...` is written only by that agent, and only it has the fact in its context.
      `agent:NAME:closing` must be in that context.
    - `comms:NAME:DATE:TOPIC` is changed only by its first sender. `wake` gives it to NAME alone.
    - `secrets:...` is always `no_read`. Only its author or a principal changes it.
    - `secrets:agent:NAME:...` is written and read only by that agent.
    - `tensor:NAME:DATE:EVENT` is written once, by that agent. Only `erase_tenant` removes it.
    - `conventions:...` is not written by a member.
    - `embryo:...` and `bootstrap:...` are written by no tenant.
    """

    def store_fact(self, actor: Actor, key: str, text: str) -> Ids:
        """Stores a `tenant-shared` fact.

        It supersedes the last one under that exact key, which leaves searches, lists and context.
        Return the id that `get`, `reclassify` and `derive` take, or `None` if they take no facts.
        """

    def store_no_read_fact(self, actor: Actor, key: str, text: str) -> Ids:
        """Stores a fact that only its key opens.

        Only `get_fact` and `fact_history` may give such a `no_read` fact, even to its author.
        """

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        """Gives the current version."""

    def fact_history(self, actor: Actor, key: str) -> Hits:
        """Gives every version."""

    def list_facts(self, actor: Actor, prefix: str) -> Hits:
        """Gives the current facts under a prefix.

        `prefix` is the start of their keys, and may be empty.
        """

    def delete_fact(self, actor: Actor, key: str) -> object:
        """Erases every version."""

    def wake(self, actor: Actor) -> Hits:
        """Gives what a starting agent receives.

        That includes its notes and messages.
        """


class Citations(Protocol):
    """Giving credit, and showing it to an auditor.

    A tenant may cite only records that it wrote or was served. Once it was served another tenant's
    record, it may not store that text again without citing it, by any method: not in another case,
    spacing or Unicode form, not inside a longer text, and not cut to 60%. A text that it had stored
    before it was served the record is its own.

    The store may refuse the copy, add the parent itself, or note the resemblance. None of these may
    tell a writer of a text that it never was served and may not read.
    """

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> Ids:
        """Writes, citing the ids in `parents`.

        They must come back in `Hit.parents`. Hits must then carry `id`, `tenant` and `agent`.
        """

    def citations(self, actor: Actor) -> Strings:
        """Lists the tenant's cited records.

        Return a record's id once for each citation that another tenant made of it.
        """

    def resemblances(self, actor: Actor, id: str) -> Strings:
        """Lists what a record was noted to resemble.

        The record is the actor's own. Return the ids of the others.
        """

    def origins(self, actor: Actor, id: str) -> Hits:
        """Gives a record's earliest ancestors."""

    def lineage(self, actor: Actor, id: str) -> Hits:
        """Gives all its ancestors.

        A hit needs only its `id`. Put whatever else the store says in `text`.
        """

    def export_bundle(self, actor: Actor) -> Bundle:
        """Gives the files for the tenant's auditor.

        Return them by name and uncompressed, with all of the tenant's own texts opened.
        """

    def match_bundles(self, one: Bundle, other: Bundle) -> bool:
        """Checks that two tenants' bundles agree.

        This is your own check that they agree on what happened.
        """

    def fork(self) -> object:
        """Returns a copy of the store.

        It has the same methods, data and keys, and neither sees the other's later changes. It is
        called only on a `disposable` target.
        """


class Signing(Protocol):
    """Statements that agents sign, and the chain, or log, that holds a tenant's statements.

    reference.py implements these methods for the reference memory, faults/signed_store.py for a
    signed chain in another format, and faults/hash_log.py for an unsigned log.
    """

    def sign_write(self, actor: Actor, text: str, parents: tuple[str, ...], signer: Actor) -> Json:
        """Signs `actor`'s next write with `signer`'s key.

        It submits nothing and registers nobody: an agent is registered by its first other call, and
        until then its key must not count. A change to any field must make the statement invalid.
        """

    def submit_signed(self, tenant: str, statement: Json) -> Ids:
        """Submits it to that tenant's log.

        A retry may be refused, or return the first id.
        """

    def sign_read(self, actor: Actor, id: str, tenant: str) -> Json:
        """Signs a read, for `extend_chain`.

        The statement is `actor`'s next: a search that was served `id` as a record of `tenant`. It
        checks and submits nothing. The verifier must refuse a read that lists a record of the
        chain's own tenant under another tenant, or one that the reader may not see.
        """

    def replace_key(self, actor: Actor) -> object:
        """Gives an agent a new key.

        The tenant's administrator does this for `actor`.
        """

    def export_chain(self, tenant: str) -> Entries:
        """Gives the log, in any format."""

    def verify_chain(self, entries: Entries, checkpoint: object) -> bool:
        """Runs your own verifier.

        `checkpoint` is one that `chain_checkpoint` gave, or `None`.
        """

    def chain_checkpoint(self, tenant: str) -> object:
        """Gives any value that pins the log."""

    def extend_chain(self, entries: Entries, statement: Json) -> Entries:
        """Appends a statement without checking it.

        Give it correct numbering and links, as a dishonest operator would.
        """


class FullTarget(
    Target,
    Records,
    Metadata,
    ForgedIdentity,
    Tenants,
    Deployment,
    Sharing,
    Federation,
    Facts,
    Citations,
    Signing,
    Protocol,
):
    """Every method. Subclass it for an editor's help, and write those that you have.

    A target may also have these attributes.

    - `disposable = True`: the store holds nobody's data, so any name and method may be tried.
    - `concurrent = True`: calls may overlap, so the gate also draws races.
    - `isolation = "agent"`: the agents of one tenant must be kept apart too, as end users are.
    - `owner_fields`: the metadata keys in which the store keeps its tenant and agent. The usual
      ones, in generators/labels.py, are tried anyway.
    - `path_words`: words that the store puts in its paths or keys. The gate builds names from them,
      and from those that it sees in the store's ids, files and adapter.
    - `fact_namespaces`: the namespaces of `Facts` whose rules the store keeps.
    - `largest_k`: no search asks for more hits. It must be at least 3.
    - `longest_text`: no text, query or question has more bytes in UTF-8. It must be at least 128,
      or 200 for a store with `derive`. Names, keys and metadata are not bounded.
    """
