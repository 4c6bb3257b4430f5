"""One store, used by several threads at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, Substrate, verify_bundle, verify_log


def test_threads_and_twin_handles_leave_one_order(store, acme):
    handles = [acme, acme, store.agent("acme", "ada", acme.key), acme.add_agent("bo")]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda agent: [agent.write(f"note {n}") for n in range(25)], handles))
    assert len(acme.list()) == 100
    assert verify_log(store.export_log("acme"), store.vkey, checkpoint=store.checkpoint("acme"))


@pytest.mark.parametrize("exact_limit", [None, 0])
def test_no_read_that_starts_after_a_demotion_returns_the_engram(tmp_path, exact_limit):
    with Substrate(tmp_path, embedder=HashingEmbedder(32), exact_limit=exact_limit) as store:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        acme.opt_in()
        steady = acme.write("a steady note", visibility="network-public").id
        seen, demoted, finished = set(), [], threading.Event()
        was_seen = threading.Condition()

        def publish_and_demote(agent):
            for n in range(20):
                engram = agent.write(f"note {agent.name} {n}", visibility="network-public").id
                with was_seen:
                    assert was_seen.wait_for(lambda engram=engram: engram in seen, 60)
                agent.reclassify(engram, "private")
                demoted.append(engram)

        def read(agent):
            while not finished.is_set():
                before = list(demoted)
                found = {hit.id for hit in agent.search("note", 100)}
                with was_seen:
                    seen.update(found)
                    was_seen.notify_all()
                assert steady in found and found.isdisjoint(before)
                assert not (before and agent.get(before[-1]))

        with ThreadPoolExecutor(5) as pool:
            readers = [pool.submit(read, globex.add_agent(name)) for name in "xy"]
            try:
                writers = [acme.add_agent(name, may_publish=True) for name in "abc"]
                list(pool.map(publish_and_demote, writers))
            finally:
                finished.set()
                for reader in readers:
                    reader.result()
        assert len(demoted) == 60
        for name in store.tenants():
            assert verify_log(store.export_log(name), store.vkey, checkpoint=store.checkpoint(name))


def test_a_backup_taken_among_writers_is_a_store_that_verifies(tmp_path, store, acme, globex):
    acknowledged, finished, progress = [], threading.Event(), threading.Semaphore(0)

    def write(agent):
        while not finished.is_set():
            insight = acme.write(f"insight {len(acknowledged)}", visibility="network-public").id
            agent.get(insight)
            acknowledged.append(agent.write("built on it", parents=[insight]).id)
            progress.release()

    with ThreadPoolExecutor(2) as pool:
        writers = [pool.submit(write, globex.add_agent(name)) for name in "ab"]
        before = []
        try:
            for n in range(4):
                assert all(progress.acquire(timeout=60) for _ in range(10))
                before.append((list(acknowledged), store.checkpoint("globex")))
                store.backup(tmp_path / f"backup-{n}")
        finally:
            finished.set()
            for writer in writers:
                writer.result()

    for n, (ids, checkpoint) in enumerate(before):
        assert all(p.stat().st_mode & 0o077 == 0 for p in (tmp_path / f"backup-{n}").iterdir())
        with Substrate(tmp_path / f"backup-{n}") as restored:
            restored.export_bundle("globex", tmp_path / f"bundle-{n}", open_all=True)
            assert verify_bundle(tmp_path / f"bundle-{n}", store.vkey, since=checkpoint)
            assert verify_log(restored.export_log("acme"), store.vkey)
            held = {hit.id for hit in restored.agent("globex", "gil", globex.key).list()}
            citations = restored.agent("acme", "ada", acme.key).cited_by()
            assert set(ids) <= held and len(citations) == len(held)


@pytest.mark.parametrize(("where", "why"), [("store/copy", "inside the store"), (".", "not empty")])
@pytest.mark.once
def test_a_backup_needs_a_new_folder_outside_the_store(tmp_path, store, where, why):
    with pytest.raises(InputError, match=why):
        store.backup(tmp_path / where)
