"""Each citation ends with exactly one notice, through outages, lost answers and kills."""

import json
import random
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from engramgate.substrate import Substrate, match_citations
from engramgate.substrate.transport.client import Client
from engramgate.substrate.transport.listener import Reply


def told(world):
    return Counter(each.citing_engram for each in world.ada.cited_by())


def cite(world, count=1):
    return Counter(world.gil.write("derived", parents=[world.insight]).id for _ in range(count))


def eventually(condition):
    give_up = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@pytest.fixture(autouse=True)
def served(world):
    world.gil.search("renewals", peers=True)


def test_a_notice_goes_by_itself(world):
    made = cite(world, 3)
    eventually(lambda: told(world) == made)


def test_it_waits_out_an_outage_and_a_restart(world, operator):
    world.north.listener.close()
    made = cite(world, 250)  # more than one request holds
    assert [each.kind for each in world.south.peers.deliver()] == ["unreachable"]
    assert world.south.peers.list()[0].waiting == 250
    world.south.close()
    south = operator("south")
    world.north.peers.serve(port=int(world.north.url.rpartition(":")[2]))
    eventually(lambda: not south.peers.list()[0].waiting)
    assert told(world) == made


def test_a_lost_or_forged_acknowledgement_loses_and_doubles_nothing(world, between):
    replies = [Reply(200, b"{}"), Reply(502, b"")] * 2
    between(lambda _, reply: replies.pop() if replies else reply)
    made = cite(world)
    eventually(lambda: not world.south.peers.deliver())
    assert told(world) == made and not replies


def test_it_arrives_though_the_engram_was_erased_meanwhile(world):
    world.south.peers.remove("north")
    made = cite(world, 2)
    assert "not listed" in world.south.peers.deliver()[0].reason
    world.ada.erase(world.insight)
    world.south.peers.add("north", world.north.url, world.north.vkey)
    assert world.south.peers.deliver() == [] and told(world) == made


def test_what_a_removed_peer_is_owed_shows_until_it_is_dropped(world):
    world.south.peers.remove("north")
    cite(world)
    assert [(peer.url, peer.waiting) for peer in world.south.peers.list()] == [(None, 1)]
    world.south.peers.remove("north", drop_waiting=True)
    assert world.south.peers.list() == [] == world.south.peers.deliver()


def test_after_a_restore_one_that_is_refused_stays_and_holds_up_no_other(world):
    other = world.ada.write("another", visibility="world-public").id
    world.gil.get(other, peers=True)
    with world.north._db.transaction():
        world.north._db.run("DELETE FROM sent")  # as a backup from before those reads has it
    world.ada.reclassify(other, "private")
    world.gil.write("refused", parents=[other])
    made = cite(world)
    assert "refuses a message" in world.south.peers.deliver()[0].reason
    assert told(world) == made and world.south.peers.list()[0].waiting == 1


def test_a_request_that_a_rotation_overtakes_is_sent_again(world, monkeypatch):
    real, first = Client.post, [True]

    def overtaken(*call):
        if first and first.pop():
            world.south.rotate_operator_key()
            assert world.gil.add_agent("bot").search("renewals", peers=True)
        return real(*call)

    bystander = world.south.create_tenant("initech")
    monkeypatch.setattr(Client, "post", overtaken)
    assert bystander.search("renewals", peers=True)


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=pytest.mark.long)])
@pytest.mark.once
def test_either_server_is_killed_during_citations(world, tmp_path, kills):
    rng, running, acknowledged = random.Random(kills), {}, set()
    world.gil.save_key(tmp_path / "gil.key")
    world.north.close(), world.south.close()
    homes = {
        "north": [world.north._home.key_file.parent],
        "south": [world.south._home.key_file.parent, tmp_path / "gil.key"],
    }

    def start(name):
        command = [sys.executable, Path(__file__).with_name("doomed_operator.py"), *homes[name]]
        running[name] = subprocess.Popen(command, stdin=-1, stdout=-1, text=True)
        url = running[name].stdout.readline().strip()
        if name == "north":
            # Directly, as an open store would start to deliver, and is never killed.
            with sqlite3.connect(
                world.south._home.key_file.parent / "store.sqlite3", timeout=60
            ) as db:
                db.execute("UPDATE peers SET url = ?", (url,))
            db.close()
        else:
            print(world.insight, file=running[name].stdin, flush=True)

    def kill(name):
        running[name].kill()
        lines = running.pop(name).communicate()[0].splitlines(True)
        acknowledged.update(line.strip() for line in lines if line.endswith("\n"))

    def notices():
        with Substrate(world.north._home.key_file.parent, read_only=True) as north:
            said = (json.loads(leaf)["statement"] for leaf in north.export_log("acme"))
            return [each["body"]["by_engram"] for each in said if each["type"] == "notice"]

    try:
        start("north"), start("south")
        for name in rng.sample(["north", "south"] * (kills // 2), kills):
            before = len(notices())
            eventually(lambda before=before: len(notices()) > before)  # so they are flowing
            time.sleep(rng.uniform(0, 0.05))
            kill(name)
            start(name)
        kill("south")
        with Substrate(world.south._home.key_file.parent) as south:
            assert south.peers.deliver() == []
            made = [hit.id for hit in south.load_agent(tmp_path / "gil.key").list()]
            south.export_bundle("globex", tmp_path / "globex")
    finally:
        for name in [*running]:
            kill(name)
    assert notices() == made and acknowledged <= set(made) and len(made) > kills
    with Substrate(world.north._home.key_file.parent) as north:
        north.export_bundle("acme", tmp_path / "acme")
    match = match_citations(
        tmp_path / "globex", tmp_path / "acme", south.vkey, peer_keys=[north.vkey]
    )
    assert (match.ok, match.matched, match.undecided) == (True, len(made), 0)
    print(f"{len(made)} citations through {kills} kills")
