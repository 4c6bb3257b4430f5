"""A long run's progress in the terminal, or in a log."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.text import Text

from engramgate._readable import one_line

_LONG_PART = 1000
_SILENT_SECONDS = 10
_TASKS = {
    "skews": "trying other topic skews",
    "base": "running the scenario",
    "inverse": "finding the opt-in needed",
    "map": "trying each combination",
    "sensitivity": "ranking the factors",
    "detectors": "looking for patterns",
}


def progress_bar(console: Console) -> Progress:
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_interactive,
    )


@contextmanager
def progress(console: Console) -> Iterator[Callable[[str, int, int], None]]:
    """A bar on a terminal; in a log, a line as each part starts, and more as a long one goes."""
    bar = progress_bar(console)
    task = bar.add_task("starting", total=None)
    said: dict[str, tuple[int, float]] = {}  # for each part, the tenths done and the time

    def advance(name: str, done: int, total: int) -> None:
        name = _TASKS.get(name, name)
        tenths, now = 10 * done // max(total, 1), time.monotonic()
        if bar.disable and name not in said:
            console.print(Text(f"started: {one_line(name)}"))
            said[name] = tenths, now
        before, at = said.get(name, (tenths, now))
        if tenths > before and (total >= _LONG_PART or now > at + _SILENT_SECONDS):
            console.print(Text(f"{one_line(name)}: {done:,} of {total:,}"))
            said[name] = tenths, now
        bar.update(task, description=one_line(name), completed=done, total=total)

    with bar:
        yield advance
