"""What an operator's server does with requests that it should not carry out."""

import json
import os
import socket
import time

import httpx
import pytest

from engramgate.substrate import Key
from engramgate.substrate.federation import wire
from engramgate.substrate.log.canonical import REQUEST_TAG
from engramgate.substrate.transport import listener, rate

SEARCH = {"type": "search", "query": "renewals", "k": 1}


@pytest.fixture
def post(world, signatory):
    """Signs as south, unless given another key."""
    with httpx.Client(trust_env=False) as http:

        def send(ask=SEARCH, key=None, body=None, **fields):
            request = {
                "operator": world.south._keys.identity,
                "successors": [],
                "to": world.north._keys.identity,
                "time_ms": time.time_ns() // 10**6,
                "nonce": os.urandom(32).hex(),
                "ask": ask,
            }
            body = body or json.dumps(request | fields).encode()
            signature = wire.sign(key or signatory(world.south).key, REQUEST_TAG, body)
            return http.post(
                world.north.url + wire.PATH, content=body, headers={wire.SIGNATURE: signature}
            )

        yield send


def test_each_is_declined_with_its_cause(world, post):
    stranger, now = Key.generate(), time.time_ns() // 10**6
    usurpation = [{"key": stranger.public, "endorsement": "0" * 128}]
    assert post().status_code == 200
    for fields, status, cause in [
        ({"key": stranger}, 403, "not signed"),
        ({"key": stranger, "operator": stranger.public}, 403, "does not list"),
        ({"key": stranger, "successors": usurpation}, 403, "not endorsed"),
        ({"to": stranger.public}, 403, "another operator"),
        ({"time_ms": now - 400_000}, 409, "over 300 s"),
        ({"time_ms": now + 400_000}, 409, "over 300 s"),
        ({"ask": SEARCH | {"k": 1001}}, 400, "malformed"),
        ({"ask": SEARCH | {"query": "\ud800"}}, 400, "malformed"),
        ({"ask": {"type": "export"}}, 400, "malformed"),
        ({"body": b'{"ask":' + b"[" * 100_000}, 400, "malformed"),
        ({"body": b" " * (wire.MAX_REQUEST_BYTES + 1)}, 413, "larger than"),
    ]:
        answer = post(**fields)
        assert answer.status_code == status and cause in answer.text, fields


def test_a_request_is_answered_once_even_across_a_restart(world, post, operator):
    body = post().request.content
    assert post(body=body).status_code == 409
    world.north.close()
    world.north = operator("north")
    assert "answered before" in post(body=body).text


def test_the_rate_is_the_peers_own(world, post, monkeypatch):
    monkeypatch.setattr(rate, "BURST", 3)
    monkeypatch.setattr(rate, "PER_SECOND", 0)
    body = post().request.content
    for _ in range(5):
        post(body=body), post(key=Key.generate())
    assert [post().status_code for _ in range(3)] == [200, 200, 429]


def test_a_large_request_counts_as_several(world, post, monkeypatch):
    monkeypatch.setattr(rate, "BURST", 101)
    monkeypatch.setattr(rate, "PER_SECOND", 0)
    assert [post(SEARCH | {"k": k}).status_code for k in (1000, 20, 10)] == [200, 429, 200]


def test_a_citation_is_logged_only_of_what_the_peer_may_have_had(world, post):
    def refusals(*cited, tenant="globex", times=1):
        names = {"tenant": {"name": tenant, "cause": ""}, "agent": {"name": "gil", "cause": ""}}
        citation = {"type": "citation", "cited": cited, "seq": 1, "engram": "e" * 64, "step": None}
        answer = post({"type": "deliver", "messages": [citation | names] * times})
        return answer.json()["result"]["refusals"]

    secret = world.ada.write("secret").id
    # Forbidden and missing look the same.
    assert refusals(secret) == refusals("0" * 64) != [None]
    assert all(refusals(world.insight, secret) + refusals(world.insight, world.insight))
    assert "control character" in refusals(world.insight, tenant="glo\nbex")[0]
    assert refusals(world.insight, times=2) + refusals(world.insight) == [None] * 3
    assert len(world.ada.cited_by()) == 1


@pytest.mark.parametrize("said", [b"", b"POST /fed", b"GET / HTTP/1.1\r\nHost: a\r\n\r\nGET"])
def test_a_connection_that_brings_no_request_is_closed(world, monkeypatch, said):
    monkeypatch.setattr(listener, "_IDLE_S", 0.05)
    url = httpx.URL(world.north.url)
    with socket.create_connection((url.host, url.port), timeout=30) as idle:
        idle.sendall(said)
        assert (b"404" in idle.makefile("rb").read()) == said.startswith(b"GET")


def test_a_peer_withdraws_only_its_own(world, post):
    withdrawal = {"type": "withdrawal", "engram": world.insight, "seq": 99, "erased": True}
    assert post({"type": "deliver", "messages": [withdrawal]}).status_code == 200
    assert world.ada.get(world.insight).text == world.text


def test_consistency_tells_nothing_of_a_logs_size(world, post):
    guesses = [{"size": size, "root": "0" * 64} for size in (1, 4, 5, 2**53 - 1)]
    pairs = [{"log": world.ada.tenant_qnft, "old": guess, "new": guess} for guess in guesses]
    assert post({"type": "consistency", "pairs": pairs}).json()["result"]["proofs"] == [None] * 4
