"""Named histories, each with the rule that must refuse it: on submission, and offline."""

import dataclasses
import json
from hashlib import sha256
from types import SimpleNamespace

import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, Key, Refused, Submission, Substrate, verify_log
from engramgate.substrate.intents import Intent
from engramgate.substrate.log.canonical import canonical


@pytest.fixture
def world(store, acme, globex):
    bo = acme.add_agent("bo")
    return SimpleNamespace(
        store=store,
        ada=acme,
        bo=bo,
        gil=globex,
        private=acme.write("private to acme").id,
        shared=acme.write("shared in acme", visibility="tenant-shared").id,
        public=acme.write("open to the network", visibility="network-public").id,
        bos=bo.write("written by bo").id,
    )


def said(agent, type, /, **body):
    return agent._signer.draft(Intent(type, body))


def resigned(agent, signer=None, body=None, **changes):
    draft = agent.draft_write("a text")
    statement = draft.statement | changes | {"body": draft.statement["body"] | (body or {})}
    sig = (signer or agent.key).sign_statement(statement)
    return dataclasses.replace(draft, statement=statement, sig=sig)


def grant(agent, name, key=None, tier="member", cause=""):
    key = key or Key.generate().public
    return said(
        agent, "grant", name=name, cause=cause, key=key, tier=tier, roles=[], may_publish=False
    )


def classed(agent, engram, visibility):
    return said(agent, "reclassification", engram=engram, visibility_class=visibility, roles=[])


def after_revocation(w):
    w.ada.revoke("bo")
    return w.bo.draft_write("too late")


def after_rotation(w):
    old = w.bo.key
    w.bo.rotate_key()
    return resigned(w.bo, old, key=old.public)


def revoked_key_again(w):
    w.ada.revoke("bo")
    return grant(w.ada, "bo", w.bo.key.public)


def served_to_a_colleague(w):
    w.ada.get(w.shared)
    return w.bo.draft_write("x", parents=[w.shared])


def after_erasure(w):
    w.ada.erase(w.private)
    return classed(w.ada, w.private, "world-public")


def notice(w):
    by = {"by_log": w.gil.tenant_qnft, "by_actor": w.gil.qnft, "by_engram": "0" * 64}
    return said(w.ada, "notice", cited=[w.public], by_seq=1, by_step=None, **by)


HISTORIES = {
    "unregistered actor": ("actor", lambda w: resigned(w.bo, actor_qnft_seed_hex="1" * 64)),
    "another tenant's actor": ("actor", lambda w: resigned(w.gil, log=w.ada.tenant_qnft)),
    "a colleague's QNFT": ("key", lambda w: resigned(w.bo, actor_qnft_seed_hex=w.ada.qnft)),
    "someone else's signature": ("signature", lambda w: resigned(w.ada, w.bo.key)),
    "revoked key": ("key", after_revocation),
    "rotated key": ("key", after_rotation),
    "revoked key granted again": ("key", revoked_key_again),
    "one key for two agents": ("key", lambda w: grant(w.ada, "cy", w.bo.key.public)),
    "one name for two agents": ("actor", lambda w: grant(w.ada, "bo", cause="twin")),
    "counter repeats": ("counter", lambda w: resigned(w.bo, n=1)),
    "counter skips": ("counter", lambda w: resigned(w.bo, n=3)),
    "member grants": ("rights", lambda w: grant(w.bo, "bo", tier="principal")),
    "member revokes": ("rights", lambda w: said(w.bo, "revocation", agent=w.ada.qnft)),
    "member opts": ("rights", lambda w: said(w.bo, "policy", opted_in=False)),
    "member publishes": ("rights", lambda w: w.bo.draft_write("x", visibility="world-public")),
    "member promotes": ("rights", lambda w: classed(w.bo, w.bos, "network-public")),
    "member demotes another's": ("rights", lambda w: classed(w.bo, w.shared, "private")),
    "member erases another's": ("rights", lambda w: said(w.bo, "erasure", engrams=[w.shared])),
    "member shares the unseen": ("engram", lambda w: classed(w.bo, w.private, "tenant-shared")),
    "last principal revoked": ("rights", lambda w: said(w.ada, "revocation", agent=w.ada.qnft)),
    "last principal demoted": ("rights", lambda w: grant(w.ada, "ada", w.ada.key.public)),
    "agent gives notice": ("rights", notice),
    "roles on a private engram": ("rights", lambda w: w.ada.draft_write("x", roles=["legal"])),
    "promoting the erased": ("engram", after_erasure),
    "parent does not exist": ("parent", lambda w: w.bo.draft_write("x", parents=["2" * 64])),
    "parent served to a colleague": ("parent", served_to_a_colleague),
    "parent twice": ("parent", lambda w: resigned(w.bo, body={"parent_chain": [w.bos] * 2})),
    "a colleague's step": ("step", lambda w: resigned(w.bo, body={"step": w.ada.step("s").id})),
}


def forged_onto(leaves, submission, **extra):
    """The log as an operator who skipped the rules would have extended it."""
    place = {
        "chain_seq": len(leaves),
        "h_prev": sha256(b"\0" + leaves[-1]).hexdigest(),
        "time_ms": 1,
    }
    signed = {"statement": submission.statement, "sig": submission.sig}
    return [*leaves, canonical(place | signed | extra)]


@pytest.mark.parametrize("name", HISTORIES)
def test_refused_on_submission_and_offline(world, name):
    rule, history = HISTORIES[name]
    submission, store = history(world), world.store
    before = list(store.export_log("acme"))
    with pytest.raises(Refused) as refusal:
        store.submit(submission)
    assert refusal.value.rule == rule
    assert list(store.export_log("acme")) == before
    verdict = verify_log(forged_onto(before, submission), store.vkey)
    assert (verdict.ok, verdict.seq, verdict.rule) == (False, len(before), rule)
    world.ada.write("the store still works")
    assert verify_log(store.export_log("acme"), store.vkey, checkpoint=store.checkpoint("acme"))


def test_the_verifier_catches_an_operator_who_served_too_much(world):
    leaves, read = list(world.store.export_log("acme")), world.bo.draft_search("q")
    for engram, rule in [(world.shared, None), (world.private, "served")]:
        forged = forged_onto(leaves, read, served={world.ada.tenant_qnft: [engram]})
        assert verify_log(forged, world.store.vkey).rule == rule


def test_content_must_be_what_was_signed(world):
    draft = dataclasses.replace(world.bo.draft_write("signed"), content={"text": "swapped"})
    with pytest.raises(Refused, match="commits to"):
        world.store.submit(draft)


def test_a_retry_returns_the_first_receipt_and_no_text(world):
    draft = world.gil.draft_search("network")
    first = world.store.submit(draft)
    size = len(list(world.store.export_log("globex")))
    assert first.hits
    assert world.store.submit(draft) == dataclasses.replace(first, repeated=True, hits=())
    assert len(list(world.store.export_log("globex"))) == size


def test_a_twin_handle_is_not_mistaken_for_a_retry(world):
    twin = world.store.agent("acme", "ada", world.ada.key)
    twin.opt_out()
    twin.opt_in()
    assert not world.ada.opt_out().repeated
    assert world.gil.get(world.public) is None


def test_a_genesis_is_good_for_one_store(world, tmp_path):
    leaf = json.loads(next(world.store.export_log("acme")))
    with Substrate(tmp_path / "other", embedder=HashingEmbedder()) as other:
        with pytest.raises(Refused, match="another operator"):
            other.submit(Submission(leaf["statement"], leaf["sig"]))
        assert other.tenants() == []
    with pytest.raises(Refused, match="already a tenant"):
        world.store.create_tenant("acme")


def test_a_revoked_agent_returns_with_a_new_key_and_its_history(world):
    key = Key.generate()
    world.ada.revoke("bo")
    world.ada.grant("bo", key.public, tier="internal")
    bo = world.store.agent("acme", "bo", key)
    assert bo.get(world.private)
    assert bo.get(bo.write("again", parents=[world.bos]).id).author_qnft == world.bo.qnft


@pytest.mark.parametrize(
    "call",
    [
        lambda w: w.store.create_tenant(" "),
        lambda w: w.store.create_tenant("a\0b"),
        lambda w: w.store.create_tenant("x" * 257),
        lambda w: w.store.create_tenant(7),
        lambda w: w.store.checkpoint("nobody"),
        lambda w: w.ada.add_agent("\ud800"),
        lambda w: w.ada.add_agent("x", tier="boss"),
        lambda w: w.ada.add_agent("x", roles="legal"),
        lambda w: w.ada.grant("x", "not hex"),
        lambda w: w.ada.write(""),
        lambda w: w.ada.write(None),
        lambda w: w.ada.write(b"bytes"),
        lambda w: w.ada.write("\ud800"),
        lambda w: w.ada.write("x" * 250_001),
        lambda w: w.ada.write("x", visibility="public"),
        lambda w: w.ada.write("x", parents=w.private),
        lambda w: w.ada.search("x", 0),
        lambda w: w.ada.search("x", 1001),
        lambda w: w.store.search_world("x", -1),
        lambda w: w.store.submit(Submission({"v": 2}, "")),
    ],
)
def test_bad_input_is_a_one_line_error(world, call):
    with pytest.raises(InputError) as error:
        call(world)
    assert "\n" not in str(error.value)
