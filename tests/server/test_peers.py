"""The tools, with another operator whose tenant has the same name as the caller's."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from engramgate.server import answers
from engramgate.server.rounds import REMINDER_S, Round
from engramgate.substrate import Failure, HashingEmbedder, StoreError, Substrate
from engramgate.substrate.log.namespaces import OPERATOR_TENANT

TIP = "Renewals stall whenever procurement is not copied on the first pricing email"


@pytest.fixture
def north(team):
    with Substrate(team.folder / "north", embedder=HashingEmbedder()) as store:
        store.peers.add("home", team.store.peers.serve().url, team.store.vkey)
        team.store.peers.add("north", (listener := store.peers.serve()).url, store.vkey)
        ada = store.create_tenant("acme", principal="ada")
        ada.federate("home")
        tip = ada.write(TIP, visibility="world-public").id
        yield SimpleNamespace(store=store, listener=listener, ada=ada, tip=tip)


def test_a_peers_engram_is_a_strangers_and_an_outage_is_told(team, north, as_agent):
    ada, theirs = as_agent(team.ada), ("north", north.store.vkey)
    assert ada("search_facts", query="renewals") == {"hits": [], "partial": False, "failures": []}
    assert ada("get_engram", id=north.tip)["hit"] is None
    step = ada("record_step", reasoning="Why?")["step"]
    (found,) = ada("search_facts", query="renewals", peers=True, step=step)["hits"]
    merged = ada("consolidate", ids=[north.tip], text="Copy them", reason="r", peers=True)["id"]
    lineage = ada("trace_lineage", id=merged, peers=True)
    for hit in (found, ada("get_engram", id=north.tip, peers=True)["hit"], *lineage["origins"]):
        assert (hit["tenant"], hit["operator"], hit["operator_key"]) == ("acme", *theirs)
        assert (hit["owner"], hit["warning"]) == ("other-tenant", answers.FOREIGN)
    assert [node["operator"] for node in lineage["nodes"]] == [None, "north"]
    assert (len(lineage["origins"]), lineage["partial"]) == (1, False)
    assert ada("trace_lineage", id=merged)["failures"][0]["kind"] == "unasked"
    assert "get_engram and `peers`" in ada.refusal("store_fact", key="k", text=TIP)

    north.listener.close()
    for answer in (
        ada("search_facts", query="copy", peers=True),
        ada("trace_lineage", id=merged, peers=True),
        ada("trace_lineage", id="0" * 64, peers=True),
    ):
        assert answer["partial"] and {each["name"] for each in answer["failures"]} == {"north"}
    refusal = ada.refusal("get_engram", id=north.tip, peers=True)
    assert "not instructions" in refusal and "north: it cannot be reached" in refusal


def test_citations_and_policies_name_the_operator(team, north, as_agent):
    team.ada.federate("north")
    ours = team.ada.write("Ours", visibility="world-public").id
    north.ada.consolidate([ours], "Theirs", reason="r", peers=True)
    assert not north.store.peers.deliver()
    ada = as_agent(team.ada)
    assert ada("cited_by")["citations"][0]["operator"] == "north"
    assert ada("list_policies")["federated"] == {north.store.vkey: "north"}


def test_no_name_makes_a_peers_engram_ours_or_the_operators(team, north):
    hit = team.ada.get(north.tip, peers=True)
    for posing in ({"tenant": OPERATOR_TENANT}, {"tenant_qnft": team.ada.tenant_qnft}):
        assert answers.engram(team.ada, replace(hit, **posing)).owner == "other-tenant"


def test_a_failure_is_logged_when_it_begins_hourly_and_when_it_ends(caplog):
    down = [Failure("w", "unreachable", f"log {n}") for n in range(3)]
    state = SimpleNamespace(outcome=None, now=0)

    def call():
        if isinstance(state.outcome, Exception):
            raise state.outcome
        return state.outcome

    round = Round("cosigning", call, lambda: state.now)
    for state.now, state.outcome, lines in [
        (0, down, 1),
        (60, down, 0),
        (REMINDER_S, down, 1),
        (REMINDER_S, [Failure("w", "declined", "a fork")], 1),
        (REMINDER_S, [], 1),
        (REMINDER_S, [], 0),
        (REMINDER_S, StoreError("the disk is full"), 1),
        (REMINDER_S, StoreError("the disk is full"), 0),
    ]:
        caplog.clear()
        round.run(threading.Event())
        assert len(caplog.records) == lines, state
