"""Tables and verdicts, as every summary in the terminal draws them."""

from rich import box
from rich.table import Column, Table
from rich.text import Text

_COLOURS = {"pass": "green", "fail": "red", "error": "red"}
_COLOURS |= {"inconclusive": "yellow", "waived": "yellow"}


def plain_table(*names: str, numbers: tuple[str, ...] = ()) -> Table:
    columns = [Column(name, overflow="fold") for name in names]
    columns += [Column(name, justify="right") for name in numbers]
    return Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)


def coloured(verdict: str, words: str = "") -> Text:
    return Text(words or verdict, f"bold {_COLOURS[verdict]}" if verdict in _COLOURS else "dim")


def judged(right: bool, words: str) -> Text:
    return coloured("pass" if right else "fail", words)
