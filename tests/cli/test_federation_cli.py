"""Peers, witnesses and the operator's key, from the command line. South's store is `s`."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.substrate import HashingEmbedder, Substrate, Witness
from engramgate.substrate.transport.listener import Listener, Reply

TIP = "Renewals stall whenever procurement is not copied on the first pricing email"
ESCAPE = "\x1b[2J"


def run(line, *more, status=0):
    result = CliRunner().invoke(_app, [*line.split(), *more])
    assert result.exit_code == status, result.output
    assert "\x1b" not in result.output
    return result


def ask(line, *more, status=0):
    return json.loads(run(line, *more, "--json", status=status).stdout)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def south():
    run("store create s --embedder hashing")
    run("store add-tenant s globex --principal gil --new-key g")
    return Path("s/operator.vkey").read_text()


@pytest.fixture
def closed_url():
    """A port of the test's own, on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def north(south, closed_url):
    """It serves, and cannot reach south."""
    with Substrate("n", embedder=HashingEmbedder(), shared=True) as store:
        Path("n.vkey").write_text(store.vkey)
        url = store.peers.serve().url
        run(f"store add-peer n south {closed_url} --vkey s/operator.vkey")
        assert not run(f"store add-peer s north {url} --vkey n.vkey").stderr
        run("store add-tenant n acme --principal ada --new-key a")
        run("store federate n south --key a")
        tip = ask("store write n --visibility world-public --key a", f"{TIP}{ESCAPE}")["id"]
        yield SimpleNamespace(store=store, url=url, tip=tip)


def move_north(url):
    run(f"store add-peer s north {url} --vkey n.vkey")


def test_a_peers_engram_is_found_cited_and_traced(north):
    assert ask("store search s renewals --key g")["hits"] == []
    assert "ada of acme at the peer north" in run("store search s renewals --peers --key g").stdout
    found = ask("store search s renewals --peers --key g")
    assert (found["hits"][0]["operator"], found["partial"]) == ("north", False)
    run(f"store get s {north.tip} --key g", status=2)
    assert ask(f"store get s {north.tip} --peers --key g")["operator_key"] == north.store.vkey
    assert "`store get --peers`" in run("store write s --key g", TIP + ESCAPE, status=2).stderr

    mine = ask(f"store write s built --parent {north.tip} --key g")["id"]
    assert run("store deliver s").stdout == "Nothing waits.\n"
    assert "gil of globex at the peer south cited" in run("store citations n --key a").stdout
    assert "ada of acme at the peer north" in run(f"store lineage s {mine} --peers --key g").stdout
    assert "Federated with south: engramgate/" in run("store policies n --key a").stdout
    assert re.search(r"federation +ada .*sharing", run("store log n acme").stdout)

    assert "wait for the peer south: 1" in run("store unfederate n south --key a").stderr
    assert ask("store policies n --key a")["federated"] == {}
    assert ask("store search s renewals --peers --key g")["hits"][0]["id"] == mine
    assert "owed 1 message" in run("store remove-peer n south").stdout
    assert "south  removed" in run("store peers n").stdout
    run("store remove-peer n south --drop-waiting")
    assert run("store peers n").stdout == "No peers.\n"


def test_an_outage_is_named_and_loses_nothing(north, closed_url):
    run(f"store get s {north.tip} --peers --key g")
    move_north(closed_url)
    written = run(f"store write s built --parent {north.tip} --key g")
    assert "wait for the peer north: 1" in written.stderr
    assert not run("store write s unrelated --key g").stderr
    for line in ("search s built", f"lineage s {written.stdout}", f"lineage s {'0' * 64}"):
        result = run(f"store {line} --peers --key g --json", status=3)
        answer = json.loads(result.stdout)
        assert (answer["partial"], answer["failures"][0]["kind"]) == (True, "unreachable")
        assert "partial" in result.stderr and "north: it cannot be reached" in result.stderr
    assert "| built" in run("store search s built --peers --key g", status=3).stdout
    assert "north: " in run(f"store get s {north.tip} --peers --key g", status=3).stderr
    assert "not delivered to north" in run("store deliver s", status=3).stderr
    assert "waiting 1" in run("store peers s").stdout

    with Listener("127.0.0.1", 0, lambda _: Reply(400, f"{ESCAPE}\nno".encode()), 2**20) as rude:
        move_north(rude.url)
        assert run("store deliver s", status=3).stderr.count("\n") == 1
    move_north(north.url)
    run("store deliver s")
    assert len(ask("store citations n --key a")["citations"]) == 1


@pytest.mark.parametrize("line", ["demote n {}", "erase n {}", "erase-tenant n acme"])
def test_a_withdrawal_that_waits_is_told(north, line):
    run(f"store get s {north.tip} --peers --key g")
    assert "None is lost" in run(f"store {line.format(north.tip)} --key a").stderr


def test_plain_http_beyond_loopback_gets_a_warning(south):
    """Nothing waits, and nothing is cosigned, so no request is made."""
    run("store create n --embedder hashing")
    run("witness init w w.example")
    for url, warns in {
        "http://peer.invalid": True,
        "http://127.0.0.1.invalid": True,
        "https://peer.invalid": False,
        "http://localhost:1": False,
        "http://[::1]:1": False,
    }.items():
        peer = run(f"store add-peer s north {url} --vkey n/operator.vkey")
        witness = run(f"store add-witness s {url} --vkey w/witness.vkey")
        assert ("plain http" in peer.stderr, "plain http" in witness.stderr) == (warns, warns)


def test_bad_input_is_one_line(south, closed_url):
    run("store create n --embedder hashing")
    run("witness init w w.example")
    add = f"store add-peer s north {closed_url} --vkey"
    for line, cause in {
        f"{add} missing": "cannot read missing",
        f"{add} n/operator.key": "NAME+ID+KEY",
        f"{add} s/operator.vkey": "own key",
        f"{add} n/operator.vkey --timeout nan": "timeout",
        "store add-peer s north http://[ --vkey n/operator.vkey": "URL",
        "store remove-peer s north": "no peer named",
        "store federate s north --key g": "no peer named",
        f"store add-witness s {closed_url} --vkey n/operator.vkey": "not a witness's",
        "store remove-witness s w": "no witness named",
        "store rotate-operator-key typo": "not a store",
        "witness init w again": "not empty",
        "witness init new a+b": "no +",
        "witness status s": "not a witness",
        "witness serve w --operator-key w/witness.vkey --port 0": "operator's key",
    }.items():
        result = run(line, status=2)
        assert (result.stdout, result.stderr.count("\n")) == ("", 1) and cause in result.stderr


def test_a_witness_cosigns_shows_a_fork_and_needs_the_new_key(south):
    run("witness init w w.example")
    assert "No log" in run("witness status w").stdout
    run("store add-tenant s other --new-key o")
    with Witness("w").serve([south]) as listener:
        run(f"store add-witness s {listener.url} --vkey w/witness.vkey")
        assert "logs behind 2" in run("store witnesses s").stdout
        run("store backup s fork")
        run("store write s real --key g")
        assert "w.example has cosigned" in run("store cosign s").stdout
        assert not run("export s globex --out b").stderr
        assert [log["size"] for log in ask("witness status w")["logs"]] == [2, 1]

        run("store write fork forged --key g")
        assert "not cosigned by w.example" in run("store cosign fork", status=3).stderr
        assert "not cosigned by w.example" in run("export fork globex --out forked").stderr
        assert "CONFLICT" in run("witness status w", status=1).stdout

        assert "to cosign: w.example" in run("store rotate-operator-key s").stdout
        current = run("store operator-key s --current").stdout
        refused = run("store cosign s", status=3).stderr
        assert current.strip() in refused and "and 1 more" in refused
    with Witness("w").serve([current]) as listener:
        run(f"store add-witness s {listener.url} --vkey w/witness.vkey")
        run("export s globex --out b")
    run("verify b --key s/operator.vkey --witness w/witness.vkey")
    run("store remove-witness s w.example")
    assert ask("store witnesses s")["witnesses"] == []


@pytest.mark.parametrize("broke_off", [False, True])
def test_a_rotated_store_is_backed_up_and_restored(south, broke_off):
    old = Path("s/operator.key").read_bytes()
    rotated = ask("store rotate-operator-key s")
    assert run("store operator-key s").stdout == south != f"{rotated['current_vkey']}\n"
    if broke_off:  # after its commit, and before the new key took the old one's place
        Path("s/operator.key").rename("s/operator.key.next")
        Path("s/operator.key").touch(0o600)
        Path("s/operator.key").write_bytes(old)
    run("store backup s restored")
    shutil.rmtree("s")
    run("store write restored later --key g")
    assert Path("restored/operator.vkey").read_text() == south
    assert Path("restored/operator.key").read_bytes() != old
    assert ask("store operator-key restored")["current_vkey"] == rotated["current_vkey"]
    assert re.search(r"succession +\(the operator\)", run("store log restored globex").stdout)
    run("export restored globex --out b")
    run("verify b --key restored/operator.vkey")


@pytest.fixture
def start():
    """Starts a server's process. `said` reads its stderr up to a line that matches."""
    with ExitStack() as stack:

        def started(line):
            command = [sys.executable, "-m", "engramgate", *line.split()]
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            server = stack.enter_context(subprocess.Popen(command, text=True, **pipes))
            stack.callback(server.kill)
            server.said = lambda pattern: next(
                match for line in server.stderr if (match := re.search(pattern, line))
            )
            return server

        yield started


@pytest.mark.parametrize(
    ("beside", "stop"),
    [
        ("", signal.SIGTERM),
        pytest.param("", signal.SIGINT, marks=pytest.mark.long),
        pytest.param("--http --port 0", signal.SIGTERM, marks=pytest.mark.long),
        pytest.param("--http --port 0", signal.SIGINT, marks=pytest.mark.long),
        pytest.param("--key a", None, marks=pytest.mark.long),
    ],
)
def test_a_server_answers_peers_and_does_its_rounds(north, start, closed_url, beside, stop):
    run("witness init w w.example")
    server = start(f"serve n --peers --peer-port 0 --every 0.1 {beside}")
    move_north(server.said(r"serving peers at (http://127\.0\.0\.1:\d+)$")[1])
    run(f"store get s {north.tip} --peers --key g")

    run(f"store erase n {north.tip} --key a")  # another process adds to the outbox
    server.said("delivery failed.*south: it cannot be reached")
    run(f"store add-witness n {closed_url} --vkey w/witness.vkey")
    server.said("cosigning failed.*w.example")
    with Witness("w").serve([north.store.vkey]) as listener:
        north.store.witnesses.add(listener.url, Witness("w").vkey)
        server.said("cosigning no longer fails: w.example")
    assert ask("store witnesses n")["witnesses"][0]["behind"] == 0
    if stop:
        server.send_signal(stop)
    assert (server.communicate(timeout=60), server.returncode) == (("", ""), 0)
