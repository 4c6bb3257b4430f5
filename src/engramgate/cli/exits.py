"""Exit statuses. Python and Click both exit 1 on a crash, and here 1 must mean a finding."""

import os
import sys
import traceback
from collections.abc import Callable
from typing import IO, NoReturn

import typer

from engramgate._readable import one_line, readable, without_passwords
from engramgate.errors import EngramgateError

BAD_INPUT = 2
NO_CONCLUSION = 3
INTERRUPTED = 130


def exit_with(command: Callable[[], int]) -> NoReturn:
    """Runs a command's body, and exits with the status that it returns or that its error means."""
    try:
        status = command()
    except EngramgateError as error:
        status = _complain(BAD_INPUT, one_line(str(error)))
    except KeyboardInterrupt:
        status = _complain(INTERRUPTED, "interrupted")
    except BaseException:  # also a target's sys.exit(0), which is not a pass
        details = readable(traceback.format_exc()).rstrip()
        status = _complain(NO_CONCLUSION, f"crashed, so there is no conclusion\n{details}")
    raise typer.Exit(status)


def say(line: str) -> None:
    """Prints one line. Under `| head` the command carries on, and keeps its status."""
    try:
        typer.echo(one_line(line))
    except BrokenPipeError:
        discard(sys.stdout)


def discard(stream: IO[str]) -> None:
    """After a broken pipe, so that later output and Python's last flush do not fail too."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(line: str) -> None:
    typer.echo(one_line(f"engramgate: {without_passwords(line)}"), err=True)


def _complain(status: int, message: str) -> int:
    typer.echo(f"engramgate: {without_passwords(message)}", err=True)
    return status
