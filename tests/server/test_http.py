import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from mcp import MCPError
from mcp.client.oauth import AuthorizationRequiredError, BearerAuth

from engramgate.server import limits
from engramgate.server.exposure import exposure
from engramgate.server.tokens import Tokens
from engramgate.substrate import Agent, Hits
from engramgate.substrate.transport import rate

SECRET = "zqxjkvwpassword"
MODERN = "2026-07-28"


@pytest.fixture(params=["2025-06-18", MODERN])
def wire(request, url):
    """Posts a store_fact by hand, for what the SDK's client would not send. It has two paths."""

    class Wire:
        def body(self, text='"t"', metadata="null"):
            meta = {
                "io.modelcontextprotocol/protocolVersion": MODERN,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
            envelope = f'"_meta":{json.dumps(meta)},' if request.param == MODERN else ""
            return (
                f'{{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{{{envelope}"name":'
                f'"store_fact","arguments":{{"key":"k","text":{text},"metadata":{metadata}}}}}}}'
            ).encode()

        def post(self, token, content=None, **more):
            headers = {
                "content-type": "application/json",
                "accept": "application/json, text/event-stream",
                "mcp-protocol-version": request.param,
                "mcp-method": "tools/call",
                "mcp-name": "store_fact",
            } | ({"authorization": b"Bearer " + token.encode()} if token else {})
            content = content or self.body()
            return httpx.post(
                url, content=content, headers=headers | more, trust_env=False, timeout=60
            )

    return Wire()


def stored(response):
    return response.status_code == 200 and "structuredContent" in response.json().get("result", {})


def revoke(team, secret):
    Tokens(team.path).revoke(Tokens(team.path).find(secret).id)


def test_a_missing_wrong_or_revoked_token_changes_nothing(team, wire):
    token, kept = team.token(team.ada), team.token(team.ada)
    digest = Tokens(team.path).find(kept).sha256
    assert stored(wire.post(token))
    revoke(team, token)
    before = team.logs()
    for wrong in (None, token, kept[:-1], digest, "é"):
        assert wire.post(wrong).status_code == 401
    assert team.logs() == before
    assert stored(wire.post(kept))

    (team.path / "tokens.json").write_text("{")
    assert wire.post(kept).status_code == 401


def test_a_request_held_open_does_not_outlive_its_token(team, wire, monkeypatch):
    token, before = team.token(team.ada), team.logs()
    id, admitted, find = Tokens(team.path).find(token).id, threading.Event(), Tokens.find
    monkeypatch.setattr(Tokens, "find", lambda *asked: (find(*asked), admitted.set())[0])

    def slowly():
        yield wire.body()[:10]
        assert admitted.wait(60)
        Tokens(team.path).revoke(id)
        yield wire.body()[10:]

    assert "token was revoked" in wire.post(token, slowly()).text
    assert team.logs() == before


def test_an_oversized_or_malformed_request_changes_nothing(team, wire, caplog):
    token = team.token(team.ada)
    longest = json.dumps("\U0001f600" * 250_000)
    assert stored(wire.post(token, wire.body(longest, '{"a":' * 15 + "{}" + "}" * 15)))
    before = team.logs()
    padded = wire.body() + b" " * limits.MAX_BYTES
    assert wire.post(token, padded).status_code == 413
    assert wire.post(token, iter([padded[:100], padded[100:]])).status_code == 413
    assert "32 levels" in wire.post(token, wire.body(metadata="[" * 40 + "]" * 40)).text
    for body in (
        *(wire.body(metadata="[" * depth + "]" * depth) for depth in (500, 100_000)),
        wire.body(metadata='{"a":NaN}'),
        wire.body(metadata='{"a":' + "9" * 5000 + "}"),
        wire.body(f'"{SECRET}\\ud800"'),
        wire.body(f'"{SECRET}"')[:-3],
        b"\xff",
    ):
        response = wire.post(token, body)
        assert response.status_code < 500 and not stored(response)
        assert SECRET not in response.text
    assert team.logs() == before
    assert SECRET not in caplog.text and "Traceback" not in caplog.text


def test_only_known_hosts_and_origins_are_served(team, wire):
    token, before = team.token(team.ada), team.logs()
    assert wire.post(token, host="other.example").status_code == 421
    assert wire.post(token, origin="http://other.example").status_code == 403
    assert team.logs() == before
    response = wire.post(token, host="memory.example", origin="https://memory.example")
    assert stored(response) and "mcp-session-id" not in response.headers


def test_an_address_beyond_loopback_gets_a_warning():
    assert [exposure(address) for address in ("127.0.0.1", "::1")] == [None, None]
    assert all("no TLS" in exposure(address) for address in ("0.0.0.0", "::"))


def test_each_token_has_its_own_rate(team, as_agent, monkeypatch):
    monkeypatch.setattr(rate, "BURST", 8)
    monkeypatch.setattr(rate, "PER_SECOND", 0)
    ada = as_agent(team.ada)
    refused = [ada.result("store_fact", key=f"k{n}", text="t").is_error for n in range(9)]
    assert 0 < refused.count(False) == len(team.ada.facts()) < 9
    assert "too many requests" in ada.refusal("wake_status")
    assert as_agent(team.bob)("wake_status")["identity"]["name"] == "bob"


def test_an_allowance_refills_up_to_its_burst():
    now = 0
    allowance = rate.Allowance(lambda: now)
    for now, granted in ((0, 10_000), (2, 200), (10**6, 10_000)):  # noqa: B007
        assert sum(allowance.spend() for _ in range(20_000)) == granted


def test_one_callers_slow_calls_do_not_stall_another(team, as_agent, monkeypatch):
    entered, release = threading.Event(), threading.Event()
    monkeypatch.setattr(
        Agent, "search", lambda *_, **__: (entered.set(), release.wait(), Hits())[-1]
    )
    ada, gil = as_agent(team.ada), as_agent(team.gil)
    with ThreadPoolExecutor(51) as pool:  # more than the server has threads
        slow = [pool.submit(ada, "search_facts", query="q") for _ in range(50)]
        try:
            assert entered.wait(60)
            for _ in range(10):
                assert pool.submit(gil, "wake_status").result(30)["identity"]["name"] == "gil"
        finally:
            release.set()
        assert [each.result()["hits"] for each in slow] == [[]] * 50


def test_a_token_ends_with_its_key(team, as_agent):
    used, unused, swapped = as_agent(team.bob), as_agent(team.bob), as_agent(team.gil)
    used("wake_status")
    team.bob.rotate_key()
    team.bob.save_key(team.key(team.bob))
    team.key(team.gil).write_bytes(team.key(team.ada).read_bytes())
    before = team.logs()
    for caller in (used, unused, swapped):
        refusal = caller.refusal("wake_status")
        assert "revoked" in refusal and str(team.folder) not in refusal
    assert team.logs() == before


@pytest.mark.long
def test_the_commands_end_to_end(team, connect, engramgate):
    command = [sys.executable, "-m", "engramgate", "serve", team.path, "--http", "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            assert "no token yet" in server.stderr.readline()
            url = server.stderr.readline().split()[-1]
            assert url.startswith("http://127.0.0.1:")
            token = engramgate("token", "add", "store", "--key", "bob.key").stdout.strip()
            bob = connect(url, auth=BearerAuth(token))
            bob("store_fact", key="secrets:db", text=SECRET)
            assert bob("get_fact", key="secrets:db")["hit"]["text"] == SECRET

            id = engramgate("token", "list", "store").stdout.split()[0]
            assert engramgate("token", "revoke", "store", id).returncode == 0
            before = team.logs()
            with pytest.raises(AuthorizationRequiredError):
                bob("store_fact", key="k", text="t")
            with pytest.raises(MCPError, match="error response"):
                connect(url, mode=MODERN)("store_fact", key="k", text="t")
            assert team.logs() == before
        finally:
            server.terminate()
        assert server.stderr.read() == ""
