"""Retention, erasure of a tenant, backups and a change of embedder."""

from pathlib import Path

from engramgate.substrate import HashingEmbedder, Substrate
from engramgate.substrate.embedders import unit_vectors

from .commands import A, B, ask, files_hold, log, refusal, run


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
