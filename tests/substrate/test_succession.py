"""Rotating the operator's key, and what a thief of the old one can do."""

import json
import shutil
import subprocess
import sys
from hashlib import sha256

import pytest

from engramgate.substrate import Key, Refused, StoreError, Substrate, verify_bundle, verify_log
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.checkpoints import Note
from engramgate.substrate.log.identity import workspace_key


def test_tenants_keep_their_names_and_the_first_key_verifies_all(store, acme, globex, tmp_path):
    engram, first = acme.write("shared", visibility="network-public").id, store.vkey
    store.export_bundle("acme", tmp_path / "old")
    held = [store.checkpoint("globex")]
    for _ in range(2):
        new = store.rotate_operator_key()
        globex.get(engram)
        globex.write("derived", parents=[engram])
        held.append(store.checkpoint("globex"))
    late = store.create_tenant("initech")
    assert store.vkey == first != new == store.current_vkey
    assert store.agent("acme", "ada", acme.key).qnft == acme.qnft and late.write("hello")
    assert verify_bundle(tmp_path / "old", first)
    for tenant in store.tenants():
        store.export_bundle(tenant, tmp_path / tenant)
        assert verify_bundle(tmp_path / tenant, first) and verify_bundle(tmp_path / tenant, new)
        assert (tmp_path / tenant / "operator.vkey").read_text().strip() == first
    for since in held:
        assert verify_bundle(tmp_path / "globex", first, since=since).history == "consistent"


def test_the_old_secret_is_gone_and_the_operators_facts_go_on(store, acme, signatory):
    store.store_operator_fact("embryo:a", "before")
    old = signatory(store).key
    store.rotate_operator_key()
    store.store_operator_fact("embryo:a", "after")
    assert acme.get_fact("embryo:a").text == "after"
    assert old._seed.hex() not in "".join(
        p.read_text() for p in store._home.key_file.parent.glob("operator.*")
    )
    with pytest.raises(Refused, match="revoked"):
        store.agent("(operator)", "operator", workspace_key(old))


def test_another_process_follows_the_rotation(store, acme):
    with (
        Substrate(store._home.key_file.parent, shared=True) as other,
        Substrate(store._home.key_file.parent, read_only=True) as reader,
    ):
        other.rotate_operator_key()
        store.create_tenant("late")
        for tenant in ("acme", "late"):
            checkpoint = reader.checkpoint(tenant)
            assert verify_log(store.export_log(tenant), store.vkey, checkpoint=checkpoint)


def test_a_thief_forks_before_the_rotation_and_shows_against_anything_later(store, acme, tmp_path):
    store.backup(tmp_path / "stolen")
    new = store.rotate_operator_key()
    with Substrate(tmp_path / "stolen") as thief:
        for is_rival in (False, True):
            if is_rival:
                thief.rotate_operator_key()
            thief.export_bundle("acme", forged := tmp_path / "forged")
            assert verify_bundle(forged, store.vkey)  # the stated limit
            assert verify_bundle(forged, new).rule == "succession"
            assert (
                "before a rotation"
                in verify_bundle(forged, store.vkey, since=store.checkpoint("acme")).reason
            )


def test_the_old_key_signs_nothing_after_the_rotation(store, acme, signatory):
    old = signatory(store)
    store.rotate_operator_key()
    leaves, text = [*store.export_log("acme")], Note.parse(store.checkpoint("acme")).text
    assert "latest key" in verify_log(leaves, store.vkey, checkpoint=old.sign_note(text)).reason
    said = json.loads(leaves[-1])["statement"]
    body = {"embedder": "x", "dimensions": 1, "done": True}
    statement = said | {"type": "reembedding", "n": 2, "key": old.key.public, "body": body}
    assert verify_log(extended(leaves, statement, old.key), store.vkey).rule == "key"


def extended(leaves, statement, key):
    link = {
        "chain_seq": len(leaves),
        "h_prev": sha256(b"\0" + leaves[-1]).hexdigest(),
        "time_ms": 0,
    }
    return [
        *leaves,
        canonical(link | {"statement": statement, "sig": key.sign_statement(statement)}),
    ]


def test_only_an_endorsed_key_succeeds_and_only_the_operators(store, acme):
    store.rotate_operator_key()
    *before, last = store.export_log("acme")
    said, usurper = json.loads(last)["statement"], Key.generate()
    [real] = said["body"]["successors"]
    unendorsed = said | {
        "key": usurper.public,
        "body": {"successors": [real | {"key": usurper.public}]},
    }
    assert verify_log(extended(before, unendorsed, usurper), store.vkey).rule == "succession"
    for_an_agent = unendorsed | {"actor_qnft_seed_hex": acme.qnft, "n": 3}
    assert verify_log(extended(before, for_an_agent, usurper), store.vkey).rule == "rights"


KILLED = """
import os, sys
from engramgate.substrate import Substrate
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.storage.keys import KeyRing
store = Substrate(sys.argv[1])
if sys.argv[2] == "before":
    Transaction.say = lambda *_: os._exit(0)
else:
    KeyRing.settle = lambda ring, calls=[]: os._exit(0) if calls else calls.append(1)
store.rotate_operator_key()
sys.exit(1)
"""


@pytest.mark.parametrize("moment", ["before", "after"])
@pytest.mark.once
def test_a_kill_around_the_commit_loses_no_key(store, acme, tmp_path, moment):
    store.close()
    subprocess.run([sys.executable, "-c", KILLED, store._home.key_file.parent, moment], check=True)
    with Substrate(store._home.key_file.parent, read_only=True) as reader:
        reader.backup(tmp_path / "backup")
    for folder in (store._home.key_file.parent, tmp_path / "backup"):
        with Substrate(folder) as opened:
            assert (opened.current_vkey != opened.vkey) == (moment == "after")
            assert verify_log(
                opened.export_log("acme"), store.vkey, checkpoint=opened.checkpoint("acme")
            )
        assert [path.name for path in folder.glob("operator.key*")] == ["operator.key"]


def test_an_old_key_file_is_refused(store, tmp_path):
    shutil.copy(store._home.key_file.parent / "operator.key", tmp_path / "old.key")
    store.rotate_operator_key()
    store.close()
    shutil.copy(tmp_path / "old.key", store._home.key_file.parent / "operator.key")
    with pytest.raises(StoreError, match="not the key that this store's logs name"):
        Substrate(store._home.key_file.parent)
