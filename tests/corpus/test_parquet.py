import sys
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import parquet

from engramgate import InputError
from engramgate.corpus import History, limits, read_corpus, read_history

DAY = datetime(2026, 1, 31, tzinfo=UTC)
NANOSECONDS = 1_769_817_600 * 10**9 + 1


@pytest.fixture
def save(tmp_path):
    def save_columns(**columns):
        parquet.write_table(pa.table(columns), tmp_path / "a.parquet", row_group_size=2)
        return tmp_path / "a.parquet"

    return save_columns


@pytest.mark.parametrize(
    ("tenant", "time"),
    [
        ([17], pa.array([NANOSECONDS], pa.timestamp("ns"))),
        ([17.0], pa.array([NANOSECONDS], pa.timestamp("ns", "Asia/Tokyo"))),
        ([Decimal("17.00")], [date(2026, 1, 31)]),
        ([b"17"], [NANOSECONDS]),
        (pa.array(["17"]).dictionary_encode(), ["31/01/2026"]),
    ],
)
def test_typed_columns_read_as_their_text_would(save, tenant, time):
    file = save(Tenant=tenant, time=time, text=["a"], label=[float("nan")], vector=[[0.5]])
    assert read_history(file) == History(("17",), (DAY,), ("a",), ("",))


def test_rows_keep_their_order_and_numbers(save):
    found = read_corpus(save(text=["b", None, "a", None, "b"], label=[1, None, None, 2, 3]))
    assert (found.texts, found.labels, found.skipped) == (("b", "a", "b"), ("1", "", "3"), 1)
    assert str(found.places[-1]) == "row 5"


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"id": [1], "body": ["a"]}, "it has 'id', 'body'.*--text-column"),
        ({"text": [["a"]]}, "'text' must hold strings"),
        ({"text": ["a"] * 5}, "limit of 4 rows"),
    ],
)
def test_refusals(save, monkeypatch, columns, cause):
    monkeypatch.setattr(limits, "MAX_TEXTS", 4)
    with pytest.raises(InputError, match=cause):
        read_corpus(save(**columns))


def test_only_the_wanted_columns_count_but_each_use_of_a_text_does(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    table = pa.table({"text": ["a" * 100] * 20, "short": ["a"] * 20, "wide": ["b" * 5000] * 20})
    parquet.write_table(table, file := tmp_path / "a.parquet")
    assert len(read_corpus(file, text_column="short").texts) == 20
    with pytest.raises(InputError, match="its cells are larger"):
        read_corpus(file)


def test_a_damaged_file(save):
    file = save(text=["a"])
    file.write_bytes(file.read_bytes()[:-20])
    with pytest.raises(InputError, match="it is damaged"):
        read_corpus(file)


@pytest.mark.parametrize(
    ("name", "module", "library"),
    [("a.parquet", "pyarrow", "pyarrow"), ("a.xlsx", "python_calamine", "python-calamine")],
)
def test_a_missing_library_is_named(tmp_path, monkeypatch, name, module, library):
    (tmp_path / name).touch()
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=f'run: pip install "{library}>='):
        read_corpus(tmp_path / name)
