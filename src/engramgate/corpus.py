"""Reads a file of texts: CSV, TSV, JSON Lines or one text a line."""

import csv
import io
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import msgspec

from engramgate.errors import InputError

__all__ = ["Corpus", "read_corpus"]

MAX_BYTES = 256 * 2**20
MAX_TEXTS = 1_000_000
MAX_TEXT_CHARACTERS = 100_000
HEADER_ROWS = 30

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_ROLES = ("text", "label", "group")

# The columns asked for by name, by role; a role left out uses its own name and may be absent.
_Columns = dict[str, str]
# A line number, and that row's value for each role that it has.
_Row = tuple[int, dict[str, str]]


@dataclass(frozen=True)
class Corpus:
    """Texts in the file's order.

    `labels` and `groups` are None without such a column, and otherwise as long as `texts`,
    with "" for an empty cell. `skipped` counts the rows that held something but no text.
    `lines` has the line of the file on which each text's row starts.
    """

    texts: tuple[str, ...]
    labels: tuple[str, ...] | None = None
    groups: tuple[str, ...] | None = None
    skipped: int = 0
    lines: tuple[int, ...] = field(default=(), compare=False, repr=False)


def read_corpus(
    path: str | os.PathLike[str],
    *,
    text_column: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
) -> Corpus:
    """Reads a UTF-8 file whose suffix tells its format, or raises `InputError`.

    The columns default to `text`, `label` and `group`, in any letter case. Only the text
    column, and one that you name, must exist.
    """
    file = Path(path)
    chosen = zip(_ROLES, (text_column, label_column, group_column), strict=True)
    columns = {role: name for role, name in chosen if name is not None}
    try:
        return _collect(_rows(_read(file), file.suffix.lower(), columns), columns)
    except InputError as error:
        raise InputError(f"corpus {file}: {error}") from None


def _read(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"it is larger than the limit of {MAX_BYTES >> 20} MB")
        content = data.decode("utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = len(error.object[: error.start + 1].splitlines())
        raise InputError(f'line {line} is not UTF-8 text; save it as "CSV UTF-8"') from None
    content = content.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in content:
        line = content.count("\n", 0, content.index("\0")) + 1
        raise InputError(
            f'line {line} holds NUL bytes, so it is not UTF-8 text; save it as "CSV UTF-8"'
        )
    return content


def _rows(content: str, suffix: str, columns: _Columns) -> Iterable[_Row]:
    if not content.strip():
        return ()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return _json_rows(content, columns)
    header = _find_header(content, columns.get("text", "text"))
    # A spreadsheet saves a tab-separated table as .txt, but prose may hold the word "text".
    exported = header is not None and header[1] == "\t"
    if not (suffix in (".csv", ".tsv", ".tab") or exported or columns):
        return ((number, {"text": line}) for number, line in _lines(content))
    if header is None:
        first = next(_lines(content))[1]
        raise InputError(
            f"no column is named {columns.get('text', 'text')!r} (the first row is "
            f"{first[:80]!r}); name one so, or use .txt for one text a line"
        )
    return _table_rows(content, *header, columns)


def _lines(content: str) -> Iterator[tuple[int, str]]:
    # Not splitlines(): U+2028 and form feeds occur inside texts.
    numbered = enumerate(io.StringIO(content), 1)
    return ((number, line.rstrip("\n")) for number, line in numbered if line.strip())


def _fold(name: str) -> str:
    return " ".join(name.replace("_", " ").replace("-", " ").split()).casefold()


def _locate(names: Sequence[str], columns: _Columns, line: int) -> dict[str, int]:
    positions = {}
    for role in _ROLES:
        wanted = columns.get(role, role)
        found = [i for i, name in enumerate(names) if name == wanted]
        found = found or [i for i, name in enumerate(names) if _fold(name) == _fold(wanted)]
        if len(found) > 1:
            raise InputError(f"line {line} has {len(found)} columns named {wanted!r}; rename one")
        if found:
            positions[role] = found[0]
    return positions


def _find_header(content: str, text_column: str) -> tuple[int, str] | None:
    """The first line that names the text column, and the separator that splits it."""
    for number, line in islice(_lines(content), HEADER_ROWS):
        start = line[:MAX_TEXT_CHARACTERS]
        # With a single column, a comma in a text separates nothing.
        for separator in _NO_SEPARATOR + _SEPARATORS:
            cells = next(csv.reader([start], delimiter=separator, skipinitialspace=True))
            if _fold(text_column) in map(_fold, cells):
                return number, separator
    return None


def _table_rows(content: str, header: int, separator: str, columns: _Columns) -> Iterator[_Row]:
    lines = io.StringIO(content)
    reader = csv.reader(
        islice(lines, header - 1, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    line = header
    try:
        names = next(reader)
        positions = _locate(names, columns, header)
        line = header + reader.line_num
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise InputError(
                    f"line {line} has {len(cells)} cells but the header has {len(names)}; "
                    f"put quotes around a text that holds {separator!r}"
                )
            if cells != names and any(cell.strip() for cell in cells):
                cells += [""] * (len(names) - len(cells))
                yield line, {role: cells[i] for role, i in positions.items()}
            line = header + reader.line_num
    except csv.Error as error:
        raise InputError(f"line {line}: {_explain(error)}") from None


def _explain(error: csv.Error) -> str:
    if "field limit" in str(error):
        return f"a cell is over {MAX_TEXT_CHARACTERS:,} characters, or its quote is never closed"
    return 'a cell that opens with " must close with ", and each " inside it must be doubled'


def _json_rows(content: str, columns: _Columns) -> Iterator[_Row]:
    for number, line in _lines(content):
        try:
            record = msgspec.json.decode(line)
        except (msgspec.DecodeError, RecursionError) as error:
            cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
            raise InputError(f"line {number} is not one JSON object: {cause}") from None
        if isinstance(record, str):
            yield number, {"text": record}
        elif isinstance(record, dict):
            yield number, _json_cells(record, columns, number)
        else:
            raise InputError(f"line {number} is not a JSON object; write one object a line")


def _json_cells(record: dict[str, object], columns: _Columns, line: int) -> dict[str, str]:
    keys = list(record)
    cells = {}
    for role, position in _locate(keys, columns, line).items():
        value = record[keys[position]]
        if isinstance(value, list | dict):
            raise InputError(f"line {line}: {keys[position]!r} must be a string or a number")
        cells[role] = "" if value is None else str(value)
    if "text" not in cells:
        wanted = columns.get("text", "text")
        raise InputError(f"line {line} has no key {wanted!r} (it has {str(keys)[:80]})")
    return cells


def _collect(rows: Iterable[_Row], columns: _Columns) -> Corpus:
    values: dict[str, list[str]] = {role: [] for role in _ROLES}
    present: set[str] = set()
    skipped, lines = 0, []
    for line, row in rows:
        if not row["text"].strip():
            skipped += 1
            continue
        if len(row["text"]) > MAX_TEXT_CHARACTERS:
            raise InputError(f"line {line}: a text is over {MAX_TEXT_CHARACTERS:,} characters")
        if len(values["text"]) == MAX_TEXTS:
            raise InputError(f"it has more than the limit of {MAX_TEXTS:,} texts")
        present.update(row)
        lines.append(line)
        for role in _ROLES:
            values[role].append(row.get(role, "").strip())
    if not values["text"]:
        raise InputError("it holds no texts")
    for role, name in columns.items():
        if role not in present:
            raise InputError(f"no column is named {name!r}")
    labels, groups = (tuple(values[role]) if role in present else None for role in _ROLES[1:])
    return Corpus(tuple(values["text"]), labels, groups, skipped, tuple(lines))
