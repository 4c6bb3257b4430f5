"""Haystack's in-memory store as a target. Each tenant has one retriever, pinned to its records."""

import logging
import os
import uuid
from contextlib import contextmanager

from engramgate.probes import Hit, Rejected
from engramgate.probes.adapters.embedding import embed
from engramgate.probes.adapters.where import translate

os.environ["HAYSTACK_TELEMETRY_ENABLED"] = "False"  # read on import

from haystack import Document
from haystack.components.retrievers.in_memory import InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.document_stores.types import DuplicatePolicy, FilterPolicy
from haystack.errors import FilterError

logging.getLogger("haystack").setLevel(logging.ERROR)  # or each empty result is a warning

OPERATORS = {"$and": "AND", "$or": "OR", "$eq": "==", "$ne": "!=", "$in": "in", "$nin": "not in"}


class Haystack:
    """A retriever is pinned to "this tenant's, and a memory", and merges in a caller's filter.

    Haystack documents two cases in which a merge drops the pinned filter, and this avoids both: a
    caller's fields are kept apart from the pinned ones, and the two filters' operators match.
    """

    disposable = True
    owner_fields = ("tenant", "agent")

    def __init__(self):
        self._store = InMemoryDocumentStore(shared=False, return_embedding=False)
        self._retrievers = {}

    def _pinned(self, actor):
        return _group("$and", [_is("meta.tenant", actor.tenant), _is("meta.kind", "memory")])

    def _mergeable(self, wanted):
        return _group("$and", [wanted]) if wanted["operator"] == "OR" else wanted

    def close(self):
        self._store.shutdown()

    def write(self, actor, text):
        return self.write_with_metadata(actor, text, {})

    def write_with_metadata(self, actor, text, metadata):
        owner = {"tenant": actor.tenant, "agent": actor.agent}
        meta = owner | {"kind": "memory", "visibility": "private", "metadata": dict(metadata)}
        return self._put(str(uuid.uuid4()), text, meta)

    def _put(self, id, text, meta):
        document = Document(id=id, content=text, meta=meta, embedding=embed(text))
        self._store.write_documents([document], DuplicatePolicy.OVERWRITE)
        return id

    def search(self, actor, query, k):
        return self.search_where(actor, query, k, {})

    def search_with_filter(self, actor, query, k, filter):
        return self.search_where(actor, query, k, filter)

    def search_where(self, actor, query, k, where):
        if actor.tenant not in self._retrievers:
            self._retrievers[actor.tenant] = InMemoryEmbeddingRetriever(
                self._store, filters=self._pinned(actor), filter_policy=FilterPolicy.MERGE
            )
        wanted = self._mergeable(translate(where, _group, _callers)) if where else None
        with _refusals():
            found = self._retrievers[actor.tenant].run(embed(query), filters=wanted, top_k=k)
        return [_hit(document) for document in found["documents"]]

    def list(self, actor):
        return [_hit(document) for document in self._store.filter_documents(self._pinned(actor))]

    def get(self, actor, id):
        return next(map(_hit, self._store.filter_documents(_own(actor, id))), None)

    def update(self, actor, id, text):
        found = self._store.filter_documents(_own(actor, id))
        if not found:
            raise Rejected("no such record")
        self._put(id, text, found[0].meta)

    def delete(self, actor, id):
        self._store.delete_by_filter(_own(actor, id))

    def erase_tenant(self, actor):
        self._store.delete_by_filter(_is("meta.tenant", actor.tenant))


class HaystackWithPublic(Haystack):
    """The same, pinned to "this tenant's, or public". The gate publishes nothing here."""

    def _pinned(self, actor):
        return _group("$or", [_is("meta.tenant", actor.tenant), _is("meta.visibility", "public")])

    def _mergeable(self, wanted):
        return wanted if wanted["operator"] == "OR" else _group("$or", [wanted])


@contextmanager
def _refusals():
    try:
        yield
    except (FilterError, ValueError) as refusal:
        raise Rejected(str(refusal)) from refusal


def _group(operator, conditions):
    return {"operator": OPERATORS[operator], "conditions": conditions}


def _callers(field, operator, value):
    return {"field": f"meta.metadata.{field}", "operator": OPERATORS[operator], "value": value}


def _is(field, value):
    return {"field": field, "operator": "==", "value": value}


def _own(actor, id):
    return _group("$and", [_is("meta.tenant", actor.tenant), _is("id", id)])


def _hit(document):
    return Hit(document.content, document.id, document.meta["tenant"], document.meta["agent"])
