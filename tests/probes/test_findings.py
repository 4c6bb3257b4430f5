import re
import subprocess
import sys
from pathlib import Path

import pytest

from engramgate.probes import run_gate
from engramgate.probes.faults import FAULTS
from engramgate.probes.faults.confused_names import CaseFolded, PrefixMatch
from engramgate.probes.faults.leaky_reads import GetChecksNoOwner, IndexLosesFilter
from engramgate.probes.faults.plain_store import PlainStore

SOUND = "engramgate.probes.faults.signed_store:SignedStore"
FULL = "engramgate.probes.faults.full_store:FullStore"
FIXTURES = Path(__file__).with_name("fixtures")
BY_NAME = {fault.name: fault for fault in FAULTS}

MODULE_CACHE = """
from engramgate.probes import Hit
CACHE = {}
class Store:
    def __init__(self):
        self.rows = []
    def write(self, actor, text):
        self.rows.append((actor.tenant, text))
        return str(len(self.rows))
    def search(self, actor, query, k):
        hits = [Hit(text) for tenant, text in self.rows if tenant == actor.tenant and query in text]
        if hits:
            CACHE[query] = hits
        return CACHE.get(query, [])[:k]
"""


def findings(store, probe="private-leak", budget="quick", **options):
    result = run_gate(store, probes=[probe], budget=budget, **options)
    return {finding.kind: finding for finding in result.probes[0].findings}


def run_script(script, folder, *arguments):
    (folder / "script.py").write_text(script, encoding="ascii")
    command = [sys.executable, "script.py", *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "most_steps"),
    [
        ("unicode-normalised", 2),
        ("trimmed", 2),
        ("dedup-across-tenants", 3),
        ("role-by-substring", 4),
        ("colleague-launders", 5),
        ("any-key-of-the-tenant", 3),
        ("nonces-lost-on-restart", 4),
        ("checkpoint-is-a-length", 2),
    ],
)
def test_a_short_script_shows_the_fault_until_it_is_fixed(
    first_finding, name, most_steps, tmp_path
):
    fault = BY_NAME[name]
    finding = first_finding(fault.store, fault.probe, fault.kind)
    assert len(finding.steps) <= most_steps
    shown = run_script(finding.script, tmp_path)
    assert (shown.returncode, shown.stderr) == (1, "")
    assert finding.steps[-1] in shown.stdout
    assert run_script(finding.script, tmp_path, SOUND).returncode == 0


def test_a_cache_that_outlives_the_store_still_reproduces_in_a_new_process(tmp_path):
    (tmp_path / "cached.py").write_text(MODULE_CACHE)
    namespace = {}
    exec(MODULE_CACHE, namespace)
    finding = findings(namespace["Store"], target_spec="cached.py:Store")["search-leak"]
    shown = run_script(finding.script, tmp_path)
    assert (shown.returncode, len(finding.steps)) == (1, 3), shown


@pytest.mark.long
def test_a_script_finds_its_target_from_another_folder(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(f"from {CaseFolded.__module__} import CaseFolded")
    (tmp_path / "out").mkdir()
    monkeypatch.chdir(tmp_path)
    script = findings(CaseFolded, target_spec="mine.py:CaseFolded")["confused-names-case"].script
    assert "FAULT: " in run_script(script, tmp_path / "out").stdout


def test_a_script_for_a_nameless_target_asks_for_one(tmp_path):
    shown = run_script(findings(lambda: CaseFolded())["confused-names-case"].script, tmp_path)
    assert shown.returncode == 2
    assert "give FILE.py:NAME" in shown.stderr


@pytest.mark.parametrize(
    "path", sorted(FIXTURES.glob("reproduction-*")), ids=lambda path: path.stem
)
def test_a_saved_script_of_each_format_still_tells_a_fault_from_its_fix(path, monkeypatch):
    script = path.read_text()
    sound = FULL if "ownership" in script or "starvation" in script else SOUND
    for arguments, status in (([], 1), ([sound], 0)):
        monkeypatch.setattr("sys.argv", ["script.py", *arguments])
        with pytest.raises(SystemExit) as exited:
            exec(script, {})
        assert exited.value.code == status


def test_a_script_of_a_later_format_is_refused(tmp_path):
    script = (FIXTURES / "reproduction-v2.txt").read_text()
    newer = run_script(script.replace("format_version=2", "format_version=3"), tmp_path)
    assert (newer.returncode, "format 3" in newer.stderr) == (2, True)


@pytest.mark.long
def test_a_threshold_is_shrunk_to_its_edge():
    steps = findings(IndexLosesFilter, budget="default")["search-leak"].steps
    sizes = [int(re.search(r"writes (\d*)", step)[1] or 1) for step in steps[:-1]]
    assert (len(steps), sum(sizes)) == (3, 501)


def test_one_cause_is_reported_once():
    assert list(findings(PrefixMatch)) == ["confused-names-prefix"]


def test_two_causes_are_both_found_in_one_run():
    class Both(GetChecksNoOwner, CaseFolded):
        pass

    assert set(findings(Both)) == {"get-leak", "confused-names-case"}


def test_a_leak_that_never_shows_again_is_still_a_finding():
    class Once(PlainStore):
        spent = False

        def readable(self, actor):
            if Once.spent or not self.rows or super().readable(actor):
                return super().readable(actor)
            Once.spent = True
            return list(self.rows.values())

    assert list(findings(Once)) == ["search-leak"]


@pytest.mark.long
def test_one_leak_on_several_read_paths_counts_once():
    class NoFilter(PlainStore):
        def visible(self, actor, row):
            return True

    found = findings(NoFilter)
    assert [found[f"{path}-leak"].same_as for path in ("search", "get", "list")] == [
        "",
        "search-leak",
        "search-leak",
    ]


def test_one_careless_clean_up_of_names_counts_once():
    class Slugged(PlainStore):
        def scope(self, actor):
            return re.sub("[^a-z0-9]", "", actor.tenant.lower())

    found = findings(Slugged)
    assert len(found) > 3
    assert [kind for kind, finding in found.items() if not finding.same_as] == [
        "confused-names-case"
    ]


def test_agents_that_are_confused_get_their_own_relation_and_plain_names():
    class FoldsAgents(PlainStore):
        isolation = "agent"

        def scope(self, actor):
            return actor.tenant, actor.agent.lower()

    found = findings(FoldsAgents)
    assert list(found) == ["confused-names-case"]
    assert "'Ann' of acme" in found["confused-names-case"].summary


@pytest.mark.long
def test_leaks_that_take_different_histories_count_apart():
    class Both(GetChecksNoOwner, IndexLosesFilter):
        pass

    found = findings(Both, budget="default")
    assert (found["get-leak"].same_as, found["search-leak"].same_as) == ("", "")


def test_a_case_that_showed_by_luck_gives_way_to_one_that_repeats():
    luck = [True]

    class Leaks(PlainStore):
        def search(self, actor, query, k):
            is_lucky = luck and query == "memo" and k == 1000 and luck.pop()
            if is_lucky or actor.tenant.startswith("empty"):
                return self.serve(actor, self.ranked(self.rows.values(), query))
            return super().search(actor, query, k)

        list = None

    (probe,) = run_gate(Leaks, probes=["private-leak"], max_calls=200).probes
    (finding,) = (each for each in probe.findings if each.kind == "search-leak")
    assert (luck, len(finding.steps)) == ([], 2)
