from datetime import UTC, datetime, timedelta

import pytest

from engramgate import InputError
from engramgate.corpus import History, read_history

DAY = datetime(2026, 1, 31, tzinfo=UTC)
MOMENT = DAY.replace(hour=14, minute=5)


@pytest.fixture
def read(tmp_path):
    def save_and_read(name, content, **options):
        (tmp_path / name).write_text(content, encoding="utf-8")
        return read_history(tmp_path / name, **options)

    return save_and_read


@pytest.fixture
def times(read):
    def read_column(*values, **options):
        rows = "".join(f"a\t{value}\tx\n" for value in values)
        return read("h.tsv", f"tenant\ttime\ttext\n{rows}", **options).times

    return read_column


SAVED_FORMS = {
    "title.csv": "Export\ntext\n\nTEXT;Time;Tenant\none;2026-01-31; 17\n;;x\ntwo;20260131;007",
    "table.txt": "tenant,time,text\n17,2026-01-31,one\nTotal,,\n007,2026-01-31,two",
    "array.json": '[{"tenant": 17.0, "time": 20260131, "text": "one"}, {"text": null},'
    '{"tenant": "007", "time": 1769817600.0, "text": "two"}]',
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_reads_the_same(read, name):
    assert read(name, SAVED_FORMS[name]) == History(
        ("17", "007"), (DAY, DAY), ("one", "two"), None, 1
    )


def test_columns_can_be_chosen(read):
    names = {"tenant_column": "org", "time_column": "created_at", "text_column": "body"}
    content = "Org,Created At,Body,Kind\na,2026-01-31,x,\n"
    found = read("h.csv", content, label_column="kind", **names)
    assert found == History(("a",), (DAY,), ("x",), ("",))


REFUSALS = {
    "columns.csv": (
        "Title\norg,when,text\na,b,c",
        "named 'tenant' or 'time' .line 2 has 'org', 'when', 'text'.*--tenant-column and --time-c",
    ),
    "keys.jsonl": ('{"org": 1, "time": 2, "text": "c"}', "has 'org', 'time'.*--tenant-column"),
    "prose.txt": ("one\ntwo", "no column is named 'tenant'"),
    "tenant.csv": ("tenant,time,text\na,20260131,x\n ,20260131,y", "line 3 has a text but no ten"),
    "time.json": (
        '[{"tenant": 1, "time": 20260131, "text": "x"}, {"tenant": 1, "text": "y"}]',
        "item 2 has a text but no time",
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_bad_file_gets_its_cause(read, name):
    content, cause = REFUSALS[name]
    with pytest.raises(InputError, match=f"^history .*{name}: .*{cause}"):
        read(name, content)


FORMS = {
    DAY: [
        *("2026-01-31", "20260131", "2026-031", "2026-W05-6", "2026/1/31", "2026-01-31Z"),
        *("31.01.2026", "31. 1. 2026", "1/31/26", "31-Jan-26", "31 Jan 2026", "31JAN2026"),
        *("January 31, 2026", "Saturday, January 31st, 2026", "2026-Jan-31"),
        *("2026-01-30T24:00", "1/31/2026 12:00 AM", "31 Jan 2026 1am CET"),
    ],
    DAY - timedelta(hours=1): ["2026-01-31+01:00"],
    DAY.replace(day=5): ["05-Jan-26", "Jan 5, 26", "2026 Jan 05", "2026/01/05"],
    MOMENT: [
        *("2026-01-31T14:05", "2026-01-31t14:05:00z", "20260131T150500+0100", "20260131140500"),
        *("2026-01-31 15:05:00+01", "2026-01-31 14:05:00 UTC", "2026-01-31 19:35 +05:30"),
        *("2026-01-31 16:05 UTC+2", "2026-01-31 06:05 PST", "2026-01-31 15:05:00 +0100 CET"),
        *("2026-01-31T15:05+01:00[Europe/Paris]", "31/Jan/2026:15:05:00 +0100"),
        *(
            "31/01/2026 14:05",
            "1/31/26 2:05 PM",
            "1/31/2026, 2:05:00\u202fp.m.",
            "14:05 31.01.2026",
        ),
        *("Sat, 31 Jan 2026 09:05:00 -0500", "Sat, 31 Jan 2026 08:05:00 CST"),
        *("Sat Jan 31 14:05:00 UTC 2026", "Sat Jan 31 15:05:00 2026 +0100"),
        "Sat Jan 31 2026 15:05:00 GMT+0100 (Central European Standard Time)",
        "January 31, 2026 at 2:05pm",
        *("1769868300", "1769868300000", "1769868300000000", "1769868300000000000"),
    ],
    MOMENT + timedelta(milliseconds=250): [
        *("2026-01-31T14:05:00.250000001Z", "2026-01-31 14:05:00,25", "31/01/2026 14:05:00.25"),
        *("1769868300.25", "1769868300,25", "1769868300250.0"),
    ],
}


@pytest.mark.parametrize("expected", FORMS, ids=str)
def test_times_as_people_export_them(times, expected):
    found = {value: times(value)[0] for value in FORMS[expected]}
    assert found == dict.fromkeys(found, expected)
    assert {each.tzinfo for each in found.values()} == {UTC}


GUESSES = {
    "lacks a year, a month or a day": ["Jan 31", "January 2026", "2026-01", "31/01", "14:05"],
    "has a zone": [
        "2026-01-31 14:05 IST",
        "Sat Jan 31 14:05:00 CST 2026",
        "1/31/26 2:05 Asia/Baku",
    ],
    "serial number": ["46053", "46053.5868"],
    "is a number, but": ["7", "2026", "31012026", "2601311405"],
    "lost digits": ["1.76987E+12"],
    "not between the years": ["0001-01-01T00:00+01:00", "9999-12-31"],
    "not a date": [
        *("yesterday", "31/02/2026", "2026-31-01", "2026-01-31 14.05", "31 Jan 2026 1405"),
        *("1/31/26 14:05 AM", "2026-01-31 25:00", "9" * 5000),
    ],
}


@pytest.mark.parametrize("cause", GUESSES)
def test_nothing_is_guessed(times, cause):
    for value in GUESSES[cause]:
        with pytest.raises(InputError, match=f"at line 3 .*{cause}") as raised:
            times("2026-01-31", value)
        assert value[:60] in str(raised.value)


@pytest.mark.parametrize(
    ("values", "order", "month"),
    [
        (["01/02/2026", "13/02/2026"], None, 2),
        (["01/02/2026", "2026-02-13", "2/13/26"], None, 1),
        (["02/02/2026", "2026-03-01"], None, 2),
        (["01/02/26", "13/02/26"], None, 2),
        (["01/02/2026"], "dmy", 2),
        (["01/02/2026"], "mdy", 1),
        (["2026/01/02"], "dmy", 1),
        (["26/01/05", "26/01/20"], "dmy", 1),
    ],
)
def test_one_order_serves_the_column(times, values, order, month):
    assert times(*values, date_order=order)[0].month == month


@pytest.mark.parametrize(
    ("values", "order", "cause"),
    [
        (["02/02/2026", "01/02/2026"], None, "'01/02/2026' at line 3 could have.*--date-order dmy"),
        (["13/02/2026", "2/13/2026"], None, "line 2 has the day first.*line 3.*--date-order"),
        (["13/02/2026"], "mdy", "'13/02/2026' at line 2 .*not fit --date-order mdy"),
        (["26/01/05", "26/01/20"], None, "'26/01/05' at line 2 may have the year first"),
        (["20260131"], "ymd", "must be dmy or mdy"),
    ],
)
def test_an_unsettled_order_is_refused(times, values, order, cause):
    with pytest.raises(InputError, match=cause):
        times(*values, date_order=order)
