"""Rows of a workbook: those of every sheet that has the wanted columns, in order."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from engramgate._installation import extra
from engramgate.corpus import limits
from engramgate.corpus.columns import Columns
from engramgate.corpus.rows import Place, Row
from engramgate.errors import InputError

# By a sheet's name, its rows that are not empty, each with its number.
Sheets = dict[str, list[tuple[int, list[str]]]]
REFUSED = 65
TOO_LARGE = (
    f"unpacked, it needs more than the limit of {limits.WORKBOOK_MEMORY >> 30} GB; "
    "clear any cell that lies far from the table, or save the table as CSV"
)


class _Sheet(NamedTuple):
    place: Place  # the header's
    header: list[str]
    rows: list[tuple[int, list[str]]]


def workbook_rows(file: Path, columns: Columns) -> Iterator[Row]:
    sheets = []
    for name, rows in _unpack(file).items():
        top = columns.likeliest([cells for _, cells in rows[: limits.HEADER_ROWS]])
        number, header = rows[top]
        sheets.append(_Sheet(Place(number, "row", name), header, rows[top + 1 :]))
    for place, header, rows in _with_data(sheets, columns):
        positions = columns.require(header, place)
        for number, cells in rows:
            if cells != header:
                wanted = {role: cells[i] for role, i in positions.items()}
                yield Row(Place(number, "row", place.sheet), wanted, header)


def _with_data(sheets: list[_Sheet], columns: Columns) -> list[_Sheet]:
    """Leaves out cover sheets, which may well name a column, but not half of them in one row."""
    tables = [each for each in sheets if 2 * columns.likeness(each.header) >= len(columns.required)]
    if sheets and not tables:  # the nearest one, whose columns the refusal will list
        return [sheets[columns.likeliest([each.header for each in sheets])]]
    # Sheets that differ are not parts of one table: one may be a key to the other's columns.
    roles = [(each.place, columns.require(each.header, each.place).keys()) for each in tables]
    for place, found in roles[1:]:
        first, expected = roles[0]
        if unlike := sorted(found ^ expected):
            raise InputError(
                f"{first} and {place} both look like a header, but only one has "
                f"{columns.names[unlike[0]]!r}; give both the same columns, or remove a sheet"
            )
    return tables


def _unpack(file: Path) -> Sheets:
    with extra("workbooks"):
        import python_calamine  # noqa: F401

    # -P, or a file in the current folder could stand in for a module.
    command = [sys.executable, "-P", "-m", "engramgate.corpus.workbook_cells", str(file)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode == 0:
        return msgspec.json.decode(done.stdout, type=Sheets)
    said = done.stderr.decode(errors="replace").strip()
    if done.returncode == REFUSED:
        raise InputError(" ".join(said.split())[:300])
    if "memory allocation" in said or "MemoryError" in said:
        raise InputError(TOO_LARGE)
    last = said.splitlines()[-1][:200] if said else f"status {done.returncode}"
    raise InputError(f"it may be damaged, as the workbook reader crashed on it: {last}")
