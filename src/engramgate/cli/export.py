"""`engramgate export`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with, say, warn
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Store, Tenant


@keyed
def export(
    store: Store,
    tenant: Tenant,
    open_text: Annotated[
        list[str] | None,
        typer.Option(
            "--open",
            metavar="ID",
            help="Include the text of this engram or reasoning step. May be repeated.",
        ),
    ] = None,
    open_all: Annotated[
        bool,
        typer.Option("--open-all", help="Include all of the tenant's texts, private ones too."),
    ] = False,
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR",
            help="Where the bundle goes. It is a new folder, or an earlier bundle to replace.",
        ),
    ] = Path("engramgate-out/bundle"),
) -> None:
    """Write one tenant's log as a bundle for an auditor.

    A bundle is a folder that can be verified without the store. It holds no texts unless you open
    them. The export works while the store is in use.

    The store's witnesses are asked to cosign. One that does not is named on stderr, and the bundle
    is still written.

    \b
    Example:
      engramgate export memory acme --out bundle
    """

    def run() -> int:
        from engramgate.cli.store.opening import reader_of
        from engramgate.substrate.bundle.trust import claimed_origin

        before = claimed_origin(out)
        with reader_of(store, tenant) as opened:
            failures = opened.export_bundle(
                tenant, out, open_texts=open_text or (), open_all=open_all
            )
        if before and before != claimed_origin(out):
            warn(f"{out} held another tenant's bundle, which this replaces; --out keeps them apart")
        for failure in failures:
            warn(f"the bundle is not cosigned by {failure}")
        texts = "all" if open_all else len(set(open_text or ()))
        say(f"Bundle of {tenant}: {out} (texts opened: {texts})")
        return 0

    exit_with(run)
