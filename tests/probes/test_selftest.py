import re
from collections import Counter
from pathlib import Path

import pytest

from engramgate.probes import PROBES, selftest
from engramgate.probes.config import Config
from engramgate.probes.faults import Fault
from engramgate.probes.faults.catalogue import model_for
from engramgate.probes.faults.controls import ReturnsNothing
from engramgate.probes.faults.leaky_reads import GetChecksNoOwner
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.reference import Reference
from engramgate.probes.search import BUDGETS, Search


@pytest.mark.long
@pytest.mark.parametrize("fault", selftest.FAULTS, ids=lambda fault: fault.name)
def test_each_fault_is_caught(fault):
    assert selftest.try_fault(fault, 0).caught


@pytest.mark.long
def test_a_thousand_calls_find_three_faults_in_four():
    sample, found = selftest.FAULTS[::6], 0
    for fault in sample:
        with serving(model_for(fault.store)):
            search = Search(fault.store, PROBES, Config(max_calls=1000), polish=False)
            due = fault.probe, fault.kind
            found += any(due in search.triage.cases for _ in search.histories())
    assert found >= 0.75 * len(sample)


@pytest.mark.long
@pytest.mark.parametrize("store", selftest.CONTROLS)
def test_each_control_gets_its_verdict(store):
    assert selftest.try_control(store, selftest.CONTROLS[store], 0, budget="quick").ok


def test_each_probe_has_faults_in_small_stores_and_around_the_reference():
    built = Counter((fault.probe, issubclass(fault.store, Reference)) for fault in selftest.FAULTS)
    assert all(built[probe, False] >= 4 and built[probe, True] for probe in PROBES)


@pytest.mark.long
def test_it_fails_if_a_fault_survives_or_is_caught_for_another_reason(monkeypatch):
    monkeypatch.setitem(BUDGETS, "default", 0.1)
    faults = [
        Fault(store, "private-leak", "search-leak") for store in (PlainStore, GetChecksNoOwner)
    ]
    monkeypatch.setattr(selftest, "FAULTS", faults)
    monkeypatch.setattr(selftest, "CONTROLS", {})
    result = selftest.run_selftest()
    assert [fault.caught for fault in result.faults] == [False, False]
    assert result.exit_status == 1


@pytest.mark.long
def test_it_fails_if_a_control_gets_another_verdict(monkeypatch):
    monkeypatch.setitem(BUDGETS, "default", 0.1)
    monkeypatch.setattr(selftest, "FAULTS", [])
    monkeypatch.setattr(selftest, "CONTROLS", {ReturnsNothing: "pass"})
    assert selftest.run_selftest().exit_status == 1


def test_the_manual_counts_the_faults_of_each_probe():
    manual = (Path(__file__).parents[2] / "docs/reference/evidence.md").read_text()
    rows = re.findall(r"^\| `([a-z-]+)` \| (\d+) \|$", manual, re.MULTILINE)
    counted = Counter(fault.probe for fault in selftest.FAULTS)
    assert {probe: int(count) for probe, count in rows} == counted
    assert f"against {len(selftest.FAULTS)} stores" in manual
    assert f"{len(selftest.CONTROLS)} controls" in manual
