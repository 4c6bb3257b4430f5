"""The store on PostgreSQL: beside pgvector, in two processes, and beside a neighbour's batch.

Usage: python tests/benchmarks/postgres.py   (`make bench` runs it too)

The workload is that of search.py. The server is on loopback and on the same cores, with its default
settings and fsync on. No search waits for the batch's locks: the longest one meets a full garbage
collection in its own process, or loads the new public vectors into its cache.

From the cost of one call on two cores, one server ends about here. Nothing larger was run.

- One tenant's log is held for about 3 ms a call, plus four round trips: 300 calls a second.
- One process spends 2 ms a search, plus the embedder: 500 searches a second.
- Publishing is one commit at a time, of about 1 ms: 1,000 calls a second, for all tenants.
- A server with 32 cores at 60% takes 16,000 calls a second, from 32 processes.
- The disk usually ends first, as logs are never cut. 10 TB holds four billion searches: 15 months
  at 100 a second, or 46 days at 1,000.
"""

import json
import multiprocessing
import os
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import count
from pathlib import Path

import numpy as np
import psycopg
import rivals
from timing import in_turns, latency, timed
from workload import fill, make_workload, recall, searcher, texts_of

from engramgate.substrate import HashingEmbedder, Key, Substrate

sys.path.append(str(Path(__file__).parents[1]))
import postgres_server

BATCH, ROUNDS, TURN_S = 10_000, 5, 3


def measure(folder, work):
    with ExitStack() as stack:
        programs = postgres_server.find_programs()
        server = stack.enter_context(postgres_server.started(programs, durable=True))
        connection = stack.enter_context(psycopg.connect(server.dsn, autocommit=True))
        url, key = postgres_server.url_of(server.dsn), folder / "postgres.key"
        store = stack.enter_context(Substrate(url, operator_key=key, embedder=work))
        keys = [agent.key for agent in fill(store, work)]
        theirs = rivals.pgvector_sides(connection, work)["pgvector_rls_hnsw"]
        connection.execute("VACUUM ANALYZE")
        size = _size(connection)
        sides = {"engramgate": searcher(store, keys, work), "pgvector_rls_hnsw": theirs}
        theirs(0)
        os.sync()
        runs = in_turns(sides, len(work.queries))
        ours, rival = (latency(run) for run in runs.values())
        writer = store.agent("tenant 0", "principal", keys[0])
        texts = texts_of(range(1000), seed=1)
        return {
            "ratio_to_pgvector": ours["p50_ms"] / rival["p50_ms"],
            "recall": recall(runs["engramgate"], work),
            "sides": {"engramgate": ours, "pgvector_rls_hnsw": rival},
            "two_processes_over_one": _spread(two_processes(url, key, keys, work)),
            "bytes_an_engram": size / len(work.vectors),
            "a_search": cost(connection, sides["engramgate"]),
            "a_write": cost(connection, lambda n: writer.write(texts[n])),
            "wait_beside_a_batch": {
                f"{visibility}_in_another_{where}": _spread(beside(server, key, visibility, where))
                for visibility in ("private", "network-public")
                for where in ("thread", "process")
            },
        }


def _spread(ratios):
    ratios = sorted(ratios)
    return {"least": ratios[0], "median": np.median(ratios), "most": ratios[-1]}


def _size(connection):
    sql = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
             WHERE relnamespace = 'engramgate'::regnamespace AND relkind = 'r'"""
    return connection.execute(sql).fetchone()[0]


def cost(connection, call, calls=1000):
    """What one call takes. The server's processor time is that of the store's backends."""

    def on_server():
        sql = "SELECT pid FROM pg_stat_activity WHERE application_name = 'engramgate'"
        for (pid,) in connection.execute(sql):
            with suppress(OSError):  # a pool closes what it has not used for a while
                yield pid, int(Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1e6

    def used():
        wal = connection.execute("SELECT (pg_current_wal_lsn() - '0/0')::bigint").fetchone()[0]
        now = 1000 * time.perf_counter(), 1000 * time.process_time()
        return np.array([*now, wal, _size(connection)])

    backends, before = dict(on_server()), used()
    for n in range(calls):
        call(n)
    names = ("ms", "process_cpu_ms", "wal_bytes", "stored_bytes")
    figures = dict(zip(names, ((used() - before) / calls).tolist(), strict=True))
    server_ms = sum(ms - backends.get(pid, 0) for pid, ms in on_server())
    return figures | {"server_cpu_ms": server_ms / calls}


def _search_when_told(url, key, seeds, work, half, pipe):
    """As every other tenant: two processes that act as one agent would take turns."""
    with Substrate(url, operator_key=key, embedder=work) as store:
        search = searcher(store, [*map(Key, seeds)], work)
        queries = np.flatnonzero(work.readers % 2 == half).tolist()
        pipe.send("ready")
        while pipe.recv():
            end = time.monotonic() + TURN_S
            for done in count():
                if time.monotonic() > end:
                    break
                search(queries[done % len(queries)])
            pipe.send(done)


def two_processes(url, key, keys, work):
    """Searches a second by two processes at once, over the mean of each alone."""
    spawn, pipes = multiprocessing.get_context("spawn"), []
    for half in range(2):
        ours, theirs = spawn.Pipe()
        arguments = (url, key, [each._seed for each in keys], work, half, theirs)
        spawn.Process(target=_search_when_told, args=arguments).start()
        ours.recv()
        pipes.append(ours)

    def searches(*told):
        for pipe in told:
            pipe.send(True)
        return sum(pipe.recv() for pipe in told)

    searches(*pipes)
    for _ in range(ROUNDS):
        before, both, after = searches(pipes[0]), searches(*pipes), searches(pipes[1])
        yield 2 * both / (before + after)
    for pipe in pipes:
        pipe.send(False)


def _write_batch(url, key, seed, visibility, number):
    with Substrate(url, operator_key=key) as store:
        texts, owner = texts_of(range(BATCH), number), store.agent("owner", "principal", Key(seed))
        return timed(lambda: owner.write_many(texts, visibility=visibility))[0]


def beside(server, key, visibility, where):
    """The longest search of one tenant, over the time of another's `write_many`."""
    url = postgres_server.url_of(server.dsn, schema=postgres_server.new_schema(server.dsn))
    spawn = multiprocessing.get_context("spawn")
    pool = ThreadPoolExecutor(1) if where == "thread" else ProcessPoolExecutor(1, spawn)
    with pool, Substrate(url, operator_key=key, embedder=HashingEmbedder()) as store:
        owner, other = store.create_tenant("owner"), store.create_tenant("other")
        owner.opt_in()
        other.write_many(texts_of(range(100)))
        for number in range(ROUNDS):
            other.search("engram")
            batch = pool.submit(_write_batch, url, key, owner.key._seed, visibility, number)
            waits = []
            while not batch.done():
                waits.append(timed(other.search, "engram")[0])
                time.sleep(0.005)
            yield max(waits) / batch.result()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        print(json.dumps(measure(Path(home), make_workload(50_000, 100)), indent=2))
