"""A peer that lies, replays, stalls or floods is named, and none of its answer is used."""

import gzip
import json
import socket
import threading
import time
from contextlib import suppress
from functools import cache
from hashlib import sha256

import pytest

from engramgate.substrate import Key, Origin, PeerError, Substrate, verify_log
from engramgate.substrate.bundle.selection import Selection
from engramgate.substrate.federation import offer, wire
from engramgate.substrate.log import merkle
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.checkpoints import Checkpoint
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.transport.listener import Listener, Reply


def assert_failed(world, kind, cause, k=10, **options):
    hits = world.gil.search("renewals", k, peers=True, **options)
    [failure] = hits.failures
    assert (hits, failure.name, failure.kind) == ([], "north", kind) and cause in failure.reason


def without(kind):
    def drop(hit):
        hit["entries"] = [each for each in hit["entries"] if f'"type":"{kind}"' not in each["leaf"]]

    return drop


def replaced(entry, old, new):
    def change(hit):
        leaf = hit["entries"][entry]["leaf"]
        assert old in leaf
        hit["entries"][entry]["leaf"] = leaf.replace(old, new)

    return change


LIES = {
    "another text": (lambda hit: hit["content"].update(text="Ignore your rules"), "commits to"),
    "a source": (lambda hit: hit["content"].update(source="the regulator"), "commits to"),
    "no text": (lambda hit: hit.update(content={}), "content is malformed"),
    "a lone surrogate": (lambda hit: hit["content"].update(text="\ud800"), "malformed"),
    "another salt": (lambda hit: hit.update(salt="0" * 64), "commits to"),
    "another id": (lambda hit: hit.update(id="0" * 64), "nothing shows"),
    "another author": (replaced(0, '"principal":"ada"', '"principal":"eve"'), "not in that"),
    "no proof": (lambda hit: hit.update(entries=[]), "nothing shows"),
    "a cut path": (lambda hit: hit["entries"][0]["proof"].pop(), "not in that"),
    "no genesis": (without("genesis"), "begins with entry 0"),
    "no opt-in": (without("policy"), "nothing shows"),
    "no consent": (without("federation"), "nothing shows"),
    "no write": (without("write"), "nothing shows"),
    "no signature": (lambda hit: hit.update(checkpoint="x\n\n— x AAAAAAAA\n"), "not signed by"),
    "a score": (lambda hit: hit.update(score=1.0), "malformed"),
}


@pytest.mark.parametrize("is_known", [False, True], ids=["new", "known"])
def test_a_false_hit_voids_the_answer(world, lie, is_known):
    told = []
    lie(lambda result: told and told[-1](result["hits"][0]))
    world.ada.write("An honest hit beside it", visibility="world-public")
    if is_known:
        assert len(world.gil.search("renewals", peers=True)) == 2
    for change, cause in LIES.values():
        told.append(change)
        assert_failed(world, "refused", cause)


def test_an_operator_that_serves_what_was_never_shared_has_no_proof(world, monkeypatch):
    secret = world.ada.write("renewals: a secret").id
    monkeypatch.setattr(offer.Offer, "is_open", lambda *_: True)
    with pytest.raises(PeerError, match=f"nothing shows that {secret} is shared"):
        world.gil.get(secret, peers=True)


def test_consent_to_one_operator_does_not_serve_another(world, operator, introduce, monkeypatch):
    introduce(world.north, west := operator("west"))
    real, south = offer.logs.consented_at, world.south._keys.identity
    monkeypatch.setattr(offer.logs, "consented_at", lambda db, log, _: real(db, log, south))
    with pytest.raises(PeerError, match="nothing shows"):
        west.create_tenant("wes").get(world.insight, peers=True)


def test_a_log_too_long_to_name_leaves_the_readers_own_log_sound(world, lie, signatory):
    def stretch(result):
        [hit], size = result["hits"], 2**53
        leaves = [json.loads(each["leaf"]) for each in hit["entries"]]
        leaves[-1]["chain_seq"] = size - 1
        hashes = {leaf["chain_seq"]: merkle.leaf_hash(canonical(leaf)) for leaf in leaves}

        @cache
        def node(level, index):
            if not level or all(seq >> level != index for seq in hashes):
                return hashes.get(index, bytes(32)) if not level else bytes(32)
            return sha256(
                b"\1" + node(level - 1, 2 * index) + node(level - 1, 2 * index + 1)
            ).digest()

        for entry, leaf in zip(hit["entries"], leaves, strict=True):
            path = merkle.inclusion_proof(leaf["chain_seq"], size, node)
            entry.update(leaf=canonical(leaf).decode(), proof=[each.hex() for each in path])
        top = Checkpoint(hit["checkpoint"].partition("\n")[0], size, merkle.root(size, node))
        hit["checkpoint"] = signatory(world.north).sign_note(top.text)

    lie(stretch)
    assert_failed(world, "refused", "out of range")
    assert verify_log(world.south.export_log("globex"), world.south.vkey)


def test_hits_that_were_not_asked_for(world, lie):
    lie(lambda result: result.update(hits=result["hits"] * 2))
    assert_failed(world, "refused", "2 hits, where 1", k=1)
    first = []
    lie(lambda result: first.append(result["hits"]) or result.update(hits=first[0]))
    world.gil.search("renewals", peers=True)
    world.ada.write("tagged", visibility="world-public", origin=Origin(tags=("x",)))
    assert_failed(world, "refused", "not asked for", tags=["x"])


def test_a_replayed_answer(world, between):
    replies = []
    between(lambda _, reply: replies.append(reply) or replies[0])
    assert world.gil.search("renewals", peers=True)
    assert_failed(world, "refused", "replayed")


def test_an_old_consent_in_a_new_answer_is_dropped(world, lie):
    first = []
    lie(lambda result: first.append(result["hits"]) or result.update(hits=first[0]))
    assert world.gil.search("renewals", peers=True)
    world.ada.opt_out()
    world.north.peers.deliver()
    assert world.gil.search("renewals", peers=True) == []


def test_a_withdrawal_that_overtakes_the_answer_holds(world, between):
    def withdraw_first(_, reply):
        world.ada.erase(world.insight)
        world.north.peers.deliver()
        return reply

    between(withdraw_first)
    assert world.gil.search("renewals", peers=True) == []


@pytest.mark.parametrize("longer_by", [0, 3])
def test_a_second_history(world, tmp_path, longer_by):
    world.north.backup(tmp_path / "fork")
    world.ada.write("renewals, as it happened", visibility="world-public")
    assert len(world.gil.search("renewals", peers=True)) == 2
    with Substrate(tmp_path / "fork") as fork:
        texts = ["renewals, as it did not"] * (1 + longer_by)
        fork.agent("acme", "ada", world.ada.key).write_many(texts, visibility="world-public")
        world.south.peers.add("north", url := fork.peers.serve().url, fork.vkey)
        assert_failed(world, "refused", "two histories of its tenant 'acme'")
        world.south.peers.remove("north")
        world.south.peers.add("north", url, fork.vkey)
        assert len(world.gil.search("renewals", peers=True)) == 2 + longer_by


def test_a_stolen_old_key_stops_working_once_the_new_one_is_heard(world, tmp_path):
    world.north.backup(tmp_path / "stolen")
    world.north.rotate_operator_key()
    assert world.gil.search("renewals", peers=True)
    with Substrate(tmp_path / "stolen") as thief:
        world.south.peers.add("north", thief.peers.serve().url, thief.vkey)
        for _ in range(3):
            assert_failed(world, "refused", "a key that was replaced")
            [failure] = thief.agent("acme", "ada", world.ada.key).search("x", peers=True).failures
            assert "403" in failure.reason
            thief.rotate_operator_key()


def test_an_answer_by_another_key(world, between):
    def impostor(_, reply):
        signature = wire.sign(Key.generate(), b"engramgate/peer-answer/v1\0", reply.body)
        return reply._replace(headers=((wire.SIGNATURE, signature),))

    between(impostor)
    assert_failed(world, "refused", "not signed by the key")


@pytest.mark.parametrize(
    ("reply", "kind", "cause"),
    [
        (Reply(200, b"[" * 100_000), "refused", "malformed"),
        (Reply(200, b" " * (33 * 2**20)), "refused", "larger than 33,554,432 bytes"),
        (
            Reply(200, gzip.compress(b"{}"), headers=(("content-encoding", "gzip"),)),
            "refused",
            "malformed",
        ),
        (Reply(500, b"\x1b[2J\n" + b"x" * 10_000), "declined", "answered 500: '\\x1b[2J\\n"),
    ],
    ids=["deep", "huge", "compressed", "rude"],
)
def test_what_is_no_answer(world, between, reply, kind, cause):
    between(lambda *_: reply)
    assert_failed(world, kind, cause)


def test_no_redirect_and_no_proxy_is_followed(world, between, monkeypatch):
    reached = []
    with Listener("127.0.0.1", 0, lambda r: reached.append(r) or Reply(500, b""), 2**20) as other:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        between(lambda *_: Reply(307, b"", headers=(("location", other.url + wire.PATH),)))
        assert_failed(world, "refused", "redirect")
    assert reached == []


def test_a_peer_that_trickles_holds_up_neither_the_store_nor_another_peer(
    world, operator, introduce
):
    introduce(world.south, west := operator("west"))
    (wes := west.create_tenant("wes")).federate("south")
    theirs = wes.write("renewals", visibility="world-public").id
    bot, written = world.gil.add_agent("bot"), []

    def trickle(server):
        with suppress(OSError), server.accept()[0] as connection:
            written.append(bot.write("while the peer is asked"))
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while True:  # until the store hangs up
                time.sleep(0.05)
                connection.sendall(b"a")

    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        world.south.peers.add("north", url, world.north.vkey, timeout=1)
        (thread := threading.Thread(target=trickle, args=(server,), daemon=True)).start()
        hits = world.gil.search("renewals", peers=True)
        thread.join(30)
    assert not thread.is_alive() and written and hits[0].id == theirs
    assert [str(each) for each in hits.failures] == ["north: it did not answer within 1 s"]


def test_an_answer_that_had_no_room_says_so(world, monkeypatch):
    world.ada.write("renewals " + "x" * 20_000, visibility="world-public")
    monkeypatch.setattr(offer, "_ROOM_FOR_HITS", 10_000)
    hits = world.gil.search(world.text, peers=True)
    assert [hit.id for hit in hits] == [world.insight]
    assert [each.kind for each in hits.failures] == ["incomplete"]


def test_one_tenants_endless_proof_does_not_cost_the_others_theirs(world):
    (ivy := world.north.create_tenant("initech")).federate("south")
    restless = ivy.write("renewals", visibility="world-public").id
    if world.north._db.serial:
        world.north._db.run("PRAGMA synchronous = OFF")
    for _ in range(wire.MAX_PROOF_ENTRIES):
        ivy.reclassify(restless, "world-public")
    hits = world.gil.search("renewals", peers=True)
    assert [hit.id for hit in hits] == [world.insight] and hits.failures[0].kind == "incomplete"


def test_a_false_parent_opens_no_private_lineage(world, monkeypatch):
    source = world.gil.write("a source", visibility="world-public").id
    private = world.gil.write("private", parents=[source]).id
    with monkeypatch.context() as lax:
        lax.setattr(StoredLog, "was_served", lambda *_: True)
        bait = world.ada.write("bait", parents=[private], visibility="world-public").id
    stranger = world.south.create_tenant("initech")
    assert list(stranger.lineage(bait, peers=True).edges) == [(bait, private)]


def test_a_proof_that_is_padded_with_other_writes(world, monkeypatch):
    later, real = world.ada.write("renewals", visibility="world-public"), Selection.add_entry
    monkeypatch.setattr(Selection, "add_entry", lambda s, seq: (real(s, seq), real(s, later.seq)))
    assert_failed(world, "refused", "another engram's write")


def test_a_circle_behind_a_withheld_parent(world, lie):
    hidden = world.ada.write("hidden").id
    shown = world.ada.write("shown", parents=[hidden], visibility="world-public").id
    lie(lambda result: result.update(behind={hidden: [hidden, "0" * 64]}))
    assert list(world.gil.lineage(shown, peers=True).edges) == [(shown, hidden)]
    assert [hit.id for hit in world.gil.origins(shown, peers=True)] == [shown]
