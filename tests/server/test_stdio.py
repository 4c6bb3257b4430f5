import json
import logging
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp import StdioServerParameters
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.reports.demo import story as demo_story
from engramgate.server import diagnostics, limits
from engramgate.substrate import Substrate, verify_log

SECRET = "zqxjkvwpassword"


def serve(team, agent):
    return ["-m", "engramgate", "serve", str(team.path), "--key", str(team.key(agent))]


@pytest.mark.long
def test_the_demos_three_servers_share_one_store(tmp_path, connect, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert CliRunner().invoke(_app, ["demo", "--out", "a demo"]).exit_code == 0
    servers = json.loads((tmp_path / "a demo/mcp.json").read_text())["mcpServers"]
    elsewhere = tmp_path / "elsewhere"
    elsewhere.mkdir()
    (elsewhere / "mcp.py").write_text("raise SystemExit('the project of the client')")
    offline = {"PATH": "", "HF_HUB_OFFLINE": "1"}

    def start(server):
        return connect(StdioServerParameters(**server, cwd=elsewhere, env=offline))

    def work(agent):
        for n in range(15):
            agent("store_fact", key=f"item:{n}", text=f"item {n}")
        return agent("wake_status")

    with ThreadPoolExecutor(3) as pool:
        counsel, buyer, drafter = agents = list(pool.map(start, servers.values()))
        assert "open in another" in CliRunner().invoke(_app, ["demo", "--out", "a demo"]).stderr
        awake = list(pool.map(work, agents))
    assert {a["identity"]["tenant"]: a["sprint"][0]["text"] for a in awake} == demo_story.GOALS

    hits = buyer("search_facts", query=demo_story.QUERY, k=100)["hits"]
    assert [hit["text"] for hit in hits if hit["owner"] == "other-tenant"] == [demo_story.CLAUSE]
    tip = counsel("store_fact", key="tip", text="Pelicans nest here.")["id"]
    for visibility, seen in (("network-public", True), ("private", False)):
        counsel("promote", id=tip, visibility=visibility)
        assert (drafter("search_facts", query="pelicans")["hits"][0]["id"] == tip) is seen
    with Substrate(tmp_path / "a demo/store", read_only=True) as store:
        assert all(verify_log(store.export_log(each), store.vkey).ok for each in store.tenants())


def test_an_oversized_request_or_a_revoked_key_changes_nothing(team, connect):
    parameters = StdioServerParameters(command=sys.executable, args=serve(team, team.bob))
    bob, before = connect(parameters, mode="legacy"), team.logs()
    padding = "x" * limits.MAX_BYTES
    assert "larger than" in bob.refusal("store_fact", key="k", text="t", padding=padding)
    assert "levels deep" in bob.refusal("wake_status", padding=json.loads("[" * 40 + "]" * 40))
    assert team.logs() == before
    step = bob("record_step", reasoning="r")["step"]
    bob("store_fact", key="k", text="x" * 250_000, step=step)

    team.ada.revoke("bob")
    before = team.logs()
    for tool in ("wake_status", "search_facts", "store_fact", "get_fact", "delete_fact"):
        assert "revoked" in bob.refusal(tool, key="k", text="t", query="q", step=step)
    assert team.logs() == before


def test_broken_lines_are_survived_and_never_logged(team):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    lines = [
        json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        '{"jsonrpc":"2.0","method":"notifications/initialized"}',
        f'{{"text":"{SECRET}',
        f'{{"jsonrpc":"2.0","id":2,"method":"tools/call","params":"{SECRET}"}}',
        f'{{"jsonrpc":"2.0","id":3,"method":"tools/call","params":{{"arguments":"{SECRET}"}}}}',
        "[" * 100_000,
        '{"jsonrpc":"2.0","id":"last","method":"ping"}',
    ]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *serve(team, team.bob)], text=True, **pipes) as server:
        print(*lines, sep="\n", file=server.stdin, flush=True)
        assert "result" in next(a for a in map(json.loads, server.stdout) if a["id"] == "last")
        _, log = server.communicate(timeout=60)
    assert server.returncode == 0
    assert SECRET not in log and "Traceback" not in log


def test_ctrl_c_stops_a_server_that_waits_for_input(team):
    pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, *serve(team, team.bob)], text=True, **pipes) as server:
        print('{"jsonrpc":"2.0","id":1,"method":"ping"}', file=server.stdin, flush=True)
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == -signal.SIGINT


def test_a_crash_is_logged_without_its_message(team, as_agent, monkeypatch, capsys):
    def crash(agent, key):
        raise ValueError(SECRET)

    monkeypatch.setattr(type(team.ada), "get_fact", crash)
    monkeypatch.setattr(logging.root, "handlers", [])
    diagnostics.log_to_stderr()
    assert SECRET not in as_agent(team.ada).refusal("get_fact", key="k")
    log = capsys.readouterr().err
    assert "ValueError" in log and "in crash" in log and SECRET not in log
