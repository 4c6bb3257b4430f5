"""Agents' keys are saved, rotated, revoked and replaced."""

import re
from pathlib import Path

from .commands import A, ask, log, refusal, run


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
