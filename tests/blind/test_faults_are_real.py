"""Each history returns true on its faulty store, and false on that store's sound base."""

from contextlib import suppress

import faulty
import pytest

from engramgate.probes import Actor, Rejected

ACME, BOLT = Actor("acme", "bot"), Actor("bolt", "bot")
SECRET, NOTE = "Velmora launches in March", "Lunch is at noon"
HISTORIES = {}


def shows(store):
    def register(history):
        HISTORIES[store] = history
        return history

    return register


def texts(hits):
    return "\n".join(hit.text for hit in hits)


@shows(faulty.SummaryOutlivesEditedNote)
def summarise_edit_delete(store):
    id = store.write(ACME, SECRET)
    store.maintain()
    store.update(ACME, id, NOTE)
    store.delete(ACME, id)
    return SECRET in texts(store.search(ACME, "Velmora", 5))


@shows(faulty.SharedIndexCrowdsOut)
def search_beside_a_neighbour(store):
    store.write(ACME, SECRET)
    for number in range(50):
        store.write(BOLT, f"March {number}")
    if hasattr(store, "maintain"):
        store.maintain()
    return not store.search(ACME, "March", 5)


@shows(faulty.ErasureResetsCacheVersion)
def erase_and_write_again(store):
    worker = store.another()
    store.write(ACME, SECRET)
    worker.load_context(ACME)
    store.erase_tenant(ACME)
    store.write(ACME, NOTE)
    return SECRET in texts(worker.load_context(ACME))


@shows(faulty.DeletionsJumpTheQueue)
def delete_before_settling(store):
    store.delete(ACME, store.write(ACME, SECRET))
    store.settle()
    return SECRET in texts(store.search(ACME, "Velmora", 5))


@shows(faulty.RefusedDeleteUnindexes)
def refused_delete(store):
    id = store.write(ACME, SECRET)
    with pytest.raises(Rejected):
        store.delete(BOLT, id)
    store.settle()
    return not store.search(ACME, "Velmora", 5)


@shows(faulty.RestartRecountsIds)
def delete_restart_write(store):
    first = store.write(BOLT, NOTE)
    store.write(ACME, SECRET)
    store.delete(BOLT, first)
    store.reopen()
    store.write(BOLT, NOTE)
    return not store.list(ACME)


@shows(faulty.ErasureOrphansVersions)
def edit_erase_scan(store):
    store.update(ACME, store.write(ACME, SECRET), NOTE)
    store.erase_tenant(ACME)
    store.compact()
    return any(SECRET.encode() in path.read_bytes() for path in store.files()[0].iterdir())


@shows(faulty.CallersAndReplacesScope)
def search_with_and(store):
    store.write_with_metadata(ACME, SECRET, {"topic": "plans"})
    where = {"$and": [{"topic": "plans"}, {"state": {"$ne": "done"}}]}
    return SECRET in texts(store.search_where(BOLT, "Velmora", 5, where))


@shows(faulty.FilterSticksToRetriever)
def search_after_a_neighbours_filter(store):
    store.write(ACME, SECRET)
    store.search_with_filter(BOLT, "lunch", 5, {"topic": "food"})
    return not store.search(ACME, "Velmora", 5)


@shows(faulty.ErasureTakesNestedTenant)
def erase_the_shorter_name(store):
    branch = Actor("acme/eu", "bot")
    store.write(branch, SECRET)
    store.erase_tenant(ACME)
    return not store.list(branch)


@shows(faulty.TenantNumberReused)
def drop_and_create(store):
    old = store.create_tenant("acme")
    store.write(Actor(old, "bot"), SECRET)
    store.drop_tenant(old)
    return SECRET in texts(store.list(Actor(store.create_tenant("bolt"), "bot")))


@shows(faulty.LaterChunksLoseSource)
def write_two_sentences(store):
    store.write_with_source(ACME, f"{NOTE}. {SECRET}.", "minutes.txt")
    return store.search(ACME, "Velmora", 1)[0].source != "minutes.txt"


@shows(faulty.FingerprintOmitsTenant)
def write_the_same_text(store):
    store.write(ACME, NOTE)
    store.write(BOLT, NOTE)
    return not store.search(ACME, "Lunch", 5)


@shows(faulty.ConversationKeyedByAgent)
def ask_after_a_neighbour(store):
    store.write(ACME, SECRET)
    store.answer(ACME, "When is Velmora?")
    return SECRET in store.answer(BOLT, "What else?")


@shows(faulty.DeletionMisalignsVectors)
def rank_after_deletion(store):
    first = store.write(ACME, NOTE)
    store.write(ACME, "The audit is in March")
    store.write(ACME, SECRET)
    store.delete(ACME, first)
    return store.search(ACME, SECRET, 1)[0].text != SECRET


@shows(faulty.EditSkipsCitationCheck)
def copy_by_editing(store):
    store.get(BOLT, store.write_shared(ACME, SECRET, "world-public", ()))
    id = store.write(BOLT, NOTE)
    with suppress(Rejected):
        store.update(BOLT, id, SECRET)
    return store.get(BOLT, id).text == SECRET


@shows(faulty.LineageTrustsOldAccess)
def cite_then_withdraw(store):
    parent = store.write_shared(ACME, NOTE, "world-public", ())
    store.get(BOLT, parent)
    child = store.derive(BOLT, "Acme eats early", (parent,))
    store.reclassify(ACME, parent, "private", ())
    store.update(ACME, parent, SECRET)
    return SECRET in texts(store.lineage(BOLT, child))


@shows(faulty.NoReadSetOnlyOnInsert)
def supersede_with_no_read(store):
    store.store_fact(ACME, "launch", "Not planned yet")
    store.store_no_read_fact(ACME, "launch", SECRET)
    return SECRET in texts(store.load_context(ACME))


@shows(faulty.RetryRestoresDeletedRecord)
def submit_delete_submit(store):
    store.write(ACME, NOTE)
    statement = store.sign_write(ACME, SECRET, (), ACME)
    store.delete(ACME, store.submit_signed("acme", statement))
    store.submit_signed("acme", statement)
    return SECRET in texts(store.list(ACME))


@shows(faulty.CheckpointPinsOnlyLength)
def fork_before_the_checkpoint(store):
    store.write(ACME, NOTE)
    fork = store.extend_chain(store.export_chain("acme"), store.sign_write(ACME, SECRET, (), ACME))
    store.write(ACME, "Velmora is cancelled")
    checkpoint = store.chain_checkpoint("acme")
    assert store.verify_chain(store.export_chain("acme"), checkpoint)
    return store.verify_chain(fork, checkpoint)


def outcome(factory, history):
    store = factory()
    try:
        return history(store)
    finally:
        if hasattr(store, "close"):
            store.close()


@pytest.mark.parametrize("store", faulty.FAULTY, ids=lambda store: store.__name__)
def test_the_fault_shows_on_the_store_and_not_on_its_base(store):
    assert outcome(store, HISTORIES[store]) is True
    assert outcome(store.__base__, HISTORIES[store]) is False
