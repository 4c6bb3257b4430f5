import pytest

from engramgate import InputError
from engramgate.corpus import Corpus, limits, read_corpus

TEXTS = ('Fees, "net"; due', "Zoë\u2028pays")
LABELLED = Corpus(TEXTS, ("a", "b"))
CLEAN = 'text,label\n"Fees, ""net""; due",a\nZoë\u2028pays,b\n'


@pytest.fixture
def read(tmp_path):
    def save_and_read(name, content, **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_corpus(tmp_path / name, **columns)

    return save_and_read


SAVED_FORMS = {
    "clean.csv": CLEAN,
    "excel.CSV": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "mac.csv": CLEAN.replace("\n", "\r"),
    "title.csv": 'Export of 5" disks, May\n,\n\n' + CLEAN,
    "empty-rows.csv": CLEAN.replace(",a\n", ",a\n\n,\n  \n") + ",,,\n",
    "header-again.csv": CLEAN.replace(",a\n", ",a\ntext,label\n"),
    "semicolons.csv": 'sep=;\n Label ;TEXT;\na;"Fees, ""net""; due";\nb;Zoë\u2028pays;\n',
    "spaces.csv": 'label, "text"\na, "Fees, ""net""; due"\nb, Zoë\u2028pays',
    "tabs.tsv": 'text\tlabel\nFees, "net"; due\ta\nZoë\u2028pays\tb\n',
    "tabs.txt": 'text\tlabel\n"Fees, ""net""; due"\ta\nZoë\u2028pays\tb\n',
    "tabs.xls": 'text\tlabel\n"Fees, ""net""; due"\ta\nZoë\u2028pays\tb\n',
    "array.json": '\n[{"text": "Fees, \\"net\\"; due", "label": "a"},\n'
    ' {"Label": "b", "Text": "Zoë\u2028pays"}]',
    "lines.json": '{"text": "Fees, \\"net\\"; due", "label": "a"}\n'
    '{"label": "b", "text": "Zoë\u2028pays"}',
    "lines.jsonl": '{"text": "Fees, \\"net\\"; due", "label": "a"}\n\n'
    '{"Label": "b", "Text": "Zoë\u2028pays", "other": [1]}',
}


@pytest.mark.parametrize("name", SAVED_FORMS)
def test_every_saved_form_reads_the_same(read, name):
    assert read(name, SAVED_FORMS[name]) == LABELLED


@pytest.mark.parametrize(
    ("name", "head"), [("plain.txt", ""), ("no-suffix", "\n"), ("one-column.csv", "Text\n")]
)
def test_one_text_a_line(read, name, head):
    assert read(name, head + "\n\n".join(TEXTS)) == Corpus(TEXTS)


def test_prose_that_mentions_text_is_not_a_header(read):
    assert read("a.txt", "images, text, sound\ntext\n").texts == ("images, text, sound", "text")


def test_columns_can_be_chosen(read):
    content = 'Clause Body,text,kind,firm\n"one\r\ntwo",x,a,f\n,x,a,f\nthree,x\n'
    found = read(
        "a.csv", content, text_column="clause_body", label_column="kind", group_column="firm"
    )
    assert found == Corpus(("one\ntwo", "three"), ("a", ""), ("f", ""), skipped=1)


def test_json_numbers_are_labels(read):
    assert read("a.jsonl", '{"text": "a", "label": 0}\n"b"').labels == ("0", "")


REFUSALS = {
    "empty.csv": ("\n", "holds no texts"),
    "header-only.csv": ("text,label\n", "holds no texts"),
    "no-header.csv": (
        "body,label\nx,a\n",
        "no column is named 'text'.*'body', 'label'.*--text-column",
    ),
    "twice.csv": ("text,text\na,b\n", "2 columns named 'text'"),
    "ragged.csv": ('Title\ntext,label\n"a\nb",c\nd, e,f\n', "line 5 has 3 cells"),
    "cut.csv": ('text,label\na,b\n"never closed,c\nd,e\n', "line 3: .*must close"),
    "latin.csv": (
        "text\nZoë\n".encode("cp1252"),
        "line 2 is not UTF-8.*another encoding.*--encoding cp1252",
    ),
    "wide.txt": ("text\n".encode("utf-16-le"), "NUL bytes.*--encoding utf-16"),
    "long.txt": ("a\n" + "x" * 100_001, "line 2: .*100,000 characters"),
    "long.csv": ("text\n" + "x" * 200_000, "line 2: .*100,000 characters"),
    "broken.jsonl": ('{"text": "a"}\n{"text": ', "line 2 is not one JSON object"),
    "array.json": ('[["a"]]', "item 1 is not a JSON object"),
    "comma.json": ('[\n"a",\n]', "not one JSON array.*line 3"),
    "page.xls": ("<html><td>text</td></html>", "no column is named 'text'"),
    "deep.jsonl": ("[" * 200_000, "nested too deeply"),
    "key.jsonl": ('{"body": "a"}', "no key 'text'.*body"),
    "list.jsonl": ('{"text": ["a"]}', "must be a string"),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_a_bad_file_gets_its_cause_in_one_line(read, name):
    content, cause = REFUSALS[name]
    with pytest.raises(InputError, match=f"{name}: .*{cause}") as raised:
        read(name, content)
    assert "\n" not in str(raised.value)


def test_an_array_may_hold_strings(read):
    assert read("a.json", '["a", "", "b"]') == Corpus(("a", "b"), skipped=1)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le", "UTF8"])
def test_an_encoding_can_be_named(read, encoding):
    mark = "" if encoding in ("cp1252", "utf-16") else "\ufeff"
    content = f"{mark}text\r\nZoë €\r\n".encode(encoding)
    assert read("a.csv", content, encoding=encoding).texts == ("Zoë €",)


@pytest.mark.parametrize("encoding", ["utf-9", "hex", ""])
def test_an_unknown_encoding(read, encoding):
    with pytest.raises(InputError, match=f"--encoding '{encoding}' is not a known encoding"):
        read("a.csv", CLEAN, encoding=encoding)


def test_a_named_column_must_exist(read):
    with pytest.raises(InputError, match="no column is named 'topic'"):
        read("a.csv", CLEAN, label_column="topic")


@pytest.mark.parametrize("name", ["missing.csv", "."])
def test_an_unreadable_path(tmp_path, name):
    with pytest.raises(InputError, match="cannot read it"):
        read_corpus(tmp_path / name)


@pytest.mark.parametrize(("limit", "cause"), [("MAX_BYTES", "larger"), ("MAX_TEXTS", "more than")])
def test_limits(read, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, 1)
    with pytest.raises(InputError, match=cause):
        read("a.csv", CLEAN)


@pytest.mark.parametrize(("name", "grouped"), [("cuad_clauses", True), ("banking77", False)])
def test_real_corpora(shared_file, name, grouped):
    found = read_corpus(shared_file(f"corpora/{name}.csv"))
    assert len(found.texts) == len(found.labels) > 1000
    assert all(found.labels)
    assert (found.groups is not None) == grouped
