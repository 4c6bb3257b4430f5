"""`engramgate demo` and `engramgate index`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with, say


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where the files go.")] = Path(
        "engramgate-out/demo"
    ),
) -> None:
    """Play a short story of sharing on a real store, offline.

    One fictional company shares a contract clause, a second builds on it, and a third is refused
    when it drops the credit. The demo leaves a report, the store, and bundles on which to practise
    `verify` and `audit`. It exits 1 if one of its checks fails.
    """
    exit_with(lambda: _demo(out))


def _demo(out: Path) -> int:
    from engramgate.reports.demo.files import write_demo

    result = write_demo(out)
    if result.kept:
        say(f"The earlier demo had been changed, so it is kept in {result.kept}")
    for claim, held in result.checks.items():
        say(f"{'yes' if held else 'NO ':<4} {claim}")
    say(f"To check the part with two operators and a witness: {result.command}")
    say(f"Demo: {out / 'report.html'}")
    return 0 if all(result.checks.values()) else 1


def index(
    folder: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="The folder to look in, by default engramgate-out."),
    ] = Path("engramgate-out"),
) -> None:
    """Write one page that links the reports in a folder.

    The page is DIR/index.html. It lists the report in each folder of DIR, with its verdict and
    time. Later runs in those folders keep it up to date.
    """
    exit_with(lambda: _index(folder))


def _index(folder: Path) -> int:
    from engramgate.reports.index_page import write_index

    say(f"All reports: {write_index(folder)}")
    return 0
