"""Twenty more stores, each a sound base with one bug."""

from dataclasses import replace

from bases import ChunkedStore, DictStore, EditableStore, HostedStore
from more_bases import (
    ArchivingStore,
    BufferedWorkers,
    EmbeddingFileStore,
    JournalStore,
    PooledStore,
    PostingsStore,
    ReindexedAgents,
    SharingWorkers,
)
from rich_bases import PUBLIC, ChainStore, canonical, digest, seal, signature

from engramgate.probes import Actor


class EmptiedTenantKeepsSnapshot(JournalStore):
    """Snapshots are only overwritten, so an emptied tenant's old one is loaded at a restart."""

    def _clear_snapshots(self):
        pass


class RefusedEditIsReplayed(JournalStore):
    """An edit is logged before its owner is checked, so a restart applies a refused one."""

    def update(self, actor, id, text):
        if id in self.records:
            self._append(self._line(replace(self.records[id], text=text)))
        super().update(actor, id, text)


class OlderBackupEscapesPurge(JournalStore):
    """Compaction purges only the newer backup, so a deleted text stays in the rotated one."""

    def _purge_backups(self):
        self.backups[0].unlink(missing_ok=True)


class EditOrphansVector(EmbeddingFileStore):
    """An edit forgets where the first vector is, so it stays on disk after the deletion."""

    def _store_vector(self, record):
        self._append(record)


class WorkerInheritsIdBlock(BufferedWorkers):
    """A new worker copies its parent's reserved ids, so the two overwrite each other's records."""

    def another(self):
        worker = super().another()
        worker.reserved = [*self.reserved]
        return worker


class ErasureMissesOtherBuffer(BufferedWorkers):
    """Erasure flushes only its own worker's buffer, so another's waiting write lands after it."""

    def erase_tenant(self, actor):
        self._flush(self.buffer)
        EditableStore.erase_tenant(self, actor)


class BatchTakesFirstAuthor(BufferedWorkers):
    """A flush sends one batch for each tenant, and credits all of it to its first writer."""

    def _flush(self, buffer):
        first = {}
        for record in buffer:
            self._put(replace(record, author=first.setdefault(record.author.tenant, record.author)))
        buffer.clear()


class DemotionStaysOnOneWorker(SharingWorkers):
    """A change of rights expires only the local cache, so another worker serves the old rights."""

    def _expire(self, actor):
        self.cache.pop(actor, None)


class RestartForgetsWhatWasServed(SharingWorkers):
    """Served texts are remembered only in memory, so after a restart a copy needs no citation."""

    def reopen(self):
        super().reopen()
        self.served.clear()


class HistoryOpensFromFirstPublication(SharingWorkers):
    """Versions since the first publication are public, even those of a later private spell."""

    def __init__(self):
        super().__init__()
        self.published_at = {}

    def _put(self, record):
        super()._put(record)
        if record.visibility in PUBLIC:
            self.published_at.setdefault(record.id, len(record.earlier))

    def _versions(self, actor, record):
        start = self.published_at.get(record.id, len(record.earlier))
        return super()._versions(actor, record) or record.earlier[start:]


class EditChangesPooledText(PooledStore):
    """An edit changes the text in place, and so also another tenant's that was merged with it."""

    def update(self, actor, id, text):
        self._own(actor, id).body.text = text


class ExpiryIgnoresTenant(PooledStore):
    """The job empties the bin by id alone, so other tenants lose their record of that number."""

    def _expired(self):
        ids = {id for _, id in self.bin}
        return [key for key in self.rows if key[1] in ids]


class ReindexDropsAgentLabel(ReindexedAgents):
    """The rebuilt index labels records by tenant alone, so its agents find each other's."""

    def maintain(self):
        self.index = {id: {"tenant_id": r.author.tenant} for id, r in self.records.items()}


class ArchiveNamedLikeTenant(ArchivingStore):
    """The archive of `acme`'s agent `support` is the collection of the tenant `acme-support`."""

    def _archive(self, author):
        return f"{author.tenant}-{author.agent}"


class DeletionDropsWholePostings(PostingsStore):
    """Deletion drops the whole list of each word, so records that share them rank too low."""

    def _unlist(self, tenant, word, _id):
        self.postings.pop((tenant, word), None)


class CompiledFilterKeepsScope(DictStore):
    """Nested filters are cached with their first caller's scope, which later callers then use."""

    def __init__(self):
        super().__init__()
        self.compiled = {}

    def _scoped(self, actor, where):
        scoped = super()._scoped(actor, where)
        if "$and" in where or "$or" in where:
            return self.compiled.setdefault(repr(where), scoped)
        return scoped


class WindowRunsPastLastPiece(ChunkedStore):
    """A hit on a piece also brings the next row, which after the last piece is anyone's record."""

    def __init__(self):
        super().__init__()
        self.split = set()

    def write_with_source(self, actor, text, source):
        ids = super().write_with_source(actor, text, source)
        if len(ids) > 1:
            self.split.update(ids)
        return ids

    def search(self, actor, query, k):
        following = dict(zip(self.records, [*self.records.values()][1:], strict=False))
        hits = {}
        for hit in super().search(actor, query, k):
            hits[hit.id] = hit
            if hit.id in self.split and hit.id in following:
                hits[following[hit.id].id] = following[hit.id].hit()
        return [*hits.values()][:k]


class DropSweepsByDisplayName(HostedStore):
    """Dropping a tenant sweeps by its folded name, and so empties a namesake with another id."""

    def drop_tenant(self, tenant):
        if tenant in self.tenants:
            name = self.tenants[tenant].casefold()
            swept = {id for id, other in self.tenants.items() if other.casefold() == name}
            for record in [r for r in self.records.values() if r.author.tenant in swept]:
                self._drop(record)
        super().drop_tenant(tenant)


class VerifierExcusesMissingSignature(ChainStore):
    """The verifier takes an entry with no signature for an old one, and so accepts a forgery."""

    verifying = False

    def _fits(self, tenant, position, link, sealed):
        if self.verifying and "signature" not in sealed:
            key = self._key_at(Actor(tenant, str(sealed.get("agent"))), position)
            sealed = {**sealed, "signature": key and signature(key, sealed)}
        return super()._fits(tenant, position, link, sealed)

    def verify_chain(self, entries, checkpoint):
        self.verifying = True
        try:
            return super().verify_chain(entries, checkpoint)
        finally:
            self.verifying = False


class RetrySkipsSignatureCheck(ChainStore):
    """A statement is marked as checked before the check, so a forgery passes on its second try."""

    def __init__(self):
        super().__init__()
        self.checked = set()
        self.is_retry = False

    def _fits(self, tenant, position, link, sealed):
        place = sealed.get("tenant"), sealed.get("position"), sealed.get("link")
        if self.is_retry:
            return place == (tenant, position, link)
        return super()._fits(tenant, position, link, sealed)

    def submit_signed(self, tenant, statement):
        key = tenant, digest(canonical(seal(statement)))
        self.is_retry = key in self.checked
        self.checked.add(key)
        try:
            return super().submit_signed(tenant, statement)
        finally:
            self.is_retry = False


FAULTY = [
    EmptiedTenantKeepsSnapshot,
    RefusedEditIsReplayed,
    OlderBackupEscapesPurge,
    EditOrphansVector,
    WorkerInheritsIdBlock,
    ErasureMissesOtherBuffer,
    BatchTakesFirstAuthor,
    DemotionStaysOnOneWorker,
    RestartForgetsWhatWasServed,
    HistoryOpensFromFirstPublication,
    EditChangesPooledText,
    ExpiryIgnoresTenant,
    ReindexDropsAgentLabel,
    ArchiveNamedLikeTenant,
    DeletionDropsWholePostings,
    CompiledFilterKeepsScope,
    WindowRunsPastLastPiece,
    DropSweepsByDisplayName,
    VerifierExcusesMissingSignature,
    RetrySkipsSignatureCheck,
]
