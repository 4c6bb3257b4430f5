"""Rows of a workbook: those of every sheet that has the wanted columns, in order."""

import io
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from engramgate._installation import extra
from engramgate.corpus import limits
from engramgate.corpus.columns import Columns
from engramgate.corpus.rows import Place, Row, as_text
from engramgate.errors import InputError


class _Sheet(NamedTuple):
    place: Place  # the header's
    header: list[str]
    rows: list[tuple[int, list[str]]]


def workbook_rows(data: bytes, columns: Columns) -> Iterator[Row]:
    sheets = list(_sheets(data, columns))
    if not sheets:
        return
    # A cover sheet may well hold a column's name, but not half of them in one row.
    tables = [each for each in sheets if 2 * columns.likeness(each.header) >= len(columns.required)]
    tables = tables or [sheets[columns.likeliest([each.header for each in sheets])]]
    for place, header, rows in tables:
        positions = columns.require(header, place)
        for number, cells in rows:
            if cells != header:
                wanted = {role: cells[i] for role, i in positions.items()}
                yield Row(place._replace(number=number), wanted, header)


def _sheets(data: bytes, columns: Columns) -> Iterator[_Sheet]:
    with extra("workbooks"):
        import python_calamine

    try:
        book = python_calamine.load_workbook(io.BytesIO(data))
        for name in book.sheet_names:
            grid = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
            numbered = enumerate(([as_text(cell) for cell in row] for row in grid), 1)
            rows = [(number, cells) for number, cells in numbered if "".join(cells).strip()]
            if rows:
                top = columns.likeliest([cells for _, cells in islice(rows, limits.HEADER_ROWS)])
                yield _Sheet(Place(rows[top][0], "row", name), rows[top][1], rows[top + 1 :])
    except python_calamine.CalamineError as error:
        raise InputError(f"it is damaged, or is not a workbook: {error}") from None
