"""Each read starts calamine's process, so the rarer refusals are left to the long suite."""

import sys
import zipfile
from datetime import UTC, date, datetime

import pytest

from engramgate import InputError
from engramgate.corpus import History, read_corpus, read_history

HEADER = ["Tenant", "Time", "Text"]


def xlsx(folder, far_cell=None, **sheets):
    import openpyxl

    book = openpyxl.Workbook()  # its first sheet stays empty
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if far_cell:
        sheet[far_cell] = "stray"
    book.save(folder / "book.xlsx")
    return folder / "book.xlsx"


def ods(folder, text, rows=1, columns=1, manifest=""):
    def row(text, rows=1, columns=1):
        return (
            f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell '
            f'table:number-columns-repeated="{columns}" office:value-type="string">'
            f"<text:p>{text}</text:p></table:table-cell></table:table-row>"
        )

    table = f'<table:table table:name="S">{row("text")}{row(text, rows, columns)}</table:table>'
    entry = f"<manifest:file-entry>{manifest}</manifest:file-entry>"
    with zipfile.ZipFile(folder / "book.ods", "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", entry)
        archive.writestr("content.xml", f"<office:spreadsheet>{table}</office:spreadsheet>")
    return folder / "book.ods"


def test_every_sheet_of_data_is_read_and_nothing_else(tmp_path):
    file = xlsx(
        tmp_path,
        Cover=[["Export"], ["tenant", "who wrote it"], ["text", "what they wrote"]],
        May=[["May"], [], HEADER, [17, datetime(2026, 5, 2, 14, 5), "one"], [], HEADER, ["Sum"]],
        June=[[], [None, *HEADER[::-1]], [None, 2.0, date(2026, 6, 1), "007"]],
    )
    times = (datetime(2026, 5, 2, 14, 5, tzinfo=UTC), datetime(2026, 6, 1, tzinfo=UTC))
    assert read_history(file) == History(("17", "007"), times, ("one", "2"), skipped=1)


def test_a_row_is_named_as_the_spreadsheet_shows_it(tmp_path):
    file = xlsx(tmp_path, May=[[], [], HEADER, [], ["a", 46053, "x"]])
    with pytest.raises(InputError, match="'46053' at row 5 of sheet 'May' looks like"):
        read_history(file)


@pytest.mark.long
@pytest.mark.parametrize(
    ("other", "cause"),
    [
        (["Tenant", "Date", "Text"], "named 'time' .row 1 of sheet 'B' has 'Tenant', 'Date'"),
        ([*HEADER, "Label"], "sheet 'A' and row 1 of sheet 'B' .* only one has 'label'"),
    ],
)
def test_a_sheet_with_other_columns_is_not_dropped(tmp_path, other, cause):
    row = ["a", "2026-01-31", "x"]
    with pytest.raises(InputError, match=cause):
        read_history(xlsx(tmp_path, A=[HEADER, row], B=[other, row]))


@pytest.mark.long
def test_an_open_document(tmp_path):
    assert read_corpus(ods(tmp_path, "Zoë", rows=2)).texts == ("Zoë", "Zoë")


def cut(folder):
    file = xlsx(folder, A=[["text"], ["a"]])
    file.write_bytes(file.read_bytes()[:2000])
    return file


REFUSALS = {
    "named 'text' .row 1 of sheet 'B' has 'id', 'body'": lambda folder: xlsx(
        folder, A=[["Cover"]], B=[["id", "body"], [1, "a"]]
    ),
    "holds no texts": xlsx,
    "is damaged": cut,
    "protected by a password": lambda folder: ods(
        folder, "a", manifest="<manifest:encryption-data></manifest:encryption-data>"
    ),
    "far from the table": lambda folder: xlsx(folder, "XFD1048576", A=[["text"], ["a"]]),
    "cells are larger than the limit": lambda folder: ods(folder, "a" * 30_000, rows=10_000),
}


@pytest.mark.long
@pytest.mark.parametrize("cause", REFUSALS)
def test_a_bad_workbook_gets_its_cause_in_one_line(tmp_path, capfd, cause):
    with pytest.raises(InputError, match=cause) as raised:
        read_corpus(REFUSALS[cause](tmp_path))
    assert "\n" not in str(raised.value)
    assert capfd.readouterr() == ("", "")


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the reader's memory")
def test_a_small_file_cannot_take_all_memory(tmp_path):
    with pytest.raises(InputError, match="limit of 2 GB"):
        read_corpus(ods(tmp_path, "a" * 30_000, rows=100_000))
