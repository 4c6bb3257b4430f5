"""setuptools leaves out, silently, whatever pyproject.toml does not list."""

import json
import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LITTER = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist", "*-out")


@pytest.mark.long
def test_the_wheel_holds_every_file_and_runs_the_gate(tmp_path):
    source = shutil.copytree(ROOT, tmp_path / "source", symlinks=True, ignore=LITTER)
    expected = {
        Path(folder, name).relative_to(source / "src").as_posix()
        for folder, _, names in os.walk(source / "src" / "engramgate", followlinks=True)
        for name in names
    }
    # By way of the source distribution, which can lose files too.
    build = [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, source]
    subprocess.run(build, check=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(tmp_path / "installed")

    # -S keeps the editable install from answering for a file that the wheel lacks.
    path = os.pathsep.join([str(tmp_path / "installed"), *site.getsitepackages()])
    gate = [sys.executable, "-S", "-m", "engramgate", "gate", "--probe", "replay", "--out", "."]
    (tmp_path / "elsewhere").mkdir()
    subprocess.run(gate, cwd=tmp_path / "elsewhere", env=os.environ | {"PYTHONPATH": path})
    assert json.loads((tmp_path / "elsewhere" / "gate.json").read_text())["verdict"] == "pass"
    assert "Passed" in (tmp_path / "elsewhere" / "report.html").read_text()
