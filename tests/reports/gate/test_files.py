import json
from dataclasses import replace
from xml.etree import ElementTree

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from engramgate import InputError
from engramgate.reports import read_gate, write_gate

FILES = {"summary.md", "gate.json", "report.html", "junit.xml"}
SCRIPT = "reproduce_leak.py"


def names(folder):
    return {file.name for file in folder.iterdir()}


def test_a_run_leaves_its_files(failed, tmp_path):
    write_gate(failed, tmp_path / "new" / "out")
    assert names(tmp_path / "new" / "out") == FILES | {SCRIPT}
    assert (tmp_path / "new" / "out" / SCRIPT).read_text() == "raise SystemExit(1)\n"


@settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(text=st.text(min_size=1))
@example(text="]]><&\"'\0\x1b\r\ufffe\ud800")
def test_any_text_survives_in_json_and_leaves_valid_xml(saying, tmp_path, text):
    write_gate(saying(text), tmp_path)
    assert read_gate(tmp_path / "gate.json") == saying(text)
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//failure").get("message")
    assert names(tmp_path) == FILES | {SCRIPT}


@pytest.mark.parametrize(
    ("verdict", "tags", "total"),
    [
        ("pass", [], None),
        ("fail", ["failure"], "failures"),
        ("error", ["error"], "errors"),
        ("inconclusive", ["error"], "errors"),
        ("unsupported", ["skipped"], "skipped"),
        ("waived", ["skipped"], "skipped"),
    ],
)
def test_only_a_pass_looks_like_one_in_junit(failed, tmp_path, verdict, tags, total):
    write_gate(replace(failed, probes=(replace(failed.probes[0], verdict=verdict),)), tmp_path)
    suite = ElementTree.parse(tmp_path / "junit.xml").find("testsuite")
    assert [child.tag for child in suite.find("testcase")] == tags
    for name in ("failures", "errors", "skipped"):
        assert suite.get(name) == str(int(name == total))


def test_a_stale_reproduction_goes_and_the_users_files_stay(failed, passed, tmp_path):
    write_gate(failed, tmp_path)
    (tmp_path / "reproduce_mine.py").write_text("mine")
    write_gate(passed, tmp_path)
    assert names(tmp_path) == FILES | {"reproduce_mine.py"}


def test_an_edited_reproduction_is_kept(failed, tmp_path):
    write_gate(failed, tmp_path)
    for edit in ("first", "second"):
        (tmp_path / SCRIPT).write_text(edit)
        write_gate(failed, tmp_path)
    assert [file.read_text() for file in sorted(tmp_path.glob("*.kept-*"))] == ["first", "second"]
    assert (tmp_path / SCRIPT).read_text() == "raise SystemExit(1)\n"


@pytest.mark.parametrize("name", sorted(FILES))
def test_another_programs_file_is_not_replaced(failed, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=f"{name} was not written by engramgate"):
        write_gate(failed, tmp_path)
    assert names(tmp_path) == {name}
    assert (tmp_path / name).read_text() == "mine"


def test_an_earlier_record_cannot_name_a_file_outside_the_folder(failed, passed, tmp_path):
    write_gate(failed, tmp_path / "out")
    (tmp_path / "out" / SCRIPT).rename(tmp_path / SCRIPT)
    record = tmp_path / "out" / "gate.json"
    record.write_text(record.read_text().replace(SCRIPT, f"../{SCRIPT}"))
    write_gate(passed, tmp_path / "out")
    assert (tmp_path / SCRIPT).exists()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (json.dumps({"format_version": 2}), "format version is 2"),
        (json.dumps({"format_version": 1}), "missing required field"),
        ("{", "line 1"),
    ],
)
def test_an_unreadable_record(tmp_path, content, cause):
    (tmp_path / "gate.json").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_gate(tmp_path / "gate.json")
