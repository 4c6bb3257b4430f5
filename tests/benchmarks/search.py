"""A signed, logged search beside its rivals, on the same vectors and queries.

Each query has a reader drawn evenly from the tenants. Our side is the whole call: signing, search,
authorisation, and the log entry committed to disk. Embedding is left out, and no rival signs or
logs a read. Recall is against exact search over what the reader may see.

At this size the store scans every audience, so the side "engramgate" uses no Chroma index.
"""

import os
import shutil
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import psycopg
import rivals
from timing import in_turns, latency, timed
from workload import fill, recall, searcher

from engramgate.substrate import Substrate

sys.path.append(str(Path(__file__).parents[1]))
import postgres_server
from chroma_server import ChromaServer


def measure(folder, work):
    """The figures of searching, and of opening."""
    with Substrate(folder / "store", embedder=work) as store:
        keys = [agent.key for agent in fill(store, work)]
    with ExitStack() as stack:
        server = stack.enter_context(ChromaServer(folder / "server"))
        settings = {
            "engramgate": {},
            "engramgate_public_in_chroma": {"exact_limit": len(work.vectors) // 20},
            "engramgate_on_chroma_server": {"index_url": server.url},
        }
        sides = {}
        for name, options in settings.items():
            shutil.copytree(folder / "store", folder / name)
            store = stack.enter_context(Substrate(folder / name, embedder=work, **options))
            sides[name] = searcher(store, keys, work)
        sides["engramgate_largest_tenant"] = lambda query: sides["engramgate"](query, 0)
        client, collection = rivals.open_chroma(folder / "chroma")
        stack.callback(client.close)
        sides |= rivals.chroma_sides(collection, work)
        programs = postgres_server.find_programs()
        dsn = stack.enter_context(postgres_server.running(programs, durable=True))
        connection = stack.enter_context(psycopg.connect(dsn, autocommit=True))
        sides |= rivals.pgvector_sides(connection, work) | rivals.mem0_sides(dsn, work)
        for side in sides.values():
            side(0)
        # Or the work left over from filling would run during the timing.
        connection.execute("VACUUM ANALYZE exact, hnsw, mem0")
        os.sync()
        runs = in_turns(sides, len(work.queries), slow=["mem0_on_qdrant"])
    return _figures(runs, work), _opening(folder, keys, work)


def beside_pgvector(folder, work):
    """Against the fastest rival alone."""
    with ExitStack() as stack:
        store = stack.enter_context(Substrate(folder / "store", embedder=work))
        ours = searcher(store, [agent.key for agent in fill(store, work)], work)
        programs = postgres_server.find_programs()
        dsn = stack.enter_context(postgres_server.running(programs, durable=True))
        connection = stack.enter_context(psycopg.connect(dsn, autocommit=True))
        theirs = rivals.pgvector_sides(connection, work)["pgvector_rls_hnsw"]
        connection.execute("VACUUM ANALYZE exact, hnsw")
        theirs(0)
        os.sync()
        runs = in_turns({"engramgate": ours, "pgvector_rls_hnsw": theirs}, len(work.queries))
    sides = {name: latency(run) for name, run in runs.items()}
    speedup = sides["pgvector_rls_hnsw"]["p50_ms"] / sides["engramgate"]["p50_ms"]
    return {"speedup_over_pgvector": speedup, "sides": sides}


def _figures(runs, work):
    sides = {name: latency(run) for name, run in runs.items()}
    # The other two answer another question than the one that `truth` does.
    for name in runs.keys() - {"unfiltered_chroma", "engramgate_largest_tenant"}:
        sides[name]["recall"] = recall(runs[name], work)
    ours = sides["engramgate"]
    return {
        "speedup_over_pgvector": sides["pgvector_rls_hnsw"]["p50_ms"] / ours["p50_ms"],
        "speedup_over_filtered_chroma": sides["filtered_chroma"]["p50_ms"] / ours["p50_ms"],
        "ratio_to_unfiltered_chroma": ours["p50_ms"] / sides["unfiltered_chroma"]["p50_ms"],
        "recall": ours["recall"],
        "p50_ms": ours["p50_ms"],
        "p99_ms": ours["p99_ms"],
        "sides": sides,
    }


def _opening(folder, keys, work):
    """Medians of five, with the files in the system's cache and the libraries imported."""

    def ours():
        opening, store = timed(lambda: Substrate(folder / "store", embedder=work))
        with store:
            agent = store.agent("tenant 0", "principal", keys[0])
            return opening, timed(agent.search, "query 0")[0]

    def chroma():
        opening, (client, collection) = timed(rivals.open_chroma, folder / "chroma")
        with client:
            return opening, timed(collection.query, work.queries[0])[0]

    medians = np.median([(ours(), chroma()) for _ in range(5)], axis=0).tolist()
    return {
        name: {"open_ms": opening, "first_search_ms": first}
        for name, (opening, first) in zip(("engramgate", "chroma"), medians, strict=True)
    }
