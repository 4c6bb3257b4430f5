"""Who reads a fact's new version."""

import pytest

from engramgate.substrate import HashingEmbedder, Refused, Substrate, verify_log

PRIVATE, SHARED = {"visibility": "private"}, {"visibility": "tenant-shared"}
PUBLIC = {"visibility": "world-public"}
HR, NO_READ = {"roles": ["hr"]}, {"no_read": True}
ALL = {"hr", "sales"}
# What the old version names, what the new one names, and the new one's class, members and no_read.
HISTORIES = {
    "the default stays": ({}, {}, "tenant-shared", ALL, False),
    "private stays": (PRIVATE, {}, "private", set(), False),
    "roles stay": (HR, {}, "tenant-shared", {"hr"}, False),
    "no_read stays": (NO_READ, {}, "tenant-shared", ALL, True),
    "public stays": (PUBLIC, {}, "world-public", ALL, False),
    "a class lifts nothing": (HR | NO_READ, SHARED, "tenant-shared", {"hr"}, True),
    "another class ends roles": (HR | NO_READ, PRIVATE, "private", set(), True),
    "private is opened": (PRIVATE, SHARED, "tenant-shared", ALL, False),
    "private is opened to a role": (PRIVATE, HR, "tenant-shared", {"hr"}, False),
    "no roles open nothing": (PRIVATE, {"roles": ()}, "private", set(), False),
    "roles are lifted": (HR | NO_READ, {"roles": ()}, "tenant-shared", ALL, True),
    "no_read is lifted": (PRIVATE | NO_READ, {"no_read": False}, "private", set(), False),
    "no_read withdraws": (PUBLIC, NO_READ, "tenant-shared", ALL, True),
    "roles withdraw": (PUBLIC, HR, "tenant-shared", {"hr"}, False),
}


@pytest.mark.parametrize("in_step", [False, True])
@pytest.mark.parametrize("history", HISTORIES)
def test_a_new_version_keeps_what_is_not_named(store, acme, history, in_step):
    first, second, *expected = HISTORIES[history]
    members = [acme.add_agent(role, roles=[role]) for role in ALL]
    acme.store_fact("pay", "170k", **first)
    (acme.step("a raise") if in_step else acme).store_fact("pay", "175k", **second)
    hit = acme.get_fact("pay")
    readers = {member.name for member in members if member.get_fact("pay")}
    assert [hit.text, hit.visibility, readers, hit.no_read] == ["175k", *expected]
    assert verify_log(store.export_log("acme"), store.vkey)


def test_the_class_that_counts_is_the_present_one(acme):
    acme.reclassify(acme.store_fact("pay", "170k", **PUBLIC).id, "private")
    acme.store_fact("pay", "175k")
    assert acme.get_fact("pay").visibility == "private"


@pytest.mark.parametrize(("right", "kept"), [(True, "world-public"), (False, "tenant-shared")])
def test_only_a_publisher_keeps_a_fact_public(acme, right, kept):
    acme.store_fact("price", "10", **PUBLIC)
    acme.add_agent("bo", may_publish=right).store_fact("price", "12")
    assert acme.get_fact("price").visibility == kept


def test_a_public_class_does_not_lift_no_read(acme):
    acme.store_fact("door", "1234", **NO_READ)
    with pytest.raises(Refused, match="no_read stays in its tenant"):
        acme.store_fact("door", "5678", **PUBLIC)


@pytest.mark.parametrize("hidden", [PRIVATE, PRIVATE | NO_READ, HR])
def test_a_refusal_tells_nothing_of_a_hidden_facts_readers(acme, hidden):
    acme.store_fact("pay", "170k", **hidden)
    with pytest.raises(Refused, match="another agent's"):
        acme.add_agent("bo", may_publish=True).store_fact("pay", "1", **PUBLIC)


def test_a_deleted_fact_starts_afresh(acme):
    acme.store_fact("price", "10", **PUBLIC)
    acme.delete_fact("price")
    acme.store_fact("price", "12")
    assert acme.get_fact("price").visibility == "tenant-shared"


def test_a_demotion_while_the_new_version_is_embedded_holds(tmp_path):
    meanwhile = []

    class Slow(HashingEmbedder):
        def embed(self, texts):
            while meanwhile:
                meanwhile.pop()()
            return super().embed(texts)

    with Substrate(tmp_path, embedder=Slow()) as store:
        ada = store.create_tenant("acme")
        bo = ada.add_agent("bo", tier="principal")
        old = ada.store_fact("pay", "170k", **PUBLIC).id
        meanwhile.append(lambda: bo.reclassify(old, "private"))
        ada.store_fact("pay", "175k")
        assert [hit.visibility for hit in ada.fact_history("pay")] == ["private"] * 2
