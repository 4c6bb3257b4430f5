import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.server.tokens import tokens_of
from engramgate.substrate import HashingEmbedder, StoreError, Substrate, verify_bundle
from engramgate.substrate.storage import moving, tables
from engramgate.substrate.storage.homes import home_of

pytestmark = pytest.mark.long

FIXTURES = Path(__file__).parents[1] / "substrate/fixtures"


def run(*arguments, status=0):
    result = CliRunner().invoke(_app, [*map(str, arguments)])
    assert result.exit_code == status, result.output
    return result.stdout + result.stderr


def copied(name, tmp_path):
    home = shutil.copytree(FIXTURES / name, tmp_path / name)
    expected = json.loads((home / "expected.json").read_text())
    return SimpleNamespace(home=home, store=home / "store", **expected)


@pytest.mark.parametrize("name", ["format-1-history", "format-2", "format-3", "format-4"])
@pytest.mark.parametrize("back_to", ["store", "elsewhere"])
def test_there_and_back_nothing_changes(tmp_path, url, host, name, back_to):
    kept, key = copied(name, tmp_path), ("--operator-key", tmp_path / "op.key")
    with Substrate(kept.store) as before:
        before.export_bundle("globex", tmp_path / "before", open_all=True)
        held = {tenant: before.checkpoint(tenant) for tenant in before.tenants()}
        secret = run("token", "add", kept.store, "--key", kept.home / "gil.key").split()[0]
        run("store", "move", kept.store, url, *key)
        with pytest.raises(StoreError, match=r"was moved to postgresql://app:\*\*\*@"):
            before.search_world("anything")
    store = host(embedder=None)
    assert held == {tenant: store.checkpoint(tenant) for tenant in store.tenants()}
    store.export_bundle("globex", tmp_path / "after", open_all=True)
    for file in (tmp_path / "before").iterdir():
        assert file.read_bytes() == (tmp_path / "after" / file.name).read_bytes()
    gil = tokens_of(store).agent(store, tokens_of(store).find(secret))
    written = gil.write("zebra").id
    store.create_tenant("new").write("takes a row of its own")
    store.rotate_operator_key()

    run("store", "move", url, back := kept.home / back_to, *key)
    with pytest.raises(StoreError, match="was moved to"):
        gil.write("too late")
    run("export", url, "globex", "--out", tmp_path / "left", *key)
    with Substrate(back) as store:
        gil = tokens_of(store).agent(store, tokens_of(store).find(secret))
        assert gil.search("zebra")[0].id == written
        store.export_bundle("globex", tmp_path / "back")
    peers = [kept.peer_vkey] if hasattr(kept, "peer_vkey") else []
    assert verify_bundle(tmp_path / "back", kept.vkey, since=held["globex"], peer_keys=peers)


class Killed(BaseException):
    pass


def is_open(place, key):
    try:
        home_of(place, key).check_is_store()
        Substrate(place, operator_key=key).close()
    except StoreError:
        return False
    return True


@pytest.mark.parametrize("direction", ["there", "back"])
@pytest.mark.parametrize("moment", ["arriving", "leaving", 0.2, 0.7, "left", "arrived"])
def test_it_resumes_and_never_leaves_two_open(tmp_path, url, monkeypatch, direction, moment):
    kept, key = copied("format-2", tmp_path), tmp_path / "op.key"
    source, target = (kept.store, None), (url, key)
    if direction == "back":
        run("store", "move", kept.store, url, "--operator-key", key)
        source, target = target, (tmp_path / "new", None)
    monkeypatch.setattr(tables, "_PAGE", 4)
    added, insert = [], tables.Table.insert.fget
    monkeypatch.setattr(tables.Table, "insert", property(lambda t: added.append(t) or insert(t)))

    def enter(db, state, stage, closed, real=moving._enter):
        real(db, state, stage, closed)
        if stage == moment:
            raise Killed

    def progress(done, total):
        if isinstance(moment, float) and done > moment * total:
            raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(moving, "_enter", enter)
        moving.move(home_of(*source), home_of(*target), progress, lambda *_: None)
    assert not is_open(*target) and is_open(*source) == (moment in ("arriving", "leaving"))
    run("store", "move", source[0], target[0], "--operator-key", key)
    assert not is_open(*source)
    with Substrate(target[0], operator_key=target[1]) as store:
        assert {tenant: store.checkpoint(tenant) for tenant in kept.checkpoints} == kept.checkpoints
        entries = sum(1 for tenant in store.tenants() for _ in store.export_log(tenant))
    assert sum(table.name == "entries" for table in added) == entries  # none was copied twice


def test_a_move_that_broke_off_can_be_abandoned(tmp_path, url, monkeypatch):
    kept, key = copied("format-2", tmp_path), ("--operator-key", tmp_path / "op.key")
    with monkeypatch.context() as patch:
        patch.setattr(moving, "_copy_table", lambda *_: None)
        assert "differs" in run("store", "move", kept.store, url, *key, status=2)
    search = ("store", "search", kept.store, "cap", "--key", kept.home / "gil.key")
    assert "--abandon" in run(*search, status=2)
    assert "has not finished" in run("store", "tenants", url, *key, status=2)
    run("store", "move", kept.store, "--abandon")
    run(*search)
    for _ in range(2):
        run("store", "move", kept.store, url, *key)
    assert "no move to abandon" in run("store", "move", kept.store, "--abandon", status=2)
    assert "was moved to" in run("token", "revoke", kept.store, "abc", status=2)
    run("store", "move", kept.store, "--reopen")
    run(*search)


def test_no_store_or_key_is_overwritten(tmp_path, url, host, new_url):
    kept, other = copied("format-2", tmp_path), host()
    other.create_tenant("theirs")
    move = ("store", "move", kept.store)
    assert "already a store" in run(*move, url, "--operator-key", tmp_path / "new.key", status=2)
    assert "already a store" in run(*move, kept.store, status=2)
    key = ("--operator-key", tmp_path / "op.key")
    assert "not this store's key" in run(*move, new_url(), *key, status=2)
    nowhere = ("--operator-key", tmp_path / "no/such.key")
    assert "cannot write the key file" in run(*move, new_url(), *nowhere, status=2)
    assert "--operator-key" in run(*move, new_url(), status=2)
    assert other.checkpoint("theirs")
    with Substrate(kept.store, embedder=None) as store:
        assert store.create_tenant("still open")


def test_a_backup_is_a_folder_that_can_move_in_again(world, tmp_path, new_url):
    world.here.backup(tmp_path / "backup")
    held, key = world.here.checkpoint("acme"), tmp_path / "restored.key"
    run("store", "move", tmp_path / "backup", url := new_url(), "--operator-key", key)
    with Substrate(url, operator_key=key, embedder=HashingEmbedder(32)) as store:
        assert store.checkpoint("acme") == held
        assert len(store.agent("acme", "principal", world.acme.key).search("knows")) == 2


def test_a_url_is_text_in_a_text_and_has_no_password_in_an_error(tmp_path, monkeypatch):
    kept, url = copied("format-2", tmp_path), "postgresql://app:hunter2@db/prod"
    monkeypatch.chdir(tmp_path)
    key = ("--key", kept.home / "gil.key")
    run("store", "store-fact", kept.store, "database", url, *key)
    assert url in run("store", "get-fact", kept.store, "database", *key)
    for misplaced in (("store", "tenants", "a", url), ("store", "backup", kept.store, url), (url,)):
        assert "hunter2" not in run(*misplaced, status=2)
