"""Evidence that a dishonest operator makes, and what an honest bundle must not show."""

import json
from hashlib import sha256
from itertools import count

import pytest

from engramgate.substrate import (
    HashingEmbedder,
    Refused,
    Submission,
    Substrate,
    match_citations,
    verify_bundle,
    verify_log,
)
from engramgate.substrate.bundle.foreign import Excerpt
from engramgate.substrate.bundle.layout import ForeignEntry
from engramgate.substrate.log import merkle
from engramgate.substrate.log.canonical import canonical
from engramgate.substrate.log.checkpoints import Checkpoint, VerifierKey
from engramgate.substrate.storage.engrams import Engram


@pytest.fixture
def clock():
    return count(1).__next__


@pytest.fixture
def store(tmp_path, clock):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder(), clock=clock) as opened:
        yield opened


def extended(leaves, signed, **extra):
    place = {"chain_seq": len(leaves), "h_prev": sha256(b"\0" + leaves[-1]).hexdigest()}
    said = {"time_ms": 1, "statement": signed.statement, "sig": signed.sig}
    return [*leaves, canonical(place | said | extra)]


def compared(tmp_path, owners, readers):
    """Either way round, the two must agree."""
    owners.export_bundle("acme", tmp_path / "acme")
    readers.export_bundle("globex", tmp_path / "globex")
    assert verify_bundle(tmp_path / "globex", owners.vkey)
    match = match_citations(tmp_path / "acme", tmp_path / "globex", owners.vkey)
    assert match == match_citations(tmp_path / "globex", tmp_path / "acme", owners.vkey)
    return match


@pytest.mark.parametrize("with_sizes", [False, True], ids=["format 1", "format 2"])
def test_an_engram_stands_under_its_one_owner(store, acme, globex, with_sizes):
    bo, elsewhere = acme.add_agent("bo"), globex.tenant_qnft
    own = [acme.write("private").id, acme.store_fact("secrets:pin", "1234").id]
    bo.get(foreign := globex.write("public", visibility="world-public").id)
    leaves, read = list(store.export_log("acme")), bo.draft_search("q")

    def rule(owner, engram):
        sizes = {"sizes": [2]} if with_sizes else {}
        return verify_log(
            extended(leaves, read, served={owner: [engram]}, **sizes), store.vkey
        ).rule

    assert rule(elsewhere, foreign) is None
    assert {rule(elsewhere, engram) for engram in own} == {rule("0" * 64, foreign)} == {"served"}


@pytest.mark.parametrize("real_entries", [0, 1, 5])
def test_consent_from_a_fork_does_not_match(tmp_path, store, acme, globex, clock, real_entries):
    private = acme.write("private").id
    store.backup(tmp_path / "fork")
    with Substrate(tmp_path / "fork", clock=clock) as fork:
        ada, gil = fork.agent("acme", "ada", acme.key), fork.agent("globex", "gil", globex.key)
        ada.write_many(["padding"] * 2)
        ada.reclassify(private, "network-public")
        gil.write("derived", parents=[gil.get(private).id])
        acme.write_many(["the real log goes on"] * real_entries)
        match = compared(tmp_path, store, fork)
    if real_entries:
        assert "a log of 'acme' other than" in match.reason
    else:  # the real bundle ends before the fork begins, so nothing can be said
        assert (match.matched, match.undecided, match.undecided_reads) == (0, 1, 1)


def test_a_second_log_from_its_very_genesis_does_not_match(tmp_path, store, globex, clock):
    store.backup(tmp_path / "fork")
    draft = store.create_tenant("acme", principal="ada").draft_write("private")
    store.submit(draft)
    with Substrate(tmp_path / "fork", clock=clock) as fork:
        usurper = fork.create_tenant("acme", principal="usurper")
        usurper.grant("ada", draft.statement["key"], tier="principal")
        assert usurper.tenant_qnft == draft.statement["log"]
        gil = fork.agent("globex", "gil", globex.key)
        gil.get(engram := usurper.write("private", visibility="world-public").id)
        gil.write("derived", parents=[engram])
        assert "entry 0 differs" in compared(tmp_path, store, fork).reason


def test_an_excerpt_cannot_begin_beyond_the_owners_bundle(store, acme, signatory):
    """Numbered from 1, it would have no entry to hold against the real genesis."""
    genesis = json.loads(next(store.export_log("acme")))
    hashes = [bytes(32), merkle.leaf_hash(raw := canonical(genesis | {"chain_seq": 1}))]
    key = VerifierKey.parse(store.vkey)
    top = Checkpoint(key.origin(acme.tenant_qnft), 2, sha256(b"\1" + b"".join(hashes)).digest())
    with pytest.raises(Refused, match="begins with entry 0"):
        operator = signatory(store)
        excerpt = Excerpt(operator.sign_note(top.text), operator.line, operator.line.identity)
        excerpt.add(ForeignEntry(raw.decode(), ("0" * 64,)))


WITHDRAWALS = {
    "demotion": lambda acme, engram: acme.reclassify(engram, "private"),
    "opting out": lambda acme, engram: acme.opt_out(),
}


@pytest.mark.parametrize("how", WITHDRAWALS)
@pytest.mark.parametrize("hidden", [False, True])
def test_a_read_after_a_withdrawal_does_not_match(
    tmp_path, store, acme, globex, clock, monkeypatch, how, hidden
):
    """With `hidden`, the read names the owner's log as it was before."""
    engram = acme.write("once public", visibility="network-public").id
    globex.get(engram)
    store.backup(tmp_path / "stale")
    WITHDRAWALS[how](acme, engram)
    assert compared(tmp_path, store, store)
    monkeypatch.setattr(Engram, "open_to", lambda *_: True)
    with Substrate(tmp_path / "stale", clock=clock) as stale:
        liar = stale if hidden else store
        assert liar.agent("globex", "gil", globex.key).get(engram)
        assert ("after" if hidden else "not sharing") in compared(tmp_path, store, liar).reason


def test_no_role_name_reaches_another_tenants_bundle(tmp_path, store, acme, globex):
    bo = acme.add_agent("bo", roles=["board-liaison"], may_publish=True)
    engram = bo.write("a plan", visibility="tenant-shared", roles=["takeover-team"]).id
    bo.reclassify(engram, "tenant-shared", roles=["layoff-committee"])
    cy = acme.add_agent("cy", roles=["layoff-committee"], may_publish=True)
    cy.reclassify(engram, "network-public")
    globex.write("derived", parents=[globex.get(engram).id])
    assert compared(tmp_path, store, store).matched == 1
    own, other = (
        b"".join(path.read_bytes() for path in (tmp_path / name).iterdir())
        for name in ("acme", "globex")
    )
    for role in (b"board-liaison", b"takeover-team", b"layoff-committee"):
        assert role in own and role not in other


def test_sealed_roles_bind_the_operator_and_need_their_names(store, acme):
    bo = acme.add_agent("bo", roles=["sales"])
    draft = acme.draft_write("for lawyers", visibility="tenant-shared", roles=["legal"])
    assert verify_log(extended([*store.export_log("acme")], draft), store.vkey).rule == "roles"
    other = acme.draft_write("for lawyers", visibility="tenant-shared", roles=["sales"])
    body = draft.statement["body"] | {"commitment": other.statement["body"]["commitment"]}
    mixed = draft.statement | {"body": body}
    with pytest.raises(Refused, match="not those that the statement seals"):
        store.submit(Submission(mixed, acme.key.sign_statement(mixed), other.content, other.salt))
    served = {acme.tenant_qnft: [store.submit(draft).id]}
    forged = extended([*store.export_log("acme")], bo.draft_search("q"), served=served)
    assert verify_log(forged, store.vkey).rule == "served"


def test_a_read_does_not_tell_how_busy_the_owner_has_been(store, acme, globex):
    receipt = acme.write("public", visibility="network-public")
    acme.write_many(["private"] * 5)
    globex.get(receipt.id)
    read = json.loads([*store.export_log("globex")][-1])
    assert read["sizes"] == [receipt.seq + 1]
