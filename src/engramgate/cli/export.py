"""`engramgate export`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate._readable import one_line
from engramgate.cli.exits import exit_with, warn
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Store


@keyed
def export(
    store: Store,
    tenant: Annotated[str, typer.Argument(metavar="TENANT", help="The tenant's exact name.")],
    open_text: Annotated[
        list[str] | None,
        typer.Option(
            "--open", metavar="ID", help="Include this engram's or step's text. May be repeated."
        ),
    ] = None,
    open_all: Annotated[
        bool,
        typer.Option("--open-all", help="Include all of the tenant's texts, private ones too."),
    ] = False,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="A new folder, or an earlier bundle to replace.")
    ] = Path("engramgate-out/bundle"),
) -> None:
    """Write one tenant's history as a bundle that verifies offline. It opens no text by default."""

    def run() -> int:
        from engramgate.cli.store.opening import reader

        with reader(store) as opened:
            failures = opened.export_bundle(
                tenant, out, open_texts=open_text or (), open_all=open_all
            )
        for failure in failures:
            warn(f"the bundle is not cosigned by {failure}")
        texts = "all" if open_all else len(set(open_text or ()))
        typer.echo(one_line(f"Bundle of {tenant}: {out} (texts opened: {texts})"))
        return 0

    exit_with(run)
