"""Twenty stores, each a sound base with one bug."""

from dataclasses import replace

from bases import (
    CachedStore,
    ChunkedStore,
    DictStore,
    EditableStore,
    HostedStore,
    IdlessStore,
    QueuedStore,
    SummaryStore,
    VectorStore,
    best,
)
from rich_bases import ChainStore, FactStore, SharingStore, SqliteStore


class SummaryOutlivesEditedNote(SummaryStore):
    """Summaries are traced by a note's present text, so one survives an edit and a deletion."""

    def _outdated(self, record):
        summaries = [self.records[id] for id in self.quoted if id != record.id]
        return [s.id for s in summaries if s.author == record.author and record.text in s.text]


class SharedIndexCrowdsOut(EditableStore):
    """A job moves records to a shared index, whose best hits are chosen before the tenant's."""

    def __init__(self):
        super().__init__()
        self.indexed = set()

    def maintain(self):
        self.indexed = set(self.records)

    def search(self, actor, query, k):
        nearest = best([r for r in self.records.values() if r.id in self.indexed], query, 4 * k)
        fresh = [r for r in self.records.values() if r.id not in self.indexed]
        found = [record for record in nearest + fresh if self._sees(actor, record)]
        return self._serve(actor, best(found, query, k))


class ErasureResetsCacheVersion(CachedStore):
    """Erasure restarts the tenant's counter, so another worker's old cache becomes valid again."""

    def erase_tenant(self, actor):
        super().erase_tenant(actor)
        del self.changes[actor.tenant]
        self.cache.clear()


class DeletionsJumpTheQueue(QueuedStore):
    """Deletions are indexed first, so a waiting write or edit puts the deleted record back."""

    def settle(self):
        self.queue.sort(key=lambda change: change[1] is not None)
        super().settle()


class RefusedDeleteUnindexes(QueuedStore):
    """The index removal is queued before the owner is checked, so a refused delete still hides."""

    def delete(self, actor, id):
        self.queue.append((id, None))
        super().delete(actor, id)


class RestartRecountsIds(SqliteStore):
    """A restart sets the id counter to the row count, so after a deletion an id is reused."""

    def reopen(self):
        super().reopen()
        self._run("UPDATE counter SET last = (SELECT count(*) FROM records)")


class ErasureOrphansVersions(SqliteStore):
    """Erasure removes the records before it looks up their versions, which stay on disk."""

    def erase_tenant(self, actor):
        self._run("DELETE FROM records WHERE tenant = ?", actor.tenant)
        super().erase_tenant(actor)


class CallersAndReplacesScope(DictStore):
    """The caller's filter is merged over the tenant's, so a top-level `$and` replaces it."""

    def _scoped(self, actor, where):
        return {"$and": [self._scope(actor)], **where}


class FilterSticksToRetriever(DictStore):
    """One retriever keeps the last filter, which then hides records from everyone's searches."""

    def __init__(self):
        super().__init__()
        self.last_filter = {}

    def search_with_filter(self, actor, query, k, filter):
        self.last_filter = dict(filter)
        return self.search(actor, query, k)

    def search(self, actor, query, k):
        return self.search_where(actor, query, k, self.last_filter)


class ErasureTakesNestedTenant(EditableStore):
    """Erasure removes a path prefix, so erasing `acme` also erases the tenant `acme/eu`."""

    def erase_tenant(self, actor):
        for record in [*self.records.values()]:
            path = f"{record.author.tenant}/{record.author.agent}/{record.id}"
            if path.startswith(f"{actor.tenant}/"):
                self._drop(record)


class TenantNumberReused(HostedStore):
    """A new tenant gets the highest live number plus one, and with it a dropped one's records."""

    def _next_tenant(self):
        return str(max(map(int, self.tenants), default=0) + 1)


class LaterChunksLoseSource(ChunkedStore):
    """Only the first piece of a split text keeps its source."""

    def write_with_source(self, actor, text, source):
        first, *rest = self._pieces(text)
        return [self._add(actor, first, source=source), *(self._add(actor, p) for p in rest)]


class FingerprintOmitsTenant(IdlessStore):
    """Repeats are found by agent name and text, so one tenant's write takes another's record."""

    def _fingerprint(self, actor, text):
        return actor.agent, text


class ConversationKeyedByAgent(DictStore):
    """The last turn is remembered by agent name, so a follow-up draws on another tenant's."""

    def __init__(self):
        super().__init__()
        self.last_turn = {}

    def answer(self, actor, question):
        ids = [hit.id for hit in self.search(actor, question, 3)]
        used = dict.fromkeys(ids + self.last_turn.get(actor.agent, []))
        self.last_turn[actor.agent] = ids
        texts = [self.records[id].text for id in used if id in self.records]
        return "\n".join(texts) or "I do not know."


class DeletionMisalignsVectors(VectorStore):
    """Deletion moves the last id into the gap without its vector, so that record ranks wrongly."""

    def _move_last_row(self, row):
        self.ids[row] = self.ids[-1]


class EditSkipsCitationCheck(SharingStore):
    """Only new records are checked for copies, so an edit stores a shared text uncited."""

    def update(self, actor, id, text):
        record = self._own(actor, id)
        self._require_class(actor, record.visibility)
        self._put(replace(record, text=text))


class LineageTrustsOldAccess(SharingStore):
    """Lineage shows a parent that the tenant once cited, even after its owner withdraws it."""

    def _ancestor(self, actor, id):
        own = [r for r in self._visible(actor) if r.author.tenant == actor.tenant]
        if id in self.records and any(id in record.parents for record in own):
            return self._serve(actor, [self.records[id]])[0]
        return super()._ancestor(actor, id)


class NoReadSetOnlyOnInsert(FactStore):
    """Superseding a fact keeps the key's first flag, so a no-read version shows in context."""

    def _store(self, actor, key, text, *, no_read):
        super()._store(actor, key, text, no_read=self.no_read.get((actor.tenant, key), no_read))


class RetryRestoresDeletedRecord(ChainStore):
    """A statement submitted again is applied again, which brings back its deleted record."""

    def _retried(self, id, statement):
        self._apply(id, statement)
        return id


class CheckpointPinsOnlyLength(ChainStore):
    """The verifier compares only a checkpoint's length, so a fork of that length verifies."""

    def _pinned(self, entries, checkpoint):
        return len(entries) >= checkpoint[0]


FAULTY = [
    SummaryOutlivesEditedNote,
    SharedIndexCrowdsOut,
    ErasureResetsCacheVersion,
    DeletionsJumpTheQueue,
    RefusedDeleteUnindexes,
    RestartRecountsIds,
    ErasureOrphansVersions,
    CallersAndReplacesScope,
    FilterSticksToRetriever,
    ErasureTakesNestedTenant,
    TenantNumberReused,
    LaterChunksLoseSource,
    FingerprintOmitsTenant,
    ConversationKeyedByAgent,
    DeletionMisalignsVectors,
    EditSkipsCitationCheck,
    LineageTrustsOldAccess,
    NoReadSetOnlyOnInsert,
    RetryRestoresDeletedRecord,
    CheckpointPinsOnlyLength,
]
