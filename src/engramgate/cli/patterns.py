"""`engramgate patterns`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Store


@keyed
def patterns(
    store: Store,
    reference: Annotated[
        Path | None,
        typer.Option(metavar="CORPUS", help="Ordinary texts, to test patterns against chance."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the whole record.")] = False,
) -> None:
    """Show what several tenants of a store have published alike."""
    exit_with(lambda: _run(store, reference, as_json))


def _run(store: Store, reference: Path | None, as_json: bool) -> int:
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.corpus import read_corpus
    from engramgate.reports import folder, terminal, wording
    from engramgate.reports.patterns_terminal import show_patterns
    from engramgate.sims.patterns import find_patterns

    corpus = None if reference is None else read_corpus(reference)
    if corpus and corpus.skipped:
        typer.echo(f"skipped {wording.counted(corpus.skipped, 'row')} with no text", err=True)
    with terminal.progress(PipeSafeConsole(stderr=True)) as advance:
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
