import json
import shutil
import signal
import subprocess
import sys

import pytest
from mcp.client.oauth import BearerAuth
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.server.tokens import Tokens
from engramgate.substrate.storage.sqlite import backup

# Dies with every file in the draft, just before that is put in place.
KILLED = """
import os, pathlib
from engramgate.cli import main
pathlib.Path.replace = lambda *_: os.kill(os.getpid(), 9)
main()
"""


def run(*arguments):
    result = CliRunner().invoke(_app, [*map(str, arguments), "--json"])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def test_tokens_work_on_a_backup_of_a_backup_with_the_originals_gone(team, connect, serve):
    home, live = team.folder, [team.token(agent) for agent in (team.bob, team.bob, team.gil)]
    revoked = team.token(team.ada)
    Tokens(team.path).revoke(Tokens(team.path).find(revoked).id)
    team.bob.store_fact("plan", "ship")
    told, warnings = run("store", "backup", team.path, home / "first")
    assert (told["tokens"], len(told["key_files"]), warnings) == (3, 2, "")
    own = ["operator.key", "operator.vkey", "store.sqlite3", "tokens.json"]
    assert names(home / "first") == told["key_files"] + own
    assert all(path.stat().st_mode & 0o077 == 0 for path in home.glob("first/*"))

    team.store.close()
    shutil.rmtree(team.path)
    for key in home.glob("*.key"):
        key.unlink()
    run("store", "backup", home / "first", home / "second")
    shutil.rmtree(home / "first")
    restored = (home / "second").rename(home / "restored")
    with serve(restored) as url:
        hits = [connect(url, auth=BearerAuth(t))("get_fact", key="plan")["hit"] for t in live]
    assert [hit and hit["text"] for hit in hits] == ["ship", "ship", None]
    assert Tokens(restored).find(revoked) is None
    listed = run("token", "list", restored)[0]["tokens"]
    assert {each["key_file"] for each in listed} == set(map(str, restored.glob("agent-*.key")))


def test_a_token_revoked_while_the_database_is_copied_stays_revoked(team, monkeypatch):
    tokens, copy = Tokens(team.path), backup._copy
    id = tokens.find(team.token(team.bob)).id
    monkeypatch.setattr(backup, "_copy", lambda *asked: (copy(*asked), tokens.revoke(id)))
    assert run("store", "backup", team.path, team.folder / "copy")[0]["tokens"] == 0


@pytest.mark.parametrize(
    ("fault", "warning"),
    [
        ("unwanted", ""),
        ("damaged", "not a file of tokens"),
        ("lost", "cannot read the key file"),
        ("revoked", "key is revoked"),
        ("swapped", "another agent's key"),
    ],
)
def test_a_backup_goes_on_without_a_key_that_serves_no_token(team, fault, warning):
    team.token(team.bob)
    {
        "unwanted": lambda: None,
        "damaged": lambda: (team.path / "tokens.json").write_text("["),
        "lost": team.key(team.bob).unlink,
        "revoked": lambda: team.ada.revoke("bob"),
        "swapped": lambda: shutil.copy(team.key(team.ada), team.key(team.bob)),
    }[fault]()
    flags = ["--no-tokens"] * (fault == "unwanted")
    told, said = run("store", "backup", team.path, copy := team.folder / "copy", *flags)
    assert (told["tokens"], list(copy.glob("agent-*"))) == (0, [])
    assert warning in said and said.count("\n") == bool(warning)


def test_a_killed_backup_hides_nothing_and_the_next_clears_its_draft(team):
    team.token(team.bob)
    command = [sys.executable, "-c", KILLED, "store", "backup", team.path, team.folder / "to/a"]
    assert subprocess.run(command, timeout=120).returncode == -signal.SIGKILL
    (left,) = names(team.folder / "to")
    assert left.startswith("unfinished-backup-")
    (mine := team.folder / "to/unfinished-backup-20260101/store").mkdir(parents=True)
    (mine / "notes").touch()
    team.store.backup(team.folder / "to/b")
    assert names(team.folder / "to") == ["b", "unfinished-backup-20260101"]
