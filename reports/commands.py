"""Commands that a report offers, written to be pasted in the folder where the user ran the tool."""

import os
import shlex
import shutil
import sys
import sysconfig
from pathlib import Path

from engramgate._readable import one_line


def _current() -> Path | None:
    try:
        return Path.cwd()
    except FileNotFoundError:
        return None


_STARTED_IN = _current()  # a target may change the current folder, and the user's shell stays


def command(*words: str | Path) -> str:
    """A shell command that runs this installation of engramgate with `words`."""
    return " ".join(map(_quoted, [*program(), *words]))


def python_command(*words: str | Path) -> str:
    """A shell command that runs this installation's Python with `words`."""
    return " ".join(map(_quoted, [_python(), *words]))


def program() -> list[str]:
    """The words that start this installation, whose folder need not be on the user's PATH."""
    script = shutil.which("engramgate", path=sysconfig.get_path("scripts"))
    if script is None:
        return [_python(), "-m", "engramgate"]
    found = _on_path("engramgate")
    return ["engramgate" if found and found.samefile(script) else _to_start(Path(script))]


def from_here(path: Path) -> Path:
    """The path from the user's folder if it is in there, or else in full."""
    path = path.absolute()
    if _STARTED_IN and _current() == _STARTED_IN and path.is_relative_to(_STARTED_IN):
        return path.relative_to(_STARTED_IN)
    return path


def _python() -> str:
    # Every virtual environment links to one interpreter, so only the folder tells them apart.
    python = Path(sys.executable)
    found = _on_path(python.name)
    return python.name if found and found.parent.samefile(python.parent) else _to_start(python)


def _on_path(name: str) -> Path | None:
    if "UV_RUN_RECURSION_DEPTH" in os.environ:  # `uv run` lends us a PATH that the shell lacks
        return None
    found = shutil.which(name)
    return Path(found) if found else None


def _to_start(file: Path) -> str:
    near = from_here(file)
    return str(near) if len(near.parts) > 1 else os.path.join(os.curdir, near)


def _quoted(word: str | Path) -> str:
    """A path never passes for an option. What would not survive being shown is spelt in bytes."""
    text = str(word)
    if isinstance(word, Path) and text.startswith("-"):
        text = os.path.join(os.curdir, text)
    if one_line(text) == text:
        return shlex.quote(text)
    plain = (c if c.isascii() and (c.isalnum() or c in " ./_-") else _octal(c) for c in text)
    return f"$'{''.join(plain)}'"


def _octal(character: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in os.fsencode(character))
