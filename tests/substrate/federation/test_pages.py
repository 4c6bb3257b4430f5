"""The examples of the manual print what their comments say."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.once


@pytest.mark.parametrize("page", ["federation.md", "witnesses.md"])
def test_the_example_runs_as_written(page, tmp_path):
    text = (Path(__file__).parents[3] / "docs" / page).read_text(encoding="utf-8")
    [code] = re.findall(r"```python\n(.*?)```", text, re.S)
    done = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True
    )
    shown = re.findall(r"print\(.*  # (.*)", code)
    assert shown and (done.stdout.splitlines(), done.stderr) == (shown, "")
