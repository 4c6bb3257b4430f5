import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.cli.store import writing
from engramgate.substrate import HashingEmbedder, MiniLMEmbedder, Origin, Substrate, verify_log
from engramgate.substrate.embedders import unit_vectors
from engramgate.substrate.operator.clock import Clock


def run(command, *arguments, store="s", stdin=None):
    return CliRunner().invoke(_app, ["store", command, store, *arguments], input=stdin)


def ask(*arguments, **options):
    result = run(*arguments, "--json", **options)
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


def refusal(*arguments, **options):
    result = run(*arguments, **options)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1), result.output
    return result.stderr


def log():
    return run("log", "a", "--json").stdout_bytes


A, B = ("--key", "a.key"), ("--key", "b.key")


@pytest.fixture(autouse=True)
def two_tenants(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ask("create", "--embedder", "hashing")
    for name in "ab":
        ask("add-tenant", name, "--new-key", f"{name}.key")


@pytest.mark.long
def test_the_walk_through_runs():
    page = (Path(__file__).parents[2] / "docs/store-cli.md").read_text()
    script = re.search(r"```sh\n(.*?)```", page, re.DOTALL)[1]
    script = f'engramgate() {{ "{sys.executable}" -m engramgate "$@"; }}\n{script}'
    done = subprocess.run(["sh", "-ec", script], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    assert "buyer of globex cited" in done.stdout
    assert re.search(r"  cited \w+  principal of acme", done.stdout)
    assert "two million" not in done.stdout
    assert "| Cite your sources." in done.stdout
    assert "not-a-real-token" not in done.stdout


def test_the_environment_puts_the_index_on_a_server(chroma_server, monkeypatch):
    ask("write", "Cap the fees.", "--visibility", "world-public", *A)
    monkeypatch.setenv("ENGRAMGATE_INDEX_URL", chroma_server.url)
    assert [hit["text"] for hit in ask("search", "fees", *B)["hits"]] == ["Cap the fees."]
    chroma_server.kill()
    assert "cannot reach the Chroma server" in refusal("search", "fees", *B)
    monkeypatch.setenv("ENGRAMGATE_INDEX_TOKEN", "two\nlines")
    assert "token must be one line" in refusal("search", "fees", *B)


def test_a_wrong_path_or_model_makes_no_store():
    assert "not a store" in refusal("add-tenant", "c", "--new-key", "c.key", store="typo")
    assert "not a store" in refusal("search", "x", *A, store="typo")
    assert "has no tokenizer.json" in refusal("create", "--model", "nowhere", store="typo")
    assert "already a store" in refusal("create", "--embedder", "hashing")
    assert sorted(path.name for path in Path().iterdir()) == ["a.key", "b.key", "s"]


def test_a_key_that_cannot_be_saved_is_never_logged():
    before, key = log(), Path("b.key").read_bytes()
    Path("a.key.new").mkdir()
    assert "exists" in refusal("rotate", *A)
    assert "exists" in refusal("add-agent", "x", *A, "--new-key", "b.key")
    assert "cannot write" in refusal("add-agent", "x", *A, "--new-key", "no/x.key")
    assert "cannot write" in refusal("add-tenant", "c", "--new-key", "no/c.key")
    assert "already" in refusal("add-tenant", "a", "--new-key", "c.key")
    assert (log(), Path("b.key").read_bytes()) == (before, key)
    assert ask("tenants")["tenants"] == ["a", "b"]
    assert not Path("c.key").exists()


def test_a_key_is_rotated_revoked_and_replaced():
    ask("add-agent", "x", *A, "--new-key", "x.key")
    Path("old.key").write_bytes(Path("x.key").read_bytes())
    ask("rotate", "--key", "x.key")
    assert Path("x.key").stat().st_mode & 0o777 == 0o600
    assert "revoked" in refusal("search", "q", "--key", "old.key")
    assert ask("search", "q", "--key", "x.key")["hits"] == []
    ask("revoke", "x", *A)
    assert "revoked" in refusal("search", "q", "--key", "x.key")
    assert "--replace" in refusal("add-agent", "x", *A, "--new-key", "y.key")
    ask("add-agent", "x", *A, "--new-key", "y.key", "--replace")
    assert ask("search", "q", "--key", "y.key")["hits"] == []
    assert re.search(r"rotation +x changed its key\n", run("log", "a").stdout)


def test_a_rotation_that_breaks_off_keeps_the_new_key(monkeypatch):
    replace = Path.replace

    def interrupted(path, target):
        if path.suffix == ".new":
            raise KeyboardInterrupt
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", interrupted)
    assert run("rotate", *A).exit_code == 130
    assert "a.key.new" in refusal("citations", *A)
    assert ask("citations", "--key", "a.key.new")["citations"] == []


def test_an_engram_is_shared_withdrawn_and_erased():
    text = "red \x1b[31m\u202e\nforged heading"
    id = ask("write", text, *A)["id"]
    ask("opt-in", *A)
    assert "use promote" in refusal("demote", id, "--to", "world-public", *A)
    refusal("get", id, *B)
    ask("promote", id, "--to", "network-public", *A)
    assert ask("get", id, *B)["text"] == text
    assert "  | red <U+001B>[31m<U+202E>\n  | forged" in run("search", "red", *B).stdout
    child = ask("write", "more", "--parent", id, *B)["id"]
    assert ask("lineage", child, *B)["edges"] == [{"from": child, "to": id, "kind": "cited"}]
    ask("opt-out", *A)
    refusal("get", id, *B)
    ask("demote", id, *A)
    assert ask("get", id, *A)["visibility"] == "private"
    ask("erase", id, *A)
    refusal("get", id, *A)


def test_an_import_says_what_went_in(monkeypatch):
    theirs = "The carrier pays for every pallet that arrives more than two days after the due date."
    ask("get", ask("write", theirs, "--visibility", "world-public", *B)["id"], *A)
    Path("t.csv").write_text(f"Title\n\nn;BODY\n1;one\n2;two\n3;\n4;three\n5;{theirs}\n")
    command, before = ("import", "t.csv", "--text-column", "body", *A), log()
    assert "nothing was imported: the text at line 8 of t.csv copies" in refusal(*command)
    assert log() == before
    monkeypatch.setattr(writing, "BATCH", 2)
    assert "texts 1 to 2 were imported (resume with --skip 2): the text at line 8" in refusal(
        *command
    )
    assert "line 8 of" in refusal(*command, "--skip", "2")
    Path("t.csv").write_text(Path("t.csv").read_text().replace(theirs, "four"))
    assert ask(*command, "--skip", "2")["rows_without_text"] == 1
    texts = sorted(hit["text"] for hit in ask("search", "q", *A)["hits"])
    assert texts == [theirs, "four", "one", "three", "two"]


def test_an_import_says_that_a_tenant_column_is_not_used():
    Path("t.csv").write_text("Tenant ID,text\nb,Café\n", encoding="cp1252")
    assert "--encoding cp1252" in refusal("import", "t.csv", *A)
    result = run("import", "t.csv", "--encoding", "cp1252", *A)
    assert result.stderr == (
        "engramgate: the column 'Tenant ID' of t.csv is not used: "
        "every text goes to the key's tenant, 'a'\n"
    )
    assert [hit["text"] for hit in ask("search", "q", *A)["hits"]] == ["Café"]
    Path("t.csv").write_text("tenant satisfaction,text\nhigh,Tea\n")
    assert run("import", "t.csv", *A).stderr == ""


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


def files_hold(text):
    return any(text.encode() in p.read_bytes() for p in Path("s").rglob("*") if p.is_file())


def test_a_fact_is_superseded_listed_and_deleted():
    ask("store-fact", "sprint:goal", "first aim", *A)
    ask("store-fact", "sprint:goal", "second aim", "--layer", "L1", "--source", "call", *A)
    ask("store-fact", "odd\x1b\nkey", "other", *A)
    fact = ask("get-fact", "sprint:goal", *A)
    assert (fact["text"], fact["layer"], fact["source"]) == ("second aim", "L1", "call")
    history = ask("get-fact", "sprint:goal", "--history", *A)["hits"]
    assert [hit["text"] for hit in history] == ["second aim", "first aim"]
    assert [hit["key"] for hit in ask("facts", "sprint:", *A)["hits"]] == ["sprint:goal"]
    listed = run("facts", "--limit", "1", *A).stdout
    assert "fact odd<U+001B><U+000A>key" in listed
    assert "may be more" in listed
    assert "no such fact" in refusal("get-fact", "sprint:goal", *B)
    ask("delete-fact", "sprint:goal", *A)
    assert "no such fact" in refusal("get-fact", "sprint:goal", "--history", *A)
    assert not files_hold("first aim")


def test_a_secret_comes_from_stdin_and_only_by_its_key():
    ask("store-fact", "secrets:db", *A, stdin="pä55\nword\r\n")
    ask("store-fact", "quiet", "hush", "--no-read", *A)
    assert ask("get-fact", "secrets:db", *A)["text"] == "pä55\nword"
    assert ask("facts", *A)["hits"] == ask("search", "word hush", *A)["hits"] == []


@pytest.mark.parametrize(
    ("arguments", "stdin", "cause"),
    [
        (("store-fact", "k", *A), "\n", "no text"),
        (("store-fact", "k", *A), b"\xff", "not UTF-8"),
        (("store-fact", "k", *A), b"x" * 1_000_003, "250,000 characters"),
        (("store-fact", "k", "t"), None, "--key FILE or --operator"),
        (("delete-fact", "k", "--operator", *A), None, "--key FILE or --operator"),
        (("store-fact", "k", "t", "--operator"), None, "start with embryo:"),
        (("store-fact", "embryo:k", "t", "--operator", "--no-read"), None, "every tenant reads"),
        (("store-fact", "embryo:k", "t", *A), None, "only the operator"),
        (("store-fact", "Secrets:k", "t", *A), None, "looks like 'secrets'"),
        (("store-fact", "embryo:k", "t", "--operator", "--tag", "x"), None, "every tenant reads"),
        (("name-keeper", "nobody", *A), None, "no agent named"),
        (("hold", "sprint:goal", *A), None, "not an engram's id"),
        (("release", "0" * 64, *A), None, "no engram"),
        (("retention", "private", *A), None, "--days N or --off"),
        (("retention", "private", "--days", "0", "--off", *A), None, "--days N or --off"),
        (("erase-tenant", "b", *A), None, "a key of 'a', not 'b'"),
        (("migrate", "--embedder", "minilm", "--model", "nowhere"), None, "no tokenizer.json"),
        (("backup", "."), None, "not empty"),
        (("backup", "s/copy"), None, "inside the store"),
        (("backup", "a.key"), None, "cannot back up"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mistake_is_named_and_changes_nothing(arguments, stdin, cause):
    before = log()
    assert cause in refusal(*arguments, stdin=stdin)
    assert (log(), ask("tenants")["tenants"]) == (before, ["a", "b"])


def test_an_agent_wakes_to_the_operators_facts_and_the_keepers():
    keeper = ("--key", "x.key")
    ask("add-agent", "x", *A, "--new-key", "x.key")
    refusal("store-fact", "conventions:dates", "ISO", *keeper)
    ask("name-keeper", "x", *A)
    ask("store-fact", "conventions:dates", "ISO", *keeper)
    ask("store-fact", "embryo:purpose", "Help", "--operator")
    ask("store-fact", "comms:x:today:hi", "Hello", *A)
    awake = ask("wake", *keeper)
    layers = awake["context"]["layers"]
    texts = [hit["text"] for hit in layers["L0"] + layers["L1"] + awake["messages"]]
    assert texts == ["Help", "ISO", "Hello"]
    assert "2 did not fit" in run("wake", "--budget", "0", *keeper).stdout
    ask("store-fact", "sprint:goal", "Ship", *A)
    assert run("wake", *keeper).stdout.count("| Ship") == 1
    ask("delete-fact", "embryo:purpose", "--operator")
    assert ask("wake", *B)["context"]["layers"]["L0"] == []


def test_what_is_due_expires_unless_it_is_held():
    with Substrate("s", clock=lambda: 0) as store:
        due, held = (r.id for r in store.load_agent("a.key").write_many(["overdue", "disputed"]))
    ask("write", "recent", *A)
    ask("retention", "private", "--days", "30", *A)
    ask("hold", held, *A)
    assert ask("holds", *A)["holds"] == [held]
    assert ask("policies", *A)["retention_days"] == {"private": 30}
    assert "opted out.\nRetention: erase private engrams after 30" in run("policies", *A).stdout
    before = log()
    assert run("expire", "--dry-run").stdout == f"Would erase 1 engram of a:\n  {due}\n"
    assert log() == before
    assert ask("expire")["due"] == {"a": [due]}
    assert not files_hold("overdue")
    assert "held" in refusal("erase-tenant", "a", *A)
    ask("release", held, *A)
    assert ask("expire", "--dry-run")["due"] == {"a": [held]}
    ask("retention", "private", "--off", *A)
    assert run("expire").stdout == "Nothing is due.\n"


def test_a_tenant_is_erased_and_its_backup_is_not():
    id = ask("write", "the merger", *A)["id"]
    ask("write", "theirs", *B)
    ask("backup", "copy")
    ask("erase-tenant", "a", *A)
    vector = unit_vectors(HashingEmbedder(), ["the merger"]).tobytes()
    ask("compact")
    assert not files_hold("the merger")
    assert vector not in Path("s/store.sqlite3").read_bytes()
    assert vector in Path("copy/store.sqlite3").read_bytes()
    assert ask("search", "q", *B)["hits"][0]["text"] == "theirs"
    assert ask("get", id, *A, store="copy")["text"] == "the merger"
    assert Path("copy/operator.vkey").read_text() == Path("s/operator.vkey").read_text()


def test_an_interrupted_migration_resumes(monkeypatch):
    with Substrate("s") as store:
        store.migrate_embedder(HashingEmbedder(64))
        store.load_agent("a.key").write_many([f"note {n}" for n in range(300)])
    embed, batches = HashingEmbedder.embed, []

    def interrupted_once(embedder, texts):
        if len(texts) > 1:
            batches.append(len(texts))
            if batches == [256, 44]:
                raise KeyboardInterrupt
        return embed(embedder, texts)

    monkeypatch.setattr(HashingEmbedder, "embed", interrupted_once)
    stopped = run("migrate", "--embedder", "hashing")
    assert (stopped.exit_code, "again to resume" in stopped.stderr) == (130, True)
    assert ask("search", "note 299", *A)["hits"][0]["text"] == "note 299"
    assert ask("migrate", "--embedder", "hashing")["moved"]
    assert batches == [256, 44, 44]
    assert not ask("migrate", "--embedder", "hashing")["moved"]
    assert ask("search", "note 299", *A)["hits"][0]["text"] == "note 299"


def test_a_new_version_keeps_its_readers_until_others_are_named():
    ask("add-agent", "x", *A, "--new-key", "x.key")
    member = ("--key", "x.key")
    ask("store-fact", "pay", "170k", "--role", "hr", "--no-read", *A)
    ask("store-fact", "pay", "175k", *A)
    assert "no such fact" in refusal("get-fact", "pay", *member)
    assert ask("get-fact", "pay", *A)["no_read"]
    assert "not both" in refusal("store-fact", "pay", "1", "--role", "hr", "--all-roles", *A)
    ask("store-fact", "pay", "180k", "--all-roles", "--searchable", *A)
    assert [hit["text"] for hit in ask("facts", *member)["hits"]] == ["180k"]
    ask("store-fact", "pay", "185k", "--visibility", "private", *A)
    ask("store-fact", "pay", "190k", *A)
    assert "no such fact" in refusal("get-fact", "pay", *member)


def test_what_is_written_with_tags_is_searched_listed_and_erased():
    theirs = ask("write", "fee cap", "--visibility", "world-public", *B)["id"]
    Path("t.txt").write_text("lunch\n")
    ask("write", "fee cap terms", "--tag", "legal", "--tag", "new", "--source", "call", *A)
    ask("store-fact", "k", "fee", "--tag", "legal", *A)
    ask("import", "t.txt", "--tag", "legal", *A)

    def texts(*narrowing):
        return [hit["text"] for hit in ask("search", "fee cap", *narrowing, *A)["hits"]]

    assert texts("--own-tenant") == texts("--tag", "legal") == ["fee cap terms", "fee", "lunch"]
    assert texts("--tag", "legal", "--tag", "new") == ["fee cap terms"]
    assert texts("--min-score", "0.9") == ["fee cap"]
    with Substrate("s") as store:
        (step := store.load_agent("a.key").step("a doubt")).get(theirs)
    assert ask("citations", *B)["citations"] == []
    assert f"principal of a retrieved {theirs}" in run("citations", "--retrievals", *B).stdout
    ask("erase", step.id, *(hit["id"] for hit in ask("list", *A)["hits"]), *A)
    assert not any(map(files_hold, ("a doubt", "lunch", "terms")))


@pytest.mark.parametrize("command", ["write", "store-fact k", "import"])
def test_a_refused_copy_goes_in_as_independent_and_is_noted(command):
    text = "The carrier pays for every pallet that arrives more than two days after the due date."
    ask("get", original := ask("write", text, "--visibility", "world-public", *B)["id"], *A)
    Path("t.txt").write_text(text)
    arguments = (*command.split(), "t.txt" if command == "import" else text, *A)
    said = refusal(*arguments)
    assert "--independent" in said and f"--parent {original}" in said
    ask(*arguments, "--independent")
    (note,) = ask("resemblances", *A)["resemblances"]
    assert note["originals"] == [original]
    assert f"  resembles {original}" in run("resemblances", *A).stdout


@pytest.mark.parametrize("content", [b"one\rtwo\r\0", b"one\rtwo\r\xff", b"one\r\ntwo\n\xff"])
def test_an_import_names_the_line_that_is_not_text(content):
    Path("t.txt").write_bytes(content)
    assert "line 3 " in refusal("import", "t.txt", *A)


@pytest.mark.parametrize(
    ("time_ms", "shown"),
    [(-1, "1969-12-31T23:59:59Z"), (-(10**15), f"{-(10**15)} ms"), (10**18, f"{10**18} ms")],
)
def test_whatever_a_store_holds_is_shown(monkeypatch, time_ms, shown):
    with monkeypatch.context() as patch, Substrate("s") as store:
        patch.setattr(Clock, "now_ms", lambda _: time_ms)  # format 1 took any clock
        a, b = store.load_agent("a.key"), store.load_agent("b.key")
        origin = Origin(observed_ms=2**53 - 1, metadata={"n": 1.7e18})
        b.get(id := a.store_fact("k", "t", visibility="world-public", origin=origin).id)
        b.write("more", parents=[id])
        store.export_bundle("a", "bundle")
    for command in (("log", "a"), ("get-fact", "k", *A), ("citations", *A)):
        assert shown in run(*command).stdout
    assert ask("search", "t", *B)["hits"][0]["origin"]["metadata"] == {"n": 1.7e18}
    audit = CliRunner().invoke(_app, ["audit", "bundle", "--key", "s/operator.vkey", "--out", "o"])
    assert audit.exit_code == 0
    assert f" to {shown.partition('T')[0]} " in Path("o/report.html").read_text()


def sql(store, statement):
    with closing(sqlite3.connect(f"{store}/store.sqlite3", isolation_level=None)) as db:
        return db.execute(statement).fetchall()


def test_a_format_1_store_is_upgraded_only_by_a_command_that_logs(monkeypatch):
    shutil.copytree(Path(__file__).parents[1] / "substrate/fixtures/format-1", "old")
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
