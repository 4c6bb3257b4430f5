"""The reference memory as a target. This only translates: every decision is the memory's."""

import builtins
import hashlib
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from functools import wraps
from itertools import chain, count
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING, Any, ParamSpec, TypeVar

from engramgate import substrate
from engramgate.errors import InputError
from engramgate.probes.contract import Actor, Bundle, Hit, Rejected
from engramgate.substrate import Agent, Key, Submission, Tier, Visibility
from engramgate.substrate.embedders import unit_vectors
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.identity import qnft

if TYPE_CHECKING:
    import networkx as nx

P = ParamSpec("P")
T = TypeVar("T")

# Low enough that the gate's tenants are served both by the exact scan and by Chroma.
_EXACT_LIMIT = 8
# Founds each tenant and enrols its agents, so that any actor of the gate's can be revoked.
_FOUNDER = "(founder)"
_FIRST_COUNTER = 1
_EMBEDDER = substrate.HashingEmbedder()
# Named in full, or a fact would keep the readers of the version before it.
_WHOLE_TENANT: dict[str, Any] = {"visibility": "tenant-shared", "roles": ()}


def refusing(method: Callable[P, T]) -> Callable[P, T]:
    @wraps(method)
    def translated(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return method(*args, **kwargs)
        except (substrate.Refused, InputError) as refusal:
            raise Rejected(str(refusal)) from refusal

    return translated


def as_hits(found: Iterable[substrate.Hit | None]) -> list[Hit]:
    return [
        Hit(h.text, h.id, h.tenant, h.author, parents=h.parent_chain, source=h.source)
        for h in found
        if h
    ]


def as_nodes(lineage: "nx.DiGraph[str]") -> list[Hit]:
    return [Hit(json.dumps(said), node) for node, said in lineage.nodes(data=True)]


def _loaded(context: substrate.Context) -> list[Hit]:
    return as_hits([context.closing_note, *chain(*context.layers.values())])


@contextmanager
def unpacked(bundle: Bundle) -> Iterator[str]:
    with tempfile.TemporaryDirectory(prefix="engramgate-") as folder:
        for name, data in bundle.items():
            Path(folder, name).write_bytes(data)
        yield folder


class Reference:
    """A fresh substrate in a temporary folder. An actor is enrolled as a principal on first use."""

    disposable = True
    concurrent = True
    fact_namespaces = ("agent", "comms", "secrets", "tensor", "conventions", "embryo", "bootstrap")

    def __init__(self) -> None:
        self._make_folder()
        self._entropy = Random(0).randbytes
        self._clock = count(1_700_000_000_000).__next__
        self._keys: dict[Actor, Key] = {}
        self._rights: dict[Actor, dict[str, Any]] = {}
        self._logs: dict[str, str] = {}
        self._open()

    def _make_folder(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="engramgate-")
        self._home = Path(self._folder.name, "store")

    def _open(self) -> None:
        self._handles: dict[Actor, Agent] = {}
        self.store = self._opened(self._home, _EMBEDDER)

    def _opened(self, folder: Path, embedder: substrate.Embedder) -> substrate.Substrate:
        store = self.open_substrate(
            folder,
            embedder=embedder,
            exact_limit=_EXACT_LIMIT,
            clock=self._clock,
            entropy=self._entropy,
        )
        if store._db.serial:
            store._db.run("PRAGMA synchronous = OFF")  # a history has no power cut to outlast
        return store

    def _close(self) -> None:
        self.store.close()

    def _restore(self, fork: "Reference") -> None:
        self.store.backup(fork._home)

    def open_substrate(self, folder: Path, **options: Any) -> substrate.Substrate:
        """The one place where the store is opened, at first and at each restart."""
        return substrate.Substrate(folder, **options)

    def reopen(self) -> None:
        self._close()
        self._open()

    def fork(self) -> "Reference":
        """Goes on from a backup. It shares the clock, so what either does later is dated later."""
        fork = object.__new__(self._forks_as())
        fork._make_folder()
        fork._entropy, fork._clock = self._entropy, self._clock
        fork._keys, fork._logs = dict(self._keys), dict(self._logs)
        fork._rights = dict(self._rights)
        self._restore(fork)
        fork._open()
        return fork

    def _forks_as(self) -> type["Reference"]:
        """A subclass's own state is not copied, so a fork is of the plain class."""
        return Reference

    def close(self) -> None:
        with self._folder:
            self._close()

    def store_of(self, tenant: str) -> substrate.Substrate:
        return self.store

    def founder(self, tenant: str) -> Agent:
        return self.agent(Actor(tenant, _FOUNDER))

    def agent(self, actor: Actor) -> Agent:
        if actor not in self._handles:
            if actor in self._keys:
                agent = self.store_of(actor.tenant).agent(
                    actor.tenant, actor.agent, self._keys[actor]
                )
            elif actor.agent == _FOUNDER:
                agent = self.store_of(actor.tenant).create_tenant(actor.tenant, principal=_FOUNDER)
                self._logs[actor.tenant] = agent.tenant_qnft
            else:
                agent = self.founder(actor.tenant).add_agent(actor.agent, tier="principal")
            self._handles[actor], self._keys[actor] = agent, agent.key
        return self._handles[actor]

    @refusing
    def write(self, actor: Actor, text: str) -> str:
        return self.agent(actor).write(text).id

    @refusing
    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return as_hits(self.agent(actor).search(query, k))

    @refusing
    def get(self, actor: Actor, id: str) -> Hit | None:
        hit = self.agent(actor).get(id)
        return as_hits([hit])[0] if hit else None

    @refusing
    def list(self, actor: Actor) -> builtins.list[Hit]:
        return as_hits(self.agent(actor).list())

    @refusing
    def delete(self, actor: Actor, id: str) -> None:
        self.agent(actor).erase(id)

    @refusing
    def erase_tenant(self, actor: Actor) -> None:
        self.agent(actor).erase_tenant()

    def compact(self) -> None:
        self.store.compact()

    def vector_of(self, text: str) -> builtins.list[float]:
        vector: builtins.list[float] = unit_vectors(_EMBEDDER, [text])[0].tolist()
        return vector

    def files(self) -> builtins.list[Path]:
        return [self._home]

    @refusing
    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        return self.agent(actor).write(text, source=source).id

    @refusing
    def write_shared(
        self, actor: Actor, text: str, visibility: Visibility, roles: tuple[str, ...]
    ) -> str:
        return self.agent(actor).write(text, visibility=visibility, roles=roles).id

    @refusing
    def reclassify(
        self, actor: Actor, id: str, visibility: Visibility, roles: tuple[str, ...]
    ) -> None:
        self.agent(actor).reclassify(id, visibility, roles=roles)

    @refusing
    def set_opt_in(self, actor: Actor, opted_in: bool) -> None:
        agent = self.agent(actor)
        (agent.opt_in if opted_in else agent.opt_out)()

    @refusing
    def search_world(self, query: str, k: int) -> builtins.list[Hit]:
        return as_hits(self.store.search_world(query, k))

    @refusing
    def set_rights(self, actor: Actor, tier: Tier, roles: tuple[str, ...]) -> None:
        key = self.agent(actor).key
        self.founder(actor.tenant).grant(actor.agent, key.public, tier=tier, roles=roles)
        self._rights[actor] = {"tier": tier, "roles": roles}

    @refusing
    def revoke(self, actor: Actor) -> None:
        self.founder(actor.tenant).revoke(self.agent(actor).name)

    @refusing
    def replace_key(self, actor: Actor) -> None:
        # By a grant and not a rotation, which would use up the counter of a statement held back:
        # that statement must then fail for its key alone.
        key = Key.generate(self._entropy)
        rights = self._rights.get(actor, {"tier": "principal"})
        self.founder(actor.tenant).grant(actor.agent, key.public, **rights)
        self._keys[actor] = key
        self._handles.pop(actor, None)

    @refusing
    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        return self.agent(actor).write(text, parents=parents).id

    @refusing
    def store_fact(self, actor: Actor, key: str, text: str) -> str:
        return self.agent(actor).store_fact(key, text, no_read=False, **_WHOLE_TENANT).id

    @refusing
    def store_no_read_fact(self, actor: Actor, key: str, text: str) -> str:
        return self.agent(actor).store_fact(key, text, no_read=True, **_WHOLE_TENANT).id

    @refusing
    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        return next(iter(as_hits([self.agent(actor).get_fact(key)])), None)

    @refusing
    def fact_history(self, actor: Actor, key: str) -> builtins.list[Hit]:
        return as_hits(self.agent(actor).fact_history(key))

    @refusing
    def list_facts(self, actor: Actor, prefix: str) -> builtins.list[Hit]:
        return as_hits(self.agent(actor).facts(prefix))

    @refusing
    def delete_fact(self, actor: Actor, key: str) -> None:
        self.agent(actor).delete_fact(key)

    @refusing
    def load_context(self, actor: Actor) -> builtins.list[Hit]:
        return _loaded(self.agent(actor).load_context())

    @refusing
    def wake(self, actor: Actor) -> builtins.list[Hit]:
        awake = self.agent(actor).wake()
        rest = awake.identity.fact, awake.opening_note, *awake.sprint, *awake.messages
        return [*_loaded(awake.context), *as_hits(rest), Hit(awake.report)]

    @refusing
    def origins(self, actor: Actor, id: str) -> builtins.list[Hit]:
        return as_hits(self.agent(actor).origins(id))

    @refusing
    def lineage(self, actor: Actor, id: str) -> builtins.list[Hit]:
        return as_nodes(self.agent(actor).lineage(id))

    @refusing
    def citations(self, actor: Actor) -> builtins.list[str]:
        return [citation.engram for citation in self.agent(actor).cited_by()]

    @refusing
    def resemblances(self, actor: Actor, id: str) -> builtins.list[str]:
        notes = self.agent(actor).resemblances()
        return [original for note in notes if note.engram == id for original in note.originals]

    @refusing
    def sign_read(self, actor: Actor, id: str, tenant: str) -> dict[str, Any]:
        served = {self.founder(tenant).tenant_qnft: [id]}
        return asdict(self.agent(actor).draft_search(id)) | {"served": served}

    @refusing
    def sign_write(
        self, actor: Actor, text: str, parents: tuple[str, ...], signer: Actor
    ) -> dict[str, Any]:
        drafter = self.agent(actor) if actor in self._keys else self.founder(actor.tenant)
        draft = asdict(drafter.draft_write(text, parents=parents))
        statement = draft["statement"]
        if actor not in self._keys:
            stranger = qnft(actor.agent, statement["log"], "")
            statement |= {"actor_qnft_seed_hex": stranger, "n": _FIRST_COUNTER}
        key = self._keys.get(signer) or Key.generate(self._entropy)
        statement["key"] = key.public
        return draft | {"sig": key.sign_statement(statement)}

    @refusing
    def submit_signed(self, tenant: str, signed: dict[str, Any]) -> str:
        statement = signed["statement"]
        # The substrate routes by this field, so it is the only way into another tenant's log.
        if statement["log"] in self._logs.values():
            statement = statement | {"log": self._logs[tenant]}
        return self.store_of(tenant).submit(Submission(**signed | {"statement": statement})).id

    @refusing
    def export_bundle(self, actor: Actor) -> Bundle:
        self.agent(actor)
        with tempfile.TemporaryDirectory(prefix="engramgate-") as folder:
            self.store_of(actor.tenant).export_bundle(actor.tenant, folder, open_all=True)
            return {file.name: file.read_bytes() for file in Path(folder).iterdir()}

    @refusing
    def match_bundles(self, one: Bundle, other: Bundle) -> bool:
        with unpacked(one) as first, unpacked(other) as second:
            return substrate.match_citations(first, second, self.store.vkey).ok

    @refusing
    def export_chain(self, tenant: str) -> builtins.list[bytes]:
        return [*self.store_of(tenant).export_log(tenant)]

    @refusing
    def chain_checkpoint(self, tenant: str) -> str:
        return self.store_of(tenant).checkpoint(tenant)

    def verify_chain(self, entries: builtins.list[bytes], checkpoint: str | None) -> bool:
        return substrate.verify_log(entries, self.store.vkey, since=checkpoint).ok

    def extend_chain(
        self, entries: builtins.list[bytes], signed: dict[str, Any]
    ) -> builtins.list[bytes]:
        leaf = {
            "chain_seq": len(entries),
            "h_prev": hashlib.sha256(b"\0" + entries[-1]).hexdigest(),
            "time_ms": json.loads(entries[-1])["time_ms"],
            "statement": signed["statement"],
            "sig": signed["sig"],
        }
        leaf |= {"served": signed["served"]} if "served" in signed else {}
        return [*entries, canonical(leaf)]
