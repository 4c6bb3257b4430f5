"""Runs `engramgate store` in this process, on the store `s` with the tenants a and b."""

import json
from pathlib import Path

from typer.testing import CliRunner

from engramgate.cli import _app

A, B = ("--key", "a.key"), ("--key", "b.key")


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


def files_hold(text):
    return any(text.encode() in p.read_bytes() for p in Path("s").rglob("*") if p.is_file())
