"""The `engramgate` command. Each command imports what it needs when it runs, so help is instant."""

import io
import sys
from collections.abc import Callable
from itertools import chain
from typing import Annotated, Any

import typer

from engramgate import __version__
from engramgate._installation import IS_SLIM
from engramgate._readable import without_passwords
from engramgate.cli import demo, full_commands, gate, init
from engramgate.cli.help_layout import Command, Group

__all__ = ["main"]


_PANELS = {
    "Test a store": ("init", "gate", "selftest", "keygen"),
    "Run the reference memory": ("store", "serve", "token"),
    "Audit a tenant": ("export", "verify", "audit", "witness"),
    "Measure what sharing gives": ("simulate", "sweep", "patterns"),
    "Look around": ("demo", "index"),
}


class _Commands(Group):
    panels = _PANELS

    def invoke(self, ctx: Any) -> Any:
        """An error of usage says what a missing option is for, and repeats no password."""
        try:
            return super().invoke(ctx)
        except Exception as error:
            if isinstance(message := vars(error).get("message"), str):
                if not message and (missing := vars(error).get("param")):
                    message = (missing.help or "").removesuffix(".")
                vars(error)["message"] = without_passwords(message.removeprefix("Value error, "))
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
_IN_SLIM: dict[str, Callable[..., None]] = {
    "init": init.init,
    "gate": gate.gate,
    "index": demo.index,
}
for _name, _command in _IN_SLIM.items():
    _app.command(_name, cls=Command)(_command)
if IS_SLIM:
    full_commands.add_refusals(_app, set(chain(*_PANELS.values())) - _IN_SLIM.keys())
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
    """Test that a shared agent memory keeps tenants apart and keeps every author.

    A tenant is one customer of the memory, such as a company, and its agents write to it. An engram
    is one stored memory: a text with its author and its sources. A QNFT is the public identifier of
    a tenant, an agent or an engram.

    The gate tests a store of yours. The reference memory is our own store, which keeps a signed log
    for each tenant. Every command has its own --help.

    \b
    Examples:
      engramgate init
      engramgate gate --target memory_adapter.py:Placeholder --budget quick
    """


def main() -> None:
    """Runs the command line, and exits with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    _app(prog_name="engramgate")
