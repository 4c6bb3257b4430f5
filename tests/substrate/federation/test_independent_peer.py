"""A real store and a peer that was written from the protocol's page, each asking the other."""

import copy
import importlib
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from engramgate.substrate import verify_bundle, verify_log

FOLDER = Path(__file__).parents[1]
INSIGHT = "Renewals stall whenever procurement is not copied on the first pricing email"
TIP = "Invoices are paid sooner when they quote the purchase order \u6771"


@pytest.fixture
def independent(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    return importlib.import_module("independent_peer")


@pytest.fixture
def pair(independent, operator):
    with independent.Peer("initech", "ivy") as peer:
        store = operator("north")
        peer.meet(store.url, store.vkey)
        store.peers.add("stranger", peer.url, peer.vkey, timeout=30)
        ada = store.create_tenant("acme", principal="ada")
        ada.opt_in()
        ada.federate("stranger")
        peer.append("policy", opted_in=True)
        peer.append("federation", operator=peer.other, consents=True)
        yield SimpleNamespace(store=store, peer=peer, ada=ada)


def notices(peer):
    return [s["body"] for s in peer.log.statements if s["type"] == "notice"]


@pytest.mark.once
def test_neither_it_nor_the_verifier_imports_the_product():
    code = "import sys, independent_peer; sys.exit('engramgate' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=FOLDER, check=True, timeout=60)


def test_it_searches_gets_and_traces_through_rotations(pair):
    store, peer, ada = pair.store, pair.peer, pair.ada
    root = ada.write(INSIGHT, visibility="network-public").id
    hidden = ada.write("Renewals of the secret account", parents=[root]).id
    found = peer.fetch("search", query="renewals", k=5)
    assert found == {"hits": {root: {"text": INSIGHT}}, "complete": True}
    assert peer.fetch("search", query="renewals", k=5, tags=["other"])["hits"] == {}

    store.rotate_operator_key()
    peer.rotate()
    aide = ada.add_agent("aide", tier="internal", roles=["sales"], may_publish=True)
    aide.rotate_key()
    aide.get(hidden)
    leaf = aide.write("Copy the buyer", visibility="world-public", parents=[hidden]).id
    assert peer.fetch("get", ids=[leaf, hidden, "0" * 64])["hits"].keys() == {leaf}
    assert len(peer.other_line) == 2
    trace = peer.fetch("trace", ids=[leaf])
    assert (trace["hits"].keys(), trace["behind"]) == ({leaf, root}, {hidden: [root]})

    ada.unfederate("stranger")
    assert peer.fetch("get", ids=[root, leaf])["hits"] == {}
    store.peers.deliver()
    assert peer.withdrawn.keys() == {root, leaf}
    ada.federate("stranger")
    assert peer.fetch("get", ids=[root, leaf])["hits"].keys() == {root, leaf}
    ada.erase(root)
    store.peers.deliver()
    assert [peer.withdrawn[id]["erased"] for id in (root, leaf)] == [True, False]


def test_only_the_answerers_own_roots_have_a_proof(pair, independent):
    peer, trees = pair.peer, []
    for text in ("One", "Two", "Three"):
        peer.fetch("get", ids=[pair.ada.write(text, visibility="world-public").id])
        ((log, shown),) = peer.longest.items()
        trees.append(independent.tree(shown))
    old, _, new = trees
    asked = [(old, new), (new, new), (new, old), (old, new | {"root": old["root"]})]
    pairs = [{"log": log, "old": one, "new": other} for one, other in asked]
    proof, *rest = peer.ask("consistency", pairs=pairs)["proofs"]
    roots = independent.roots_from(bytes.fromhex(old["root"]), old["size"], new["size"], proof)
    assert [root.hex() for root in roots] == [old["root"], new["root"]]
    assert rest == [[], None, None]


def test_a_citation_that_it_delivers_twice_is_told_once(pair):
    peer, ada = pair.peer, pair.ada
    insight = ada.write(INSIGHT).id
    message = peer.citation([insight], peer.write("Copy procurement"))
    assert peer.ask("deliver", messages=[message])["refusals"] != [None]
    ada.reclassify(insight, "network-public")
    peer.fetch("get", ids=[insight])
    for _ in range(2):
        assert peer.ask("deliver", messages=[message, message]) == {"refusals": [None, None]}
    (told,) = ada.cited_by()
    assert (told.tenant, told.agent, told.operator) == ("initech", "ivy", "stranger")
    assert (told.tenant_qnft, told.agent_qnft) == (peer.tenant, peer.agent)
    assert (told.engram, told.citing_engram) == (insight, message["engram"])


@pytest.mark.parametrize("receiver", ["the store", "another like it"])
def test_each_declines_with_the_pages_statuses(pair, independent, request, receiver):
    peer, ask = pair.peer, {"type": "get", "ids": ["0" * 64]}
    if receiver != "the store":
        other = independent.Peer("hooli", "hal").__enter__()
        request.addfinalizer(other.__exit__)
        other.meet(peer.url, peer.vkey)
        peer.meet(other.url, other.vkey)

    def status(body):
        with pytest.raises(independent.Declined) as declined:
            peer.send(body)
        return declined.value.args[0]

    peer.send(once := peer.request(ask))
    assert status(once) == 409
    assert status(peer.request(ask, time_ms=1)) == 409
    assert status(peer.request(ask, more=1)) == 400
    assert status(peer.request(ask | {"ids": []})) == 400
    assert status(peer.request({"type": "search", "query": "x", "k": 1001})) == 400
    assert status(peer.request(ask, to=peer.first)) == 403
    old_key = peer.key
    peer.rotate()
    peer.send(peer.request(ask))
    peer.key = old_key
    assert status(peer.request(ask, successors=[])) == 403
    assert status(peer.request(ask)) == 403


def test_the_store_reads_cites_and_proves_what_it_serves(pair, tmp_path):
    store, peer, ada = pair.store, pair.peer, pair.ada
    tip = peer.write(TIP)
    (hit,) = hits = ada.search("invoices", peers=True)
    assert (hit.id, hit.text, hit.author, hit.tenant) == (tip, TIP, "ivy", "initech")
    assert (hit.operator, hits.partial) == ("stranger", False)

    peer.rotate()
    store.rotate_operator_key()
    child = peer.write("Ask for the order number early", parents=[tip], tags=["billing"])
    with ada.step("How are we paid sooner?") as step:
        assert [hit.id for hit in step.search("order", tags=["billing"], peers=True)] == [child]
        citing = step.write("Make the field a required one")
    store.peers.deliver()
    (told,) = notices(peer)
    assert (told["cited"], told["by_engram"], told["by_seq"]) == ([child], citing.id, citing.seq)
    assert store.peers.list()[0].waiting == 0
    assert set(ada.lineage(citing.id, peers=True).edges) >= {(citing.id, child), (child, tip)}

    store.export_bundle("acme", tmp_path / "bundle")
    assert verify_bundle(tmp_path / "bundle", store.vkey, peer_keys=[peer.vkey]).ok
    assert verify_log(peer.leaves, peer.vkey, checkpoint=peer.checkpoint(len(peer.leaves))).ok


@pytest.mark.parametrize("erased", [False, True])
def test_the_store_drops_a_hit_that_its_withdrawal_overtook(pair, erased):
    peer, ada = pair.peer, pair.ada
    tip = peer.write(TIP)
    assert ada.get(tip, peers=True).text == TIP
    stale = peer.on_get([tip])
    peer.withdraw(tip, erased)
    assert ada.get(tip, peers=True) is None
    peer.on_search = lambda **_: stale
    assert len(ada.search("invoices", peers=True)) == 1
    peer.deliver()
    assert not peer.outbox
    hits = ada.search("invoices", peers=True)
    assert (list(hits), hits.partial) == ([], False)


def test_the_store_refuses_a_second_history_and_a_checkpoint_past_the_excerpt(pair, independent):
    peer = pair.peer

    def failures(hit):
        peer.on_search = lambda **_: {"hits": [hit], "complete": True}
        return [failure.kind for failure in pair.ada.search("invoices", peers=True).failures]

    before = copy.deepcopy((peer.log, peer.leaves))
    hit = peer.hit(tip := peer.write(TIP))
    assert failures(hit) == []
    peer.append("reclassification", engram=tip, visibility_class="private", roles=[])
    for seq, entry in enumerate(hit["entries"]):
        entry["proof"] = independent.inclusion(peer.log.hashes, seq)
    assert failures(hit | {"checkpoint": peer.checkpoint(5)}) == ["refused"]
    peer.log, peer.leaves = before
    peer.write("Another past")
    assert failures(peer.hit(peer.write(TIP))) == ["refused"]


@pytest.mark.once
def test_it_refuses_a_replayed_answer_and_a_checkpoint_past_the_excerpt(independent):
    with independent.Peer("initech", "ivy") as peer, independent.Peer("hooli", "hal") as other:
        peer.meet(other.url, other.vkey)
        other.meet(peer.url, peer.vkey)
        other.append("policy", opted_in=True)
        other.append("federation", operator=peer.first, consents=True)
        hit = other.hit(tip := other.write(TIP))
        other.withdraw(tip, erased=False)
        for seq, entry in enumerate(hit["entries"]):
            entry["proof"] = independent.inclusion(other.log.hashes, seq)
        hit["checkpoint"] = other.checkpoint(5)
        other.on_get = lambda ids: {"hits": [hit], "complete": True}
        with pytest.raises(independent.Broken, match="hit"):
            peer.fetch("get", ids=[tip])

        body = peer.request({"type": "get", "ids": [tip]})
        message = independent.tagged("peer-request", independent.sha256(body))
        earlier = other.answer(body, independent.sign(peer.key, message))
        other.answer = lambda *_: earlier
        assert peer.send(body)["complete"]
        with pytest.raises(independent.Broken, match="answer"):
            peer.ask("get", ids=[tip])


def test_each_refuses_the_others_false_hit(pair, independent):
    peer, ada = pair.peer, pair.ada
    peer.texts[peer.write(TIP)]["content"]["text"] = "Invoices need no number"
    hits = ada.search("invoices", peers=True)
    assert (list(hits), [failure.kind for failure in hits.failures]) == ([], ["refused"])

    insight = ada.write(INSIGHT, visibility="network-public").id
    (hit,) = peer.ask("get", ids=[insight])["hits"]
    genesis, policy, consent, write = hit["entries"]
    (unasked,) = peer.ask("get", ids=[ada.write(TIP, visibility="world-public").id])["hits"]
    for change in (
        unasked,
        {"content": {"text": "Renewals never stall"}},
        {"entries": [genesis, policy, write]},
        {"entries": [genesis, consent, write]},
        {"entries": [genesis, policy, consent, write | {"proof": genesis["proof"]}]},
    ):
        result = {"hits": [hit | change], "complete": True}
        peer.ask = lambda *_, result=result, **__: result
        with pytest.raises(independent.Broken):
            peer.fetch("get", ids=[insight])

    def refuses(hits, **fields):
        peer.ask = lambda *_, **__: {"hits": hits, "complete": True}
        with pytest.raises(independent.Broken):
            peer.fetch("search", query="renewals", k=1, **fields)

    refuses([hit, hit])
    refuses([hit], tags=["billing"])
    refuses([hit | {"score": 1}])
    peer.ask = lambda *_, **__: {"hits": [hit], "complete": True}
    assert peer.fetch("get", ids=[insight])["hits"].keys() == {insight}
    (shown,) = peer.longest.values()
    shown.root = bytes(32)
    refuses([hit])
