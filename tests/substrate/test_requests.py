"""Narrowed searches, the causes of steps, retrievals, and the listing of policies and holds."""

import json

import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, Origin, Policies, Refused, Substrate, verify_log


@pytest.mark.parametrize("exact_limit", ["auto", 0])
def test_a_narrowed_search_gives_the_best_of_what_is_left(tmp_path, exact_limit):
    with Substrate(tmp_path, embedder=HashingEmbedder(), exact_limit=exact_limit) as store:
        acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
        acme.opt_in()
        globex.write_many(["cap"] * 30, visibility="world-public")  # nearer than all the rest

        def write(agent, text, visibility, *tags):
            return agent.write(text, visibility=visibility, origin=Origin(tags=tags)).id

        def found(agent=acme, k=3, **narrowing):
            return [hit.id for hit in agent.search("cap", k, **narrowing)]

        public = write(acme, "cap one", "network-public", "law")
        private = write(acme, "cap two three", "private", "law", "draft")
        theirs = write(globex, "cap four five six", "world-public", "law")
        write(globex, "cap", "private", "law")
        acme.erase(write(acme, "cap", "private", "law"))
        assert found(own_tenant=True) == [public, private]
        assert found(tags=["law"]) == [public, private, theirs]
        assert found(tags=["law", "draft"]) == [private]
        assert found(acme.add_agent("bo"), tags=["law"], own_tenant=True) == [public]
        assert found(tags=["law"], min_score=0.65) == found(k=1, own_tenant=True) == [public]
        assert found(tags=["Law"]) == found(min_score=2) == []
        step = acme.step("narrow")
        assert [hit.id for hit in step.search("cap", tags=["draft"])] == [private]


@pytest.mark.parametrize(
    "narrowing",
    [
        {"tags": "law"},
        {"tags": [""]},
        {"min_score": float("nan")},
        {"min_score": "1"},
        {"own_tenant": 1},
    ],
)
def test_a_bad_narrowing_is_refused(acme, narrowing):
    with pytest.raises(InputError):
        acme.search("cap", **narrowing)


def test_a_step_names_what_led_to_it(tmp_path, store, acme, globex):
    plan = acme.step("plan", event="ticket 7 was opened")
    acme.add_agent("bo").step("carry it out", cause=plan)
    assert json.loads([*store.export_log("acme")][-1])["statement"]["body"]["cause"] == plan.id
    for cause in (plan.id, "0" * 64):
        with pytest.raises(Refused, match="not one of this tenant's"):
            globex.step("follow", cause=cause)
    store.export_bundle("acme", tmp_path / "bundle", open_texts=[plan.id])
    assert "ticket 7" in (tmp_path / "bundle/texts.jsonl").read_text()
    assert "ticket 7" not in (tmp_path / "bundle/entries.jsonl").read_text()
    assert verify_log(store.export_log("acme"), store.vkey)


def test_an_owner_sees_the_steps_that_only_retrieved(acme, globex):
    engram = acme.write("insight", visibility="network-public").id
    globex.search("outside any step")
    acme.step("its own").get(engram)
    reading, writing = globex.step("reads"), globex.step("writes")
    for step in (reading, reading, writing):
        step.get(engram)
    derived = writing.write("derived").id
    assert [each.step for each in acme.cited_by()] == [writing.id]
    told = [(c.agent, c.step, c.citing_engram) for c in acme.cited_by(retrievals=True)]
    assert sorted(told, key=lambda each: bool(each[2])) == [
        ("gil", reading.id, None),
        ("gil", writing.id, derived),
    ]
    acme.reclassify(engram, "private")
    assert acme.add_agent("bo").cited_by(retrievals=True) == globex.cited_by(retrievals=True) == []


def test_policies_and_holds_are_listed(acme, globex):
    bo = acme.add_agent("bo")
    ids = [
        acme.write("private").id,
        bo.write("bo's").id,
        bo.store_fact("secrets:agent:bo:a", "b").id,
    ]
    acme.hold(*ids, released := acme.write("released").id)
    acme.release(released)
    for visibility, days in [("private", 0), ("world-public", 9), ("world-public", None)]:
        acme.set_retention(visibility, days)
    acme.name_keeper("bo")
    assert bo.policies() == Policies(True, {"private": 0}, "bo")
    assert (acme.holds(), bo.holds()) == (ids, ids[1:])
    assert (globex.policies(), globex.holds()) == (Policies(False, {}, None), [])
