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
    assert finding["steps"][1] == "Acme archives record 1."


def test_without_the_method_the_users_probe_is_unsupported(gate):
    assert "`archive`" in gate("PlainStore", "archiving")["archiving"]["reason"]
