"""The options of `gate` that describe its corpus."""

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--text-column body", "--text-column describes a corpus, but there is no --corpus"),
        ("--encoding cp1252", "--encoding describes a corpus, but there is no --corpus"),
        ("--corpus t.csv", "another encoding"),
        ("--corpus t.csv --encoding cp1252", "choose one with --text-column"),
        # The corpus is read, and then the unknown probe saves a run.
        ("--corpus t.csv --encoding cp1252 --text-column body", "skipped for lack of text: 1"),
    ],
)
def test_they_reach_the_reader(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_text("id,Body\n1,Café\n2,\n", encoding="cp1252")
    result = CliRunner().invoke(_app, ["gate", "--probe", "absent", *arguments.split()])
    assert result.exit_code == 2
    assert message in result.stderr
