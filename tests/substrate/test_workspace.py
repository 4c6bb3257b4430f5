import dataclasses
from types import SimpleNamespace

import pytest

from engramgate import InputError
from engramgate.substrate import (
    HashingEmbedder,
    Origin,
    Refused,
    Substrate,
    verify_bundle,
    verify_log,
)
from engramgate.substrate.intents import Intent, fact_intent, write_intent
from engramgate.substrate.records import DAY_MS


@pytest.fixture
def team(store, acme, globex):
    agents = {name: acme.add_agent(name) for name in ("bo", "cy", "bo:x")}
    yield SimpleNamespace(ada=acme, gil=globex, box=agents.pop("bo:x"), **agents)
    for tenant in store.tenants():
        assert verify_log(store.export_log(tenant), store.vkey)


def texts(hits):
    return [hit.text for hit in hits]


def test_a_key_is_per_tenant_and_keeps_its_history(team):
    first = team.bo.store_fact("plan", "plan one").id
    team.gil.store_fact("plan", "their plan")
    team.cy.store_fact("plan", "plan two")
    assert (team.bo.get_fact("plan").text, team.gil.get_fact("plan").text) == (
        "plan two",
        "their plan",
    )
    assert texts(team.bo.fact_history("plan")) == ["plan two", "plan one"]
    assert texts(team.bo.search("plan")) == ["plan two"]
    team.ada.reclassify(first, "network-public")
    assert (
        texts(team.bo.search("plan"))
        == texts(team.bo.list())
        == texts(team.bo.facts("pl"))
        == ["plan two"]
    )
    with pytest.raises(Refused):
        team.cy.delete_fact("plan")
    team.ada.delete_fact("plan")
    assert (team.bo.get_fact("plan"), team.bo.fact_history("plan"), team.bo.get(first)) == (
        None,
        [],
        None,
    )
    assert team.gil.get_fact("plan")


@pytest.mark.parametrize(
    ("key", "first", "again"),
    [
        ("embryo:x", set(), set()),
        ("bootstrap:x", set(), set()),
        ("conventions:x", {"ada"}, {"ada"}),
        ("agent:bo:x:y", {"bo"}, {"bo"}),
        ("agent:bo%3Ax:y", {"box"}, {"box"}),
        ("comms:cy:2026-01-01:x", {"ada", "bo", "cy", "box"}, {"bo"}),
        ("sprint:x", {"ada", "bo", "cy", "box"}, {"ada", "bo", "cy", "box"}),
        ("tensor:bo:2026-01-01:x", {"bo"}, set()),
        ("secrets:x", {"ada", "bo", "cy", "box"}, {"ada", "bo"}),
        ("secrets:agent:bo:x", {"bo"}, {"bo"}),
    ],
)
def test_who_writes_a_new_key_and_who_writes_it_again(team, key, first, again):
    def writes(name, suffix):
        try:
            return getattr(team, name).store_fact(key + suffix, "text")
        except Refused:
            return None

    names = ["ada", "bo", "cy", "box"]
    assert {name for name in names if writes(name, name)} == first
    owner = "bo" if "bo" in first else next(iter(first), "ada")
    assert {n for n in names if writes(owner, f"2{n}") and writes(n, f"2{n}")} == again


def test_a_keeper_replaces_the_principals(team):
    team.ada.name_keeper("bo")
    team.bo.store_fact("conventions:style", "tabs")
    for call in (
        lambda: team.ada.store_fact("conventions:style", "spaces"),
        lambda: team.ada.delete_fact("conventions:style"),
        lambda: team.cy.name_keeper("cy"),
        lambda: team.bo.store_fact("conventions:style", "mine", visibility="private"),
    ):
        with pytest.raises(Refused):
            call()
    assert team.cy.get_fact("conventions:style").text == "tabs"


def test_an_unseen_or_permanent_fact_stays(team):
    team.ada.store_fact("salary", "private", visibility="private")
    record = team.bo.store_fact("tensor:bo:2026-01-01:launch", "decided").id
    assert team.bo.get_fact("salary") is None and team.bo.fact_history("salary") == []
    for call in (lambda: team.bo.store_fact("salary", "x"), lambda: team.ada.erase(record)):
        with pytest.raises(Refused):
            call()


def test_the_operators_facts_reach_every_tenant(store, team):
    with pytest.raises(Refused, match="reserved"):
        store.create_tenant("(operator)")
    assert team.gil.get_fact("bootstrap:rules") is None
    for text in ("old rules", "new rules"):
        store.store_operator_fact("bootstrap:rules", text)
    assert team.gil.get_fact("bootstrap:rules").tenant == "(operator)"
    assert (
        texts(team.bo.load_context().layers["L1"])
        == texts(team.bo.facts("bootstrap:"))
        == ["new rules"]
    )
    store.delete_operator_fact("bootstrap:rules")
    assert team.gil.get_fact("bootstrap:rules") is None


@pytest.mark.parametrize(
    ("key", "openers"),
    [
        ("agent:bo:closing", {"ada", "bo", "cy"}),
        ("agent:bo:opening", {"ada", "bo", "cy"}),
        ("sprint:pin", {"ada", "bo", "cy"}),
        ("secrets:db", {"ada", "bo", "cy"}),
        ("secrets:agent:bo:db", {"bo"}),
    ],
)
def test_no_read_opens_by_its_exact_key_and_no_other_way(
    store, team, tmp_path, monkeypatch, key, openers
):
    with monkeypatch.context() as patch:
        patch.setattr(HashingEmbedder, "embed", None)
        secret = team.bo.store_fact(key, "hunter2", no_read=not key.startswith("secrets:")).id
    for name in ("ada", "bo", "cy", "gil"):
        agent = getattr(team, name)
        assert bool(agent.get_fact(key)) == bool(agent.fact_history(key)) == (name in openers)
        other = agent.write("later").id
        seen = [
            agent.search("hunter2"),
            agent.list(),
            agent.facts(),
            agent.facts(key),
            agent.wake(),
        ]
        seen += [
            agent.get(secret),
            agent.origins(secret),
            list(agent.lineage(other)),
            list(agent.lineage(secret)),
        ]
        assert "hunter2" not in repr(seen) and secret not in repr(seen)
        with pytest.raises(Refused):
            agent.write("x", parents=[secret])
        with pytest.raises(Refused):
            agent.reclassify(secret, "tenant-shared")
    store.export_bundle("acme", tmp_path / "bundle", open_all=True)
    assert verify_bundle(tmp_path / "bundle", store.vkey)
    assert b"hunter2" not in (tmp_path / "bundle/texts.jsonl").read_bytes()


def test_the_store_does_not_trust_the_client_to_guard_a_secret(store, team):
    honest = fact_intent(
        write_intent("x", "tenant-shared", (), ()), "secrets:agent:bo:db", None, 5, False
    )
    for dropped in (["author_only"], ["author_only", "no_read"]):
        body = {name: value for name, value in honest.body.items() if name not in dropped}
        with pytest.raises(Refused, match="guards"):
            store.submit(team.bo._signer.draft(Intent("write", body, honest.content)))
    with pytest.raises(Refused):
        team.ada.store_fact("secrets:db", "x", visibility="world-public")


@pytest.mark.parametrize(
    "key",
    ["", " ", "Secrets:db", " secrets:db", "secrets:Agent:bo:x", "agent:bo", "x" * 1025, None],
)
def test_a_key_that_would_mislead_is_refused(team, key):
    with pytest.raises(InputError):
        team.bo.store_fact(key, "text")


def test_context_is_the_top_ten_of_each_layer_within_the_budget(team):
    for n in range(12):
        team.cy.store_fact(f"n{n:02}", f"state {n:02}", importance=9 if n == 0 else 5)
    team.ada.store_fact("hidden", "private", visibility="private", importance=10)
    team.bo.store_fact("agent:bo:identity", "I build")
    for name in ("bo", "cy"):
        getattr(team, name).store_fact(f"agent:{name}:closing", f"{name} closes", importance=10)
    team.cy.store_fact("agent:cy:identity", "I review")
    context = team.bo.load_context()
    assert [hit.key for hit in context.layers["L2"]] == [f"n{n:02}" for n in (0, *range(11, 2, -1))]
    assert (texts(context.layers["L0"]), context.layers["L3"]) == (["I build"], ())
    assert (context.closing_note.text, context.omitted) == ("bo closes", 0)
    small = team.bo.load_context(20)
    assert (small.tokens, small.omitted, texts(small.layers["L2"])) == (
        19,
        8,
        ["state 00", "state 11"],
    )


def test_waking_is_its_steps(tmp_path):
    now = [0]
    with Substrate(tmp_path, embedder=HashingEmbedder(), clock=lambda: now[0]) as store:
        ada = store.create_tenant("acme")
        bo = ada.add_agent("bo", roles=["dev"])
        bo.store_fact("agent:bo:opening", "start here")
        bo.store_fact("today", "session", layer="L3")
        for key in ("sprint:goal", "comms:bo:d:t", "comms:bob:d:t"):
            ada.store_fact(key, key)
        now[0] = 2 * DAY_MS
        awake = bo.wake()
        steps = (bo.identity(), bo.load_context(), bo.load_context().report(), bo.opening_note())
        steps += (tuple(bo.sprint_state()), tuple(bo.messages()))
        assert tuple(getattr(awake, field.name) for field in dataclasses.fields(awake)) == steps
    assert (awake.identity.roles, awake.opening_note.text, awake.context.stale) == (
        ("dev",),
        "start here",
        ("today",),
    )
    assert (texts(awake.sprint), texts(awake.messages)) == (["sprint:goal"], ["comms:bo:d:t"])


def test_consolidation_keeps_the_originals_and_leads_back_to_their_origins(team):
    origin = Origin("ticket 7", 1234, {"r\u00e9gion": "EU", "score": 0.5}, ("billing",))
    theirs = team.ada.write("their note", visibility="network-public", origin=origin).id
    ours = team.gil.write("our note")
    merged = team.gil.consolidate([theirs, ours.id], "both", reason="same topic").id
    final = team.gil.consolidate([merged], "again", reason="shorter").id
    assert team.gil.get(merged).reason == "same topic"
    assert [hit.origin for hit in team.gil.origins(final)] == [
        origin,
        Origin(observed_ms=ours.time_ms),
    ]
    team.ada.opt_out()
    assert texts(team.gil.origins(final)) == ["our note"]
    with pytest.raises(Refused):
        team.gil.consolidate([theirs], "x", reason="no longer seen")


def test_metadata_that_a_reader_could_not_decode_is_refused(team):
    deep = {}
    for _ in range(20):
        deep = {"a": [deep]}
    for metadata in (deep, {"a": "x" * 70_000}, {"a": float("nan")}, {1: 2}, {"a": object()}):
        with pytest.raises(InputError):
            team.bo.write("x", origin=Origin(metadata=metadata))
