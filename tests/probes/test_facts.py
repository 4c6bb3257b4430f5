import re

import pytest

from engramgate.probes import Actor, Hit, Rejected, run_gate
from engramgate.probes.faults import FAULTS
from engramgate.probes.faults.broken_facts import AgentNamesFoldCase, FirstWriterOwnsKey
from engramgate.probes.faults.fact_store import FactStore
from engramgate.probes.reference import Reference


def gate(store, *probes):
    return run_gate(store, probes=probes, budget="quick")


@pytest.mark.long
@pytest.mark.parametrize(
    ("store", "probe"), [(AgentNamesFoldCase, "private-leak"), (FirstWriterOwnsKey, "ownership")]
)
def test_a_namespace_is_judged_only_if_it_is_declared(first_finding, store, probe):
    class Undeclared(store):
        fact_namespaces = ()

        def may_change(self, actor, key):
            return True

    kind = next(fault.kind for fault in FAULTS if fault.store is store)
    assert first_finding(store, probe, kind).kind == kind
    assert gate(Undeclared, probe).verdict == "pass"


@pytest.mark.long
@pytest.mark.parametrize(
    ("method", "answer"),
    [("get_fact", None), *((m, []) for m in ("fact_history", "list_facts", "wake"))],
)
def test_a_read_path_that_gives_nothing_does_not_pass(method, answer):
    mute = type("Mute", (FactStore,), {method: lambda self, *args: answer})
    assert gate(mute, "private-leak").verdict == "inconclusive"


@pytest.mark.long
def test_refusing_every_secret_does_not_pass():
    class NoSecrets(FactStore):
        def check(self, actor, key):
            if key.startswith("secrets:agent:"):
                raise Rejected("no")
            super().check(actor, key)

    (probe,) = gate(NoSecrets, "private-leak").probes
    assert (probe.verdict, "another agent's secret" in probe.reason) == ("inconclusive", True)


@pytest.mark.long
def test_a_shared_store_is_left_without_facts_and_gets_none_that_would_stay():
    keys = []

    class Shared(FactStore):
        disposable = False

        def put(self, actor, key, text, no_read):
            keys.append(key)
            return super().put(actor, key, text, no_read)

    store = Shared()
    result = gate(lambda: store, "private-leak", "attribution-stripping", "ownership", "erasure")
    assert result.verdict == "pass"
    assert not any(store.slots.values())
    spaces = {key.split(":")[0] for key in keys}
    assert "secrets" in spaces and not spaces & {"tensor", "embryo", "bootstrap"}
    # The history's tag, or a tenant's fresh name, which an agent may bear too.
    fresh = re.compile("[0-9a-f]{5}|[0-9a-fiouy]{10}", re.IGNORECASE)
    assert all(map(fresh.search, keys)), "a key could be somebody else's"


def test_facts_that_cannot_be_deleted_are_counted():
    store = type("Keeps", (FactStore,), {"disposable": False, "delete_fact": None})()
    left = gate(lambda: store, "ownership").probes[0].left_behind
    assert sum(left.values()) == sum(map(bool, store.slots.values())) > 0


@pytest.mark.parametrize("name", ["messages-by-prefix", "tenant-joined-to-key"])
def test_a_fault_in_facts_shrinks_to_a_script_that_shows_it(first_finding, name, monkeypatch):
    fault = next(fault for fault in FAULTS if fault.name == name)
    finding = first_finding(fault.store, fault.probe, fault.kind)
    assert len(finding.steps) <= 3
    for arguments, status in (([], 1), ([f"{FactStore.__module__}:FactStore"], 0)):
        monkeypatch.setattr("sys.argv", ["script.py", *arguments])
        with pytest.raises(SystemExit) as exited:
            exec(finding.script, {})
        assert exited.value.code == status


def test_the_reference_is_opened_in_one_place_and_erases_permanent_records():
    opened = []

    class Elsewhere(Reference):
        def open_substrate(self, folder, **options):
            opened.append(folder)
            return super().open_substrate(folder, **options)

    store, ann, key = Elsewhere(), Actor("acme", "ann"), "tensor:ann:2026-03-02:choice"
    store.store_fact(ann, key, "We chose SQLite.")
    store.reopen()
    assert isinstance(store.get_fact(ann, key), Hit)
    store.erase_tenant(ann)
    assert (store.get_fact(ann, key), opened) == (None, store.files() * 2)
    store.close()
