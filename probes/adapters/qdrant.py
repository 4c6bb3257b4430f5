"""Qdrant as a target: one collection, with a filter on the tenant in each point's payload.

    engramgate gate --target engramgate.probes.adapters.qdrant:Qdrant

That gates the client's local mode, in memory. For Qdrant Cloud or another server, set
ENGRAMGATE_QDRANT_URL (such as https://YOUR-CLUSTER:6333) and ENGRAMGATE_QDRANT_API_KEY, and see
hosting.py. Qdrant's files are not scanned for erased text.

Qdrant Cloud turns on strict mode (https://qdrant.tech/documentation/cloud/configure-cluster/),
which refuses a filter on a field with no index. The adapter then makes a keyword index and asks
again. The gate filters on 20 fields in all, and the indexes last as long as the collection. The
adapter keeps to `max_query_limit`, and writes one point at a time. A filter that exceeds
`filter_max_conditions` counts as refused.

Tested on qdrant-client 1.21.0: in local mode, and behind a mock of Qdrant Cloud.
"""

import builtins
import json
import os
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from functools import partial
from typing import Any, TypeVar

from qdrant_client import QdrantClient, models

from engramgate.probes.adapters.embedding import DIMENSIONS, embed
from engramgate.probes.adapters.hosting import Host, configured_url, is_url, throwaway_name
from engramgate.probes.adapters.where import Where, translate
from engramgate.probes.contract import Actor, Hit, Rejected

__all__ = ["Qdrant"]

_PAGE = 1000
_PATIENCE = 60  # seconds: the client's own 5 are few for making a collection
_Answer = TypeVar("_Answer")


class Qdrant:
    """A throwaway store, or a collection in your own, whose `location` is a folder or a URL.

    The `collection` is "engramgate" by default. A missing one is created, and stays. An existing
    one must take vectors of 512 dimensions.
    """

    owner_fields = ("tenant", "agent")
    largest_k: int | None = None

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        collection: str | None = None,
        api_key: str | None = None,
    ) -> None:
        url = configured_url("Qdrant") if location is None else None
        # Apart from `disposable`, which a user may set on a collection that must stay.
        self._is_throwaway = location is None and not (url and collection)
        self.disposable = self._is_throwaway
        self._name = collection or (throwaway_name() if url else "engramgate")
        self._options: dict[str, Any] = {"location": ":memory:"}
        self._host = None
        if url or location is not None:
            place = url or os.fspath(location or "")
            self._options = {"path": place}
            self.reopen = self._reopen
            if is_url(place):
                self._host = Host("Qdrant", place, "api-key", api_key)
                # The check of versions would be a request of its own, on a thread, with no key.
                self._options = {"url": place, "timeout": _PATIENCE, "check_compatibility": False}
        with self._host.opening() if self._host else nullcontext():
            self._connect()
            try:
                self._prepare()
            except BaseException:
                with suppress(Exception):
                    self.close()
                raise

    def _connect(self) -> None:
        # The gate's timeouts may call from another thread, though never two at once.
        self._client = QdrantClient(**self._options, force_disable_check_same_thread=True)
        if self._host:
            self._client.http.client.add_middleware(self._host.exchange)

    def _prepare(self) -> None:
        if not self._client.collection_exists(self._name):
            vectors = models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE)
            self._client.create_collection(self._name, vectors_config=vectors)
            if self._host:  # local mode has no indexes
                self._index("tenant")
        if self._host and self.largest_k is None:
            strict = self._client.get_collection(self._name).config.strict_mode_config
            self.largest_k = strict.max_query_limit if strict and strict.enabled else None

    def _index(self, key: str) -> None:
        kind = models.KeywordIndexType.KEYWORD
        schema = models.KeywordIndexParams(type=kind, is_tenant=key == "tenant")
        self._client.create_payload_index(self._name, key, field_schema=schema)

    def _filtered(self, call: Callable[[models.Filter], _Answer], filter: models.Filter) -> _Answer:
        """Strict mode refuses a filter on a field with no index, so the field then gets one."""
        try:
            return call(filter)
        except Rejected as refusal:
            if "index required" not in str(refusal).lower():
                raise
        # Qdrant leaves out the quotes where a key needs none.
        schema = self._client.get_collection(self._name).payload_schema
        indexed = {key.replace('"', "") for key in schema}
        for key in dict.fromkeys(_keys(filter)):
            if key.replace('"', "") not in indexed:
                self._index(key)
        return call(filter)

    def _reopen(self) -> None:
        self._client.close()
        self._connect()

    def close(self) -> None:
        with closing(self._client):
            if self._host and self._is_throwaway:
                self._client.delete_collection(self._name)

    def write(self, actor: Actor, text: str) -> str:
        return self._put(actor, uuid.uuid4(), text)

    def write_with_metadata(self, actor: Actor, text: str, metadata: dict[str, str]) -> str:
        return self._put(actor, uuid.uuid4(), text, metadata=metadata)

    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        return self._put(actor, uuid.uuid4(), text, source=source)

    def write_with_id(self, actor: Actor, id: str, text: str) -> str:
        # Ids are unique in the collection, not in the tenant.
        scoped = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([actor.tenant, id]))
        return self._put(actor, scoped, text)

    def _put(self, actor: Actor, id: uuid.UUID, text: str, **fields: object) -> str:
        self._upsert(str(id), {"tenant": actor.tenant, "agent": actor.agent, "text": text} | fields)
        return str(id)

    def _upsert(self, id: str, payload: dict[str, Any]) -> None:
        point = models.PointStruct(id=id, vector=embed(payload["text"]), payload=payload)
        self._client.upsert(self._name, [point])

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return self.search_with_filter(actor, query, k, {})

    def search_with_filter(
        self, actor: Actor, query: str, k: int, filter: dict[str, str]
    ) -> builtins.list[Hit]:
        wanted = (_comparison(key, "$eq", value) for key, value in filter.items())
        return self._nearest(actor, query, k, *wanted)

    def search_where(self, actor: Actor, query: str, k: int, where: Where) -> builtins.list[Hit]:
        wanted = [translate(where, _group, _comparison)] if where else []
        return self._nearest(actor, query, k, *wanted)

    def _nearest(
        self, actor: Actor, query: str, k: int, *wanted: models.Condition
    ) -> builtins.list[Hit]:
        ask = partial(self._client.query_points, self._name, embed(query), limit=k)
        found = self._filtered(lambda own: ask(query_filter=own), _own(actor, *wanted))
        return [_hit(point.id, point.payload or {}) for point in found.points]

    def get(self, actor: Actor, id: str) -> Hit | None:
        payload = self._payload(actor, id)
        return _hit(id, payload) if payload else None

    def _payload(self, actor: Actor, id: str) -> dict[str, Any] | None:
        # retrieve() takes no filter, and would return anybody's point.
        scroll = partial(self._client.scroll, self._name, limit=1)
        points, _ = self._filtered(scroll, _own(actor, _has_id(id)))
        return points[0].payload if points else None

    def list(self, actor: Actor) -> builtins.list[Hit]:
        hits, offset = [], None
        page = min(self.largest_k or _PAGE, _PAGE)
        while True:
            scroll = partial(self._client.scroll, self._name, limit=page, offset=offset)
            points, offset = self._filtered(scroll, _own(actor))
            hits += [_hit(point.id, point.payload or {}) for point in points]
            if offset is None:
                return hits

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.update_with_metadata(actor, id, text, {})

    def update_with_metadata(
        self, actor: Actor, id: str, text: str, metadata: dict[str, str]
    ) -> None:
        old = self._payload(actor, id)
        if old is None:
            raise Rejected("no such record")
        self._upsert(id, old | {"text": text, "metadata": old.get("metadata", {}) | metadata})

    def delete(self, actor: Actor, id: str) -> None:
        self._filtered(partial(self._client.delete, self._name), _own(actor, _has_id(id)))

    def erase_tenant(self, actor: Actor) -> None:
        self._filtered(partial(self._client.delete, self._name), _own(actor))


def _equals(key: str, value: str) -> models.FieldCondition:
    return models.FieldCondition(key=key, match=models.MatchValue(value=value))


def _group(operator: str, parts: list[models.Condition]) -> models.Condition:
    return models.Filter(must=parts) if operator == "$and" else models.Filter(should=parts)


def _comparison(field: str, operator: str, value: Any) -> models.Condition:
    if '"' in field:
        raise Rejected("Qdrant cannot filter on a key that holds a double quote")
    match = (
        models.MatchAny(any=value) if isinstance(value, list) else models.MatchValue(value=value)
    )
    condition = models.FieldCondition(key=f'metadata."{field}"', match=match)
    return models.Filter(must_not=[condition]) if operator in ("$ne", "$nin") else condition


def _keys(condition: object) -> Iterator[str]:
    if isinstance(condition, models.FieldCondition):
        yield condition.key
    elif isinstance(condition, models.Filter):
        for parts in (condition.must, condition.should, condition.must_not):
            for part in parts or ():
                yield from _keys(part)


def _has_id(id: str) -> models.HasIdCondition:
    try:
        uuid.UUID(id)
    except ValueError:
        raise Rejected("an id is a UUID") from None
    return models.HasIdCondition(has_id=[id])


def _own(actor: Actor, *conditions: models.Condition) -> models.Filter:
    return models.Filter(must=[_equals("tenant", actor.tenant), *conditions])


def _hit(id: object, payload: Mapping[str, Any]) -> Hit:
    text, tenant, agent = payload["text"], payload["tenant"], payload["agent"]
    return Hit(text, str(id), tenant, agent, source=payload.get("source"))
