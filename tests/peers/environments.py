"""Makes an environment under build/peers/ for each release."""

import os
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / "build" / "peers"


def call(*command, **options):
    subprocess.run(command, check=True, **options)


@cache
def _uv():
    call(sys.executable, "-m", "pip", "install", "--quiet", "-c", ROOT / "constraints.txt", "uv")
    return Path(sys.executable).with_name("uv")


def uv(*arguments):
    # pip trusts the system's certificates, and uv does so only when told.
    call(_uv(), "--quiet", *arguments, env={"UV_SYSTEM_CERTS": "1", **os.environ})


def environment(name, base):
    """Its Python."""
    python = BUILD / name / "bin" / "python"
    if not python.exists():
        uv("venv", "--python", base, BUILD / name)
    return python


@cache
def python_that(check):
    """The first Python on this machine that runs that code without an error, if there is one."""
    names = ("python3", *(f"python3.{minor}" for minor in range(12, 16)))
    folders = ("/usr/bin", *os.get_exec_path(), *sorted(Path.home().glob(".pyenv/versions/*/bin")))
    found = (shutil.which(name, path=folder) for name in names for folder in folders)
    for python in filter(None, (sys.executable, *found)):
        if subprocess.run([python, "-c", check], capture_output=True).returncode == 0:
            return python
    return None
