"""Commands that a report offers, written to be pasted in the folder where the user ran the tool."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path


def command(*words: str | Path) -> str:
    """A shell command that runs this installation of engramgate with `words`."""
    return shlex.join([*program(), *map(str, words)])


def python_command(*words: str | Path) -> str:
    """A shell command that runs this installation's Python with `words`."""
    return shlex.join([_python(), *map(str, words)])


def program() -> list[str]:
    """The words that start this installation, whose folder need not be on the user's PATH."""
    script = shutil.which("engramgate", path=sysconfig.get_path("scripts"))
    if script is None:
        return [_python(), "-m", "engramgate"]
    found = _on_path("engramgate")
    return ["engramgate" if found and found.samefile(script) else _from_here(Path(script))]


def _python() -> str:
    # Every virtual environment links to one interpreter, so only the folder tells them apart.
    python = Path(sys.executable)
    found = _on_path(python.name)
    return python.name if found and found.parent.samefile(python.parent) else _from_here(python)


def _on_path(name: str) -> Path | None:
    if "UV_RUN_RECURSION_DEPTH" in os.environ:  # `uv run` lends us a PATH that the shell lacks
        return None
    found = shutil.which(name)
    return Path(found) if found else None


def _from_here(file: Path) -> str:
    if not file.is_relative_to(Path.cwd()):
        return str(file)
    near = file.relative_to(Path.cwd())
    return str(near) if len(near.parts) > 1 else os.path.join(os.curdir, near)
