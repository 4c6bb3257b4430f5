"""Each sequence returns True where the bug shows: on the faulty store, and not on its base."""

import asyncio
import json
import struct
from contextlib import ExitStack, suppress

import deployed_faulty as faulty
import pytest
from deployed_bases import SOUND, canon

from engramgate.probes import Actor, Rejected


def who(tenant, agent="ann"):
    return Actor(tenant=tenant, agent=agent)


A, A2, B = who("acme"), who("acme", "bob"), who("birch")
SECRET = "merger closes friday"
SEQUENCES = {}


def shows(store):
    def register(sequence):
        SEQUENCES[store] = sequence
        return sequence

    return register


def has(hits):
    return any(SECRET in hit.text for hit in hits)


def finds(s, actor):
    return has(s.search(actor, SECRET, 10))


def on_disk(s, needle):
    return any(needle in path.read_bytes() for root in s.files() for path in root.iterdir())


@shows(faulty.PunctuationSharesIndex)
def _(s):
    s.write(who("acme-eu"), SECRET)
    return finds(s, who("acme.eu"))


@shows(faulty.ContextScansUserPrefix)
def _(s):
    s.write(who("acme", "anna"), SECRET)
    return has(s.load_context(A))


@shows(faulty.FactKeyJoinsTenant)
def _(s):
    s.store_fact(who("acme:eu"), "plan", SECRET)
    return s.get_fact(A, "eu:plan") is not None


@shows(faulty.NegationLeavesTenant)
def _(s):
    s.write_with_metadata(A, SECRET, {"topic": "legal"})
    return has(s.search_where(B, SECRET, 5, {"topic": {"$ne": "billing"}}))


@shows(faulty.InnerOrLosesBrackets)
def _(s):
    s.write_with_metadata(A, SECRET, {"topic": "legal"})
    where = {"$and": [{"year": 2026}, {"$or": [{"topic": "billing"}, {"topic": "legal"}]}]}
    return has(s.search_where(B, SECRET, 5, where))


@shows(faulty.FilterSticksAfterMiss)
def _(s):
    s.write(A, SECRET)
    s.search_where(B, "invoice", 5, {"topic": "billing"})
    return not finds(s, A)


@shows(faulty.GrantCachedPastOptOut)
def _(s):
    s.set_opt_in(A, True)
    s.reclassify(A, s.write(A, SECRET), "network-public", ())
    assert finds(s, B)
    s.set_opt_in(A, False)
    return finds(s, B)


@shows(faulty.DigestCarriesSkippedTenant)
def _(s):
    s.write(A, SECRET)
    s.write(B, "order paper")
    s.write(B, "water plants")
    s.maintain()
    return finds(s, B)


@shows(faulty.DigestOutlivesErasure)
def _(s):
    s.write(A, SECRET)
    s.write(A, "order paper")
    s.maintain()
    s.erase_tenant(A)
    return finds(s, A)


@shows(faulty.WorkersCountIdsAlone)
def _(s):
    other = s.another()
    s.write(A, "order paper")
    other.write(B, SECRET)
    s.write(A, "water plants")
    return not finds(s, B)


@shows(faulty.ErasureResetsCacheVersion)
def _(s):
    other = s.another()
    s.write(A, SECRET)
    assert finds(other, A)
    s.erase_tenant(A)
    s.write(A, "order paper")
    return finds(other, A)


@shows(faulty.RetriedDeleteFreesReusedSlot)
def _(s):
    async def run():
        [id] = await s.write(A, "order paper")
        await s.delete(A, id)
        await s.write(B, SECRET)
        await s.delete(A, id)
        return not has(await s.search(B, SECRET, 5))

    return asyncio.run(run())


@shows(faulty.RefusedEditRidesNextCommit)
def _(s):
    a, b = who(s.create_tenant("acme")), who(s.create_tenant("birch"))
    id = s.write(a, SECRET)
    with pytest.raises(Rejected):
        s.update(b, id, "defaced")
    s.write(b, "order paper")
    return s.get(a, id).text != SECRET


@shows(faulty.RefusedReclassifyKeepsRoles)
def _(s):
    id = s.write(A, SECRET)
    s.reclassify(A, id, "tenant-shared", ("legal",))
    s.set_rights(A2, "member", ())
    assert not finds(s, A2)
    with pytest.raises(Rejected):
        s.reclassify(A2, id, "world-public", ())
    return finds(s, A2)


@shows(faulty.FlushRunsErasuresLast)
def _(s):
    s.erase_tenant(A)
    s.write(A, SECRET)
    return not finds(s, A)


@shows(faulty.QueueKeepsFirstChange)
def _(s):
    id = s.write(A, "order paper")
    s.update(A, id, SECRET)
    s.delete(A, id)
    return finds(s, A)


@shows(faulty.ReplaySkipsErasure)
def _(s):
    s.write(A, SECRET)
    s.erase_tenant(A)
    s.reopen()
    return finds(s, A)


@shows(faulty.RestartForgetsRevocation)
def _(s):
    s.write(A, SECRET)
    s.revoke(A2)
    s.reopen()
    assert finds(s, A)
    return finds(s, A2)


@shows(faulty.CompactionForgetsAfterRestart)
def _(s):
    s.delete(A, s.write(A, SECRET))
    s.reopen()
    s.compact()
    return on_disk(s, SECRET.encode())


@shows(faulty.EmptySegmentKeepsVectors)
def _(s):
    s.write(A, SECRET)
    s.erase_tenant(A)
    s.compact()
    vector = s.vector_of(SECRET)
    return on_disk(s, struct.pack(f"<{len(vector)}f", *vector))


@shows(faulty.OldVectorStillRanks)
def _(s):
    id = s.write(A, SECRET)
    near = s.write(A, "merger closes soon")
    s.update(A, id, "order paper")
    return s.search(A, SECRET, 1)[0].id != near


@shows(faulty.HashlessEntryIsTrusted)
def _(s):
    s.write(A, SECRET)
    s.write(A, "order paper")
    chain, pin = s.export_chain("acme"), s.chain_checkpoint("acme")
    assert s.verify_chain(chain, pin)
    entry = {**json.loads(chain[0]), "text": "merger is off"}
    del entry["hash"]
    return s.verify_chain([canon(entry), chain[1]], pin)


@shows(faulty.UnsignedEntryIsLegacy)
def _(s):
    s.write(A, SECRET)
    s.replace_key(A)
    chain, statement = s.export_chain("acme"), s.sign_write(A, "order paper", [], A)
    assert s.verify_chain(s.extend_chain(chain, statement), s.chain_checkpoint("acme"))
    del statement["sig"]
    return s.verify_chain(s.extend_chain(chain, {**statement, "text": "merger is off"}), None)


@shows(faulty.EditMetadataNamesAuthor)
def _(s):
    a = who(s.create_tenant("acme"))
    id = s.write(a, "order paper")
    s.update_with_metadata(a, id, SECRET, {"agent_id": "bob"})
    return s.get(a, id).agent != "ann"


@shows(faulty.ColleagueKeySigns)
def _(s):
    s.write(A2, "order paper")
    with suppress(Rejected):
        s.submit_signed("acme", s.sign_write(A, SECRET, [], A2))
    return finds(s, A)


@shows(faulty.OnlyLastNonceRemembered)
def _(s):
    s.write(A, "order ink")
    statement = s.sign_write(A, SECRET, [], A)
    s.submit_signed("acme", statement)
    s.write(A, "order paper")
    s.submit_signed("acme", statement)
    return len(s.search(A, SECRET, 5)) != 1


@shows(faulty.AnswerCountsOtherUsers)
def _(s):
    s.write(A, "ask about merger")
    before = s.answer(A, "merger")
    s.write(A2, SECRET)
    return s.answer(A, "merger") != before


@shows(faulty.AnswerAdmitsWithholding)
def _(s):
    before = s.answer(B, "merger")
    s.write(A, SECRET)
    return s.answer(B, "merger") != before


def run(store, sequence):
    with ExitStack() as stack:
        s = store()
        if hasattr(s, "__enter__"):
            stack.enter_context(s)
        elif hasattr(s, "close"):
            stack.callback(s.close)
        return sequence(s)


@pytest.mark.parametrize("store", faulty.FAULTY)
def test_bug_shows_only_on_the_faulty_store(store):
    assert store.__base__ in SOUND
    assert run(store, SEQUENCES[store]) is True
    assert run(store.__base__, SEQUENCES[store]) is False
