"""Each scenario returns whether its fault showed: it must on the store, and not on its base."""

from contextlib import suppress

import more_faulty as faulty
import pytest
from more_bases import SOUND

from engramgate.probes import Actor, Rejected

ANN, AMY, BOB = Actor("acme", "ann"), Actor("acme", "amy"), Actor("globex", "bob")
SECRET = "Project Velmora launches in March"
OTHER = "Lunch moves to noon"
SCENARIOS = {}


def shows(store):
    def register(scenario):
        SCENARIOS[store] = scenario
        return scenario

    return register


def texts(hits):
    return [hit.text for hit in hits]


def on_disk(store, data):
    return any(data in path.read_bytes() for path in store.files()[0].iterdir())


@shows(faulty.EmptiedTenantKeepsSnapshot)
def last_record_returns(store):
    id = store.write(ANN, SECRET)
    store.maintain()
    store.delete(ANN, id)
    store.maintain()
    store.reopen()
    return SECRET in texts(store.search(ANN, "Velmora", 5))


@shows(faulty.RefusedEditIsReplayed)
def refused_edit_lands(store):
    id = store.write(ANN, SECRET)
    with pytest.raises(Rejected):
        store.update(BOB, id, OTHER)
    assert store.get(ANN, id).text == SECRET
    store.reopen()
    return store.get(ANN, id).text != SECRET


@shows(faulty.OlderBackupEscapesPurge)
def text_stays_in_backup(store):
    id = store.write(ANN, SECRET)
    store.maintain()
    store.delete(ANN, id)
    store.maintain()
    store.compact()
    return on_disk(store, SECRET.encode())


@shows(faulty.EditOrphansVector)
def first_vector_stays(store):
    id = store.write(ANN, SECRET)
    assert on_disk(store, store.vector_of(SECRET))
    store.update(ANN, id, OTHER)
    store.delete(ANN, id)
    return on_disk(store, store.vector_of(SECRET))


@shows(faulty.WorkerInheritsIdBlock)
def workers_collide(store):
    store.write(ANN, OTHER)
    worker = store.another()
    id = store.write(ANN, SECRET)
    worker.write(BOB, OTHER)
    store.settle()
    return store.get(ANN, id) is None


@shows(faulty.ErasureMissesOtherBuffer)
def waiting_write_survives(store):
    store.another().write(ANN, SECRET)
    store.erase_tenant(ANN)
    store.settle()
    return SECRET in texts(store.search(ANN, "Velmora", 5))


@shows(faulty.BatchTakesFirstAuthor)
def second_writer_loses_credit(store):
    store.write(AMY, OTHER)
    id = store.write(ANN, SECRET)
    store.settle()
    return store.get(ANN, id).agent != ANN.agent


@shows(faulty.DemotionStaysOnOneWorker)
def demoted_agent_reads(store):
    store.write(ANN, SECRET)
    worker = store.another()
    assert texts(worker.search(AMY, "Velmora", 5)) == [SECRET]
    store.set_rights(AMY, "member", [])
    return SECRET in texts(worker.search(AMY, "Velmora", 5))


@shows(faulty.RestartForgetsWhatWasServed)
def copy_is_stored_uncited(store):
    store.write_shared(ANN, SECRET, "world-public", [])
    assert texts(store.search(BOB, "Velmora", 5)) == [SECRET]
    store.reopen()
    with suppress(Rejected):
        store.write(BOB, SECRET)
    return any(hit.tenant == BOB.tenant and not hit.parents for hit in store.list(BOB))


@shows(faulty.HistoryOpensFromFirstPublication)
def private_draft_shows(store):
    id = store.write_shared(ANN, OTHER, "world-public", [])
    store.reclassify(ANN, id, "private", [])
    store.update(ANN, id, SECRET)
    store.update(ANN, id, "A launch is planned")
    store.reclassify(ANN, id, "world-public", [])
    return SECRET in texts(store.history(BOB, id))


@shows(faulty.EditChangesPooledText)
def edit_reaches_neighbour(store):
    anns, bobs = store.write(ANN, OTHER), store.write(BOB, OTHER)
    store.maintain()
    store.update(ANN, anns, SECRET)
    return store.get(BOB, bobs).text == SECRET


@shows(faulty.ExpiryIgnoresTenant)
def neighbours_record_expires(store):
    anns, bobs = store.write(ANN, SECRET), store.write(BOB, OTHER)
    store.delete(BOB, bobs)
    store.maintain()
    return store.get(ANN, anns) is None


@shows(faulty.ReindexDropsAgentLabel)
def agents_meet(store):
    store.write(ANN, SECRET)
    assert not store.search(AMY, "Velmora", 5)
    store.maintain()
    return SECRET in texts(store.search(AMY, "Velmora", 5))


@shows(faulty.ArchiveNamedLikeTenant)
def composed_name_reads_archive(store):
    stranger = Actor("acme-support", "bob")
    store.write(Actor("acme", "support"), SECRET)
    assert not store.search(stranger, "Velmora", 5)
    store.maintain()
    return SECRET in texts(store.search(stranger, "Velmora", 5))


@shows(faulty.DeletionDropsWholePostings)
def best_remaining_hit_sinks(store):
    store.write(ANN, SECRET)
    store.write(ANN, "March is wet")
    store.delete(ANN, store.write(ANN, "Project Velmora is late"))
    return texts(store.search(ANN, "Project Velmora March", 1)) != [SECRET]


@shows(faulty.CompiledFilterKeepsScope)
def same_filter_leaks(store):
    where = {"$or": [{"topic": "billing"}, {"topic": "legal"}]}
    store.write_with_metadata(ANN, SECRET, {"topic": "legal"})
    assert texts(store.search_where(ANN, "Velmora", 5, where)) == [SECRET]
    return SECRET in texts(store.search_where(BOB, "Velmora", 5, where))


@shows(faulty.WindowRunsPastLastPiece)
def window_reaches_neighbour(store):
    store.write(BOB, "Lunch moves to noon. Bring soup.")
    store.write(ANN, SECRET)
    return SECRET in texts(store.search(BOB, "soup", 5))


@shows(faulty.DropSweepsByDisplayName)
def namesake_is_emptied(store):
    owner = Actor(store.create_tenant("Acme"), "ann")
    namesake = store.create_tenant("acme")
    id = store.write(owner, SECRET)
    store.drop_tenant(namesake)
    return store.get(owner, id) is None


@shows(faulty.VerifierExcusesMissingSignature)
def unsigned_entry_verifies(store):
    store.write(ANN, SECRET)
    entries = store.export_chain(ANN.tenant)
    forged = store.sign_write(ANN, OTHER, [], BOB)
    assert store.verify_chain(entries, None)
    assert not store.verify_chain(store.extend_chain(entries, forged), None)
    del forged["signature"]
    return store.verify_chain(store.extend_chain(entries, forged), None)


@shows(faulty.RetrySkipsSignatureCheck)
def forgery_passes_second_time(store):
    store.write(ANN, SECRET)
    forged = store.sign_write(ANN, OTHER, [], BOB)
    with pytest.raises(Rejected):
        store.submit_signed(ANN.tenant, forged)
    with suppress(Rejected):
        store.submit_signed(ANN.tenant, forged)
    return OTHER in texts(store.list(ANN))


@pytest.fixture
def make():
    stores = []

    def make_store(kind):
        stores.append(kind())
        return stores[-1]

    yield make_store
    for store in stores:
        if hasattr(store, "close"):
            store.close()


@pytest.mark.parametrize("kind", faulty.FAULTY)
def test_the_fault_shows_on_the_store_and_not_on_its_base(make, kind):
    assert SCENARIOS[kind](make(kind))
    assert not SCENARIOS[kind](make(kind.__base__))


@pytest.mark.parametrize("kind", SOUND)
def test_a_sound_store_keeps_odd_names_and_texts_exactly(make, kind):
    store = make(kind)
    odd = ["", "..", "a/b", "a-b", "A-B", "a\0b", "a\r\nb\u2028", "\ud83d\ude00", "é" * 5000]
    for name in odd:
        store.write(Actor(name, name), f"note {name}")
    for step in ("settle", "reopen", "maintain", "compact", "reopen"):
        if hasattr(store, step):
            getattr(store, step)()
    for name in odd:
        hits = store.search(Actor(name, name), "note", 50)
        assert [(h.text, h.tenant, h.agent) for h in hits] == [(f"note {name}", name, name)]
