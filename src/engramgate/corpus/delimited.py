"""Rows of a CSV or TSV file, or of a file with one text a line."""

import csv
import io
from collections.abc import Iterator
from itertools import islice

from engramgate.corpus import limits
from engramgate.corpus.columns import Columns
from engramgate.corpus.decoding import lines
from engramgate.corpus.rows import Place, Row
from engramgate.errors import InputError

# The first is in no file: with a single column, a comma in a text separates nothing.
_SEPARATORS = "\x1f,;\t|"


def delimited_rows(content: str, columns: Columns, *, is_table: bool) -> Iterator[Row]:
    """Unless the file's name says that it `is_table`, it may have one text a line."""
    line, separator, header = _find_header(content, columns)
    is_found = columns.likeness(header) > 0
    # A spreadsheet saves a tab-separated table as .txt, but prose may hold the word "text".
    is_exported = is_found and separator == "\t"
    if not (is_table or is_exported or columns.needs_header):
        return (Row(Place(number), {"text": text}) for number, text in lines(content))
    if not (is_found or columns.needs_header):
        missing = columns.missing(["text"], header, Place(line))
        raise InputError(f"{missing}, or use .txt for one text a line")
    return _table_rows(content, line, separator, columns)


def _find_header(content: str, columns: Columns) -> tuple[int, str, list[str]]:
    """The header's line, the separator that splits it, and its cells."""
    candidates = [
        (number, separator, _split(line[: limits.MAX_TEXT_CHARACTERS], separator))
        for number, line in islice(lines(content), limits.HEADER_ROWS)
        for separator in _SEPARATORS
    ]
    return candidates[columns.likeliest([cells for _, _, cells in candidates])]


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _table_rows(content: str, start: int, separator: str, columns: Columns) -> Iterator[Row]:
    rest = islice(io.StringIO(content), start - 1, None)
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    line = start
    try:
        header = next(reader)
        positions = columns.require(header, Place(start))
        line = start + reader.line_num
        for cells in reader:
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"line {line} has {len(cells)} cells but the header has {len(header)}; "
                    f"put quotes around a text that holds {separator!r}"
                )
            if cells != header and any(cell.strip() for cell in cells):
                cells += [""] * (len(header) - len(cells))
                yield Row(Place(line), {role: cells[i] for role, i in positions.items()}, header)
            line = start + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line}: {_explain(error)}") from None


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        most = limits.MAX_TEXT_CHARACTERS
        return f"a cell is over {most:,} characters, or its quote is never closed"
    return 'a cell that opens with " must close with ", and each " inside it must be doubled'
