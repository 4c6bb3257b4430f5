import json
import os
import shutil

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.substrate import HashingEmbedder, Substrate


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


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("export nowhere acme", "nowhere"),
        ("export store Acme", "no tenant named 'Acme'"),
        ("verify nowhere --key operator.vkey", "not a bundle"),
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
