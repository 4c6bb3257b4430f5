"""A simulation's summary in the terminal. Tenants' words are never read as markup or escapes."""

from collections.abc import Iterable

from rich.console import Console
from rich.text import Text

from engramgate._readable import one_line
from engramgate.reports.simulation import history_wording as tell
from engramgate.reports.simulation import study_wording as wording
from engramgate.reports.simulation.history_files import SCENARIO
from engramgate.reports.terminal import judged, plain_table
from engramgate.reports.wording import counted
from engramgate.sims import Replay, Study

_PATTERNS = 5


def show_study(console: Console, study: Study, folder: str) -> None:
    _open(console, wording.answer(study), [wording.wait(study), wording.pays(study)])
    table = plain_table("Tenants until", numbers=("Median", "95% interval", "Runs that got there"))
    for row in wording.threshold_rows(study):
        table.add_row(*row)
    console.print(table)
    _lines(console, [wording.against_100(study), wording.corpus(study), *wording.cautions(study)])
    _close(console, study, folder)


def show_replay(console: Console, replay: Replay, folder: str) -> None:
    _open(
        console,
        tell.answer(replay),
        [tell.projected(replay), tell.opt_in(replay), tell.gain(replay)],
    )
    console.print()
    for pattern in replay.patterns[:_PATTERNS]:
        when = f"{pattern.status} by {pattern.surfaced_on}"
        who = f"written by {counted(len(pattern.tenants), 'tenant')} in all"
        _lines(console, [f'{when}, {who}: "{tell.quoted(pattern.examples[0])}"'])
    if more := len(replay.patterns[_PATTERNS:]):
        console.print(f"and {more} more in the report")
    console.print(end="\n" * bool(replay.patterns))
    _lines(console, [tell.source(replay), tell.reference(replay), *tell.cautions(replay)])
    _lines(
        console,
        [f"The scenario that fits your history, for --scenario: {folder}/{SCENARIO}"]
        if replay.fit
        else [],
    )
    _close(console, replay, folder)


def _open(console: Console, answer: str, lines: Iterable[str]) -> None:
    console.print(Text(answer, "bold"), soft_wrap=True)
    _lines(console, lines)


def _lines(console: Console, lines: Iterable[str]) -> None:
    for line in filter(None, lines):
        console.print(Text(one_line(line)), soft_wrap=True)


def _close(console: Console, result: wording.Result, folder: str) -> None:
    _lines(
        console,
        ["The runs used a light store, for speed. One was repeated on the reference memory."],
    )
    console.print(judged(result.substrate.is_sound, wording.substrate(result)), soft_wrap=True)
    _lines(console, [f"Report: {folder}/report.html"])
