"""What crosses between two operators, and what does not."""

import json
import subprocess
import sys
from dataclasses import replace

import pytest

from engramgate import InputError
from engramgate.substrate import Key, Origin, PeerError, Refused, UncitedCopy
from engramgate.substrate.log.checkpoints import VerifierKey


def ids(hits):
    return [hit.id for hit in hits]


def on_disk(store, text):
    """From another process: closing a live database's file here would drop its locks."""
    script = """import pathlib, sys
files = [path for path in pathlib.Path(sys.argv[1]).rglob("*") if path.is_file()]
print(any(sys.argv[2].encode() in path.read_bytes() for path in files))"""
    return (
        subprocess.check_output(
            [sys.executable, "-c", script, store._home.key_file.parent, text]
        ).strip()
        == b"True"
    )


def test_a_hit_names_its_author_and_its_operator(world):
    assert world.gil.search("renewals") == []
    [hit] = hits = world.gil.search("renewals", peers=True)
    assert not hits.partial
    assert (hit.operator, hit.operator_key) == ("north", world.north.vkey)
    assert replace(hit, operator=None, operator_key=None, score=None) == world.ada.get(hit.id)


def test_nothing_is_sent_unless_the_caller_asks(world, between):
    asked = []
    between(lambda request, reply: asked.append(request.body) or reply)
    own = world.gil.write("our own").id
    world.gil.search("renewals"), world.gil.get(world.insight), world.gil.get(own, peers=True)
    world.gil.lineage(own, peers=True), world.gil.get("not an id", peers=True)
    assert asked == []
    world.gil.search("renewals", peers=True)
    assert not any(name.encode() in asked[0] for name in ("globex", world.gil.qnft))


def test_a_forged_revoked_or_replayed_read_sends_nothing(world, between):
    asked = []
    between(lambda request, reply: asked.append(request) or reply)
    bot = world.gil.add_agent("bot")
    draft = bot.draft_search("renewals")
    statement = draft.statement | {"body": draft.statement["body"] | {"peers": True}}
    signed = replace(draft, statement=statement, sig=bot.key.sign_statement(statement))
    with pytest.raises(Refused, match="signature"):
        world.south.submit(replace(signed, sig=Key.generate().sign_statement(statement)))
    assert ids(world.south.submit(signed).hits) == [world.insight] and len(asked) == 1
    assert world.south.submit(signed).repeated
    world.gil.revoke("bot")
    with pytest.raises(Refused, match="revoked"):
        bot.search("renewals", peers=True)
    assert len(asked) == 1


@pytest.mark.parametrize("consents", [False, True])
@pytest.mark.parametrize("opted_in", [False, True])
def test_only_what_is_public_and_consented_to_crosses(world, opted_in, consents):
    ivy = world.north.create_tenant("initech")
    classes = ("private", "tenant-shared", "network-public", "world-public")
    written = {ivy.write(f"a {each} note", visibility=each).id: each for each in classes}
    ivy.federate("south" if consents else third_key())
    if opted_in:
        ivy.opt_in()
    due = {"world-public", *["network-public"] * opted_in} if consents else set()
    assert {written.get(id) for id in ids(world.gil.search("note", peers=True))} - {None} == due
    assert {each for id, each in written.items() if world.gil.get(id, peers=True)} == due
    assert {each for id, each in written.items() if world.gil.origins(id, peers=True)} == due


def third_key():
    return str(VerifierKey.of(Key.generate()))


def test_consent_is_a_principals_logged_decision(world):
    with pytest.raises(Refused, match="only a principal"):
        world.ada.add_agent("bot", may_publish=True).unfederate("south")
    with pytest.raises(InputError, match="no peer named 'west'"):
        world.ada.federate("west")
    with pytest.raises(Refused, match="own operator"):
        world.ada.federate(world.north.vkey)
    assert world.ada.policies().federated == {world.south.vkey: "south"}
    world.ada.unfederate(world.south.vkey)
    assert world.ada.policies().federated == {}
    said = [json.loads(leaf)["statement"] for leaf in world.north.export_log("acme")]
    assert [each["body"]["consents"] for each in said if each["type"] == "federation"] == [
        True,
        False,
    ]


def test_tenants_that_do_not_consent_do_not_crowd_out_one_that_does(world):
    ivy = world.north.create_tenant("initech")
    ivy.write_many([f"renewals {n}" for n in range(30)], visibility="world-public")
    assert ids(world.gil.search("renewals", 1, peers=True)) == [world.insight]
    assert len(ivy.search("renewals", 100)) == 31  # and the peer's audience adds none here


def test_one_ranking_in_the_readers_own_space(world):
    assert (
        world.north._desk.parts.embedder.dimensions != world.south._desk.parts.embedder.dimensions
    )
    twin = world.gil.write(world.text).id
    world.gil.write("Something else altogether")
    first, second = world.gil.search("renewals stall", 2, peers=True)
    assert {first.id, second.id} == {twin, world.insight}
    assert first.score == pytest.approx(second.score)
    assert world.gil.search("renewals stall", peers=True, min_score=first.score + 0.01) == []
    tagged = world.ada.write("tagged", visibility="world-public", origin=Origin(tags=("x",))).id
    assert ids(world.gil.search("renewals", peers=True, tags=["x"])) == [tagged]
    with pytest.raises(InputError, match="nothing to ask of peers"):
        world.gil.search("renewals", peers=True, own_tenant=True)


WITHDRAWALS = {
    "demotion": lambda w: w.ada.reclassify(w.insight, "tenant-shared"),
    "opt-out": lambda w: w.ada.opt_out(),
    "unfederation": lambda w: w.ada.unfederate("south"),
    "erasure": lambda w: w.ada.erase(w.insight),
    "tenant erasure": lambda w: w.ada.erase_tenant(),
}


@pytest.mark.parametrize("is_told", [False, True])
@pytest.mark.parametrize("withdraw", WITHDRAWALS.values(), ids=WITHDRAWALS)
def test_a_withdrawal_holds_at_once_whether_or_not_it_is_delivered(world, withdraw, is_told):
    world.gil.search("renewals", peers=True)
    derived = world.gil.write("We copy procurement", parents=[world.insight]).id
    if not is_told:
        world.south.listener.close()
    withdraw(world)
    assert bool(world.north.peers.deliver()) != is_told
    for peers in (False, True):
        assert ids(world.gil.search("renewals", peers=peers)) == [derived]
        assert world.gil.get(world.insight, peers=peers) is None
        assert world.insight not in ids(world.gil.origins(derived, peers=peers))
    assert world.gil.lineage(derived, peers=True).nodes[world.insight]["withheld"]
    assert world.gil.lineage(derived).nodes[world.insight]["withheld"] == is_told


def test_what_is_shared_again_is_served_again(world):
    for _ in range(2):
        assert ids(world.gil.search("renewals", peers=True)) == [world.insight]
        world.ada.opt_out()
        world.north.peers.deliver()
        world.ada.opt_in()
    assert world.gil.get(world.insight, peers=True).text == world.text


def test_a_hit_has_the_class_that_it_has_now(world):
    engram = world.ada.write("a note", visibility="world-public").id
    world.ada.opt_out()
    world.ada.reclassify(engram, "network-public")
    world.ada.opt_in()
    assert world.gil.get(engram, peers=True).visibility == "network-public"


@pytest.mark.once
def test_an_erasure_reaches_the_peers_files_even_after_a_withdrawal(world):
    world.gil.search("renewals", peers=True)
    world.ada.unfederate("south")
    world.north.peers.deliver()
    assert on_disk(world.south, "procurement")
    world.ada.erase(world.insight)
    assert world.north.peers.deliver() == []
    assert not on_disk(world.south, "procurement")


def test_removing_a_peer_erases_its_copies_and_closes_the_door(world):
    world.gil.search("renewals", peers=True)
    world.south.peers.remove("north")
    world.south.backup(copy := world.south._home.key_file.parent.with_name("copy"))
    assert b"procurement" not in (copy / "store.sqlite3").read_bytes()
    assert not on_disk(world.south, "procurement")
    assert world.gil.search("renewals", peers=True) == [] == world.south.peers.list()
    [failure] = world.ada.search("anything", peers=True).failures
    assert failure.kind == "declined" and "does not list the sender" in failure.reason
    world.south.peers.add("north", world.north.url, world.north.vkey)
    assert world.gil.get(world.insight, peers=True).text == world.text


def test_a_copy_is_not_passed_on_to_a_third_operator(world, operator, introduce):
    introduce(world.south, west := operator("west"))
    world.gil.search("renewals", peers=True)
    world.gil.federate("west")
    derived = world.gil.write("We agree", parents=[world.insight], visibility="world-public").id
    wes = west.create_tenant("wes")
    assert ids(wes.search("renewals", peers=True)) == [derived]
    assert wes.get(world.insight, peers=True) is None
    assert wes.lineage(derived, peers=True).nodes[world.insight] == {
        "withheld": True,
        "erased": False,
    }


@pytest.mark.parametrize("through_a_draft", [False, True])
def test_the_first_author_is_found_across_three_operators(
    world, operator, introduce, through_a_draft
):
    introduce(world.south, west := operator("west"))
    introduce(world.north, west)
    world.ada.federate("west"), world.gil.federate("west")
    parent = world.gil.get(world.insight, peers=True).id
    if through_a_draft:
        parent = world.gil.write("A draft", parents=[parent]).id
    second = world.gil.write("We agree", parents=[parent], visibility="world-public").id
    (wes := west.create_tenant("wes")).get(second, peers=True)
    origins = wes.origins(wes.write("So do we", parents=[second]).id, peers=True)
    assert [(hit.author, hit.operator) for hit in origins] == [("ada", "north")]


def test_a_parent_that_comes_after_its_child_is_still_an_ancestor(world):
    child = world.ada.write("A gloss", parents=[world.insight], visibility="world-public").id
    world.gil.get(child, peers=True), world.gil.get(world.insight, peers=True)
    world.gil.opt_in()
    world.gil.write(world.text, parents=[child], visibility="network-public")
    world.gil.write("Agreed", parents=[world.insight], visibility="network-public")
    assert len({*world.south._published(10).roots}) == 1


def test_the_copy_rule_holds_after_a_peer_is_listed_again(world):
    world.gil.search("renewals", peers=True)
    world.south.peers.remove("north")
    world.gil.write("Anything")
    world.south.peers.add("north", world.north.url, world.north.vkey)
    world.gil.search("renewals", peers=True)
    with pytest.raises(UncitedCopy):
        world.gil.write(world.text)


def test_a_peers_tenant_is_no_tenant_here(world):
    world.gil.search("renewals", peers=True)
    assert world.south.tenants() == ["globex"]
    with pytest.raises(Refused, match="does not hold"):
        world.south.submit(world.ada.draft_write("smuggled"))
    namesake = world.south.create_tenant("acme", principal="ada")
    assert namesake.list() == [] and namesake.cited_by() == []


def test_the_proof_of_a_text_does_not_show_the_roles_that_it_once_had(world, between):
    heard = []
    between(lambda _, reply: heard.append(reply.body) or reply)
    once = world.ada.write("For a few", visibility="tenant-shared", roles=["merger-team"]).id
    world.ada.reclassify(once, "world-public")
    assert world.gil.get(once, peers=True).text == "For a few"
    assert b"merger-team" not in b"".join(heard)


def test_a_citation_is_told_once_with_its_operator(world):
    with world.gil.step("private reasoning") as step:
        step.search("renewals", peers=True)
        derived = step.write("private conclusion")
    assert world.south.peers.deliver() == [] == world.south.peers.deliver()
    [citation] = world.ada.cited_by()
    assert (citation.operator, citation.operator_key) == ("south", world.south.vkey)
    assert (citation.tenant, citation.agent_qnft) == ("globex", world.gil.qnft)
    assert (citation.engram, citation.step, citation.citing_engram) == (
        world.insight,
        step.id,
        derived.id,
    )


def test_only_what_was_served_can_be_cited(world):
    world.gil.search("renewals", peers=True)
    bot = world.gil.add_agent("bot")
    with pytest.raises(Refused, match="has not written or read it"):
        bot.write("hearsay", parents=[world.insight])
    made = bot.consolidate([world.insight], "A summary", reason="shorter", peers=True)
    assert bot.get(made.id).parent_chain == (world.insight,)


def test_the_copy_rule_crosses(world):
    world.gil.search("renewals", peers=True)
    bot = world.gil.add_agent("bot")
    for agent in (world.gil, bot):
        with pytest.raises(UncitedCopy, match="get these engrams with peers") as refusal:
            agent.write(world.text.upper())
        assert refusal.value.missing == (world.insight,)
    noted = world.gil.write(world.text, independent=True).id
    assert [(r.engram, r.originals) for r in world.gil.resemblances()] == [
        (noted, (world.insight,))
    ]
    world.ada.opt_out()
    world.north.peers.deliver()
    bot.write(world.text)  # it was never served the text, and may no longer read it
    with pytest.raises(UncitedCopy):
        world.gil.write(world.text + "!")


def test_lineage_goes_there_and_back_and_past_what_is_withheld(world):
    ada, gil = world.ada, world.gil
    gil.federate("north")
    first = gil.write("The first idea", visibility="world-public").id
    ada.get(first, peers=True)
    hidden = ada.write("A private draft", parents=[first]).id
    middle = ada.write("A second idea", parents=[hidden], visibility="world-public").id
    last = ada.write("A third idea", parents=[middle], visibility="world-public").id
    gil.get(last, peers=True)
    mine = gil.write("Built on it", parents=[last]).id

    graph = gil.lineage(mine, peers=True)
    cited = {(a, b) for a, b, kind in graph.edges(data="kind") if kind == "cited"}
    assert cited == {(mine, last), (last, middle), (middle, hidden), (hidden, first)}
    assert graph.nodes[hidden] == {"withheld": True, "erased": False}
    assert (graph.nodes[middle]["operator"], graph.nodes[middle]["author"]) == ("north", "ada")
    assert graph.graph["failures"] == ()
    assert ids(gil.origins(mine, peers=True)) == [first]
    unasked = gil.origins(mine)
    assert unasked == [] and [(f.name, f.kind) for f in unasked.failures] == [("north", "unasked")]


def test_a_peer_that_is_down_gives_a_partial_result(world):
    own = world.gil.write("Our renewals").id
    world.gil.search("renewals", peers=True)
    world.north.listener.close()
    hits = world.gil.search("renewals", peers=True)
    assert ids(hits) == [own] and hits.partial
    assert [(each.name, each.kind) for each in hits.failures] == [("north", "unreachable")]
    with pytest.raises(PeerError, match="north: it cannot be reached"):
        world.gil.get(world.insight, peers=True)
    asked = [json.loads(leaf).get("peers") for leaf in world.south.export_log("globex")][-3:]
    assert [[*each.values()] for each in asked] == [[[world.ada.tenant_qnft]], [None], [None]]


@pytest.mark.parametrize(
    ("name", "url", "options", "cause"),
    [
        ("west", "ftp://127.0.0.1", {}, "URL must be like"),
        ("west", "127.0.0.1:80", {}, "URL must be like"),
        ("west", "http://me:secret@127.0.0.1", {}, "no password"),
        ("west", "http://127.0.0.1:99999", {}, "URL must be like"),
        ("west", None, {}, "URL must be like"),
        ("west", "http://127.0.0.1", {"timeout": float("nan")}, "timeout is above 0"),
        ("north", "http://127.0.0.1", {}, "another operator is listed as 'north'"),
        (" ", "http://127.0.0.1", {}, "blank"),
    ],
)
def test_a_bad_listing_is_refused(world, name, url, options, cause):
    with pytest.raises(InputError, match=cause):
        world.south.peers.add(name, url, third_key(), **options)
    assert [peer.name for peer in world.south.peers.list()] == ["north"]
