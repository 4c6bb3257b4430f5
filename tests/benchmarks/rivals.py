"""What a user would pick instead. Each side takes a query's number and gives the rows found.

mem0's keyword search is not installed. Qdrant advises against its in-process mode above 20,000
points.
"""

import uuid
from unittest.mock import patch

import chromadb
import numpy as np
import psycopg
from workload import DIMENSIONS, K, row_of, texts_of


def _batches(work, size=5000):
    return (
        np.arange(at, min(at + size, len(work.vectors))) for at in range(0, len(work.vectors), size)
    )


def open_chroma(folder):
    client = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False))
    settings = {"configuration": {"hnsw": {"space": "ip"}}, "embedding_function": None}
    return client, client.get_or_create_collection("all", **settings)


def chroma_sides(collection, work):
    """They are asked for ids alone, which is Chroma's fastest answer."""
    for rows in _batches(work):
        labels = [
            {
                "tenant": f"tenant {work.owners[row]}",
                "visibility": "network-public" if work.public[row] else "private",
                "opted_in": True,
            }
            for row in rows
        ]
        collection.add([str(row) for row in rows], work.vectors[rows], labels)

    def search(query, where=None):
        found = collection.query(
            work.queries[query], n_results=K, where=where, include=["distances"]
        )
        return [int(row) for row in found["ids"][0]]

    def filtered(query):
        """The visibility rule for a principal, as Chroma spells it."""
        own = {"tenant": f"tenant {work.readers[query]}"}
        network = {"$and": [{"visibility": "network-public"}, {"opted_in": True}]}
        return search(query, {"$or": [own, network, {"visibility": "world-public"}]})

    return {"filtered_chroma": filtered, "unfiltered_chroma": search}


_TABLE = """
    CREATE TABLE {0} (tenant int, public bool, text text, embedding vector({1}));
    CREATE INDEX ON {0} (tenant);
    CREATE INDEX ON {0} (public) WHERE public"""
_POLICY = """
    ALTER TABLE {0} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY seen ON {0}
        USING (public OR tenant = (SELECT current_setting('app.tenant')::int));
    ANALYZE {0}"""


def pgvector_sides(connection: psycopg.Connection, work):
    """Row-level security, over an exact scan of the visible rows and over an HNSW index."""
    connection.execute(_TABLE.format("exact", DIMENSIONS))
    with connection.cursor().copy("COPY exact FROM STDIN") as copy:
        for rows in _batches(work):
            for row, text in zip(rows, texts_of(rows), strict=True):
                labels = int(work.owners[row]), bool(work.public[row])
                copy.write_row((*labels, text, str(work.vectors[row].tolist())))
    connection.execute("CREATE TABLE hnsw AS SELECT * FROM exact")
    connection.execute("SET maintenance_work_mem = '1GB'")
    connection.execute("CREATE INDEX ON hnsw USING hnsw (embedding vector_ip_ops)")
    # Without this the policy is applied to the nearest 40 alone, and results come back short.
    connection.execute("SET hnsw.iterative_scan = relaxed_order")
    vectors = [str(vector.tolist()) for vector in work.queries]

    def side(table):
        connection.execute(_POLICY.format(table))
        nearest = f"SELECT text FROM {table} ORDER BY embedding <#> %s::vector LIMIT {K}"

        def search(query):
            with connection.pipeline():  # one transaction, and one round trip
                tenant = str(work.readers[query])
                connection.execute("SELECT set_config('app.tenant', %s, true)", (tenant,))
                found = connection.execute(nearest, (vectors[query],))
            return [row_of(text) for (text,) in found]

        return search

    return {f"pgvector_rls_{table}": side(table) for table in ("exact", "hnsw")}


def mem0_sides(dsn, work):
    """On its default store, Qdrant in this process, and on PostgreSQL with no vector index."""
    stores = {
        "qdrant": {"path": ":memory:"},
        "pgvector": {"connection_string": dsn, "hnsw": False},
    }
    return {f"mem0_on_{name}": _mem0(name, config, work) for name, config in stores.items()}


def _mem0(provider, config, work):
    """A search has one `user_id`, so what is public belongs to a user that is searched too."""
    from engramgate.probes.adapters import mem0 as adapter  # which turns its telemetry off

    class Embedder:
        def embed(self, text, memory_action=None):
            return work.embed([text])[0].tolist()

    store = {"provider": provider, "config": config | {"embedding_model_dims": DIMENSIONS}}
    with (
        patch.object(adapter.EmbedderFactory, "create", return_value=Embedder()),
        patch.object(adapter.LlmFactory, "create", return_value=None),
    ):
        memory = adapter.mem0.Memory.from_config(
            {"vector_store": store, "history_db_path": ":memory:"}
        )
    for rows in _batches(work):  # beneath `add`, which takes one text at a time
        users = ["public" if work.public[row] else f"tenant-{work.owners[row]}" for row in rows]
        payloads = [
            {"user_id": user, "data": text, "text_lemmatized": text}
            for user, text in zip(users, texts_of(rows), strict=True)
        ]
        ids = [str(uuid.UUID(int=int(row))) for row in rows]
        memory.vector_store.insert(work.vectors[rows].tolist(), payloads, ids)

    def search(query):
        found = [
            hit
            for user in (f"tenant-{work.readers[query]}", "public")
            for hit in memory.search(f"query {query}", filters={"user_id": user}, top_k=K)[
                "results"
            ]
        ]
        return [row_of(hit["memory"]) for hit in sorted(found, key=lambda hit: -hit["score"])[:K]]

    return search
