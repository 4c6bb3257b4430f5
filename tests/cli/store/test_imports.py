"""A file's texts go in by batches."""

from pathlib import Path

import pytest

from engramgate.cli.store import writing

from .commands import A, B, ask, log, refusal, run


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


@pytest.mark.parametrize("content", [b"one\rtwo\r\0", b"one\rtwo\r\xff", b"one\r\ntwo\n\xff"])
def test_an_import_names_the_line_that_is_not_text(content):
    Path("t.txt").write_bytes(content)
    assert "line 3 " in refusal("import", "t.txt", *A)
