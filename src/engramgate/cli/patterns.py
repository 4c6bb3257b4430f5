"""`engramgate patterns`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli import sim_options
from engramgate.cli.exits import exit_with, warn
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Store
from engramgate.errors import InputError


@keyed
def patterns(
    store: Store,
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Ordinary texts, to test patterns against chance. It takes at least 20 distinct "
            "ones, and a store with a built-in embedder. Without it, no pattern is called "
            "significant.",
        ),
    ] = None,
    text_column: sim_options.TextColumn = None,
    encoding: sim_options.Encoding = None,
    as_json: Annotated[
        bool,
        typer.Option(
            "--json",
            help="Print JSON, for scripts. It has every pattern, where the terminal shows 20, with "
            "12 tenants each.",
        ),
    ] = False,
) -> None:
    """Show what several tenants of a store have published alike.

    It reads the public engrams of the tenants that are opted in, up to 50,000 in order of
    publication. Each pattern comes with example texts, and the tenants and authors behind it.

    The store is opened read-only, so a writer can keep running. The exit status is 0 whether or not
    there is a pattern.

    \b
    Example:
      engramgate patterns memory --reference ordinary-tickets.csv
    """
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
        raise InputError(
            "--text-column and --encoding describe a file, but there is no --reference"
        )
    corpus = reference and read_corpus(reference, text_column=text_column, encoding=encoding)
    if corpus and corpus.skipped:
        warn(f"skipped {counted(corpus.skipped, 'row')} with no text")
    store.existing()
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
