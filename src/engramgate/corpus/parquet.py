"""Rows of a Parquet file. Only the wanted columns are read."""

from collections.abc import Iterator
from typing import Any, BinaryIO

from engramgate._installation import extra
from engramgate.corpus import limits
from engramgate.corpus.columns import Columns
from engramgate.corpus.rows import Place, Row, as_text
from engramgate.errors import InputError

# Small batches let the limits stop a file early. The sizes that the file states for its columns
# would do so too, but asking pyarrow for damaged ones ends the process.
_BATCH = 1024


def parquet_rows(stream: BinaryIO, columns: Columns) -> Iterator[Row]:
    with extra("parquet"):
        import pyarrow

    try:
        yield from _rows(stream, columns)
    except InputError:
        raise
    except (pyarrow.ArrowException, OSError, OverflowError, ValueError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(f"it is damaged or encrypted, or is not Parquet: {cause}") from None


def _rows(stream: BinaryIO, columns: Columns) -> Iterator[Row]:
    from pyarrow import parquet, types

    file = parquet.ParquetFile(stream)
    limits.check_count(file.metadata.num_rows, "rows")
    header = file.schema_arrow.names
    wanted = {role: header[i] for role, i in columns.require(header, "it").items()}
    names = list(dict.fromkeys(wanted.values()))
    for name in names:
        if types.is_nested(file.schema_arrow.field(name).type):
            raise InputError(f"column {name!r} must hold strings, numbers or times")
    # As dictionaries, so that a long text that is stored once and used often stays one text.
    file = parquet.ParquetFile(stream, read_dictionary=names, coerce_int96_timestamp_unit="us")
    rows = (
        cells
        for batch in file.iter_batches(_BATCH, columns=names, use_threads=False)
        for cells in zip(*(_texts(batch[name]) for name in wanted.values()), strict=True)
    )
    for number, cells in enumerate(rows, 1):
        if any(cell.strip() for cell in cells):
            yield Row(Place(number, "row"), dict(zip(wanted, cells, strict=True)), header)


def _texts(array: Any) -> list[str]:
    import pyarrow

    if pyarrow.types.is_dictionary(array.type):
        used = array.indices.unique()
        text_of = dict(zip(used.to_pylist(), _texts(array.dictionary.take(used)), strict=True))
        return [text_of[index] for index in array.indices.to_pylist()]
    if pyarrow.types.is_timestamp(array.type):
        # Python has no nanoseconds. The values are in UTC whatever zone the column names.
        array = array.cast(pyarrow.timestamp("us"), safe=False)
    elif pyarrow.types.is_binary(array.type):  # older writers do not mark their strings
        array = array.cast(pyarrow.string())
    return [as_text(value) for value in array.to_pylist()]
