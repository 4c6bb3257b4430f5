import logging
import os
import traceback
from pathlib import Path

import psycopg
import pytest

from engramgate import EngramgateError, InputError
from engramgate.substrate import HashingEmbedder, Key, StoreError, Substrate, verify_log
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.storage.postgres import compaction, schema
from engramgate.substrate.storage.sqlite import schema as sqlite_schema
from engramgate.substrate.storage.tables import tables

pytestmark = pytest.mark.long


@pytest.fixture
def database(postgres, postgres_server):
    """Makes a database, and gives its URL and a connection that may do anything there."""

    def make(options="OWNER app"):
        name = f"db_{Key.generate().public[:8]}"
        with postgres_server.admin() as admin:
            admin.execute(f"CREATE DATABASE {name} TEMPLATE template0 {options}")
        dsn = postgres_server.dsn
        admin = psycopg.connect(dsn, dbname=name, user="postgres", autocommit=True)
        return postgres.url_of(dsn, dbname=name), admin

    return make


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        ("postgresql://app:hunter2@{at}/postgres", "password authentication failed"),
        (" POSTGRES://app:hunter2@{at}/postgres\n", "password authentication failed"),
        ("postgresql+psycopg://app:hunter2@{at}/postgres", "password authentication failed"),
        ("postgresql://{at}/postgres?user=app&password=hunter2", "password authentication failed"),
        ("postgresql://{at}/postgres?user=app&pass%77ord=hunter2", "authentication failed"),
        ("postgresql://{at}/postgres?user=app&password=a&hunter2", "cannot read"),
        ("postgresql://app:a@hunter2@{at}/postgres", "%40"),
        ("postgresql://app:hunter2/a@{at}/postgres", "%2F"),
        ("postgresql://app:hunter2%zz@{at}/postgres", "cannot read"),
        ("postgresql://app:hunter2", "no number"),
        ('"postgresql://app:hunter2@{at}/postgres"', "a folder, or a URL"),
        ("app:hunter2@{at}/postgres", "a folder, or a URL"),
        ("mysql://app:hunter2@{at}/db", "a folder, or a URL"),
        ("host=127.0.0.1 password=hunter2", "a folder, or a URL"),
        (Path("postgresql://app:hunter2@host/db"), "not a Path"),
    ],
)
def test_no_password_is_repeated(postgres_server, tmp_path, monkeypatch, caplog, wrong, cause):
    monkeypatch.chdir(tmp_path)
    caplog.set_level(logging.DEBUG)
    if isinstance(wrong, str):
        wrong = wrong.format(at=f"127.0.0.1:{postgres_server.port}")
    with pytest.raises(EngramgateError, match=cause) as error:
        Substrate(wrong, operator_key="op.key")
    assert "hunter2" not in "".join(traceback.format_exception(error.value)) + caplog.text
    assert not any(tmp_path.iterdir())


def test_the_operators_key_is_in_its_file_alone(host, url, tmp_path, postgres_server):
    with pytest.raises(InputError, match="operator_key=FILE"):
        Substrate(url)
    store = host()
    store.create_tenant("acme").save_key(tmp_path / "acme.key")
    secrets = [KeyFile.load(tmp_path / "op.key").key._seed]
    store.rotate_operator_key()
    secrets.append(KeyFile.load(tmp_path / "op.key").key._seed)
    stored = b"".join(map(Path.read_bytes, postgres_server.files_of(store._db._schema)))
    assert store._keys.identity.encode() in stored
    assert not any(form in stored for each in secrets for form in (each, each.hex().encode()))
    with pytest.raises(InputError, match="cannot read the key file"):
        host(operator_key=tmp_path / "missing.key")
    with pytest.raises(StoreError, match="not the key"):
        host(operator_key=tmp_path / "acme.key")


def test_a_host_with_the_old_key_serves_on_and_says_what_it_lacks(world, host, tmp_path):
    (old := tmp_path / "old.key").write_bytes((tmp_path / "op.key").read_bytes())
    behind = host(operator_key=old)
    world.here.rotate_operator_key()
    globex = behind.agent("globex", "principal", world.globex.key)
    globex.write("built on it", parents=[world.insight[world.acme]])
    with pytest.raises(StoreError, match="copy its key file here"):
        behind.checkpoint("acme")
    old.write_bytes((tmp_path / "op.key").read_bytes())
    assert behind.peers.deliver() == [] and len(world.acme.cited_by()) == 1
    assert verify_log(behind.export_log("acme"), behind.vkey, checkpoint=behind.checkpoint("acme"))


def test_a_key_that_two_stores_have_is_not_rotated_away(host, new_url, tmp_path):
    staging, production = host(url := new_url()), host(new_url())
    with pytest.raises(InputError, match="founded several stores"):
        staging.rotate_operator_key()
    (own := tmp_path / "own.key").write_bytes((tmp_path / "op.key").read_bytes())
    assert host(url, operator_key=own).rotate_operator_key() != production.current_vkey


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_is_told_to_open_its_own(world):
    if not (child := os.fork()):
        try:
            world.acme.search("knows")
        except StoreError as error:
            world.here.close()
            os._exit(0 if "before a fork" in str(error) else 1)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == 0 and world.acme.search("knows")


def test_it_keeps_clear_of_the_users_tables(database, host):
    url, admin = database()
    with admin:
        admin.execute("CREATE TABLE logs (mine int)")
        with pytest.raises(StoreError, match="is not a store"):
            host(url, read_only=True)
        host(url).create_tenant("acme")
        assert admin.execute("SELECT name FROM engramgate.logs").fetchall() == [("acme",)]


def test_a_role_that_may_make_no_schema_uses_its_usual_one(database, host):
    url, admin = database("")
    with admin:
        with pytest.raises(StoreError, match=r"permission denied.*an empty schema"):
            host(url)
        admin.execute("GRANT CREATE ON SCHEMA public TO app; CREATE TABLE logs (mine int)")
        with pytest.raises(StoreError, match='"logs" already exists'):
            host(url)
        admin.execute("DROP TABLE logs")
        host(url).create_tenant("acme")
        assert host(url, read_only=True).tenants() == ["acme"]


def test_another_encoding_or_a_newer_format_is_refused(database, host):
    url, admin = database("OWNER app ENCODING 'LATIN1'")
    with admin, pytest.raises(StoreError, match="encoding LATIN1"):
        host(url)
    with (db := host()._db).transaction():
        db.run("UPDATE engramgate_format SET version = 99")
    for options in ({}, {"read_only": True}):
        with pytest.raises(StoreError, match="format 99"):
            host(**options)


def test_commits_are_durable_whatever_the_database_says(database, host):
    url, admin = database()
    with admin:
        admin.execute(f"ALTER DATABASE {admin.info.dbname} SET synchronous_commit = off")
    with (db := host(url)._db).transaction():
        assert db.one("SELECT current_setting('synchronous_commit')") == "on"


def test_both_databases_have_the_same_tables(host):
    assert schema.VERSION == sqlite_schema.VERSION
    sql = """SELECT table_name, array_agg(column_name::text ORDER BY ordinal_position)
             FROM information_schema.columns WHERE table_schema = current_schema() GROUP BY 1"""
    with (db := host()._db).transaction():
        found = dict(db.run(sql))
    del found["engramgate_format"], found["tokens"]
    assert found == {table.name: [*table.columns] for table in tables()}


def test_a_nul_is_kept_or_not_found_as_on_sqlite(host):
    acme = host().create_tenant("acme")
    assert acme.get(acme.write("a\0b").id).text == "a\0b"
    assert acme.get("a\0b") is None and acme.get("a\\u0000") is None
    long = [f"{n} {Key.generate().public}" for n in range(60)]  # too long for an index
    assert acme.write("for some", visibility="tenant-shared", roles=long)


def test_compaction_names_what_holds_erased_rows(world, postgres_server, monkeypatch):
    def is_stored():
        files = postgres_server.files_of(world.here._db._schema)
        return any(b"zebra" in file.read_bytes() for file in files)

    monkeypatch.setattr(compaction, "PATIENCE_S", 0.3)
    doomed = world.acme.write("zebra").id
    with postgres_server.admin() as report:
        report.execute(f"ANALYZE {world.here._db._schema}.contents")
        report.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        world.acme.erase(doomed)
        with pytest.raises(StoreError, match=f"process {report.info.backend_pid}"):
            world.here.compact()
        assert is_stored()
    monkeypatch.undo()
    world.here.compact()
    assert not is_stored() and len(world.globex.search("knows")) == 2


def test_another_host_writes_while_the_embedder_changes(world):
    world.acme.write_many([f"note {n}" for n in range(300)])
    late = []

    def meanwhile(done, total):
        if len(late) < 2:
            late.append(world.globex.write(f"zebra {done}").id)
            with pytest.raises(StoreError, match="already being moved"):
                world.there.migrate_embedder(HashingEmbedder(8))

    world.here.migrate_embedder(HashingEmbedder(64), progress=meanwhile)
    assert {hit.id for hit in world.globex.search("zebra", 2)} == set(late)
