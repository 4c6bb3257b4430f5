"""What each release stored opens whole, also after a kill in the middle of its upgrade."""

import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from engramgate.substrate import (
    Refused,
    StoreError,
    Substrate,
    Witness,
    match_citations,
    verify_bundle,
    verify_log,
)

pytestmark = pytest.mark.once


def copied(name, tmp_path):
    home = shutil.copytree(Path(__file__).parent / "fixtures" / name, tmp_path / name)
    expected = json.loads((home / "expected.json").read_text())
    return SimpleNamespace(home=home, store=home / "store", **expected)


@pytest.fixture
def old(tmp_path):
    return copied("format-1-history", tmp_path)


def version(folder):
    with closing(sqlite3.connect(folder / "store.sqlite3")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def assert_whole(store, kept):
    for tenant, held in kept.checkpoints.items():
        assert store.checkpoint(tenant) == held
        assert verify_log(store.export_log(tenant), kept.vkey, checkpoint=held)


@pytest.mark.parametrize("name", ["format-1-history", "format-2"])
def test_a_store_its_keys_and_its_bundles_open_whole(tmp_path, name):
    kept = copied(name, tmp_path)
    home, ids = kept.home, SimpleNamespace(**kept.ids)
    assert match_citations(home / "acme-bundle", home / "globex-bundle", kept.vkey).matched == 1
    with Substrate(kept.store) as store:
        assert_whole(store, kept)
        store.export_bundle("globex", tmp_path / "globex", open_all=True)
        for file in ("entries.jsonl", "texts.jsonl", "foreign.jsonl"):
            again = (tmp_path / "globex" / file).read_bytes()
            assert again == (home / "globex-bundle" / file).read_bytes()

        ada, bo, gil = (store.load_agent(home / f"{name}.key") for name in ("ada", "bo", "gil"))
        assert bo.get(ids.for_legal) and not bo.get(ids.private)
        assert ada.add_agent("cy", roles=["legal"]).get(ids.for_legal)
        assert bo.get(ada.write("New", visibility="tenant-shared", roles=["legal"]).id)
        assert [hit.id for hit in gil.search("cap", tags=["contracts"])] == [ids.cited]
        assert (ada.holds(), ada.policies().retention_days) == ([ids.cited], {"private": 30})
        with pytest.raises(Refused, match="held"):
            bo.erase(ids.step)
        ada.delete_fact("sprint:goal")
        assert ada.fact_history("sprint:goal") == []

        gil.write("And again", parents=[ids.cited])
        for tenant in ("acme", "globex"):
            store.export_bundle(tenant, tmp_path / tenant)
    assert match_citations(tmp_path / "acme", tmp_path / "globex", kept.vkey).matched == 2


def test_peers_witnesses_and_a_rotated_key_open_whole(tmp_path):
    """South has a notice waiting for north, which it had taken off its list."""
    kept = copied("format-3", tmp_path)
    trusted = {"peer_keys": [kept.peer_vkey], "witnesses": [kept.witness_vkey]}
    assert verify_bundle(kept.home / "globex-bundle", kept.vkey, **trusted)
    witness = Witness(kept.home / "witness")
    with Substrate(kept.store) as south, Substrate(kept.home / "peer") as north:
        assert_whole(south, kept)
        with witness.serve([south.current_vkey]) as listener:
            south.witnesses.add(listener.url, witness.vkey)
            north.peers.add("south", south.peers.serve().url, south.vkey)
            south.peers.add("north", north.peers.serve().url, north.vkey)
            assert south.peers.deliver() == []
            assert len(north.load_agent(kept.home / "ada.key").cited_by()) == 2
            assert south.load_agent(kept.home / "gil.key").search("cap", peers=True)[0].operator
            south.export_bundle("globex", tmp_path / "again")
    assert verify_bundle(tmp_path / "again", kept.vkey, since=kept.checkpoints["globex"], **trusted)


def test_what_format_1_could_not_read_is_read(old):
    with Substrate(old.store) as store:
        (hit,) = store.search_world("number")
        assert hit.origin.metadata == {"n": 1.7e18}
        assert hit.id in {each.id for each in store.load_agent(old.home / "gil.key").search("n")}
        assert b'"time_ms":-5' in b"".join(store.export_log("initech"))
        assert verify_log(store.export_log("initech"), old.vkey)


def test_a_forked_excerpt_is_caught_in_format_1(old):
    forged, real = old.home / "forked-globex-bundle", old.home / "acme-bundle"
    assert verify_bundle(forged, old.vkey)
    assert "a log of 'acme' other than" in match_citations(forged, real, old.vkey).reason


def test_reading_and_backing_up_leave_the_old_format(old, tmp_path):
    before = (old.store / "store.sqlite3").read_bytes()
    with Substrate(old.store, read_only=True) as store:
        assert_whole(store, old)
        store.export_bundle("globex", tmp_path / "bundle")
        store.backup(tmp_path / "backup")
    assert verify_bundle(tmp_path / "bundle", old.vkey)
    assert (old.store / "store.sqlite3").read_bytes() == before
    assert version(tmp_path / "backup") == 1


def test_a_store_is_not_upgraded_under_another_process(old):
    with closing(sqlite3.connect(old.store / "store.sqlite3")) as earlier_release:
        earlier_release.execute("SELECT * FROM logs").fetchall()
        with pytest.raises(StoreError, match="another process has it open"):
            Substrate(old.store, shared=True)
    assert version(old.store) == 1
    with Substrate(old.store, shared=True) as one, Substrate(old.store, shared=True) as two:
        assert one.tenants() == two.tenants()


KILLED = """
import os, shutil, sqlite3, sys
from engramgate.substrate import Substrate

def connect(*arguments, real=sqlite3.connect, **options):
    (connection := real(*arguments, **options)).set_trace_callback(count)
    return connection

def count(statement):
    global left
    if not (left := left - 1):
        os.kill(os.getpid(), 9)

sqlite3.connect = connect
for statements in range(1, 1000):
    left = statements
    shutil.copytree(sys.argv[1], f"{sys.argv[1]}-{statements}")
    if not (child := os.fork()):
        Substrate(f"{sys.argv[1]}-{statements}")
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_an_upgrade_survives_a_kill_before_each_of_its_statements(old):
    subprocess.run([sys.executable, "-c", KILLED, old.store], check=True)
    folders = list(old.home.glob("store-*"))
    versions = [version(folder) for folder in folders]
    assert versions.count(1) > 20 and versions.count(4) > 1
    for folder in folders:
        with Substrate(folder) as store:
            assert_whole(store, old)
            assert store.load_agent(old.home / "gil.key").search("cap", tags=["contracts"])


def test_a_notice_that_was_due_in_a_copy_from_postgresql_is_entered(tmp_path):
    kept = copied("format-4", tmp_path)
    with Substrate(kept.store, read_only=True) as store:
        assert_whole(store, kept)
        with pytest.raises(StoreError, match="still due"):
            store.export_bundle("acme", tmp_path / "acme")
    with Substrate(kept.store) as store:
        for tenant in store.tenants():
            store.export_bundle(tenant, tmp_path / tenant)
    assert match_citations(tmp_path / "acme", tmp_path / "globex", kept.vkey).matched == 1
