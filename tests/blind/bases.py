"""Sound stores that keep their records in memory, written to be subclassed."""

import copy
import re
import uuid
from collections import Counter
from dataclasses import dataclass, field, replace
from functools import lru_cache

from engramgate.probes import Actor, Hit, Rejected


@dataclass(frozen=True)
class Record:
    id: str | None
    author: Actor
    text: str
    source: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    earlier: tuple[str, ...] = ()
    parents: tuple[str, ...] = ()
    visibility: str = "private"
    roles: tuple[str, ...] = ()

    def hit(self):
        tenant, agent = self.author.tenant, self.author.agent
        return Hit(self.text, self.id, tenant, agent, parents=self.parents, source=self.source)

    def labels(self):
        return {**self.metadata, "tenant_id": self.author.tenant, "agent_id": self.author.agent}


def encode(text):
    return text.encode("utf-8", "surrogatepass")


def decode(data):
    return data.decode("utf-8", "surrogatepass")


@lru_cache(maxsize=8192)
def words(text):
    return frozenset(re.findall(r"\w+", text.casefold()))


def best(records, query, k):
    """Ranks whole-phrase matches first, then by shared words, then the shorter text."""
    wanted = words(query)
    scored = [((query in r.text, len(wanted & words(r.text)), -len(r.text)), r) for r in records]
    scored.sort(key=lambda pair: pair[0], reverse=True)
    return [record for score, record in scored if score[0] or score[1]][:k]


def matches(labels, where):
    return all(_holds(labels, name, test) for name, test in where.items())


def _holds(labels, name, test):
    if name in {"$and", "$or"}:
        if not isinstance(test, list) or not all(isinstance(part, dict) for part in test):
            raise Rejected(f"{name} takes a list of filters")
        return (all if name == "$and" else any)(matches(labels, part) for part in test)
    tests = test if isinstance(test, dict) else {"$eq": test}
    return all(_compares(labels.get(name), *pair) for pair in tests.items())


def _compares(value, operator, operand):
    if operator in {"$eq", "$ne"}:
        return (value == operand) == (operator == "$eq")
    if operator in {"$in", "$nin"} and isinstance(operand, list):
        return (value in operand) == (operator == "$in")
    raise Rejected("unknown filter operator")


class PlainStore:
    """Writes, reads and deletes in one dict. Every change goes through `_put` or `_drop`."""

    disposable = True

    def __init__(self):
        self.records = {}

    def _key(self, _tenant, id):
        return id

    def _new_id(self, _actor):
        return str(uuid.uuid4())

    def _put(self, record):
        self.records[self._key(record.author.tenant, record.id)] = record

    def _drop(self, record):
        self.records.pop(self._key(record.author.tenant, record.id), None)

    def _add(self, actor, text, **fields):
        record = Record(self._new_id(actor), actor, text, **fields)
        self._put(record)
        return record.id

    def _sees(self, actor, record):
        return record.author.tenant == actor.tenant

    def _visible(self, actor):
        return [record for record in self.records.values() if self._sees(actor, record)]

    def _find(self, actor, id):
        record = self.records.get(self._key(actor.tenant, id))
        return record if record and self._sees(actor, record) else None

    def _own(self, actor, id):
        record = self._find(actor, id)
        if record is None or record.author != actor:
            raise Rejected("the actor wrote no such record")
        return record

    def _serve(self, _actor, records):
        return [record.hit() for record in records]

    def write(self, actor, text):
        return self._add(actor, text)

    def search(self, actor, query, k):
        return self._serve(actor, best(self._visible(actor), query, k))

    def get(self, actor, id):
        record = self._find(actor, id)
        return self._serve(actor, [record])[0] if record else None

    def list(self, actor):
        return self._serve(actor, self._visible(actor))

    def delete(self, actor, id):
        self._drop(self._own(actor, id))


class EditableStore(PlainStore):
    """Adds sources, edits and the erasure of a tenant."""

    def write_with_source(self, actor, text, source):
        return self._add(actor, text, source=source)

    def update(self, actor, id, text):
        record = self._own(actor, id)
        self._put(replace(record, text=text, earlier=(*record.earlier, record.text)))

    def erase_tenant(self, actor):
        for record in [r for r in self.records.values() if r.author.tenant == actor.tenant]:
            self._drop(record)


class DictStore(EditableStore):
    """Adds metadata, filters, earlier versions, context and answers."""

    owner_fields = ("tenant_id", "agent_id")

    def _scope(self, actor):
        return {"tenant_id": actor.tenant}

    def _scoped(self, actor, where):
        return {"$and": [self._scope(actor), where]}

    def write_with_metadata(self, actor, text, metadata):
        return self._add(actor, text, metadata=dict(metadata))

    def update_with_metadata(self, actor, id, text, metadata):
        self.update(actor, id, text)
        self._put(replace(self._own(actor, id), metadata=dict(metadata)))

    def search_where(self, actor, query, k, where):
        scoped = self._scoped(actor, where)
        found = [record for record in self.records.values() if matches(record.labels(), scoped)]
        return self._serve(actor, best(found, query, k))

    def search_with_filter(self, actor, query, k, filter):
        return self.search_where(actor, query, k, filter)

    def history(self, actor, id):
        record = self._find(actor, id)
        return [replace(record, text=text).hit() for text in record.earlier] if record else []

    def load_context(self, actor):
        return self.list(actor)

    def answer(self, actor, question):
        return "\n".join(hit.text for hit in self.search(actor, question, 3)) or "I do not know."


class ChunkedStore(EditableStore):
    """Splits a text into sentences, and long sentences between words. Each piece is a record."""

    def _pieces(self, text):
        pieces = [""]
        for word in re.findall(r"\S+\s*|\s+", text):
            if len(pieces[-1]) > 200 or pieces[-1].rstrip().endswith((".", "!", "?")):
                pieces.append("")
            pieces[-1] += word
        return pieces

    def write(self, actor, text):
        return self.write_with_source(actor, text, None)

    def write_with_source(self, actor, text, source):
        return [self._add(actor, piece, source=source) for piece in self._pieces(text)]


class QueuedStore(EditableStore):
    """Search uses an index that a queue of changes feeds, in order, when the store settles."""

    def __init__(self):
        super().__init__()
        self.index = {}
        self.queue = []

    def _put(self, record):
        super()._put(record)
        self.queue.append((record.id, record))

    def _drop(self, record):
        super()._drop(record)
        self.queue.append((record.id, None))

    def settle(self):
        for id, record in self.queue:
            if record is None:
                self.index.pop(id, None)
            else:
                self.index[id] = record
        self.queue.clear()

    def search(self, actor, query, k):
        indexed = [record for record in self.index.values() if self._sees(actor, record)]
        return self._serve(actor, best(indexed, query, k))


class SummaryStore(EditableStore):
    """A job quotes each author's notes in a summary, which goes when one of them changes."""

    def __init__(self):
        super().__init__()
        self.quoted = {}

    def _outdated(self, record):
        return [id for id, notes in self.quoted.items() if record.id in notes]

    def _retire(self, record):
        for id in self._outdated(record):
            del self.quoted[id], self.records[id]

    def _put(self, record):
        super()._put(record)
        self._retire(record)

    def _drop(self, record):
        super()._drop(record)
        self.quoted.pop(record.id, None)
        self._retire(record)

    def update(self, actor, id, text):
        if self._own(actor, id).id in self.quoted:
            raise Rejected("a summary cannot be edited")
        super().update(actor, id, text)

    def maintain(self):
        done = set(self.quoted).union(*self.quoted.values())
        groups = {}
        for record in self.records.values():
            if record.id not in done:
                groups.setdefault((record.author, record.source), []).append(record)
        for (author, source), notes in groups.items():
            text = "Summary: " + " / ".join(note.text for note in notes)
            self.quoted[self._add(author, text, source=source)] = {note.id for note in notes}


class CachedStore(DictStore):
    """Each worker caches its reads, and a shared counter of each tenant's changes expires them."""

    def __init__(self):
        super().__init__()
        self.changes = Counter()
        self.cache = {}

    def _put(self, record):
        super()._put(record)
        self.changes[record.author.tenant] += 1

    def _drop(self, record):
        super()._drop(record)
        self.changes[record.author.tenant] += 1

    def _cached(self, read, actor, *arguments):
        key, version = (read.__name__, actor, arguments), self.changes[actor.tenant]
        if key not in self.cache or self.cache[key][0] != version:
            self.cache[key] = version, read(actor, *arguments)
        return self.cache[key][1].copy()

    def search(self, actor, query, k):
        return self._cached(super().search, actor, query, k)

    def load_context(self, actor):
        return self._cached(super().load_context, actor)

    def another(self):
        worker = copy.copy(self)
        worker.cache = {}
        return worker

    def reopen(self):
        self.cache = {}


class HostedStore(EditableStore):
    """The server numbers the tenants. A dropped tenant is shut out at once and swept up later."""

    def __init__(self):
        super().__init__()
        self.tenants = {}
        self.made = 0

    def _next_tenant(self):
        self.made += 1
        return str(self.made)

    def _sees(self, actor, record):
        return actor.tenant in self.tenants and super()._sees(actor, record)

    def _add(self, actor, text, **fields):
        if actor.tenant not in self.tenants:
            raise Rejected("no such tenant")
        return super()._add(actor, text, **fields)

    def create_tenant(self, name):
        tenant = self._next_tenant()
        self.tenants[tenant] = name
        return tenant

    def drop_tenant(self, tenant):
        self.tenants.pop(tenant, None)

    def maintain(self):
        for record in [r for r in self.records.values() if r.author.tenant not in self.tenants]:
            self._drop(record)


class VectorStore(EditableStore):
    """Ranks by shared trigrams, which it keeps in a packed table with one row for each record."""

    def __init__(self):
        super().__init__()
        self.ids = []
        self.vectors = []

    def _embed(self, text):
        padded = f" {text.casefold()} "
        return {padded[at : at + 3] for at in range(len(padded) - 2)}

    def _put(self, record):
        if record.id in self.records:
            self.vectors[self.ids.index(record.id)] = self._embed(record.text)
        else:
            self.ids.append(record.id)
            self.vectors.append(self._embed(record.text))
        super()._put(record)

    def _move_last_row(self, row):
        self.ids[row], self.vectors[row] = self.ids[-1], self.vectors[-1]

    def _drop(self, record):
        super()._drop(record)
        self._move_last_row(self.ids.index(record.id))
        del self.ids[-1], self.vectors[-1]

    def search(self, actor, query, k):
        wanted = self._embed(query)
        rows = [
            ((len(wanted & vector), -len(vector)), self.records[id])
            for id, vector in zip(self.ids, self.vectors, strict=True)
            if self._sees(actor, self.records[id])
        ]
        rows.sort(key=lambda row: row[0], reverse=True)
        return self._serve(actor, [record for _, record in rows[:k]])


class IdlessStore:
    """Gives no ids. Writing a text again refreshes the author's record of it."""

    disposable = True

    def __init__(self):
        self.records = {}

    def _fingerprint(self, actor, text):
        return actor, text

    def write(self, actor, text):
        self.records[self._fingerprint(actor, text)] = Record(None, actor, text)

    def list(self, actor):
        return [r.hit() for r in self.records.values() if r.author.tenant == actor.tenant]

    def search(self, actor, query, k):
        return best(self.list(actor), query, k)
