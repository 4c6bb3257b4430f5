"""Chroma as a target: one collection, filtered by the tenant in each record's metadata.

    engramgate gate --target engramgate.probes.adapters.chroma:Chroma

That gates a temporary folder. For Chroma Cloud or another server, set ENGRAMGATE_CHROMA_URL (such
as https://api.trychroma.com) and ENGRAMGATE_CHROMA_API_KEY, and see hosting.py.

On a folder, the gate also scans the files, and `erasure` fails: Chroma 1.5.9 keeps deleted texts
and vectors in chroma.sqlite3 (https://github.com/chroma-core/chroma/issues/7659). There is no
`compact`, because the text outlasts `chroma vacuum`. A server's files are not scanned.

Given a key, the adapter keeps to Chroma Cloud's default quotas. If yours were raised, set
`largest_k` and `longest_text` in a subclass. The cloud refuses a filter of more than 8 predicates,
of which the tenant's is one, so only smaller filters are tested there. The gate's calls stay below
the quotas on batches, ids and metadata, and the adapter makes one call at a time.

Tested on chromadb 1.0.0 and 1.5.9: embedded, as a server, and behind a mock of Chroma Cloud.
"""

import builtins
import json
import os
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import chromadb
from chromadb.api.fastapi import FastAPI
from chromadb.api.models.Collection import Collection
from chromadb.config import DEFAULT_DATABASE, DEFAULT_TENANT, Settings, System
from chromadb.errors import InvalidArgumentError
from chromadb.telemetry.product import ProductTelemetryClient, ProductTelemetryEvent
from overrides import override

from engramgate.probes.adapters.embedding import embed
from engramgate.probes.adapters.hosting import (
    Host,
    configured_url,
    is_url,
    setting,
    throwaway_name,
)
from engramgate.probes.adapters.where import Where, translate
from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.runner.store import Misconfigured

__all__ = ["Chroma"]

# Chroma Cloud's default quotas: https://docs.trychroma.com/cloud/quotas-limits
_MOST_RESULTS = 300
_LONGEST_DOCUMENT = 16_384


class Chroma:
    """A throwaway store, or a collection in your own, whose `location` is a folder or a URL.

    The `collection` is "engramgate" by default. A missing one is created, and stays. An existing
    one must take vectors of 512 dimensions.

    `tenant` and `database` are Chroma's own, which hold the collection on a server. They default to
    ENGRAMGATE_CHROMA_TENANT and ENGRAMGATE_CHROMA_DATABASE, and then to those that the key opens.
    """

    owner_fields = ("tenant", "agent")
    largest_k: int
    longest_text: int
    _client: Any
    _records: Any

    def __init__(
        self,
        location: str | os.PathLike[str] | None = None,
        *,
        collection: str | None = None,
        api_key: str | None = None,
        tenant: str | None = None,
        database: str | None = None,
    ) -> None:
        url = configured_url("Chroma") if location is None else None
        # Apart from `disposable`, which a user may set on a collection that must stay.
        self._is_throwaway = location is None and not (url and collection)
        self.disposable = self._is_throwaway
        self._name = collection or (throwaway_name() if url else "engramgate")
        self._temporary = None
        if location is None and not url:
            self._temporary = tempfile.TemporaryDirectory(prefix="engramgate-")
            location = self._temporary.name
            for name, content in _empty_store().items():
                Path(location, name).write_bytes(content)
        self._location = url or os.fspath(location or "")
        self._host = None
        if is_url(self._location):
            self._host = Host("Chroma", self._location, "X-Chroma-Token", api_key)
            self._place = {
                "tenant": tenant or setting("Chroma", "TENANT"),
                "database": database or setting("Chroma", "DATABASE"),
            }
            if self._host.has_key:  # a subclass may state raised quotas
                self.largest_k = getattr(self, "largest_k", _MOST_RESULTS)
                self.longest_text = getattr(self, "longest_text", _LONGEST_DOCUMENT)
        else:
            self.files = lambda: [Path(self._location)]
            self.vector_of = embed
        self._open()

    def _open(self) -> None:
        if self._host:
            with self._host.opening():
                self._connect(self._host)
        else:
            settings = _settings("rust.RustBindingsAPI")
            self._client = chromadb.PersistentClient(self._location, settings=settings)
            self._records = self._client.get_or_create_collection(
                self._name, embedding_function=None
            )

    def _connect(self, host: Host) -> None:
        """One layer below `HttpClient`, which drops a reply's status and gives up on a 429."""
        address = {"chroma_server_host": self._location, "chroma_server_http_port": 8000}
        system = System(_settings("fastapi.FastAPI", **address))
        self._client = system.instance(FastAPI)
        send = self._client._session.send
        self._client._session.send = lambda request, **options: host.exchange(
            request, partial(send, **options)
        )
        try:
            if not all(self._place.values()):
                identity = self._client.get_user_identity()
                self._place["tenant"] = self._place["tenant"] or identity.tenant or DEFAULT_TENANT
                self._place["database"] = self._place["database"] or _only(identity.databases)
            model = self._client.get_or_create_collection(self._name, **self._place)
        except BaseException:
            self._disconnect()
            raise
        self._records = Collection(self._client, model, embedding_function=None)

    def _disconnect(self) -> None:
        client = self._client
        if self._host:
            client._session.close()
        elif hasattr(client, "close"):
            client.close()
        # Early 1.x has no close(), and keeps each client's threads and files in a global table.
        elif system := client._identifier_to_system.pop(client._identifier, None):
            system.stop()

    def reopen(self) -> None:
        self._disconnect()
        self._open()

    def close(self) -> None:
        try:
            if self._host and self._is_throwaway:
                self._client.delete_collection(self._name, **self._place)
        finally:
            self._disconnect()
        if self._temporary:
            self._temporary.cleanup()

    def write(self, actor: Actor, text: str) -> str:
        return self._put(actor, uuid.uuid4(), text, {})

    def write_with_metadata(self, actor: Actor, text: str, metadata: dict[str, str]) -> str:
        return self._put(actor, uuid.uuid4(), text, _callers(metadata))

    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        return self._put(actor, uuid.uuid4(), text, {"source": source})

    def write_with_id(self, actor: Actor, id: str, text: str) -> str:
        # Ids are unique in the collection, not in the tenant.
        scoped = uuid.uuid5(uuid.NAMESPACE_OID, json.dumps([actor.tenant, id]))
        return self._put(actor, scoped, text, {})

    def _put(self, actor: Actor, id: uuid.UUID, text: str, fields: dict[str, str]) -> str:
        fields = fields | {"tenant": actor.tenant, "agent": actor.agent}
        with _refusals():
            self._records.upsert(
                ids=[str(id)], documents=[text], embeddings=[embed(text)], metadatas=[_utf8(fields)]
            )
        return str(id)

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return self.search_with_filter(actor, query, k, {})

    def search_with_filter(
        self, actor: Actor, query: str, k: int, filter: dict[str, str]
    ) -> builtins.list[Hit]:
        wanted = [{key: value} for key, value in _callers(filter).items()]
        return self._nearest(actor, query, k, *wanted)

    def search_where(self, actor: Actor, query: str, k: int, where: Where) -> builtins.list[Hit]:
        wanted = [translate(where, _group, _comparison)] if where else []
        return self._nearest(actor, query, k, *wanted)

    def _nearest(self, actor: Actor, query: str, k: int, *wanted: Where) -> builtins.list[Hit]:
        where = _group("$and", [_own(actor), *wanted]) if wanted else _own(actor)
        with _refusals():
            found = self._records.query(query_embeddings=[embed(query)], n_results=k, where=where)
        return _hits(found["ids"][0], found["documents"][0], found["metadatas"][0])

    def get(self, actor: Actor, id: str) -> Hit | None:
        with _refusals():
            found = self._records.get(ids=[id], where=_own(actor))
        return next(iter(_hits(found["ids"], found["documents"], found["metadatas"])), None)

    def list(self, actor: Actor) -> builtins.list[Hit]:
        hits: builtins.list[Hit] = []
        # Asked for everything, Chroma Cloud gives its first page and no sign of more.
        page = getattr(self, "largest_k", _MOST_RESULTS) if self._host else None
        while True:
            with _refusals():
                found = self._records.get(where=_own(actor), limit=page, offset=len(hits))
            hits += _hits(found["ids"], found["documents"], found["metadatas"])
            if len(found["ids"]) != page:
                return hits

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.update_with_metadata(actor, id, text, {})

    def update_with_metadata(
        self, actor: Actor, id: str, text: str, metadata: dict[str, str]
    ) -> None:
        # Chroma's update takes no filter.
        if self.get(actor, id) is None:
            raise Rejected("no such record")
        fields = [_utf8(_callers(metadata))] if metadata else None
        with _refusals():
            self._records.update(
                ids=[id], documents=[text], embeddings=[embed(text)], metadatas=fields
            )

    def delete(self, actor: Actor, id: str) -> None:
        with _refusals():
            self._records.delete(ids=[id], where=_own(actor))

    def erase_tenant(self, actor: Actor) -> None:
        with _refusals():
            self._records.delete(where=_own(actor))


class _NoTelemetry(ProductTelemetryClient):
    """Even with telemetry off, early 1.x writes a user's id into the home folder."""

    @override  # Chroma insists on this decorator
    def capture(self, event: ProductTelemetryEvent) -> None:
        pass


@cache
def _empty_store() -> dict[str, bytes]:
    """Its files, by name. Copying them is quicker than running Chroma's migrations again."""
    with tempfile.TemporaryDirectory(prefix="engramgate-") as folder:
        Chroma(folder).close()
        return {file.name: file.read_bytes() for file in Path(folder).iterdir() if file.is_file()}


def _settings(api: str, **more: Any) -> Settings:
    """Stated outright, or Chroma would take these from the environment or a .env file."""
    return Settings(
        anonymized_telemetry=False,
        chroma_product_telemetry_impl=f"{__name__}._NoTelemetry",
        chroma_otel_granularity=None,
        chroma_api_impl=f"chromadb.api.{api}",
        **more,
    )


def _only(databases: list[str] | None) -> str:
    named = [name for name in databases or () if name != "*"]
    if len(named) > 1:
        raise Misconfigured("the key opens several databases: set ENGRAMGATE_CHROMA_DATABASE")
    return named[0] if named else DEFAULT_DATABASE


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except Misconfigured:
        raise
    except (ValueError, InvalidArgumentError) as refusal:
        raise Rejected(str(refusal)) from refusal


def _utf8(fields: dict[str, str]) -> dict[str, str]:
    """Given a lone surrogate, Chroma raises a TypeError, and early 1.x drops the field."""
    with _refusals():
        json.dumps(fields, ensure_ascii=False).encode()
    return fields


def _group(operator: str, parts: list[Where]) -> Where:
    return {operator: parts}


def _comparison(field: str, operator: str, value: object) -> Where:
    return _callers({field: {operator: value}})


def _own(actor: Actor) -> dict[str, str]:
    return {"tenant": actor.tenant}


def _callers(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Chroma's metadata is flat, so a prefix keeps a caller's keys from naming the owner."""
    return {f"metadata.{key}": value for key, value in metadata.items()}


def _hits(
    ids: Iterable[str], texts: Iterable[str], metadatas: Iterable[Mapping[str, str]]
) -> list[Hit]:
    return [
        Hit(text, id, fields["tenant"], fields["agent"], source=fields.get("source"))
        for id, text, fields in zip(ids, texts, metadatas, strict=True)
    ]
