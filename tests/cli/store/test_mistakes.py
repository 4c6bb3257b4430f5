"""A mistake is refused with its cause and the next step."""

from pathlib import Path

import pytest

from .commands import A, ask, log, refusal, run


def test_a_wrong_path_or_model_makes_no_store():
    assert "not a store" in refusal("add-tenant", "c", "--new-key", "c.key", store="typo")
    assert "not a store" in refusal("search", "x", *A, store="typo")
    assert "has no tokenizer.json" in refusal("create", "--model", "nowhere", store="typo")
    assert "already a store" in refusal("create", "--embedder", "hashing")
    assert sorted(path.name for path in Path().iterdir()) == ["a.key", "b.key", "s"]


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


def test_a_mistake_says_what_to_do_next():
    ask("create", "--embedder", "hashing", store="other")
    ask("add-tenant", "a", "--new-key", "other.key", store="other")
    before = log()
    for arguments, advice in {
        ("log", "A"): "`engramgate store tenants` lists them",
        ("checkpoint", "nobody"): "`engramgate store tenants` lists them",
        ("list", "--key", "missing.key"): "--key takes a file that `store add-tenant`",
        ("list", "--key", "s/operator.vkey"): "--key takes a file that `store add-tenant`",
        ("list", "--key", "other.key"): "check that it is a key of this store",
        ("get", "3f2a", *A): "64 hex digits",
        ("promote", "3f2a", "--to", "world-public", *A): "64 hex digits",
        ("write", "x", "--parent", "3f2a", *A): "64 hex digits",
        ("store-fact", "k", "x", "--parent", "3f2a", *A): "64 hex digits",
        ("add-witness", "http://127.0.0.1", "--vkey", "a.key"): "give the public key instead",
    }.items():
        assert advice in refusal(*arguments), arguments
    assert "`engramgate store create`" in refusal("tenants", store="typo")
    assert log() == before


def test_a_forgotten_option_is_explained():
    result = run("write", "x")
    assert result.exit_code == 2
    assert "STORE TEXT --key FILE" in result.stderr
    assert "'--key'. The key file of the agent that acts." in result.stderr
