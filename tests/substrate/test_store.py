import json
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, StoreError, Substrate, verify_log


@pytest.mark.once
def test_a_second_process_is_refused(tmp_path, store):
    script = "import sys; from engramgate.substrate import Substrate; Substrate(sys.argv[1])"
    done = subprocess.run(
        [sys.executable, "-c", script, tmp_path / "store"], capture_output=True, text=True
    )
    assert "is already open" in done.stderr


@pytest.mark.once
def test_keys_are_saved_for_their_owner_only_and_open_the_store_again(
    tmp_path, store, acme, globex
):
    engram = acme.write("kept").id
    acme.save_key(path := tmp_path / "ada.key")
    acme.rotate_key()
    acme.save_key(path)
    with pytest.raises(InputError, match="someone else's key"):
        globex.save_key(path)
    store.close()
    with pytest.raises(StoreError, match="closed"):
        acme.write("late")
    for secret in (path, tmp_path / "store/operator.key", tmp_path / "store/store.sqlite3"):
        assert secret.stat().st_mode & 0o077 == 0
    with Substrate(tmp_path / "store") as again:
        assert again.load_agent(path).search("kept")[0].id == engram


@pytest.mark.parametrize(
    "text",
    [
        "",
        "{}",
        "[" * 9999,
        '{"format_version":1,"secret_hex":"00"}',
        '{"format_version":2,"secret_hex":"%s"}' % ("0" * 64),
    ],
)
def test_a_bad_key_file_is_named(tmp_path, store, text):
    (tmp_path / "bad.key").write_text(text)
    with pytest.raises(InputError, match=r"bad\.key"):
        store.load_agent(tmp_path / "bad.key")


def test_a_store_refuses_another_embedder(tmp_path):
    class Lengths:
        name, dimensions = "lengths", 2

        def embed(self, texts):
            return [[len(text), 3] for text in texts]

    with Substrate(tmp_path, embedder=Lengths()) as store:
        agent = store.create_tenant("acme")
        agent.write_many(["a", "a long one"])
        assert agent.search("b", 1)[0].text == "a"
    for other in (None, HashingEmbedder(2)):
        with pytest.raises(InputError, match="embedded with 'lengths'"):
            Substrate(tmp_path, embedder=other)


@pytest.mark.once
def test_a_newer_format_is_refused_untouched(tmp_path, store):
    store.close()
    path = tmp_path / "store/store.sqlite3"
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 99")
    before = path.read_bytes()
    with pytest.raises(StoreError, match="format 99"):
        Substrate(path.parent)
    assert path.read_bytes() == before


@pytest.mark.once
def test_what_is_not_a_store_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path in (tmp_path, tmp_path / "notes.txt"):
        with pytest.raises(StoreError):
            Substrate(path)
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.once
def test_erasure_leaves_no_text_in_any_file_and_a_log_that_verifies(tmp_path, store, acme, globex):
    def on_disk():
        return any(b"zebra" in p.read_bytes() for p in tmp_path.rglob("*") if p.is_file())

    engram = acme.write("zebra " * 2000, visibility="network-public").id
    with globex.step("thinking") as step:
        step.search("zebra")
        child = step.write("derived").id
    assert on_disk()
    acme.erase(engram)
    assert not on_disk()
    assert acme.search("zebra") == acme.list() == []
    assert globex.lineage(child).nodes[engram] == {"withheld": True, "erased": True}
    assert verify_log(store.export_log("acme"), store.vkey)


@pytest.mark.once
def test_no_copy_of_an_erased_text_lingers_as_pages_fill_and_empty(tmp_path, acme):
    rng, live, gone = random.Random(2), {}, set()
    for start in range(0, 2400, 60):
        numbers = range(start, start + 60)
        texts = [f"<<{n}>>{'x' * rng.choice([5, 50, 300, 1500, 5000])}<<{n}>>" for n in numbers]
        live |= {receipt.id: n for receipt, n in zip(acme.write_many(texts), numbers, strict=True)}
        acme.erase(*(doomed := rng.sample(list(live), 45)))
        gone |= {live.pop(engram) for engram in doomed}
        disk = b"".join(path.read_bytes() for path in (tmp_path / "store").iterdir())
        assert not gone & {int(n) for n in re.findall(rb"<<(\d+)>>", disk)}


def test_a_seed_and_a_clock_repeat_a_history(tmp_path):
    def run(name):
        seeded = {"clock": lambda: 5, "entropy": random.Random(1).randbytes}
        with Substrate(tmp_path / name, embedder=HashingEmbedder(), **seeded) as store:
            store.create_tenant("acme").add_agent("bo").write("text")
            return store.checkpoint("acme")

    assert run("one") == run("two")


@pytest.mark.once
def test_a_format_1_store_opens_whole(tmp_path):
    folder = shutil.copytree(Path(__file__).parent / "fixtures/format-1", tmp_path / "copy")
    expected = json.loads((folder / "expected.json").read_text())
    with Substrate(folder / "store") as store:
        for tenant, held in expected["checkpoints"].items():
            assert store.checkpoint(tenant) == held
            assert verify_log(store.export_log(tenant), expected["vkey"], checkpoint=held)
        ada, gil = store.load_agent(folder / "ada.key"), store.load_agent(folder / "gil.key")
        assert [hit.text for hit in ada.list()] == expected["texts"]
        assert [citation.agent for citation in ada.cited_by()] == ["gil"]
        assert gil.search("liability cap", 1)[0].author == "ada"
        assert gil.write("still writable").seq
