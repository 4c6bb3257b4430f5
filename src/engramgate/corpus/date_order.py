"""Reads a column of times, with one order of day and month for all of it."""

from collections.abc import Sequence
from datetime import datetime

from engramgate.corpus.rows import Place
from engramgate.corpus.times import readings, with_year_first
from engramgate.errors import InputError

_FIRST = {"dmy": "day", "mdy": "month"}
_OPTION = "--date-order dmy (day first) or --date-order mdy (month first)"


def read_times(
    values: Sequence[str], places: Sequence[Place], order: str | None
) -> tuple[datetime, ...]:
    """Without an `order`, the values that fit only one order settle it for the others."""

    def quoted(value: str) -> str:
        return f"{value[:60]!r} at {places[values.index(value)]}"

    read: dict[str, dict[str, datetime]] = {}
    for value in dict.fromkeys(values):
        try:
            read[value] = readings(value)
        except InputError as error:
            raise InputError(f"the time {quoted(value)} {error}") from None

    # For each order, the first value that fits no other.
    proofs: dict[str, str] = {}
    for value, times in read.items():
        if len(times) == 1:
            proofs.setdefault(next(iter(times)), value)

    if order is not None:
        for other in proofs.keys() - {order}:
            raise InputError(
                f"the time {quoted(proofs[other])} has the {_FIRST[other]} first, "
                f"which does not fit --date-order {order}"
            )
    elif len(proofs) > 1:
        raise InputError(
            f"the time {quoted(proofs['dmy'])} has the day first, but {quoted(proofs['mdy'])} has "
            "the month first; no --date-order fits both, so write them alike"
        )
    elif not proofs:
        for value, times in read.items():
            if times["dmy"] != times["mdy"]:
                raise InputError(
                    f"the time {quoted(value)} could have the day or the month first, and no "
                    f"other shows which; give {_OPTION}"
                )
    settled = order or next(iter(proofs), "dmy")
    column = tuple(read[value][settled] for value in values)
    if order is None and _may_start_with_years(values, column):
        raise InputError(
            f"the time {quoted(values[0])} may have the year first; if so, write each year with "
            f"four digits, and if not, give {_OPTION}"
        )
    return column


def _may_start_with_years(values: Sequence[str], column: Sequence[datetime]) -> bool:
    """Read year last, 26/01/05 to 26/01/20 span fifteen years. Read year first, fifteen days."""
    days = []
    for value in values:
        if (day := with_year_first(value)) is None:
            return False
        days.append(day)
    return max(days) - min(days) < max(column).date() - min(column).date()
