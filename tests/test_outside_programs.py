"""A program on the PATH that cannot serve a test skips it, and fails it only in CI."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

WORKS, BREAKS = "#!/bin/sh\n", "#!/bin/sh\necho out of order >&2\nexit 1\n"
MACHINES = {
    "no server": ("postgres_dsn", {}, "PostgreSQL is missing"),
    "no initdb": ("postgres_dsn", {"pg_ctl": WORKS}, "No such file"),
    "a closed initdb": ("postgres_dsn", {"pg_ctl": WORKS, "initdb": None}, "Permission denied"),
    "no start": ("postgres_dsn", {"pg_ctl": BREAKS, "initdb": WORKS}, "pg_ctl failed: out of"),
    "no browser": ("browser", {}, "Chromium is not on the PATH"),
    "a broken browser": ("browser", {"chromium": BREAKS}, "chromium cannot show a page"),
}


@pytest.fixture
def programs():
    """Unlike `tmp_path`, this is open to the account that root runs PostgreSQL as."""
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.mark.parametrize(
    ("machine", "required"),
    [*((name, "") for name in MACHINES), ("no start", "1"), ("a broken browser", "1")],
)
def test_an_unfit_program_is_named(tmp_path, programs, machine, required):
    fixture, scripts, reason = MACHINES[machine]
    for name, script in scripts.items():
        (programs / name).write_text(script or "")
        (programs / name).chmod(0o755 if script else 0o600)
    for name in ("conftest.py", "postgres_server.py"):
        shutil.copy(Path(__file__).with_name(name), tmp_path)
    (tmp_path / "test_it.py").write_text(f"def test_it({fixture}): pass")
    env = os.environ | dict.fromkeys(("PATH", "ENGRAMGATE_POSTGRES_BIN"), str(programs))
    env |= {"ENGRAMGATE_REQUIRE_ALL": required, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    command = [sys.executable, "-m", "pytest", "-rs", "--tb=short"]
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert ("1 error" if required else "1 skipped") in done.stdout
    assert reason in done.stdout
