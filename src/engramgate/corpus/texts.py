"""A corpus: texts, each perhaps with a label and a group."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from engramgate.corpus.columns import Columns, fold
from engramgate.corpus.rows import Place
from engramgate.corpus.table import read_table
from engramgate.errors import InputError

_TENANT = re.compile(r"tenant ?(s|id|uuid|name|key|slug)?")


@dataclass(frozen=True)
class Corpus:
    """Texts in the file's order.

    `labels` and `groups` are None without such a column, and otherwise as long as `texts`,
    with "" for an empty cell. `skipped` counts the rows that held something but no text.
    `places` says where each text's row starts, for messages. `tenant_column` is the name of a
    column such as `tenant` or `Tenant ID`, if the file has one; a corpus makes no use of it.
    """

    texts: tuple[str, ...]
    labels: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    skipped: int = 0
    places: tuple[Place, ...] = field(default=(), compare=False, repr=False)
    tenant_column: str | None = field(default=None, compare=False, repr=False)


def read_corpus(
    path: str | os.PathLike[str],
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    encoding: str | None = None,
) -> Corpus:
    """Reads a file whose suffix tells its format, or raises `InputError`.

    The columns default to `text`, `label` and `group`, in any letter case. Only the text
    column, and one that you name, must exist. A text file is UTF-8 unless `encoding` is given.

    A title above the header, empty rows, a repeated header, other columns and white space around
    a value are ignored. A row with more cells than the header, an open quote and a JSON object
    without the text's key are refused. In a table, even a tab-separated one, a cell that starts
    with `"` is quoted. The number 17.0 reads as "17" in JSON, a workbook and Parquet.

    A file with an unknown suffix has one text a line, unless you name a column or it has a
    tab-separated header with `text`. An .xls file that is really plain text is read as a table.
    In a workbook, a formula gives its saved value, and sheets without the columns are passed over.
    Sheets of data must not differ in the columns that are used. limits.py has the limits.
    """
    file = Path(path)
    columns = Columns(["text"], text=text_column, label=label_column, group=group_column)
    try:
        table = read_table(file, columns, encoding)
    except InputError as error:
        raise InputError(f"corpus {file}: {error}") from None
    unused = (name for name in table.header if fold(name) not in map(fold, columns.names.values()))
    return Corpus(
        texts=table.values["text"],
        labels=table.values.get("label"),
        groups=table.values.get("group"),
        skipped=table.skipped,
        places=table.places,
        tenant_column=next((name for name in unused if _TENANT.fullmatch(fold(name))), None),
    )
