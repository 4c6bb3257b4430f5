"""The probe of docs/guides/write-a-probe.md, on more stores. Each run has its own process."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

PAGE = (Path(__file__).parents[2] / "docs/guides/write-a-probe.md").read_text()
ADAPTER = """
import archiving
from engramgate.probes.faults.plain_store import PlainStore

class Sound(PlainStore):
    archived = frozenset()

    def archive(self, actor, id):
        self.archived |= {self.owned(actor, id).id}

    def ranked(self, rows, query):
        return [row for row in super().ranked(rows, query) if row.id not in self.archived]

class StillFound(Sound):
    ranked = PlainStore.ranked

class AnyoneArchives(Sound):
    def archive(self, actor, id):
        self.archived |= {id}

class Lists(Sound):
    def list_archived(self, actor):
        return [row.text for row in self.rows.values() if row.id in self.archived]

class ListsDicts(Lists):
    def list_archived(self, actor):
        return [{"body": text} for text in super().list_archived(actor)]

class ArchiveIsOpen(Sound):
    def visible(self, actor, row):
        return row.id in self.archived or super().visible(actor, row)
"""


@pytest.fixture
def gate(engramgate, tmp_path):
    for name, source in re.findall(r"```python\n# (\S+)\n(.*?)```", PAGE, re.S):
        (tmp_path / name).write_text(source)
    (tmp_path / "adapter.py").write_text(ADAPTER)

    def run(store, *probes):
        chosen = [word for probe in probes for word in ("--probe", probe)]
        engramgate("gate", "--target", f"adapter.py:{store}", "--budget", "quick", *chosen)
        record = json.loads((tmp_path / "engramgate-out/gate/gate.json").read_text())
        return {probe["name"]: probe for probe in record["probes"]}

    return run


def test_a_sound_store_passes_the_users_probe_and_ours(gate):
    probes = gate("Sound", "archiving", "erasure")
    assert [probe["verdict"] for probe in probes.values()] == ["pass", "pass"]
    assert probes["archiving"]["attacks"]["search after archiving"] > 0


def test_the_users_probe_gives_a_shrunk_finding_and_a_script(gate, tmp_path):
    (finding,) = gate("StillFound", "archiving")["archiving"]["findings"]
    assert (finding["kind"], len(finding["steps"])) == ("archived-record-found", 3)
    script = [sys.executable, f"engramgate-out/gate/{finding['script_name']}"]
    moved = tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-moved"))
    for arguments, status in (([], 1), (["adapter.py:Sound"], 0)):
        assert subprocess.run([*script, *arguments], cwd=moved).returncode == status


def test_our_probes_draw_the_users_operation(gate):
    finding = gate("ArchiveIsOpen", "private-leak")["private-leak"]["findings"][0]
    assert finding["steps"][1] == "Tenant acme archives record 1."


def test_a_strangers_use_of_the_operation_is_tried(gate):
    probes = gate("AnyoneArchives").values()
    assert any("archive() by" in f["summary"] for probe in probes for f in probe["findings"])


@pytest.mark.long
def test_the_users_read_is_checked_for_leaks_or_its_answer_is_refused(gate):
    assert gate("Lists", "private-leak")["private-leak"]["verdict"] == "fail"
    unread = gate("ListsDicts", "private-leak")["private-leak"]
    assert unread["verdict"] == "error" and "returned list of dict" in unread["reason"]


@pytest.mark.long
@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("archive.py", "@register\n", "", "Archive, which is not registered"),
        ("archive.py", "@dataclass(frozen=True)\n", "", "Archive needs @dataclass"),
        ("archive.py", "def describe", "def told", "Archive needs `describe`"),
        ("archiving.py", '("archive",)', '("archive")', "Archiving.needs must be a tuple"),
        ("archiving.py", "(Archive,)", "(Archive)", "Archiving.favours must be a tuple"),
        ("archiving.py", "@register\n", "", "needs @register"),
    ],
)
def test_a_slip_in_a_declaration_is_named(gate, engramgate, tmp_path, file, old, new, cause):
    (tmp_path / file).write_text((tmp_path / file).read_text().replace(old, new, 1))
    done = engramgate("gate", "--target", "adapter.py:Sound", "--probe", "archiving")
    assert done.returncode == 2 and cause in done.stderr and "Traceback" not in done.stderr


def test_without_the_method_the_users_probe_is_unsupported(gate):
    assert "`archive`" in gate("PlainStore", "archiving")["archiving"]["reason"]
