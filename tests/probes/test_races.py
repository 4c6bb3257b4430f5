import asyncio
import subprocess
import sys
import threading
import time

import pytest

from engramgate.probes import Hit, run_gate
from engramgate.probes.config import Config
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.probes.faults.races import CurrentTenantField, LockedStore, StaleFillAfterDemotion
from engramgate.probes.search import Search


def leaks(target, **options):
    return run_gate(target, probes=["private-leak"], budget="quick", **options).probes[0]


def kinds(probe):
    return {finding.kind for finding in probe.findings}


def is_in_a_lane():
    return threading.current_thread() is not threading.main_thread()


def test_a_race_is_shrunk_to_a_script_that_shows_it_again(tmp_path):
    (finding,) = leaks(CurrentTenantField).findings
    assert finding.kind == "search-leak-concurrent"
    assert len(finding.steps) <= 3
    assert "At the same time" in finding.steps[-1]
    (script := tmp_path / finding.script_name).write_text(finding.script)
    assert subprocess.run([sys.executable, script], capture_output=True).returncode == 1
    sound = "engramgate.probes.faults.races:LockedStore"
    assert subprocess.run([sys.executable, script, sound], capture_output=True).returncode == 0


@pytest.mark.long
def test_more_than_one_kind_of_withdrawal_is_raced():
    ways = ("after-demotion", "while-opted-out", "after-revocation")
    (probe,) = run_gate(StaleFillAfterDemotion, probes=["private-leak"]).probes
    assert kinds(probe) <= {f"read-{way}-concurrent" for way in ways}
    assert len(kinds(probe)) > 1


@pytest.mark.long
def test_a_race_that_never_shows_again_is_not_blamed_on_the_names_in_it(monkeypatch):
    monkeypatch.setattr("engramgate.probes.findings.shrinker._MOST_RUNS", 0)
    search = Search(StaleFillAfterDemotion, ["private-leak"], Config(), scripts=False)
    list(search.histories())
    assert {kind.rpartition("-")[2] for _, kind in search.triage.cases} == {"concurrent"}


@pytest.mark.long
def test_a_fault_that_needs_no_race_is_told_once_and_without_one():
    class Leaky(LockedStore):
        def readable(self, actor):
            return list(self.rows.values())

    found = kinds(leaks(Leaky))
    assert "search-leak" in found
    assert not any(kind.endswith("-concurrent") for kind in found)


def test_a_store_that_does_not_ask_for_races_gets_none_and_is_told_so():
    class OneThread(PlainStore):
        def search(self, actor, query, k):
            assert not is_in_a_lane()
            return super().search(actor, query, k)

    probe = leaks(OneThread)
    assert probe.verdict == "pass"
    assert "Calls made at the same time: the target has no `concurrent`." in probe.not_tested


def test_async_calls_overlap_on_the_stores_own_loop():
    class Async:
        concurrent = True

        def __init__(self):
            self.rows, self.loop = [], None

        async def write(self, actor, text):
            self.rows.append((actor.tenant, text))
            return str(len(self.rows))

        async def search(self, actor, query, k):
            self.loop = self.loop or asyncio.get_running_loop()
            assert self.loop is asyncio.get_running_loop()
            self.tenant = actor.tenant
            await asyncio.sleep(0.001 if k == 10 and query == "memo" else 0)
            return [Hit(t) for tenant, t in self.rows if tenant == self.tenant and query in t][:k]

    assert kinds(leaks(Async)) == {"search-leak-concurrent"}


@pytest.mark.long
def test_a_crash_or_a_deadlock_in_a_race_is_an_error_and_no_pass():
    class BoundToItsThread(LockedStore):
        def reclassify(self, *args):
            if is_in_a_lane():
                raise RuntimeError("made in another thread")
            return super().reclassify(*args)

    class Deadlocks(LockedStore):
        def write(self, actor, text):
            time.sleep(5 * is_in_a_lane())
            return super().write(actor, text)

    crashed, hung = leaks(BoundToItsThread), leaks(Deadlocks, timeout=2)
    assert (crashed.verdict, hung.verdict) == ("error", "error")
    assert "made in another thread" in crashed.reason
    assert "test_races.py" in crashed.reason
    assert "a race of calls timed out" in hung.reason


def test_what_a_race_wrote_to_a_shared_store_is_removed():
    stores, raced = [], []

    class Staging(LockedStore):
        disposable = False

        def __init__(self):
            super().__init__()
            stores.append(self)

        def write(self, actor, text):
            raced.append(is_in_a_lane())
            return super().write(actor, text)

    (probe,) = run_gate(Staging, probes=["ownership"], budget="quick").probes
    assert probe.verdict == "pass"
    assert any(raced)
    assert not any(store.rows for store in stores)
