"""Bundles across two operators."""

import pytest

from engramgate.substrate import Refused, Substrate, match_citations, verify_bundle
from engramgate.substrate.log import statements as s
from engramgate.substrate.operator.transaction import Transaction


@pytest.fixture
def cited(world):
    world.gil.search("renewals", peers=True)
    world.gil.write("We copy procurement", parents=[world.insight])
    assert world.south.peers.deliver() == []
    return world


@pytest.fixture
def match(world, tmp_path):
    def both_ways(north=world.north):
        world.south.export_bundle("globex", tmp_path / "globex")
        north.export_bundle("acme", tmp_path / "acme")
        keys = world.south.vkey, north.vkey
        there = match_citations(tmp_path / "globex", tmp_path / "acme", keys[0], peer_keys=keys[1:])
        back = match_citations(tmp_path / "acme", tmp_path / "globex", keys[1], peer_keys=keys[:1])
        assert there == back
        return there

    return both_ways


def test_a_bundle_needs_the_key_of_the_peer_that_it_cites(cited, operator, tmp_path):
    cited.north.close()
    cited.south.peers.remove("north")
    cited.south.export_bundle("globex", bundle := tmp_path / "bundle", open_all=True)
    assert verify_bundle(bundle, cited.south.vkey, peer_keys=[cited.north.vkey])
    assert not any(cited.text.encode() in file.read_bytes() for file in bundle.iterdir())
    for keys in ([], [operator("west").vkey], [cited.south.vkey]):
        verdict = verify_bundle(bundle, cited.south.vkey, peer_keys=keys)
        assert verdict.rule == "peer" and cited.north.vkey.partition("+")[0] in verdict.reason


def test_citations_and_notices_match(cited, match):
    assert (match().ok, match().matched, match().undecided) == (True, 1, 0)


def test_several_hits_of_one_tenant_are_each_proved(world, match):
    world.ada.write_many(["second", "third"], visibility="world-public")
    for _ in range(2):
        with world.gil.step("all of them") as step:
            assert len(step.search("renewals", peers=True)) >= 3
            step.write("derived")
        world.ada.opt_out(), world.ada.opt_in()
    world.south.peers.deliver()
    assert (match().ok, match().matched) == (True, 6)


def test_a_notice_on_its_way_is_undecided(cited, match):
    cited.north.listener.close()
    cited.gil.write("Again", parents=[cited.insight])
    cited.ada.write("North carries on")
    assert (match().ok, match().matched, match().undecided) == (True, 1, 1)


def test_a_notice_that_was_skipped_shows(cited, match):
    cited.south.peers.remove("north")
    cited.gil.write("Never told", parents=[cited.insight])
    with cited.south._db.transaction():
        cited.south._db.run("DELETE FROM outbox")
    cited.south.peers.add("north", cited.north.url, cited.north.vkey)
    cited.gil.write("Told", parents=[cited.insight])
    cited.south.peers.deliver()
    assert "whose log has no notice" in match().reason


def test_a_second_log_at_the_peer_shows(world, match, tmp_path):
    secret = world.ada.write("A secret").id
    world.north.backup(tmp_path / "fork")
    with Substrate(tmp_path / "fork", embedder=world.north._desk.parts.embedder) as fork:
        fork.agent("acme", "ada", world.ada.key).reclassify(secret, "world-public")
        world.south.peers.add("north", fork.peers.serve().url, fork.vkey)
        world.gil.get(secret, peers=True)
        world.gil.write("Built on it", parents=[secret])
    world.ada.write("The real log goes on")
    assert "quotes a log of 'acme' other than the one given" in match().reason


def test_both_operators_rotate_and_everything_goes_on(cited, match):
    for _ in range(2):
        cited.north.rotate_operator_key(), cited.south.rotate_operator_key()
        later = cited.ada.write("Later", visibility="world-public").id
        assert len(cited.gil.search("renewals", peers=True)) > 1
        cited.gil.write("On both", parents=[cited.insight, later])
    assert cited.south.peers.deliver() == []
    assert (match().ok, match().matched) == (True, 5)


def test_a_log_cannot_have_one_citation_told_twice(cited):
    notice = s.parse_leaf([*cited.north.export_log("acme")][-1]).statement
    with pytest.raises(Refused, match="told before"), cited.north._db.transaction():
        Transaction(cited.north._desk.parts).say(notice.log, s.Notice, notice.body)
