"""The `engramgate` command. Each command imports what it needs when it runs, so help is instant."""

import io
import sys
from typing import Annotated

import typer

from engramgate import __version__
from engramgate._installation import IS_SLIM
from engramgate.cli import demo, full_commands, gate, init, passwords

__all__ = ["main"]

_app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    epilog="Exit status: 0 nothing found, 1 a finding, 2 bad usage or input, 3 no conclusion.",
)
_app.command()(init.init)
_app.command()(gate.gate)
_app.command()(demo.index)
if IS_SLIM:
    full_commands.add_refusals(_app)
else:
    full_commands.add_commands(_app)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"engramgate {__version__}")
        raise typer.Exit


@_app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Test that a shared agent memory keeps tenants apart and keeps every author."""


def main() -> None:
    """Runs the command line, and exits with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _app(passwords.hide_all(sys.argv[1:]), prog_name="engramgate")
