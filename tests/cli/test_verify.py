import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.substrate import HashingEmbedder, Substrate, Witness


@pytest.fixture
def open_store(tmp_path):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder()) as store:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        globex.get(engram := acme.write("insight", visibility="world-public").id)
        globex.write("built on it", parents=[engram])
        (tmp_path / "operator.vkey").write_text(f"\ufeff{store.vkey}\r\n")
        yield store, acme


def test_export_beside_a_writer_then_verify_without_the_store(engramgate, tmp_path, open_store):
    store, acme = open_store
    for tenant in ("acme", "globex"):
        assert engramgate("export", "store", tenant, "--out", tenant).returncode == 0
    acme.write("later")
    (tmp_path / "held").write_bytes(store.checkpoint("acme").encode())
    store.close()
    shutil.rmtree(tmp_path / "store")

    done = engramgate("verify", "acme", "globex", "--key", "operator.vkey")
    assert (done.returncode, done.stderr) == (0, "")
    assert "unknown" in done.stdout and "match their notices: 1" in done.stdout

    done = engramgate("verify", "acme", "--key", "acme/operator.vkey", "--since", "held", "--json")
    assert (done.returncode, json.loads(done.stdout)["bundle"]["rule"]) == (1, "history")
    assert "your own copy" in done.stderr

    entries = tmp_path / "acme/entries.jsonl"
    entries.write_bytes(entries.read_bytes().replace(b"world-public", b"private"))
    unread, pipe = os.pipe()
    os.close(unread)
    done = engramgate("verify", "globex", "acme", "--key", "operator.vkey", stdout=pipe)
    os.close(pipe)
    assert (done.returncode, done.stderr) == (1, "")
    done = engramgate("verify", "acme", "--key", "operator.vkey")
    assert done.returncode == 1
    assert done.stdout.startswith("FAILED: entry 1 breaks the rule 'signature'")


def test_export_warns_when_it_replaces_another_tenants_bundle(engramgate, open_store):
    runs = [engramgate("export", "store", tenant) for tenant in ("acme", "acme", "globex")]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert ["another tenant's bundle" in run.stderr for run in runs] == [False, False, True]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export nowhere acme", "nowhere"),
        ("export store Acme", "no tenant named 'Acme'"),
        ("verify nowhere --key operator.vkey", "not a bundle"),
        ("audit store --key operator.vkey", "make one from a store with `engramgate export`"),
        ("verify store --key missing", "cannot read missing"),
        ("verify nowhere --key store/operator.key", "NAME+ID+KEY"),
    ],
)
def test_bad_input_is_one_line(engramgate, open_store, command, cause):
    done = engramgate(*command.split())
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert cause in done.stderr


@pytest.mark.parametrize(("cites", "cause"), [(True, "quotes a log of"), (False, "not sharing")])
def test_a_second_log_is_blamed_on_the_operator(tmp_path, monkeypatch, cites, cause):
    """In a copy of the store, acme publishes what it keeps private in the real one."""
    monkeypatch.chdir(tmp_path)
    with Substrate("real", embedder=HashingEmbedder()) as real:
        acme, globex = real.create_tenant("acme"), real.create_tenant("globex")
        engram = acme.write("private").id
        real.backup("copy")
        with Substrate("copy") as copy:
            copy.agent("acme", acme.name, acme.key).reclassify(engram, "world-public")
            (reader := copy.agent("globex", globex.name, globex.key)).get(engram)
            reader.write("built on it", parents=[engram] * cites)
            copy.export_bundle("globex", "globex")
        acme.write("later")
        real.export_bundle("acme", "acme")
        (tmp_path / "key").write_text(real.vkey)

    def failure(line):
        result = CliRunner().invoke(_app, [*line.split(), "--key", "key"])
        assert result.exit_code == 1
        assert "FAILED: the two bundles do not match: " in result.stdout
        return result.stdout

    lines = ("verify globex acme", "audit globex --with acme --out out")
    for said in [*map(failure, lines), (tmp_path / "out/report.html").read_text()]:
        assert cause in said and "contradict each other" in said
    (tmp_path / "acme/entries.jsonl").write_text("damaged\n")
    assert not any("contradict" in failure(line) for line in lines)


def test_a_bundle_that_cites_a_peer_and_is_witnessed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    witness, idle = Witness("witness", "a.example"), Witness("idle", "b.example")
    with (
        Substrate("north", embedder=HashingEmbedder()) as north,
        Substrate("south", embedder=HashingEmbedder()) as south,
        witness.serve([south.vkey]) as listener,
    ):
        north.peers.add("south", south.peers.serve().url, south.vkey)
        south.peers.add("north", north.peers.serve().url, north.vkey)
        south.witnesses.add(listener.url, witness.vkey)
        ada, gil = north.create_tenant("acme"), south.create_tenant("globex")
        ada.federate("south")
        north.backup("fork")
        gil.get(engram := ada.write("insight", visibility="world-public").id, peers=True)
        gil.write("built on it", parents=[engram])
        assert not south.peers.deliver()
        north.export_bundle("acme", "acme")
        south.export_bundle("globex", "globex")
    with Substrate("fork") as fork:
        fork.agent("acme", ada.name, ada.key).write("another history")
        fork.export_bundle("acme", "forked")
    keys = {"n": north.vkey, "s": south.vkey, "w": witness.vkey, "i": idle.vkey}
    for name, key in (keys | {"globex/w": witness.vkey}).items():
        (tmp_path / name).write_text(key)
    (tmp_path / "huge").write_text("x" * 300_000)
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "run").mkdir()
    (tmp_path / "run/gate.json").write_text("{}")

    def check(line, status, said):
        result = CliRunner().invoke(_app, ["verify", "--key", "s", *line.split()])
        assert result.exit_code == status and said in result.output, (line, result.output)

    check("globex", 1, "whose key was not given")
    check("globex --peer-key s", 1, "whose key was not given")
    check("globex --peer-key w", 2, "the peer's key")
    check("globex acme --peer-key n --witness w", 0, "match their notices: 1")
    check("globex forked --peer-key n", 1, "the two operators signed records that contradict")
    check("globex --peer-key n --witness i", 1, "0 of the 1 cosignatures")
    check("globex --peer-key n --witness w --witness i", 1, "1 of the 2 cosignatures")
    check("globex --peer-key n --witness w --witness i --quorum 1", 0, "were cosigned by")
    check("globex --peer-key n --witness globex/w", 0, "globex/w came with")
    check("globex --peer-key n --quorum 1", 2, "a quorum of 1")
    check("globex --peer-key huge", 2, "too large")
    check("globex --peer-key loop", 2, "cannot read loop")
    for option in ("--peer-key n", "--witness w", "--quorum 1"):
        check(f"run {option}", 2, "no peers and no witnesses")
    (tmp_path / "acme/entries.jsonl").write_text("damaged\n")
    check("globex acme --peer-key n", 1, "does not verify, so nothing was compared")
