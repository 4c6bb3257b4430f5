"""Threads on several hosts, where the store has more than the database to keep in step."""

import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from engramgate.substrate import match_citations

pytestmark = pytest.mark.long


def side_by_side(*jobs):
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [each.result(120) for each in [pool.submit(*job) for job in jobs]]


def test_hosts_keep_one_chroma_server_up_to_date(host, chroma_server):
    stores = [host(index_url=chroma_server.url) for _ in range(3)]
    agents = [store.create_tenant(f"t{n}") for n, store in enumerate(stores)]

    def work(agent):
        agent.opt_in()
        public, withdrawn = set(), set()
        for n in range(25):
            public.add(id := agent.write(f"{agent.tenant} {n}", visibility="network-public").id)
            if n % 3 == 0:
                agent.erase(id)
                public.remove(id), withdrawn.add(id)
            found = {hit.id for hit in agent.search("anything", 200)}
            assert public <= found and not withdrawn & found
        return public

    public = set().union(*side_by_side(*((work, agent) for agent in agents)))
    for store, agent in zip(stores, agents, strict=True):
        agent.search("catches up")
        store._parts.cache.clear()
        assert {hit.id for hit in agent.search("anything", 200)} == public
        assert not store._parts.cache.size  # so no scan stood in for the server


def test_every_erasure_and_citation_reaches_a_peer(host, new_url, tmp_path):
    north, south = (
        [host(new_url(name), operator_key=tmp_path / f"{name}.key") for _ in range(2)]
        for name in ("north", "south")
    )
    north[0].peers.add("south", south[1].peers.serve().url, south[0].vkey, timeout=60)
    south[0].peers.add("north", north[1].peers.serve().url, north[0].vkey, timeout=60)
    (acme := north[0].create_tenant("acme")).opt_in()
    acme.federate("south")
    readers = [store.create_tenant(f"t{n}") for n, store in enumerate(south)]
    kept = acme.write("kept", visibility="network-public").id

    seen, is_done = set(), threading.Event()

    def publish():
        """Each is erased once one reader has it, and so while the other may be getting it."""
        try:
            for n in range(15):
                doomed = acme.write(f"zebra {n}", visibility="network-public").id
                give_up = time.monotonic() + 60
                while doomed not in seen:
                    assert time.monotonic() < give_up
                    time.sleep(0.002)
                acme.erase(doomed)
        finally:
            is_done.set()

    def cite(agent):
        while not is_done.is_set():
            hits = agent.search("zebra", peers=True)
            assert not hits.failures
            seen.update(theirs := [hit.id for hit in hits if hit.operator])
            agent.write(str(random.random()), parents=theirs)

    side_by_side((publish,), *((cite, agent) for agent in readers))
    assert north[0].peers.deliver() == south[0].peers.deliver() == []
    with (db := south[0]._db).transaction(write=False):
        copies = "FROM engrams e JOIN logs l ON l.id = e.log WHERE peer IS NOT NULL"
        assert db.one(f"SELECT count(*) {copies}") == 16
        assert db.run(f"SELECT e.qnft {copies} AND NOT erased").fetchall() == [(kept,)]
    north[0].export_bundle("acme", tmp_path / "acme")
    south[0].export_bundle("t0", tmp_path / "t0")
    match = match_citations(
        tmp_path / "t0", tmp_path / "acme", south[0].vkey, peer_keys=[north[0].vkey]
    )
    assert match.ok and match.matched and not match.undecided
