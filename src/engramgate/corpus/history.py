"""A history: a company's export of which tenant wrote what, and when."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from engramgate._installation import require_full
from engramgate.corpus.columns import Columns
from engramgate.corpus.table import read_table
from engramgate.errors import InputError


@dataclass(frozen=True)
class History:
    """Rows in the file's order.

    `times` are aware and in UTC; a time with no zone is taken as UTC. `labels` is None without
    such a column, and has "" for an empty cell. `skipped` counts the rows that held something
    but no text.
    """

    tenants: tuple[str, ...]
    times: tuple[datetime, ...]
    texts: tuple[str, ...]
    labels: tuple[str, ...] | None = None
    skipped: int = 0


def read_history(
    path: str | os.PathLike[str],
    *,
    tenant_column: str | None = None,
    time_column: str | None = None,
    text_column: str | None = None,
    label_column: str | None = None,
    encoding: str | None = None,
    date_order: Literal["dmy", "mdy"] | None = None,
) -> History:
    """Reads a file in any format that a corpus may have, or raises `InputError`.

    The columns default to `tenant`, `time`, `text` and the optional `label`, in any letter case.
    `date_order` says how to read 01/02/2026, and is needed only if no other date shows it.
    Tenants' names are kept as written, so Acme and acme are two. A row with a text but no tenant
    or time is refused.

    A time is ISO 8601, a date in numbers or with an English month, a cell's own date, or a Unix
    time from 1980 to a year from now, in seconds or down to nanoseconds. A date alone is its
    midnight, and a year of two digits comes last. A zone is an offset, Z, UTC, GMT, CET, CEST or
    a US one such as PST. CST is read only in an RFC 2822 date, as it is also China's.

    Refused are any other zone's name, dates in both orders, a time without its year or day or
    outside 1900 to 2199, a spreadsheet's serial number and a rounded number.
    """
    require_full("Reading a history")
    from engramgate.corpus.date_order import read_times  # slim lacks dateutil

    if date_order not in (None, "dmy", "mdy"):
        raise InputError(f"--date-order must be dmy or mdy, not {date_order!r}")
    file = Path(path)
    columns = Columns(
        ["tenant", "time", "text"],
        tenant=tenant_column,
        time=time_column,
        text=text_column,
        label=label_column,
    )
    try:
        table = read_table(file, columns, encoding)
        values = table.values
        for place, tenant, time in zip(table.places, values["tenant"], values["time"], strict=True):
            if not (tenant and time):
                raise InputError(f"{place} has a text but no {'time' if tenant else 'tenant'}")
        times = read_times(values["time"], table.places, date_order)
    except InputError as error:
        raise InputError(f"history {file}: {error}") from None
    return History(values["tenant"], times, values["text"], values.get("label"), table.skipped)
