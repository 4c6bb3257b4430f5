"""`engramgate init`."""

from importlib import resources
from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with, say
from engramgate.errors import InputError

_PYTHON = {"memory_adapter.py": "adapter.txt", "test_memory_gate.py": "test.txt"}


def init(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="Where the files go, by default the current folder."),
    ] = Path(),
    http: Annotated[
        bool, typer.Option("--http", help="Write memory.toml instead, for an HTTP service.")
    ] = False,
    mcp: Annotated[
        bool, typer.Option("--mcp", help="Write memory.toml instead, for an MCP server.")
    ] = False,
) -> None:
    """Write the files from which to test your own store.

    memory_adapter.py is a class whose methods will call your store, and test_memory_gate.py runs
    the gate on it in pytest. Both pass as written, because they test a placeholder until you
    connect your store. If either file exists, nothing is written.

    \b
    Example:
      engramgate init tests
    """
    exit_with(lambda: _run(folder, http, mcp))


def _run(folder: Path, http: bool, mcp: bool) -> int:
    from engramgate.reports.commands import command, python_command

    if http and mcp:
        raise InputError("choose one of --http and --mcp")
    if http or mcp:
        (file,) = _write(folder, {"memory.toml": "http.txt" if http else "mcp.txt"})
        lines = [
            f"Wrote {file}.",
            f"Change its {'routes' if http else 'tools'} and fields to your own, and run:",
            "  " + command("gate", "--target", file, "--budget", "quick"),
        ]
    else:
        adapter, test = _write(folder, _PYTHON)
        lines = [
            f"Wrote {adapter} and {test}.",
            "They test only a placeholder until the adapter's methods call your store. Run either:",
            "  " + command("gate", "--target", f"{adapter}:Placeholder", "--budget", "quick"),
            "  " + python_command("-m", "pytest", test),
        ]
    for line in lines:
        say(line)
    return 0


def _write(folder: Path, starters: dict[str, str]) -> list[Path]:
    files = [folder / name for name in starters]
    templates = resources.files("engramgate.cli") / "starters"
    try:
        for file in files:
            if file.exists() or file.is_symlink():
                raise InputError(
                    f"{file} already exists, so nothing was written; move it or name another folder"
                )
        folder.mkdir(parents=True, exist_ok=True)
        for file in files:
            with file.open("xb") as stream:
                stream.write((templates / starters[file.name]).read_bytes())
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return files
