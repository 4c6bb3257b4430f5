import json
import logging
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.server.tokens import Tokens


@pytest.fixture
def run(team, monkeypatch):
    monkeypatch.chdir(team.folder)
    monkeypatch.setattr(logging.root, "handlers", [])
    return lambda line: CliRunner().invoke(_app, line.split())


def test_a_token_is_kept_only_as_a_hash_that_its_owner_reads(team, run):
    added = json.loads(run("token add store --key bob.key --json").stdout)
    token = added.pop("token")
    assert all(token.encode() not in file.read_bytes() for file in team.path.glob("tokens*"))
    assert (team.path / "tokens.json").stat().st_mode & 0o777 == 0o600
    assert Tokens(team.path).find(token).key_file == str(team.key(team.bob))
    (listed,) = json.loads(run("token list store --json").stdout)["tokens"]
    assert listed | {"format_version": 1} == added
    mistaken = run(f"token revoke store {token}")
    assert mistaken.exit_code == 2 and token not in mistaken.output
    assert "bob of acme" in run(f"token revoke store {added['id']}").stdout
    assert run("token list store").stdout == "No tokens.\n"


def test_no_change_to_the_tokens_is_lost(team):
    with ThreadPoolExecutor(8) as pool:
        added = list(pool.map(team.token, [team.bob] * 16))
    assert all(map(Tokens(team.path).find, added))


def test_format_1_is_read(team, run):
    shutil.copy(Path(__file__).parent / "fixtures/tokens-v1.json", team.path / "tokens.json")
    assert Tokens(team.path).find("engramgate_fixture").agent == "ada"
    assert "2023-11-14T22:13:20Z  ada of acme" in run("token list store").stdout


@pytest.mark.parametrize(
    ("content", "cause"), [('{"format_version": 2}', "has format 2"), ("[", "not a file of tokens")]
)
def test_a_file_that_cannot_be_read_is_left_alone(team, run, content, cause):
    (team.path / "tokens.json").write_text(content)
    for line in ("token add store --key bob.key", "serve store --http --port 0"):
        result = run(line)
        assert (result.exit_code, cause in result.stderr) == (2, True)
    assert (team.path / "tokens.json").read_text() == content


def test_bad_usage_is_told_in_a_line_and_makes_no_store(team, run):
    team.ada.revoke("bob")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for line, cause in {
            "serve store": "either",
            "serve store --key ada.key --http": "either",
            "serve store --key ada.key --port 0": "go with --http",
            "serve store --peers --port 0": "peers have --peer-host and --peer-port",
            "serve store --http --peer-port 0": "go with --peers",
            "serve store --peers --peer-host=": "--peer-host is empty",
            "serve store --peers --every nan": "--every is from",
            "serve typo --peers --peer-port 0": "not a store",
            f"serve store --peers --peer-port {taken.getsockname()[1]}": "cannot listen",
            "serve store --key bob.key": "revoked",
            "serve store --key none.key": "cannot read the key file",
            "serve typo --key ada.key": "not a store",
            "serve typo --http --port 0": "not a store",
            f"serve store --http --port {taken.getsockname()[1]}": "cannot listen",
            "token add store --key bob.key": "revoked",
            "token add store --key store/operator.key": "operator's key",
            "token list typo": "not a store",
        }.items():
            result = run(line)
            assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
            assert cause in result.stderr
    assert not (team.folder / "typo").exists()


def test_help_does_not_import_the_sdk():
    command = [sys.executable, "-X", "importtime", "-m", "engramgate", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split()[-1] for line in result.stderr.splitlines()}
    assert "engramgate.cli.serve" in imported and "mcp" not in imported
