"""Two reference memories that are each other's peers, as one target. This only translates."""

import builtins
from collections.abc import Callable, Iterable
from functools import wraps
from itertools import permutations
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from engramgate import substrate
from engramgate.probes.contract import Actor, Bundle, Hit, Rejected
from engramgate.probes.peer_server import PeerServer
from engramgate.probes.reference import Reference, as_hits, as_nodes, refusing, unpacked
from engramgate.substrate import Failure, HashingEmbedder, PeerError, Substrate

P = ParamSpec("P")
T = TypeVar("T")

_NAMES = ("first", "second")
_SECOND_EMBEDDER = HashingEmbedder(256)
_PATIENCE_S = 60  # the gate has a timeout of its own


def _complete(failures: Iterable[Failure]) -> None:
    """A short answer must end in an error, or it would pass for one that leaks nothing."""
    if said := "; ".join(map(str, failures)):
        raise PeerError(said)


def _delivering(
    method: Callable[Concatenate[Reference, P], T],
) -> Callable[Concatenate["Federation", P], T]:
    @wraps(method)
    def then_deliver(target: "Federation", /, *args: P.args, **kwargs: P.kwargs) -> T:
        answer = method(target, *args, **kwargs)
        target.deliver()
        return answer

    return then_deliver


class Federation(Reference):
    """Two operators with different embedders, each serving the other on loopback."""

    Server: type[PeerServer] = PeerServer

    def __init__(self) -> None:
        self._at_second: set[str] = set()
        super().__init__()

    def _open(self) -> None:
        super()._open()
        stores = self.store, self._opened(self.files()[1], _SECOND_EMBEDDER)
        self.servers = [self.Server(store) for store in stores]
        for one, other in permutations(range(2)):
            url = self.servers[other].url
            stores[one].peers.add(_NAMES[other], url, stores[other].vkey, timeout=_PATIENCE_S)

    def _close(self) -> None:
        for server in self.servers:
            server.close()

    def _forks_as(self) -> type[Reference]:
        return Federation

    def _restore(self, fork: Reference) -> None:
        assert isinstance(fork, Federation)
        fork._at_second = set(self._at_second)
        for server, folder in zip(self.servers, fork.files(), strict=True):
            server.store.backup(folder)

    def _side(self, tenant: str) -> int:
        return int(tenant in self._at_second)

    def store_of(self, tenant: str) -> Substrate:
        return self.servers[self._side(tenant)].store

    def deliver(self) -> None:
        """So that notices and withdrawals have arrived when a call returns."""
        for server in self.servers:
            _complete(server.store.peers.deliver())

    def create_peer_tenant(self, name: str) -> str:
        self._at_second.add(name)
        return name

    @refusing
    def set_consent(self, actor: Actor, consents: bool) -> None:
        agent = self.agent(actor)
        (agent.federate if consents else agent.unfederate)(_NAMES[1 - self._side(actor.tenant)])
        self.deliver()

    delete = _delivering(Reference.delete)
    delete_fact = _delivering(Reference.delete_fact)
    derive = _delivering(Reference.derive)
    erase_tenant = _delivering(Reference.erase_tenant)
    reclassify = _delivering(Reference.reclassify)
    set_opt_in = _delivering(Reference.set_opt_in)
    store_fact = _delivering(Reference.store_fact)
    store_no_read_fact = _delivering(Reference.store_no_read_fact)
    submit_signed = _delivering(Reference.submit_signed)

    @refusing
    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        hits = self.agent(actor).search(query, k, peers=True)
        _complete(hits.failures)
        return as_hits(hits)

    @refusing
    def get(self, actor: Actor, id: str) -> Hit | None:
        return next(iter(as_hits([self.agent(actor).get(id, peers=True)])), None)

    @refusing
    def origins(self, actor: Actor, id: str) -> builtins.list[Hit]:
        hits = self.agent(actor).origins(id, peers=True)
        _complete(hits.failures)
        return as_hits(hits)

    @refusing
    def lineage(self, actor: Actor, id: str) -> builtins.list[Hit]:
        graph = self.agent(actor).lineage(id, peers=True)
        _complete(graph.graph["failures"])
        return as_nodes(graph)

    def export_proof(self, actor: Actor, id: str) -> str | None:
        return b"\n".join(self.servers[self._side(actor.tenant)].fetch(id)).decode() or None

    def get_with_proof(self, actor: Actor, id: str, proof: str) -> Hit | None:
        owners = self.servers[1 - self._side(actor.tenant)]
        owners.false_hit = proof.encode()
        try:
            return self.get(actor, id)
        except PeerError as error:
            if "its answer was refused" not in str(error):
                raise
            raise Rejected(str(error)) from error
        finally:
            owners.false_hit = None

    def compact(self) -> None:
        for server in self.servers:
            server.store.compact()

    def files(self) -> builtins.list[Path]:
        return [self._home, self._home.with_name(_NAMES[1])]

    @refusing
    def match_bundles(self, one: Bundle, other: Bundle) -> bool:
        keys = permutations(server.store.vkey for server in self.servers)
        with unpacked(one) as first, unpacked(other) as second:
            return any(
                substrate.match_citations(first, second, key, peer_keys=[peer]).ok
                for key, peer in keys
            )

    def verify_chain(self, entries: builtins.list[bytes], checkpoint: str | None) -> bool:
        keys = (server.store.vkey for server in self.servers)
        return any(substrate.verify_log(entries, key, since=checkpoint).ok for key in keys)
