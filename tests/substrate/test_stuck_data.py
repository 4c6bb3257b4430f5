"""Whatever is accepted can be read and erased."""

import sqlite3

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from engramgate import InputError
from engramgate.substrate import (
    HashingEmbedder,
    Origin,
    Refused,
    StoreError,
    Substrate,
    verify_bundle,
    verify_log,
)

TEXT = st.text(st.characters(exclude_categories=()), max_size=8)
NUMBERS = st.integers() | st.floats() | st.floats(2.0**52, 1e22) | st.floats(-1e22, -(2.0**52))
JSON = st.recursive(
    st.none() | st.booleans() | NUMBERS | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)
ORIGINS = st.builds(
    Origin,
    st.none() | TEXT,
    st.none() | st.integers(-1, 2**53),
    st.dictionaries(TEXT, JSON, max_size=3),
    st.lists(TEXT, max_size=2, unique=True).map(tuple),
)


def test_whatever_is_accepted_can_be_read_and_written_again(tmp_path, store, acme, globex):
    @settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=HealthCheck)
    @given(TEXT, ORIGINS)
    @example("a", Origin(metadata={"n": [1.7e18, -1.2345678901234567e20, 2.0**53]}))
    def check(text, origin):
        try:
            engram = acme.write(text, visibility="network-public", origin=origin).id
        except InputError:
            return
        hit = globex.get(engram)
        assert (hit.text, hit.source, hit.origin.tags) == (text, origin.source, origin.tags)
        assert hit.origin.metadata == origin.metadata
        assert acme.get(acme.write(text, origin=hit.origin).id).origin == hit.origin

    check()
    assert len(globex.search("a", 1000)) > 30
    store.export_bundle("acme", tmp_path / "bundle", open_all=True)
    assert verify_bundle(tmp_path / "bundle", store.vkey)


def test_a_fact_is_deleted_though_its_last_version_was_erased(acme):
    bo, old = acme.add_agent("bo"), acme.store_fact("plan", "the principal's").id
    bo.erase(bo.store_fact("plan", "the member's").id)
    with pytest.raises(Refused, match="only a principal"):
        bo.delete_fact("plan")
    acme.delete_fact("plan")
    assert (acme.get(old), acme.fact_history("plan")) == (None, [])
    with pytest.raises(Refused, match="no fact"):
        acme.delete_fact("plan")


def test_a_steps_reasoning_is_erased_by_its_agent_or_a_principal(store, acme, globex, kept):
    bo, cy = acme.add_agent("bo"), acme.add_agent("cy")
    first, second = bo.step("zebra one"), bo.step("two", event="a zebra called")
    acme.hold(engram := first.write("the result").id)
    for agent, step, rule in [
        (cy, second, "rights"),
        (globex, second, "engram"),
        (bo, first, "kept"),
    ]:
        with pytest.raises(Refused) as refusal:
            agent.erase(step.id)
        assert refusal.value.rule == rule
    acme.release(engram)
    bo.erase(first.id, bo.write("and an engram").id)
    assert b"zebra" in kept(store)
    acme.erase(second.id)
    if not store._db.serial:
        store.compact()
    assert b"zebra" not in kept(store)
    with pytest.raises(Refused):
        acme.erase(second.id)
    assert [hit.id for hit in bo.list()] == [engram]
    assert second.write("the step goes on")
    assert verify_log(store.export_log("acme"), store.vkey)


@pytest.mark.parametrize("wrong", [-1, 1.79e15, 1_790_000_000_000_000_000, float("nan"), None])
def test_a_wrong_clock_is_named_and_logs_nothing(tmp_path, wrong):
    times = [7, wrong, 5]
    with Substrate(tmp_path, embedder=HashingEmbedder(), clock=times.pop) as store:
        acme = store.create_tenant("acme")
        with pytest.raises(InputError, match="clock says"):
            acme.write("too early or too late")
        assert (acme.write("on time").seq, times) == (1, [])
        assert verify_log(store.export_log("acme"), store.vkey)


@pytest.mark.once
def test_too_old_a_sqlite_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(StoreError, match=r"has SQLite 3\.31\.1.*needs SQLite 3\.35"):
        Substrate(tmp_path / "new", embedder=HashingEmbedder())
    assert not (tmp_path / "new").exists()
