"""The `engramgate` command. Each command imports what it needs when it runs, so help is instant."""

import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from engramgate import __version__
from engramgate._installation import IS_SLIM
from engramgate._readable import without_passwords
from engramgate.cli import demo, full_commands, gate, init

__all__ = ["main"]


class _Commands(TyperGroup):
    def invoke(self, ctx: Any) -> Any:
        """An error of usage repeats the argument at fault."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                vars(error)["message"] = without_passwords(message)
            raise


_app = typer.Typer(
    cls=_Commands,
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
    _app(prog_name="engramgate")
