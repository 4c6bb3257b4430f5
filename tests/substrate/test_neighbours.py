"""One tenant's work must not fall on another. Work is counted here; `make bench` times it."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from filelock import FileLock

from engramgate.substrate import HashingEmbedder, StoreError, Substrate, match_citations, verify_log
from engramgate.substrate.operator.wording import ServedTexts, Wording
from engramgate.substrate.storage.sqlite import locks

PATIENCE_S = 20


@contextmanager
def counted(store):
    """The steps of SQLite's virtual machine."""
    steps = []
    store._db._connection.set_progress_handler(lambda: steps.append(0), 10)
    yield steps
    store._db._connection.set_progress_handler(None, 0)


def work(store, call, *arguments):
    with counted(store) as steps:
        call(*arguments)
    return len(steps)


def test_an_erasure_leaves_the_others_copy_index(acme, globex, monkeypatch):
    ids = [
        r.id for r in acme.write_many([f"note {n}" for n in range(9)], visibility="world-public")
    ]
    globex.search("note")
    globex.write("takes them in")
    acme.erase(ids[0])
    monkeypatch.delattr(ServedTexts, "add")
    globex.write_many(["note 0", "note 1"])
    assert [each.originals for each in globex.resemblances()] == [(ids[1],)]


def test_a_neighbours_long_texts_are_not_read_for_a_short_write(acme, globex, monkeypatch):
    globex.get(acme.write("thanks", visibility="world-public").id)
    acme.write_many(["thanks " * 9000] * 3, visibility="world-public")
    lengths, wording = [], Wording.__init__
    monkeypatch.setattr(Wording, "__init__", lambda *a: lengths.append(len(a[1])) or wording(*a))
    globex.write("thanks")
    assert set(lengths) == {len("thanks")}


@pytest.mark.once
def test_lineage_costs_no_more_after_a_list(store, acme):
    parents = []
    for n in range(150):
        parents = [acme.write(f"draft {n}", parents=parents).id]
    before = work(store, acme.lineage, *parents)
    acme.list()
    assert work(store, acme.lineage, *parents) < 1.5 * before


@pytest.mark.once
def test_a_grant_costs_the_same_among_many_agents(store, acme, globex):
    def grant_twice_and_revoke(principal):
        principal.grant("new", principal.add_agent("new").key.public, tier="principal")
        principal.revoke("new")

    for n in range(150):
        acme.add_agent(f"agent {n}")
    large, small = (work(store, grant_twice_and_revoke, each) for each in (acme, globex))
    assert large < 1.5 * small


@pytest.mark.once
def test_others_carry_on_while_an_erasure_waits_for_a_backup(tmp_path, store, acme, globex):
    engram = acme.write("zebra", visibility="network-public").id
    with ThreadPoolExecutor(2) as pool:
        with closing(sqlite3.connect(tmp_path / "store/store.sqlite3")) as backup:
            backup.executescript("BEGIN; SELECT * FROM logs")
            erasure = pool.submit(acme.erase, engram)
            while pool.submit(globex.get, engram).result(PATIENCE_S):
                pass
            assert pool.submit(globex.write, "meanwhile").result(PATIENCE_S)
            assert not erasure.done()
        assert erasure.result(PATIENCE_S)
    assert not any(b"zebra" in path.read_bytes() for path in (tmp_path / "store").iterdir())


@pytest.mark.parametrize("opening", ["the same", "another"])
def test_a_batch_ends_beside_a_second_handle_of_its_agent(tmp_path, store, acme, opening):
    with Substrate(tmp_path / "store", shared=True) as other, ThreadPoolExecutor(1) as pool:
        twin = (store if opening == "the same" else other).agent("acme", "ada", acme.key)
        batch = pool.submit(acme.write_many, [f"note {n}" for n in range(1000)])
        for _ in range(2000):
            if twin.search("note") and batch.done():
                break
        assert batch.done() and len(batch.result()) == 1000
    assert verify_log(store.export_log("acme"), store.vkey)


def test_a_batch_is_checked_and_embedded_with_the_store_unlocked(tmp_path):
    class Slow(HashingEmbedder):
        def embed(self, texts):
            if len(texts) > 1:
                begun.set()
                assert go_on.wait(PATIENCE_S)
            return super().embed(texts)

    begun, go_on = threading.Event(), threading.Event()
    with Substrate(tmp_path, embedder=Slow()) as store, ThreadPoolExecutor(1) as pool:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        batch = pool.submit(acme.write_many, ["one", "two"], visibility="world-public")
        assert begun.wait(PATIENCE_S) and globex.search("one") == []
        go_on.set()
        assert len(batch.result()) == len(globex.search("one"))


def test_an_owner_that_stopped_sharing_gets_few_notices(tmp_path, store, acme, globex):
    def notices_from(writes):
        before = len([*store.export_log("acme")])
        for _ in range(writes):
            globex.write("derived", parents=[engram])
        for tenant in ("acme", "globex"):
            acme.step("so that no citation is later than this bundle")
            store.export_bundle(tenant, tmp_path / tenant)
        match = match_citations(tmp_path / "acme", tmp_path / "globex", store.vkey)
        assert match.ok and not match.undecided
        return len([*store.export_log("acme")]) - before - 2

    globex.get(engram := acme.write("insight", visibility="network-public").id)
    assert notices_from(3) == 3
    acme.opt_out()
    assert notices_from(3) == 1
    acme.opt_in()
    assert notices_from(2) == 2
    acme.reclassify(engram, "private")
    assert notices_from(3) == 1
    acme.erase_tenant()
    assert notices_from(3) == 0


@pytest.mark.once
def test_no_two_connections_write_or_checkpoint_at_once(tmp_path, store, acme, monkeypatch):
    monkeypatch.setattr(locks, "PATIENCE_S", 0)
    with FileLock(tmp_path / "store" / locks.WRITING):
        opening = lambda: Substrate(tmp_path / "store", shared=True)  # noqa: E731
        for call in (acme.opt_out, store.compact, store._db.scrub, opening):
            with pytest.raises(StoreError, match="another process has held"):
                call()
        assert store.tenants() == ["acme"]
