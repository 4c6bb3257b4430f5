"""The wanted columns of a file in any format. A corpus and a history are both read through this."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from engramgate.corpus import limits
from engramgate.corpus.columns import Columns
from engramgate.corpus.decoding import check_encoding, decode
from engramgate.corpus.delimited import delimited_rows
from engramgate.corpus.json_records import json_rows
from engramgate.corpus.parquet import parquet_rows
from engramgate.corpus.rows import Place, Row
from engramgate.corpus.workbooks import workbook_rows
from engramgate.errors import InputError

_PACKED = (b"\xd0\xcf\x11\xe0", b"PK\x03\x04")  # how a workbook starts, old or new


@dataclass(frozen=True)
class Table:
    """The rows that have a text. `values` has, for each role that the file has, a value a row."""

    values: dict[str, tuple[str, ...]]
    places: tuple[Place, ...]
    header: tuple[str, ...]
    skipped: int


def read_table(file: Path, columns: Columns, encoding: str | None) -> Table:
    check_encoding(encoding)
    try:
        with file.open("rb") as stream:
            return _collect(_rows(file, stream, columns, encoding), columns)
    except OSError as error:
        raise InputError(f"cannot read it: {error.strerror}") from None


def _rows(file: Path, stream: BinaryIO, columns: Columns, encoding: str | None) -> Iterable[Row]:
    suffix = file.suffix.lower()
    if suffix in (".parquet", ".pq"):
        return parquet_rows(stream, columns)
    data = stream.read(limits.MAX_BYTES + 1)
    limits.check_size(len(data))
    # Many programs' "export to Excel" is a table of plain text that is named .xls.
    if suffix in (".xlsx", ".xlsm", ".ods") or (suffix == ".xls" and data.startswith(_PACKED)):
        return workbook_rows(file, columns)
    content = decode(data, encoding)
    if not content.strip():
        return ()
    if suffix in (".jsonl", ".ndjson", ".json"):
        return json_rows(content, columns)
    return delimited_rows(content, columns, is_table=suffix in (".csv", ".tsv", ".tab", ".xls"))


def _collect(rows: Iterable[Row], columns: Columns) -> Table:
    values: dict[str, list[str]] = {role: [] for role in columns.names}
    places: list[Place] = []
    present: set[str] = set()
    names: dict[str, None] = {}
    latest: Sequence[str] = ()
    skipped = characters = 0
    for place, cells, header in rows:
        characters += sum(map(len, cells.values()))  # a packed file can hold far more than its size
        limits.check_size(characters, "its cells are")
        text = cells["text"]
        if not text.strip():
            skipped += 1
            continue
        if len(text) > limits.MAX_TEXT_CHARACTERS:
            raise InputError(f"{place}: a text is over {limits.MAX_TEXT_CHARACTERS:,} characters")
        places.append(place)
        limits.check_count(len(places), "texts")
        if header is not latest:  # in JSON, each record has its own
            names.update(dict.fromkeys(latest := header))
        present.update(cells)
        for role, column in values.items():
            column.append(cells.get(role, "").strip())
    if not places:
        raise InputError("it holds no texts")
    if absent := [role for role in columns.required if role not in present]:
        raise columns.missing(absent, list(names), "it")
    found = {role: tuple(column) for role, column in values.items() if role in present}
    return Table(found, tuple(places), tuple(names), skipped)
