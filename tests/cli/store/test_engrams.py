"""Engrams are written, shared, found and shown."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.substrate import Origin, Substrate
from engramgate.substrate.operator.clock import Clock

from .commands import A, B, ask, files_hold, refusal, run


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
