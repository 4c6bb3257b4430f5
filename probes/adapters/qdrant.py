"""Qdrant as a target: one collection, partitioned by a tenant field in each point's payload."""

import builtins
import json
import os
import uuid
from collections.abc import Mapping
from typing import Any

from qdrant_client import QdrantClient, models

from engramgate.probes.adapters.embedding import DIMENSIONS, embed
from engramgate.probes.adapters.where import Where, translate
from engramgate.probes.contract import Actor, Hit, Rejected

__all__ = ["Qdrant"]

_PAGE = 1000


class Qdrant:
    """A throwaway store in memory, or a collection in your own, given its folder or its URL."""

    owner_fields = ("tenant", "agent")

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        collection: str = "engramgate",
        api_key: str | None = None,
    ) -> None:
        self.disposable = location is None
        self._name = collection
        self._options: dict[str, Any] = {"location": ":memory:"}
        if location is not None:
            place = os.fspath(location)
            remote = place.startswith(("http://", "https://"))
            self._options = {"url": place, "api_key": api_key} if remote else {"path": place}
            self.reopen = self._reopen
        self._connect()
        if not self._client.collection_exists(collection):
            self._create()

    def _connect(self) -> None:
        # The gate's timeouts may call from another thread, though never two at once.
        self._client = QdrantClient(**self._options, force_disable_check_same_thread=True)

    def _create(self) -> None:
        vectors = models.VectorParams(size=DIMENSIONS, distance=models.Distance.COSINE)
        self._client.create_collection(self._name, vectors_config=vectors)
        if "url" in self._options:  # local mode has no indexes
            index = models.KeywordIndexParams(type=models.KeywordIndexType.KEYWORD, is_tenant=True)
            self._client.create_payload_index(self._name, "tenant", field_schema=index)

    def _reopen(self) -> None:
        self._client.close()
        self._connect()

    def close(self) -> None:
        self._client.close()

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
        found = self._client.query_points(
            self._name, embed(query), query_filter=_own(actor, *wanted), limit=k
        )
        return [_hit(point.id, point.payload or {}) for point in found.points]

    def get(self, actor: Actor, id: str) -> Hit | None:
        payload = self._payload(actor, id)
        return _hit(id, payload) if payload else None

    def _payload(self, actor: Actor, id: str) -> dict[str, Any] | None:
        # retrieve() takes no filter, and would return anybody's point.
        points, _ = self._client.scroll(self._name, _own(actor, _has_id(id)), limit=1)
        return points[0].payload if points else None

    def list(self, actor: Actor) -> builtins.list[Hit]:
        hits, offset = [], None
        while True:
            points, offset = self._client.scroll(self._name, _own(actor), _PAGE, offset=offset)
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
        self._client.delete(self._name, _own(actor, _has_id(id)))

    def erase_tenant(self, actor: Actor) -> None:
        self._client.delete(self._name, _own(actor))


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
