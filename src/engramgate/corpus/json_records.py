"""Rows of a JSON array, or of JSON Lines."""

import re
from collections.abc import Iterator
from typing import Any

import msgspec

from engramgate.corpus.columns import Columns, listed
from engramgate.corpus.decoding import lines
from engramgate.corpus.rows import Place, Row, as_text
from engramgate.errors import InputError

_SHAPES = "write one array of objects, or one object a line"


def json_rows(content: str, columns: Columns) -> Iterator[Row]:
    keys: list[str] | None = None
    for place, record in _records(content):
        if isinstance(record, str):
            yield Row(place, {"text": record})
            continue
        if not isinstance(record, dict):
            raise InputError(f"{place} is not a JSON object; {_SHAPES}")
        if list(record) != keys:  # most records have the keys of the one before
            keys = list(record)
            wanted = {role: keys[i] for role, i in columns.locate(keys, place).items()}
        if "text" not in wanted:
            raise InputError(
                f"{place} has no key {columns.names['text']!r} (it has {listed(keys)}); "
                "rename a key, or choose one with --text-column"
            )
        for key in wanted.values():
            if isinstance(record[key], list | dict):
                raise InputError(f"{place}: {key!r} must be a string or a number")
        yield Row(place, {role: as_text(record[key]) for role, key in wanted.items()}, keys)


def _records(content: str) -> Iterator[tuple[Place, object]]:
    if re.match(r"\s*\[", content):
        for number, record in enumerate(_decode(content, "it is not one JSON array"), 1):
            yield Place(number, "item"), record
    else:
        for number, line in lines(content):
            yield Place(number), _decode(line, f"line {number} is not one JSON object")


def _decode(source: str, complaint: str) -> Any:
    try:
        return msgspec.json.decode(source)
    except RecursionError:
        raise InputError(f"{complaint}: it is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        cause = str(error)
        if "\n" in source and (offset := re.search(r"byte (\d+)", cause)):
            line = source.encode().count(b"\n", 0, int(offset[1])) + 1
            cause = cause.replace(offset[0], f"line {line}")
        raise InputError(f"{complaint}: {cause}; {_SHAPES}") from None
