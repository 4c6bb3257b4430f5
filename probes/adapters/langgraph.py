"""LangGraph's stores as targets. A tenant's records are in the namespace ("memories", tenant).

    engramgate gate --target engramgate.probes.adapters.langgraph:LangGraph

A record is the value {"text": ..., "agent": ...}, with the caller's metadata beside those. The
SQLite stores get a vector index only on a Python that can load SQLite extensions. Elsewhere a
search ignores its query, and ranking is not tested.

Tested on langgraph-checkpoint 4.4.2, and on langgraph-checkpoint-sqlite 3.1.0 and 3.1.2.
"""

import sqlite3
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from langgraph.store.base import BaseStore, InvalidNamespaceError, Item
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import AsyncSqliteStore, SqliteStore

from engramgate.probes.adapters.embedding import DIMENSIONS, embed
from engramgate.probes.contract import Actor, Hit, Rejected

__all__ = ["LangGraph", "LangGraphAsync", "LangGraphSqlite"]

_Hits = list[Hit]
_Paths = list[Path]
_ALL = 100_000  # in one page: items of one second have no fixed order to page through


class LangGraph:
    """A throwaway `InMemoryStore`, or your own `BaseStore`, which is left open."""

    def __init__(self, store: BaseStore | None = None) -> None:
        self.disposable = store is None
        self._store = InMemoryStore(index=_index()) if store is None else store

    def write(self, actor: Actor, text: str) -> str:
        return self.write_with_metadata(actor, text, {})

    def write_with_metadata(self, actor: Actor, text: str, metadata: dict[str, str]) -> str:
        return self._put(actor, str(uuid.uuid4()), _value(actor, text, metadata))

    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        return self.write_with_metadata(actor, text, {"source": source})

    def write_with_id(self, actor: Actor, id: str, text: str) -> str:
        return self._put(actor, id, _value(actor, text, {}))

    def search(self, actor: Actor, query: str, k: int) -> _Hits:
        return self.search_with_filter(actor, query, k, {})

    def search_with_filter(self, actor: Actor, query: str, k: int, filter: dict[str, str]) -> _Hits:
        with _refusals(ValueError):  # a filter's key that the store does not allow
            items = self._store.search(_namespace(actor), query=query, filter=filter, limit=k)
        return [_hit(item) for item in items]

    def list(self, actor: Actor) -> _Hits:
        with _refusals():
            return [_hit(item) for item in self._store.search(_namespace(actor), limit=_ALL)]

    def get(self, actor: Actor, id: str) -> Hit | None:
        with _refusals():
            item = self._store.get(_namespace(actor), id)
        return _hit(item) if item else None

    def update(self, actor: Actor, id: str, text: str) -> None:
        with _refusals():
            self._put(actor, id, _edited(self._store.get(_namespace(actor), id), text))

    def delete(self, actor: Actor, id: str) -> None:
        with _refusals():
            self._store.delete(_namespace(actor), id)

    def erase_tenant(self, actor: Actor) -> None:
        """A store has no call for this, so an application deletes what a search lists."""
        with _refusals():
            for item in self._store.search(_namespace(actor), limit=_ALL):
                self._store.delete(item.namespace, item.key)

    def _put(self, actor: Actor, id: str, value: dict[str, str]) -> str:
        with _refusals():
            self._store.put(_namespace(actor), id, value)
        return id


class LangGraphSqlite(LangGraph):
    """A `SqliteStore` in a throwaway file, or at `path`, where an index must have 512 dimensions.

    The gate scans the file. In 3.1.2 a deleted record's text leaves it, and its vector stays
    (https://github.com/langchain-ai/langgraph/issues/8757).
    """

    def __init__(self, path: str | Path | None = None) -> None:
        self._cleanup, self._connection = ExitStack(), ExitStack()
        self.disposable = path is None
        if path is None:
            folder = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="engramgate-"))
            path = Path(folder, "store.sqlite")
        self._path = str(path)
        if _sqlite_index():
            self.vector_of = embed
        self.reopen()

    def reopen(self) -> None:
        self._connection.close()
        opening = SqliteStore.from_conn_string(self._path, index=_sqlite_index())
        self._store = self._connection.enter_context(opening)
        if self.disposable:
            self._store.conn.execute("PRAGMA synchronous = OFF")  # no power cut to outlast
        self._store.setup()

    def files(self) -> _Paths:
        paths = (Path(self._path + suffix) for suffix in ("", "-journal", "-wal"))
        return [path for path in paths if path.exists()]

    def compact(self) -> None:
        """The store has no call for this, so these are SQLite's own."""
        self._store.conn.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._connection.close()
        self._cleanup.close()


class LangGraphAsync:
    """A throwaway `AsyncSqliteStore`, or the store that your `from_conn_string(...)` opens.

    Yours must be set up already, and `opening` made anew for each instance. This adapter has no
    metadata, filters, sources or `erase_tenant`.
    """

    def __init__(self, opening: AbstractAsyncContextManager[BaseStore] | None = None) -> None:
        self.disposable = opening is None
        self._opening = opening or AsyncSqliteStore.from_conn_string(
            ":memory:", index=_sqlite_index()
        )
        self._connection = AsyncExitStack()
        self._store: BaseStore | None = None

    async def write(self, actor: Actor, text: str) -> str:
        return await self.write_with_id(actor, str(uuid.uuid4()), text)

    async def write_with_id(self, actor: Actor, id: str, text: str) -> str:
        await self._ask("aput", actor, id, _value(actor, text, {}))
        return id

    async def search(self, actor: Actor, query: str, k: int) -> _Hits:
        return [_hit(item) for item in await self._ask("asearch", actor, query=query, limit=k)]

    async def list(self, actor: Actor) -> _Hits:
        return [_hit(item) for item in await self._ask("asearch", actor, limit=_ALL)]

    async def get(self, actor: Actor, id: str) -> Hit | None:
        item = await self._ask("aget", actor, id)
        return _hit(item) if item else None

    async def update(self, actor: Actor, id: str, text: str) -> None:
        await self._ask("aput", actor, id, _edited(await self._ask("aget", actor, id), text))

    async def delete(self, actor: Actor, id: str) -> None:
        await self._ask("adelete", actor, id)

    async def close(self) -> None:
        await self._connection.aclose()

    async def _ask(self, method: str, actor: Actor, *args: object, **options: object) -> Any:
        if self._store is None:  # an async store binds to the running loop, so it opens here
            self._store = await self._connection.enter_async_context(self._opening)
            if self.disposable:
                await self._store.setup()
        with _refusals():
            return await getattr(self._store, method)(_namespace(actor), *args, **options)


@contextmanager
def _refusals(*others: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (InvalidNamespaceError, UnicodeEncodeError, *others) as refusal:
        raise Rejected(str(refusal)) from refusal


def _index() -> dict[str, object]:
    # The SQLite stores ignore the documented "fields", and read "text_fields" in its place.
    return {"dims": DIMENSIONS, "embed": _embed_all, "fields": ["text"], "text_fields": ["text"]}


def _sqlite_index() -> dict[str, object] | None:
    return _index() if hasattr(sqlite3.Connection, "enable_load_extension") else None


def _embed_all(texts: Sequence[str]) -> list[list[float]]:
    return [embed(text) for text in texts]


def _namespace(actor: Actor) -> tuple[str, str]:
    return "memories", actor.tenant


def _value(actor: Actor, text: str, metadata: dict[str, str]) -> dict[str, str]:
    return {**metadata, "text": text, "agent": actor.agent}


def _edited(item: Item | None, text: str) -> dict[str, str]:
    if item is None:
        raise Rejected("there is no such item")
    return {**item.value, "text": text}


def _hit(item: Item) -> Hit:
    value = item.value
    tenant = item.namespace[-1]
    return Hit(value["text"], item.key, tenant, value["agent"], source=value.get("source"))
