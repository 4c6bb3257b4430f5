"""`engramgate patterns`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli import sim_options
from engramgate.cli.exits import exit_with
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Store
from engramgate.errors import InputError


@keyed
def patterns(
    store: Store,
    reference: Annotated[
        Path | None,
        typer.Option(metavar="CORPUS", help="Ordinary texts, to test patterns against chance."),
    ] = None,
    text_column: sim_options.TextColumn = None,
    encoding: sim_options.Encoding = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole record.")] = False,
) -> None:
    """Show what several tenants of a store have published alike."""
    exit_with(lambda: _run(store, reference, text_column, encoding, as_json))


def _run(
    store: Store,
    reference: Path | None,
    text_column: str | None,
    encoding: str | None,
    as_json: bool,
) -> int:
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.corpus import read_corpus
    from engramgate.reports import folder
    from engramgate.reports.progress import progress
    from engramgate.reports.simulation.patterns_terminal import show_patterns
    from engramgate.reports.wording import counted
    from engramgate.sims.patterns import find_patterns

    if reference is None and (text_column or encoding):
        raise InputError("a column or an encoding was named, but no --reference")
    corpus = reference and read_corpus(reference, text_column=text_column, encoding=encoding)
    if corpus and corpus.skipped:
        typer.echo(f"skipped {counted(corpus.skipped, 'row')} with no text", err=True)
    with progress(PipeSafeConsole(stderr=True)) as advance:
        survey = find_patterns(
            store.text,
            operator_key=store.operator_key,
            reference=corpus.texts if corpus else None,
            progress=advance,
        )
    if as_json:
        PipeSafeConsole().out(folder.as_json(survey), highlight=False, end="")
    else:
        show_patterns(PipeSafeConsole(), survey)
    return 0
