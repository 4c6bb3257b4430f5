"""Commands open a store beside others, in whatever state it is."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.substrate import MiniLMEmbedder, Substrate, verify_log

from .commands import A, B, ask, log, refusal, run


def test_the_environment_puts_the_index_on_a_server(chroma_server, monkeypatch):
    ask("write", "Cap the fees.", "--visibility", "world-public", *A)
    monkeypatch.setenv("ENGRAMGATE_INDEX_URL", chroma_server.url)
    assert [hit["text"] for hit in ask("search", "fees", *B)["hits"]] == ["Cap the fees."]
    chroma_server.kill()
    assert "cannot reach the Chroma server" in refusal("search", "fees", *B)
    monkeypatch.setenv("ENGRAMGATE_INDEX_TOKEN", "two\nlines")
    assert "token must be one line" in refusal("search", "fees", *B)


def test_commands_run_beside_a_writer():
    with Substrate("s") as store:
        assert verify_log(log().splitlines(), Path("s/operator.vkey").read_text().strip()).ok
        assert run("checkpoint", "a").stdout == store.checkpoint("a")
        assert ask("checkpoint", "a")["checkpoint"] == store.checkpoint("a")
        assert ask("tenants")["tenants"] == ["a", "b"]
        id = ask("write", "x", *A)["id"]
        assert store.load_agent("a.key").get(id).text == "x"
        assert "already open" in refusal("compact")


def test_a_store_looks_for_its_model_where_it_was_told():
    Substrate("m", embedder=MiniLMEmbedder("moved")).close()
    assert run("add-tenant", "a", "--new-key", "m.key", store="m").exit_code == 0
    assert "moved has no tokenizer.json" in refusal("write", "x", "--key", "m.key", store="m")


def sql(store, statement):
    with closing(sqlite3.connect(f"{store}/store.sqlite3", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_a_format_1_store_is_upgraded_only_by_a_command_that_logs(monkeypatch):
    shutil.copytree(Path(__file__).parents[2] / "substrate/fixtures/format-1", "old")
    for line in (
        "store tenants old/store",
        "store log old/store acme",
        "store checkpoint old/store acme",
        "store expire old/store --dry-run",
        "token add old/store --key old/ada.key",
        "token list old/store",
        "store backup old/store copy",
        "export old/store acme --out bundle",
        "patterns old/store",
    ):
        assert CliRunner().invoke(_app, line.split()).exit_code == 0, line
        assert sql("old/store", "PRAGMA user_version") == [(1,)], line
    assert sql("copy", "PRAGMA user_version") == [(1,)]
    monkeypatch.delattr("engramgate.substrate.storage.sqlite.folder.Folder.open_read_only")
    assert ask("search", "liability", "--key", "old/ada.key", store="old/store")["hits"]
    assert sql("old/store", "PRAGMA user_version") == [(4,)]


def test_a_writing_command_leaves_alone_what_is_no_finished_store():
    def refused():
        before = Path("s/store.sqlite3").read_bytes()
        said = refusal("add-tenant", "c", "--new-key", "c.key")
        assert Path("s/store.sqlite3").read_bytes() == before
        return said

    sql("s", "DELETE FROM settings")
    assert "has not finished" in refused()
    sql("s", "PRAGMA application_id = 7")
    assert "another program's" in refused()
    for content, cause in ((b"", "has not finished"), (b"words" * 100, "not a database")):
        Path("s/store.sqlite3").write_bytes(content)
        assert cause in refused()
