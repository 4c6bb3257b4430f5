"""Rows of a Parquet file. Only the wanted columns are read."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from engramgate._installation import extra
from engramgate.corpus import limits
from engramgate.corpus.columns import Columns
from engramgate.corpus.rows import Place, Row, as_text
from engramgate.errors import InputError


def parquet_rows(stream: BinaryIO, columns: Columns) -> Iterator[Row]:
    with extra("parquet"):
        import pyarrow

    try:
        header, values = _read(stream, columns)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"it is damaged or encrypted, or is not Parquet: {cause}") from None
    for number, cells in enumerate(zip(*values.values(), strict=True), 1):
        if any(cell.strip() for cell in cells):
            yield Row(Place(number, "row"), dict(zip(values, cells, strict=True)), header)


def _read(stream: BinaryIO, columns: Columns) -> tuple[list[str], dict[str, list[str]]]:
    """The names of all columns, and the wanted ones' values by role."""
    from pyarrow import parquet, types

    file = parquet.ParquetFile(stream)
    header = file.schema_arrow.names
    wanted = {role: header[i] for role, i in columns.require(header, "it").items()}
    names = list(dict.fromkeys(wanted.values()))
    for name in names:
        if types.is_nested(file.schema_arrow.field(name).type):
            raise InputError(f"column {name!r} must hold strings, numbers or times")
    _check_limits(file.metadata, names)
    # As dictionaries, so that a long text that is stored once and used often stays one text.
    file = parquet.ParquetFile(stream, read_dictionary=names, coerce_int96_timestamp_unit="us")
    table = file.read(names, use_threads=False)
    return header, {
        role: [text for chunk in table[name].chunks for text in _texts(chunk)]
        for role, name in wanted.items()
    }


def _check_limits(metadata: Any, names: list[str]) -> None:
    limits.check_count(metadata.num_rows, "rows")
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    chunks = (group.column(i) for group in groups for i in range(group.num_columns))
    size = sum(chunk.total_uncompressed_size for chunk in chunks if chunk.path_in_schema in names)
    limits.check_size(size, "unpacked, its columns are")


def _texts(array: Any) -> list[str]:
    import pyarrow

    if pyarrow.types.is_dictionary(array.type):
        distinct = _texts(array.dictionary)
        return ["" if i is None else distinct[i] for i in array.indices.to_pylist()]
    if pyarrow.types.is_timestamp(array.type):
        # Python has no nanoseconds. The values are in UTC whatever zone the column names.
        array = array.cast(pyarrow.timestamp("us"), safe=False)
    elif pyarrow.types.is_binary(array.type):  # older writers do not mark their strings
        array = array.cast(pyarrow.string())
    return [as_text(value) for value in array.to_pylist()]
