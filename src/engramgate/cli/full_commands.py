"""The commands that only the full package has."""

import typer

from engramgate._installation import not_in_slim
from engramgate.cli.exits import exit_with
from engramgate.cli.help_layout import Command


def add_commands(app: typer.Typer) -> None:
    # Late, as they need a newer Typer than the gate does, and files that slim leaves out.
    from engramgate.cli import (
        audit,
        demo,
        export,
        keygen,
        patterns,
        selftest,
        serve,
        simulate,
        store,
        sweep,
        token,
        verify,
        witness,
    )

    for command in (
        selftest.selftest,
        keygen.keygen,
        export.export,
        verify.verify,
        audit.audit,
        patterns.patterns,
        simulate.simulate,
        sweep.sweep,
        demo.demo,
        serve.serve,
    ):
        app.command(cls=Command)(command)
    app.add_typer(store.app, name="store")
    app.add_typer(token.app, name="token")
    app.add_typer(witness.app, name="witness")


def add_refusals(app: typer.Typer, names: set[str]) -> None:
    """In slim, each says what to install, whatever its arguments."""
    any_arguments = {"allow_extra_args": True, "ignore_unknown_options": True}
    for name in names:
        app.command(
            name,
            help="Needs the full package.",
            add_help_option=False,
            context_settings=any_arguments,
        )(_refuse)


def _refuse(context: typer.Context) -> None:
    def run() -> int:
        raise not_in_slim(f"`{context.info_name}`")

    exit_with(run)
