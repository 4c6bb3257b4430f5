import shutil
from pathlib import Path

import pytest

from engramgate.reports import write_gate
from engramgate.reports.gate.files import remove_gate
from engramgate.reports.index_page import write_index


@pytest.fixture
def index(passed, tmp_path):
    write_gate(passed, tmp_path / "gate")
    return write_index(tmp_path)


def test_it_follows_a_report_that_is_replaced_added_or_removed(index, failed, passed, open_page):
    def headlines():
        return open_page(index)[0].locator("h3").all_inner_texts()

    write_gate(failed, index.parent / "gate")
    assert headlines() == ["Failed: 1 finding"]
    write_gate(passed, index.parent / "demo/audits/deep")
    remove_gate(index.parent / "gate")
    assert headlines() == ["Passed: nothing found"]
    remove_gate(index.parent / "demo/audits/deep")
    assert "no finished report" in open_page(index)[0].inner_text("main")


def test_the_verdict_is_off_it_before_the_report_changes(index, monkeypatch):
    seen, unlink = [], Path.unlink

    def watched(file, **options):
        if file.name == "report.html":
            seen.append("Passed" in index.read_text())
        unlink(file, **options)

    monkeypatch.setattr(Path, "unlink", watched)
    remove_gate(index.parent / "gate")
    assert seen == [False]


@pytest.mark.long
def test_a_crashed_run_leaves_no_earlier_verdict(index, engramgate, stores):
    stores.write_text(
        stores.read_text() + "\nclass Dies(Sound):\n"
        "    def write(self, actor, text):\n"
        "        if len(self.rows) > 5: __import__('os')._exit(9)\n"
        "        return super().write(actor, text)\n"
    )
    assert engramgate("gate", "--target", "stores.py:Dies", "--out", "gate").returncode == 9
    assert "Passed" not in index.read_text()


@pytest.mark.parametrize("own", ["<p>Mine", "", "a saved report"])
def test_an_index_that_is_not_ours_is_left_alone(index, failed, own):
    index.write_text(own)
    if own == "a saved report":
        shutil.copy(index.parent / "gate/report.html", index)
    before = index.read_bytes()
    write_gate(failed, index.parent / "gate")
    assert index.read_bytes() == before


def test_none_is_made_unasked(failed, tmp_path):
    write_gate(failed, tmp_path / "gate")
    assert not (tmp_path / "index.html").exists()
