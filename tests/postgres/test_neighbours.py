"""Who waits for whom. A call is held still just before its commit, with all its locks."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager

import pytest

from engramgate.substrate import StoreError, match_citations
from engramgate.substrate.operator import notifier
from engramgate.substrate.storage.audiences import Placer
from engramgate.substrate.storage.postgres import pools

pytestmark = pytest.mark.long


@pytest.fixture
def pool():
    with ThreadPoolExecutor(40) as threads:
        yield threads


@pytest.fixture
def held(pool, monkeypatch):
    local, save = threading.local(), Placer.save

    def save_when_told(placer):
        if events := vars(local).pop("events", None):
            events[0].set()
            assert events[1].wait(60)
        save(placer)

    @contextmanager
    def hold(call, *arguments, **options):
        def run():
            local.events = reached, go_on
            return call(*arguments, **options)

        reached, go_on = threading.Event(), threading.Event()
        try:
            future = pool.submit(run)
            assert reached.wait(60)
            yield future
        finally:
            go_on.set()
        future.result(60)

    monkeypatch.setattr(Placer, "save", save_when_told)
    return hold


def matched(store, folder):
    for tenant in ("acme", "globex"):
        store.export_bundle(tenant, folder / tenant)
    match = match_citations(folder / "acme", folder / "globex", store.vkey)
    assert match.ok, match
    return match.matched


def is_waiting(future):
    return not wait([future], 0.3).done


@pytest.mark.parametrize("where", ["here", "there"])
def test_a_tenant_does_all_it_can_during_anothers_batch(world, held, pool, tmp_path, where):
    acme, store = world.acme, getattr(world, where)
    globex = store.agent("globex", "principal", world.globex.key)

    def everything():
        assert len(globex.search("knows")) == 2
        own = globex.write("built on it", parents=[world.insight[acme]], visibility="world-public")
        globex.erase(own.id)
        globex.opt_out()
        store.create_tenant("initech")

    with held(acme.write_many, ["a", "b"], visibility="network-public"):
        pool.submit(everything).result(20)
    assert len(acme.cited_by()) == matched(store, tmp_path) == 1


def test_a_busy_tenant_leaves_connections_for_the_others(world, held, pool):
    colleagues = [world.acme.add_agent(f"agent {n}") for n in range(2 * pools.SIZE)]
    globex = world.here.agent("globex", "principal", world.globex.key)
    with held(world.acme.write, "slow"):
        queued = [pool.submit(each.search, "knows") for each in colleagues]
        assert is_waiting(queued[-1])
        assert pool.submit(globex.search, "knows").result(20)
    assert all(each.result(60) for each in queued)


def test_nor_do_a_busy_agents_other_handles_take_them(world, pool, monkeypatch):
    def embed(texts, real=world.here._parts.embedder.embed):
        if texts == ["slow", "batch"]:
            reached.set()
            go_on.wait(60)
        return real(texts)

    reached, go_on, bo = threading.Event(), threading.Event(), world.acme.add_agent("bo")
    monkeypatch.setattr(world.here._parts.embedder, "embed", embed)
    twins = [world.here.agent("acme", "principal", world.acme.key) for _ in range(16)]
    calls = [pool.submit(world.acme.write_many, ["slow", "batch"])]
    try:
        assert reached.wait(60)
        calls += [pool.submit(twin.search, "knows") for twin in twins[:4]]
        calls += [pool.submit(twin.write_many, ["a", "b"]) for twin in twins[4:]]
        assert is_waiting(calls[1])
        assert pool.submit(bo.search, "knows").result(20)
        assert pool.submit(bo.write_many, ["c", "d"]).result(20)
    finally:
        go_on.set()
    assert all(each.result(60) for each in calls)


def test_closing_waits_for_a_call(world, held, pool):
    with held(world.acme.write, "slow"):
        closing = pool.submit(world.here.close)
        assert is_waiting(closing)
    closing.result(60)


def test_the_operators_fact_is_there_throughout_its_replacement(world, pool):
    world.here.store_operator_fact("embryo:a", "first")
    versions = (world.here.store_operator_fact("embryo:a", str(n)) for n in range(60))
    writing = pool.submit(list, versions)
    while not writing.done():
        assert world.globex.get_fact("embryo:a")
    assert len(writing.result()) == 60


def test_two_tenants_cite_each_other_at_once(world, held, tmp_path):
    acme, globex, insight = world.acme, world.globex, world.insight
    with (
        held(acme.write, "one way", parents=[insight[globex]]),
        held(globex.write, "the other way", parents=[insight[acme]]),
    ):
        pass
    assert matched(world.here, tmp_path) == 2


@pytest.mark.parametrize("withdrawal", ["demote", "erase", "opt_out", "erase_tenant"])
@pytest.mark.parametrize("read", ["search", "get"])
def test_a_read_and_a_withdrawal_are_dated_in_their_order(
    world, held, pool, tmp_path, withdrawal, read
):
    acme, globex, id = world.acme, world.globex, world.insight[world.acme]
    withdraw = {"demote": lambda: acme.reclassify(id, "private"), "erase": lambda: acme.erase(id)}
    reads = {"search": lambda: globex.search("knows"), "get": lambda: [globex.get(id)]}
    with held(withdraw.get(withdrawal) or getattr(acme, withdrawal)):
        reading = pool.submit(reads[read])
        assert is_waiting(reading)
    assert id not in [hit.id for hit in reading.result(60) if hit]
    assert matched(world.here, tmp_path) == 0


def test_a_withdrawal_waits_for_a_read_that_is_being_served(world, held, pool):
    with held(world.globex.search, "knows"):
        pool.submit(world.acme.erase, world.acme.write("private").id).result(20)
        withdrawing = pool.submit(world.acme.opt_out)
        assert is_waiting(withdrawing)
    withdrawing.result(60)


def test_a_citation_during_an_erasure_or_a_return_has_its_notice(world, held, tmp_path):
    acme, globex, id = world.acme, world.globex, world.insight[world.acme]
    acme.opt_out()
    globex.write("once, while withdrawn", parents=[id])
    globex.write("twice, and not told", parents=[id])
    with held(acme.opt_in):
        time.sleep(0.005)
        globex.write("as it returns", parents=[id])
        globex.write("and again", parents=[id])
    with held(globex.write, "as it goes", parents=[id]):
        time.sleep(0.005)
        acme.erase(id)
    acme.write("and the log goes on")
    assert matched(world.here, tmp_path) == 4


def test_an_export_waits_for_a_citation_that_is_dated_before_its_end(world, held, pool, tmp_path):
    with held(world.globex.write, "slow", parents=[world.insight[world.acme]]):
        time.sleep(0.005)
        world.acme.write("later")
        exporting = pool.submit(world.here.export_bundle, "acme", tmp_path / "acme")
        assert is_waiting(exporting)
    exporting.result(60)
    world.here.export_bundle("globex", tmp_path / "globex")
    assert match_citations(tmp_path / "acme", tmp_path / "globex", world.here.vkey).matched == 1


@pytest.mark.parametrize("by", ["opening", "deliver", "cited_by"])
def test_a_notice_that_a_dead_host_left_is_entered(world, host, tmp_path, monkeypatch, by):
    monkeypatch.setattr(notifier, "EXPORT_WAITS_S", 0.1)
    world.there._parts.on_due = lambda _: None
    world.globex.write("its host dies", parents=[world.insight[world.acme]])
    reader = host(read_only=True)
    with pytest.raises(StoreError, match="still due"):
        reader.export_bundle("acme", tmp_path / "acme")
    {"opening": host, "deliver": world.here.peers.deliver, "cited_by": world.acme.cited_by}[by]()
    assert matched(reader, tmp_path) == 1


def test_a_notice_to_a_busy_log_comes_by_itself(world, held):
    with held(world.acme.write, "slow"):
        world.globex.write("meanwhile", parents=[world.insight[world.acme]])
    give_up = time.monotonic() + 60
    while b'"notice"' not in [*world.here.export_log("acme")][-1]:
        assert time.monotonic() < give_up


def test_hosts_that_start_at_once_make_one_store_and_one_tenant(host, url, pool):
    stores = [*pool.map(host, [url] * 4)]
    founded = [pool.submit(store.create_tenant, "acme") for store in stores]
    assert len({store.vkey for store in stores}) == 1
    causes = sorted(str(each.exception(60) or "") for each in founded)
    assert causes == ["", *["there is already a tenant named 'acme'"] * 3]
