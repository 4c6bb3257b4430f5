"""The programs in examples/federation/ print what their comments say."""

import re
import runpy
from pathlib import Path

import pytest

pytestmark = pytest.mark.once

EXAMPLES = Path(__file__).parents[3] / "examples/federation"


@pytest.mark.parametrize("name", ["share.py", "witness.py", "rotate.py"])
def test_the_example_runs_as_written(name, tmp_path, monkeypatch, capsys):
    shown = re.findall(r"print\(.*  # (.*)", (EXAMPLES / name).read_text(encoding="utf-8"))
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / name))
    printed = capsys.readouterr()
    assert shown and (printed.out.splitlines(), printed.err) == (shown, "")
