"""Environments that hold only engramgate-slim. Making them needs the package registry."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# Nothing of this checkout may answer for a file that the package lacks. pip trusts the system's
# certificates, and uv does so only when told.
ENVIRON = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {"UV_SYSTEM_CERTS": "1"}


@dataclass(frozen=True)
class Environment:
    folder: Path

    @property
    def python(self):
        return self.folder / "bin" / "python"

    def run(self, program, *arguments, cwd):
        command = [self.folder / "bin" / program, *arguments]
        return subprocess.run(command, cwd=cwd, env=ENVIRON, capture_output=True, text=True)

    def install(self, *arguments):
        call("uv", "pip", "install", "--quiet", "--python", self.python, *arguments)


def call(module, *arguments):
    subprocess.run([sys.executable, "-m", module, *arguments], env=ENVIRON, check=True)


def empty_environment(folder):
    """ENGRAMGATE_SLIM_PYTHON names another Python to try slim on."""
    python = os.environ.get("ENGRAMGATE_SLIM_PYTHON", sys.executable)
    subprocess.run([python, "-m", "venv", "--without-pip", folder], check=True)
    return Environment(folder)


@pytest.fixture(scope="session")
def clone(tmp_path_factory):
    """A repository of this checkout's files, with links as git for Windows leaves them: as text."""
    folder = tmp_path_factory.mktemp("clone")
    for name in ("probes", "reports", "sims", "slim", "src", "substrate"):
        shutil.copytree(ROOT / name, folder / name, symlinks=True)
    for name in (".gitignore", "README.md", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    for link in filter(Path.is_symlink, list((folder / "src" / "engramgate").iterdir())):
        text = str(link.readlink())
        link.unlink()
        link.write_text(text)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for step in (["init", "-q"], ["add", "."], ["commit", "-q", "--no-gpg-sign", "-m", "All"]):
        subprocess.run([*git, *step], cwd=folder, check=True)
    return folder


@pytest.fixture(scope="session")
def alone(clone, tmp_path_factory):
    """Slim at the pinned versions and nothing else, by pip from a git URL."""
    environment = empty_environment(tmp_path_factory.mktemp("alone"))
    url = f"git+{clone.as_uri()}#subdirectory=slim"
    call(
        "pip", "--python", environment.python, "install", "-q", "-c", ROOT / "constraints.txt", url
    )
    return environment


@pytest.fixture(scope="session")
def wheel(clone, tmp_path_factory):
    """By way of the source distribution, which can lose files too."""
    folder = tmp_path_factory.mktemp("dist")
    call("uv", "build", "--quiet", "--out-dir", folder, clone / "slim")
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def lowest(wheel, tmp_path_factory):
    """Slim at its lower bounds, in a host with an old pytest and an old NumPy."""
    environment = empty_environment(tmp_path_factory.mktemp("lowest"))
    bounds = ("--resolution", "lowest-direct", "-r", ROOT / "slim" / "pyproject.toml")
    environment.install(*bounds, wheel, "pytest>=7", "numpy>=1.26,<2")
    return environment


@pytest.fixture(scope="session")
def pinned(clone, tmp_path_factory):
    """Slim and pytest at the pinned versions, by uv from a git URL."""
    environment = empty_environment(tmp_path_factory.mktemp("pinned"))
    url = f"git+{clone.as_uri()}#subdirectory=slim"
    environment.install("-c", ROOT / "constraints.txt", url, "pytest")
    return environment


@pytest.fixture
def with_mem0(wheel, tmp_path_factory):
    """Slim with that extra. Not at the pinned versions, as mem0 needs an older protobuf."""
    environment = empty_environment(tmp_path_factory.mktemp("mem0"))
    environment.install(f"engramgate-slim[mem0] @ {wheel.as_uri()}", "mem0ai==2.2.1")
    return environment
