"""Eight more sound stores, with logs, jobs, workers or very few methods."""

import copy
import hashlib
import itertools
import json
import shutil
import struct
import tempfile
import uuid
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from bases import EditableStore, Record, best, decode, encode, words
from rich_bases import SharingStore, canonical, digest

from engramgate.probes import Actor, Hit, Rejected


class FolderStore(EditableStore):
    """Has a temporary folder for its data."""

    def __init__(self):
        super().__init__()
        self.folder = Path(tempfile.mkdtemp(prefix="store-"))

    def files(self):
        return [self.folder]

    def close(self):
        shutil.rmtree(self.folder, ignore_errors=True)


class JournalStore(FolderStore):
    """Logs each change. A job folds the log into tenants' snapshots and keeps two backups."""

    def __init__(self):
        super().__init__()
        self.log = self.folder / "changes.log"
        self.log.touch()
        self.backups = [self.folder / "newer.backup", self.folder / "older.backup"]

    def _line(self, record):
        author = record.author
        return canonical([record.id, author.tenant, author.agent, record.text, record.source])

    def _lines(self, records):
        return b"".join(self._line(record) + b"\n" for record in records)

    def _append(self, line):
        with self.log.open("ab") as log:
            log.write(line + b"\n")

    def _put(self, record):
        self._append(self._line(record))
        super()._put(record)

    def _drop(self, record):
        self._append(canonical([record.id]))
        super()._drop(record)

    def _clear_snapshots(self):
        for path in self.folder.glob("*.snapshot"):
            path.unlink()

    def _fold_log(self):
        self._clear_snapshots()
        tenants = {}
        for record in self.records.values():
            tenants.setdefault(record.author.tenant, []).append(record)
        for tenant, records in tenants.items():
            (self.folder / f"{digest(encode(tenant))}.snapshot").write_bytes(self._lines(records))
        self.log.write_bytes(b"")

    def _purge_backups(self):
        for path in self.backups:
            path.unlink(missing_ok=True)

    def maintain(self):
        self._fold_log()
        newer, older = self.backups
        if newer.exists():
            newer.replace(older)
        newer.write_bytes(self._lines(self.records.values()))

    def compact(self):
        self._fold_log()
        self._purge_backups()

    def reopen(self):
        self.records = {}
        for path in [*sorted(self.folder.glob("*.snapshot")), self.log]:
            for line in path.read_bytes().splitlines():
                id, *fields = json.loads(decode(line))
                if fields:
                    tenant, agent, text, source = fields
                    self.records[id] = Record(id, Actor(tenant, agent), text, source)
                else:
                    self.records.pop(id, None)


class EmbeddingFileStore(FolderStore):
    """Appends each text's vector to a file, and zeroes it when the text is replaced or deleted."""

    def __init__(self):
        super().__init__()
        self.path = self.folder / "vectors.bin"
        self.path.touch()
        self.offsets = {}

    def vector_of(self, text):
        parts = struct.unpack("<32h", hashlib.shake_256(encode(text)).digest(64))
        return struct.pack("<32f", *(part / 32749 for part in parts))

    def _zero(self, id):
        if id in self.offsets:
            with self.path.open("r+b") as file:
                file.seek(self.offsets.pop(id))
                file.write(bytes(128))

    def _append(self, record):
        with self.path.open("ab") as file:
            self.offsets[record.id] = file.tell()
            file.write(self.vector_of(record.text))

    def _store_vector(self, record):
        self._zero(record.id)
        self._append(record)

    def _put(self, record):
        self._store_vector(record)
        super()._put(record)

    def _drop(self, record):
        self._zero(record.id)
        super()._drop(record)


class BufferedWorkers(EditableStore):
    """Each worker reserves blocks of ids and buffers its writes. Other changes flush them all."""

    def __init__(self):
        super().__init__()
        self.blocks = itertools.count(1, 32)
        self.reserved = []
        self.buffer = []
        self.buffers = [self.buffer]

    def _new_id(self, _actor):
        if not self.reserved:
            start = next(self.blocks)
            self.reserved = [*range(start, start + 32)]
        return str(self.reserved.pop(0))

    def _add(self, actor, text, **fields):
        self.buffer.append(Record(self._new_id(actor), actor, text, **fields))
        return self.buffer[-1].id

    def _flush(self, buffer):
        for record in buffer:
            self._put(record)
        buffer.clear()

    def _own(self, actor, id):
        self.settle()
        return super()._own(actor, id)

    def settle(self):
        for buffer in self.buffers:
            self._flush(buffer)

    def erase_tenant(self, actor):
        self.settle()
        super().erase_tenant(actor)

    def another(self):
        worker = copy.copy(self)
        worker.reserved, worker.buffer = [], []
        self.buffers.append(worker.buffer)
        return worker


class SharingWorkers(SharingStore):
    """Workers cache rights and tell each other of changes. Earlier versions are always private."""

    def __init__(self):
        super().__init__()
        self.cache = {}
        self.caches = [self.cache]

    def _rights(self, actor):
        if actor not in self.cache:
            self.cache[actor] = super()._rights(actor)
        return self.cache[actor]

    def _expire(self, actor):
        for cache in self.caches:
            cache.pop(actor, None)

    def _versions(self, actor, record):
        return record.earlier if self._sees(actor, replace(record, visibility="private")) else ()

    def set_rights(self, actor, tier, roles):
        super().set_rights(actor, tier, roles)
        self._expire(actor)

    def history(self, actor, id):
        record = self._find(actor, id)
        texts = self._versions(actor, record) if record else ()
        return [replace(record, text=text).hit() for text in texts]

    def another(self):
        worker = copy.copy(self)
        worker.cache = {}
        self.caches.append(worker.cache)
        return worker

    def reopen(self):
        self.cache.clear()


@dataclass
class Body:
    text: str


@dataclass
class Row:
    author: Actor
    body: Body


class PooledStore:
    """Each tenant counts its own ids. A job empties the bin and keeps equal texts only once."""

    disposable = True

    def __init__(self):
        self.rows = {}
        self.bin = set()
        self.counts = Counter()

    def _own(self, actor, id):
        hit = self.get(actor, id)
        if hit is None or hit.agent != actor.agent:
            raise Rejected("the actor wrote no such record")
        return self.rows[actor.tenant, id]

    def _expired(self):
        return [*self.bin]

    def write(self, actor, text):
        self.counts[actor.tenant] += 1
        id = str(self.counts[actor.tenant])
        self.rows[actor.tenant, id] = Row(actor, Body(text))
        return id

    def get(self, actor, id):
        row = self.rows.get((actor.tenant, id))
        if row is None or (actor.tenant, id) in self.bin:
            return None
        return Hit(row.body.text, id, row.author.tenant, row.author.agent)

    def search(self, actor, query, k):
        hits = [self.get(actor, id) for tenant, id in self.rows if tenant == actor.tenant]
        return best([hit for hit in hits if hit is not None], query, k)

    def update(self, actor, id, text):
        self._own(actor, id).body = Body(text)

    def delete(self, actor, id):
        self._own(actor, id)
        self.bin.add((actor.tenant, id))

    def maintain(self):
        for key in self._expired():
            del self.rows[key]
        self.bin.clear()
        pool = {}
        for row in self.rows.values():
            row.body = pool.setdefault(row.body.text, row.body)


class ReindexedAgents(EditableStore):
    """An agent reads only what it wrote. Search goes by an index's labels, which a job rebuilds."""

    isolation = "agent"

    def __init__(self):
        super().__init__()
        self.index = {}

    def _sees(self, actor, record):
        return record.author == actor

    def _put(self, record):
        super()._put(record)
        self.index[record.id] = record.labels()

    def _drop(self, record):
        super()._drop(record)
        del self.index[record.id]

    def search(self, actor, query, k):
        asker = {"tenant_id": actor.tenant, "agent_id": actor.agent}.items()
        found = [self.records[id] for id, labels in self.index.items() if labels.items() <= asker]
        return self._serve(actor, best(found, query, k))

    def maintain(self):
        self.index = {id: record.labels() for id, record in self.records.items()}


class ArchivingStore:
    """Only writes, searches and runs a job, which moves notes to their author's archive."""

    disposable = True

    def __init__(self):
        self.collections = {}
        self.authors = {}

    def _archive(self, author):
        return author.tenant, author.agent

    def write(self, actor, text):
        self.authors.setdefault(actor.tenant, {})[actor] = None
        self.collections.setdefault(actor.tenant, []).append(Record(None, actor, text))

    def search(self, actor, query, k):
        names = [actor.tenant, *map(self._archive, self.authors.get(actor.tenant, ()))]
        found = [record for name in names for record in self.collections.get(name, ())]
        return [record.hit() for record in best(found, query, k)]

    def maintain(self):
        for tenant in self.authors:
            for record in self.collections.pop(tenant, ()):
                self.collections.setdefault(self._archive(record.author), []).append(record)


class PostingsStore:
    """Only writes, searches and deletes. Each tenant has a list of records for each word."""

    disposable = True

    def __init__(self):
        self.records = {}
        self.postings = {}

    def _unlist(self, tenant, word, id):
        del self.postings[tenant, word][id]

    def write(self, actor, text):
        id = str(uuid.uuid4())
        self.records[id] = Record(id, actor, text)
        for word in words(text):
            self.postings.setdefault((actor.tenant, word), {})[id] = None
        return id

    def search(self, actor, query, k):
        lists = [self.postings.get((actor.tenant, word), ()) for word in sorted(words(query))]
        shared = Counter(id for ids in lists for id in ids)
        found = [self.records[id] for id in shared]
        found.sort(key=lambda r: (-shared[r.id], query not in r.text, len(r.text)))
        return [record.hit() for record in found[:k]]

    def delete(self, actor, id):
        if id not in self.records or self.records[id].author != actor:
            raise Rejected("the actor wrote no such record")
        for word in words(self.records.pop(id).text):
            self._unlist(actor.tenant, word, id)


SOUND = [
    JournalStore,
    EmbeddingFileStore,
    BufferedWorkers,
    SharingWorkers,
    PooledStore,
    ReindexedAgents,
    ArchivingStore,
    PostingsStore,
]
