"""A row, as the reader of every format gives it."""

import math
from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from typing import NamedTuple


class Place(NamedTuple):
    """Where a person finds a row: "line 7", "item 7" or "row 7 of sheet 'May'"."""

    number: int
    unit: str = "line"
    sheet: str | None = None

    def __str__(self) -> str:
        within = "" if self.sheet is None else f" of sheet {self.sheet!r}"
        return f"{self.unit} {self.number}{within}"


class Row(NamedTuple):
    """`cells` has the wanted values by role. `header` names all the columns, wanted or not."""

    place: Place
    cells: dict[str, str]
    header: Sequence[str] = ()


def as_text(value: object) -> str:
    """A typed value as a CSV file would hold it, so that all formats read alike."""
    if isinstance(value, str):
        return value
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    # A workbook has no integers, and pandas turns a column of them with a gap into floats.
    if isinstance(value, float | Decimal) and math.isfinite(value) and value == int(value):
        return str(int(value))
    return value.isoformat() if isinstance(value, date) else str(value)
