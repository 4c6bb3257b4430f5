"""Two operators on loopback. North's tenant publishes, and south's reads."""

import json
from contextlib import ExitStack
from types import SimpleNamespace

import httpx
import pytest

from engramgate.substrate import HashingEmbedder, Substrate
from engramgate.substrate.federation import wire
from engramgate.substrate.log.canonical import ANSWER_TAG
from engramgate.substrate.transport.listener import Listener, Reply

INSIGHT = "Renewals stall whenever procurement is not copied on the first pricing email"


@pytest.fixture
def operator(tmp_path):
    """Opens or reopens a store by name, serving. Each has an embedder of its own."""
    with ExitStack() as stack:

        def open_store(name, port=0, **options):
            embedder = HashingEmbedder(128 + 16 * sum(name.encode()) % 256)
            store = stack.enter_context(Substrate(tmp_path / name, embedder=embedder, **options))
            store.listener = store.peers.serve(port=port)
            store.name, store.url = name, store.listener.url
            return store

        yield open_store


@pytest.fixture
def introduce():
    def list_each_other(one, other):
        one.peers.add(other.name, other.url, other.vkey)
        other.peers.add(one.name, one.url, one.vkey)

    return list_each_other


@pytest.fixture
def world(operator, introduce):
    north, south = operator("north"), operator("south")
    introduce(north, south)
    ada, gil = (
        north.create_tenant("acme", principal="ada"),
        south.create_tenant("globex", principal="gil"),
    )
    ada.opt_in()
    ada.federate("south")
    insight = ada.write(INSIGHT, visibility="network-public").id
    return SimpleNamespace(
        north=north, south=south, ada=ada, gil=gil, insight=insight, text=INSIGHT
    )


@pytest.fixture
def between(world):
    """Puts a server of the test's in north's place. It gets the request, and north's own reply."""
    with ExitStack() as stack, httpx.Client(trust_env=False) as http:

        def stand(answer, timeout=5):
            def relay(request):
                signed = {wire.SIGNATURE: request.headers[wire.SIGNATURE]}
                got = http.post(
                    world.north.url + request.path, content=request.body, headers=signed
                )
                headers = ((wire.SIGNATURE, got.headers.get(wire.SIGNATURE, "")),)
                return answer(request, Reply(got.status_code, got.content, headers=headers))

            listener = stack.enter_context(Listener("127.0.0.1", 0, relay, 2**24))
            world.south.peers.add("north", listener.url, world.north.vkey, timeout=timeout)

        yield stand


@pytest.fixture
def lie(world, between, signatory):
    """North changes each result that has hits, and signs the lie with its real key."""

    def tell(change):
        def answer(_, reply):
            said = json.loads(reply.body)
            if "hits" in said["result"]:
                change(said["result"])
            key = signatory(world.north).key
            body = json.dumps(said).encode()
            return Reply(200, body, headers=((wire.SIGNATURE, wire.sign(key, ANSWER_TAG, body)),))

        between(answer)

    return tell
