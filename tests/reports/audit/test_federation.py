"""The audit of a tenant that deals with other operators' tenants, one of which has its name."""

import csv
import json
import shlex
from contextlib import ExitStack
from types import SimpleNamespace

import networkx as nx
import pytest
from prov import model as prov
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.reports.audit.files import write_audit
from engramgate.substrate import HashingEmbedder, Substrate

MARKUP = "</script><img src=x>"
INSIGHT = "Renewals stall whenever procurement is not copied on the first pricing email"
CLAUSE = "The carrier pays for every pallet that arrives more than two days after the due date."


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Home's Acme and north's Acme cite each other. West is down, and loses its consent."""
    home = tmp_path_factory.mktemp("federation")
    with ExitStack() as stack:
        stores = {
            name: stack.enter_context(Substrate(home / name, embedder=HashingEmbedder(size)))
            for name, size in (("home", 128), ("north", 256), ("west", 64))
        }
        here, north, west = stores.values()
        here.peers.add("north", north.peers.serve().url, north.vkey)
        north.peers.add("home", here.peers.serve().url, here.vkey)
        here.peers.add("west", (down := west.peers.serve()).url, west.vkey)
        ada = here.create_tenant("acme", principal="ada")
        nia = north.create_tenant("acme", principal=f"nia{MARKUP}")
        ned = north.create_tenant("initech", principal="ned")
        origin = ned.write("Procurement signs last", visibility="world-public").id
        nia.opt_in(), nia.federate("home"), nia.get(origin)
        insight = nia.write(INSIGHT, visibility="network-public", parents=[origin]).id
        clause = nia.write(CLAUSE, visibility="network-public").id
        ada.opt_in(), ada.federate("north"), ada.federate("west"), ada.unfederate("west")
        down.close()
        assert ada.search("renewals", peers=True).partial
        ada.write(CLAUSE, independent=True)
        ada.reclassify(ada.write("Withdrawn", visibility="world-public").id, "private")
        new_keys = [here.rotate_operator_key() for _ in range(2)]
        reply = ada.write("We copy them", visibility="network-public", parents=[insight]).id
        north.backup(home / "fork")
        nia.get(reply, peers=True), nia.write("Good", parents=[reply])
        assert here.peers.deliver() == north.peers.deliver() == []
        here.export_bundle("acme", home / "ours", open_all=True)
        north.export_bundle("acme", home / "theirs", open_all=True)
        with Substrate(home / "fork") as fork:
            fork.agent("acme", nia.name, nia.key).write_many(["Another history"] * 9)
            fork.export_bundle("acme", home / "forked")
        keys = {name: store.vkey for name, store in stores.items()}
    for name, key in keys.items():
        (home / f"{name}.vkey").write_text(key)

    def audit(name, *others, key=keys["home"], peers=(keys["north"],)):
        others = [home / other for other in others]
        return write_audit(home / "ours", key, home / name, others=others, peer_keys=peers)

    assert audit("alone") and audit("both", "theirs")
    return SimpleNamespace(
        folder=home,
        audit=audit,
        keys=SimpleNamespace(**keys),
        names=SimpleNamespace(**{name: key.partition("+")[0] for name, key in keys.items()}),
        new_keys=new_keys,
        insight=insight,
        clause=clause,
        reply=reply,
    )


def record(story, name):
    return json.loads((story.folder / name / "audit.json").read_text())


def cells(page, table):
    rows = page.locator(f"#{table}-table tbody tr").all()
    return [row.locator("td").all_inner_texts() for row in rows]


def test_every_table_names_the_other_operator(story):
    audit, north = record(story, "alone"), story.keys.north
    for table, column in {
        "citations": "other_operator",
        "served": "operator",
        "resemblances": "original_operator",
    }.items():
        with (story.folder / "alone" / f"{table}.csv").open(newline="", encoding="utf-8") as file:
            assert {row[column] for row in csv.DictReader(file)} == {north}
    theirs = {e["id"] for e in audit["engrams"] if e["operator"] == north}
    assert theirs == {story.insight, story.clause}
    assert [c["operator"] for c in audit["consents"]][-4:] == [story.keys.home, *[north] * 3]
    assert [each["key"] for each in audit["successions"]] == story.new_keys


def test_a_peers_bundle_is_matched_also_under_a_later_key(story):
    assert story.audit("later", "theirs", key=story.new_keys[-1])
    for name in ("both", "later"):
        audit = record(story, name)
        told = [(c["direction"], c["citing_agent"], c["matched"]) for c in audit["citations"]]
        assert told == [("out", "ada", True), ("in", f"nia{MARKUP}", True)]
        [origin] = [e for e in audit["engrams"] if e["author"] == "ned"]
        assert origin["operator"] == audit["comparisons"][0]["operator"] == story.keys.north
        assert [e["id"] for e in audit["engrams"] if e["shared"]] == [story.reply]


def test_lineage_files_keep_namesakes_apart(story):
    graph = nx.read_graphml(story.folder / "both/lineage.graphml")
    operators = nx.get_node_attributes(graph, "operator")
    assert (operators[story.reply], operators[story.insight]) == (story.keys.home, story.keys.north)
    text = (story.folder / "both/lineage.provjson").read_text()
    agents = prov.ProvDocument.deserialize(content=text).get_records(prov.ProvAgent)
    acmes = [each.get_attribute("eg:operator") for each in agents if each.label == "acme"]
    assert sorted(key for [key] in acmes) == sorted([story.keys.home, story.keys.north])


def test_the_page_labels_a_namesake_with_its_operator(story, open_page):
    page, requests = open_page(story.folder / "both/report.html")
    for table in ("foreign", "in", "out", "resemblances", "ancestors", "engrams"):
        labels = page.locator(f"#{table}-table .operator").all_inner_texts()
        assert set(labels) == {story.names.north}, table
    assert {row[2] for row in cells(page, "consents")} == {"ada"}
    assert page.locator("#graph text.band").all_text_contents() == [story.names.north] * 3
    assert "another operator" not in page.inner_text("#chosen")
    page.click(f"#graph a[href='#{story.insight}']")
    page.wait_for_selector(f"#chosen:has-text('From another operator: {story.names.north}')")
    assert (page.locator("img").count(), requests) == (0, [])


def test_the_page_says_what_is_open_what_was_asked_and_which_key_came_when(story, open_page):
    page, _ = open_page(story.folder / "alone/report.html")
    north, west = story.names.north, story.names.west
    assert cells(page, "peers") == [
        [north, "1 engram, by the consent at entry 2", "2", "1", "1"],
        [west, "nothing: sharing was stopped at entry 4", "0", "0", "0"],
    ]
    assert cells(page, "shared") == [[story.reply[:8], "network-public", "We copy them"]]
    assert cells(page, "consents")[3][3] == f"stopped sharing with the operator {west}"
    answers = dict(row[3:] for row in cells(page, "peer-reads"))
    assert answers == {north: "2 engrams", west: "NO USABLE ANSWER"}
    assert page.is_visible("#short-reads")
    assert f"no usable answer from {west}" in page.inner_text("#entries-table")
    assert [row[2] for row in cells(page, "successions")] == story.new_keys
    assert "thief of an old key" in page.inner_text("#unchecked")


@pytest.mark.parametrize("peers", [[], ["west"]])
def test_without_the_peers_key_nothing_is_shown(story, peers):
    assert story.audit("none", peers=[getattr(story.keys, name) for name in peers]).rule == "peer"
    assert not record(story, "none")["entries"]
    assert "--peer-key FILE" in (story.folder / "none/report.html").read_text()


def test_a_contradiction_is_laid_to_both_operators(story):
    assert "the two operators signed" in story.audit("contradicted", "forked").reason


def test_a_peers_source_is_shared_only_with_its_consent_to_this_operator(story):
    def standings(name):
        return [(e["standing"], e["source"]) for e in record(story, name)["foreign_engrams"]]

    alone = [("once-shared", True), ("unknown", False), ("unknown", True)]  # the last is `origin`
    assert sorted(standings("alone")) == alone
    assert sorted(standings("both")) == [("once-shared", True), ("shared", False), ("shared", True)]
    [first] = [c for c in record(story, "both")["consents"] if c["agent"] == "ned"]
    assert (first["decision"], first["operator"]) == ("wrote it as world-public", story.keys.north)


def test_the_pages_command_repeats_the_audit(story, open_page, monkeypatch):
    monkeypatch.chdir(story.folder)
    assert story.audit("here", "theirs")
    page, _ = open_page(story.folder / "here/report.html")
    (story.folder / "operator.vkey").write_text(story.keys.home)
    (story.folder / "peer.vkey").write_text(story.keys.north)
    result = CliRunner().invoke(_app, shlex.split(page.inner_text("#command"))[1:])
    assert result.exit_code == 0, result.output
    assert record(story, "engramgate-out/audit") == record(story, "both")
