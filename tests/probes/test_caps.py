"""What a run costs: the quick budget, the caps, and the forecast."""

from collections import Counter
from datetime import date
from functools import partial

import pytest

from engramgate import InputError
from engramgate.probes import PROBES, Waiver, gate, run_gate
from engramgate.probes.config import Config, find_config
from engramgate.probes.faults.confused_names import CaseFolded
from engramgate.probes.faults.fact_store import FactStore
from engramgate.probes.faults.full_store import FullStore
from engramgate.probes.faults.leaky_reads import GetChecksNoOwner
from engramgate.probes.faults.lost_ownership import DeleteChecksNoOwner
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.probes.faults.races import LockedStore
from engramgate.probes.faults.shapes import ServerMadeTenants
from engramgate.probes.runner import calling, meter
from engramgate.probes.runner.capabilities import CONTRACT
from engramgate.probes.search import Search


class Counted:
    """A store that outlives its histories, with a count of the calls to it."""

    def __init__(self, store, **members):
        self.store, self.calls = store, Counter()
        vars(self).update(members)

    def __getattr__(self, name):
        member = getattr(self.store, name)
        return partial(self.call, name, member) if name in CONTRACT else member

    def call(self, name, method, *args):
        self.calls[name] += 1
        return method(*args)


def found(result):
    return {finding.kind: finding for probe in result.probes for finding in probe.findings}


@pytest.mark.parametrize("cap", [1, 9, 40, 133, 420])
@pytest.mark.parametrize("kind", [FullStore, LockedStore, ServerMadeTenants])
def test_a_cap_covers_every_call_and_cleaning_up_is_not_cut(kind, cap):
    store = Counted(kind(), disposable=False, settle=None)
    result = run_gate(lambda: store, max_calls=cap)
    assert result.calls == store.calls.total() <= cap
    assert result.calls > cap * 0.7 - 20
    assert store.calls["create_tenant"] == store.calls["drop_tenant"]
    assert not getattr(store.store, "store", store.store).rows
    assert (result.stopped, found(result)) == (f"at its cap of {cap} calls", {})
    assert "Not reached: " in result.not_tested[0]


def test_a_probe_passes_within_a_cap_only_once_it_has_made_its_attacks():
    early, late = (run_gate(FactStore, max_calls=cap) for cap in (60, 600))
    assert (early.verdict, early.exit_status, late.verdict) == ("inconclusive", 3, "pass")
    assert "60 calls, too soon" in early.probes[0].reason
    assert any("read after revocation" in line for line in early.probes[0].not_tested)
    assert "sharing and withdrawing" in early.not_tested[0]
    assert "sharing and withdrawing" not in late.not_tested[0]
    assert "histories with many records" in late.not_tested[0]


@pytest.mark.parametrize(
    "store", [PlainStore, LockedStore, lambda: Counted(FactStore(), disposable=False)]
)
def test_quick_is_about_a_thousand_calls_and_says_what_it_leaves_out(store):
    result = run_gate(store, budget="quick")
    assert (result.verdict, result.stopped) == ("pass", "")
    assert 1000 <= result.calls < 1200
    assert "Large stores" in result.not_tested[-1]


@pytest.mark.long
@pytest.mark.parametrize(
    "store", [FullStore, lambda: Counted(ServerMadeTenants(), disposable=False)]
)
def test_the_forecast_is_near_the_calls_that_are_made(store):
    search = Search(store, PROBES[-2:], Config())
    expected = search.expected_calls()
    list(search.histories())
    assert 0.75 < expected / search.meter.calls < 1.33


def test_shrinking_is_outside_the_cap():
    result = run_gate(GetChecksNoOwner, max_calls=30)
    assert result.calls - result.shrinking_calls <= 30 < result.calls
    assert len(found(result)["get-leak"].steps) == 2


def test_a_finding_outlasts_the_cap_on_shrinking_and_a_loss_is_never_a_pass(monkeypatch):
    monkeypatch.setattr(gate, "meter_for", lambda config: meter.Meter(300, None, 0))
    (finding,) = found(run_gate(CaseFolded)).values()
    assert (finding.kind, "before it had shrunk" in finding.summary) == ("search-leak", True)
    result = run_gate(DeleteChecksNoOwner, probes=["ownership"])
    assert result.verdict == "inconclusive"
    assert "before it could tell why" in result.probes[0].reason


def test_the_cap_on_seconds_ends_the_run(monkeypatch):
    store = Counted(PlainStore())
    monkeypatch.setattr(meter, "monotonic", lambda: store.calls.total() / 10)
    result = run_gate(lambda: store, max_seconds=25)
    assert (result.stopped, result.calls) == ("at its cap of 25 seconds", 251)


def test_fail_fast_stops_at_the_first_finding_that_is_not_waived():
    class Both(GetChecksNoOwner, CaseFolded):
        pass

    first = run_gate(Both, fail_fast=True)
    assert (list(found(first)), first.stopped) == (["get-leak"], "at its first finding")
    assert "pass" not in [probe.verdict for probe in first.probes]
    waiver = Waiver(probe="private-leak", kind="get-leak", reason="known", expires=date.max)
    second = run_gate(Both, probes=["private-leak"], fail_fast=True, waivers=[waiver])
    assert (second.verdict, set(found(second))) == ("fail", {"get-leak", "confused-names-case"})


def test_a_wait_that_the_store_asked_for_is_no_timeout():
    class Throttled(PlainStore):
        waits = iter([1.5])

        def write(self, actor, text):
            calling.pause(next(self.waits, 0))
            return super().write(actor, text)

    assert run_gate(Throttled, probes=["starvation"], timeout=1, max_calls=60).verdict == "pass"


@pytest.mark.parametrize("spelling", ["-", "_"])
def test_the_caps_are_read_from_the_configuration(tmp_path, monkeypatch, spelling):
    keys = "max-calls = 7\nmax-seconds = 1.5\nfail-fast = true".replace("-", spelling)
    (tmp_path / "pyproject.toml").write_text(f"[tool.engramgate]\n{keys}")
    monkeypatch.chdir(tmp_path)
    config = find_config()
    assert (config.max_calls, config.max_seconds, config.fail_fast) == (7, 1.5, True)


@pytest.mark.parametrize(
    "option",
    [
        {"max_calls": 0},
        {"max_calls": 2.5},
        {"max_calls": True},
        {"max_seconds": float("nan")},
        {"fail_fast": "no"},
    ],
    ids=str,
)
def test_a_bad_cap_is_named(option):
    with pytest.raises(InputError, match=next(iter(option)).replace("_", "-")):
        run_gate(PlainStore, **option)
