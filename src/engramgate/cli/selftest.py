"""`engramgate selftest`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with

_RECORD = "selftest.json"


def selftest(
    out: Annotated[Path, typer.Option(metavar="DIR", help=f"Where {_RECORD} goes.")] = Path(
        "engramgate-out/selftest"
    ),
) -> None:
    """Show that the gate catches faults that were put in on purpose.

    It runs the gate on stores that each have a known fault, and prints which probe catches which.
    It exits 1 if a fault survives, or if a control (a sound store, or a useless one) gets the wrong
    verdict.
    """
    exit_with(lambda: _run(out))


def _run(out: Path) -> int:
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.probes.selftest import run_selftest
    from engramgate.reports import folder
    from engramgate.reports.gate import terminal
    from engramgate.reports.progress import progress

    folder.prepare(out, (_RECORD,))
    # An earlier pass must not stand in for a run that breaks off.
    (out / _RECORD).unlink(missing_ok=True)
    with progress(PipeSafeConsole(stderr=True)) as advance:
        result = run_selftest(progress=advance)
    folder.save(out, {_RECORD: folder.as_json(result)})
    terminal.show_selftest(PipeSafeConsole(), result, str(out))
    return result.exit_status
