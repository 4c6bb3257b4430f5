"""`make bench-scale`: ten times the engrams and the tenants, beside the store of `make bench`.

It takes about three minutes. The two stores are searched in turns. A write, a checkpoint and an
inclusion proof are also timed in three logs of different lengths, each as the median of 200 calls.
A proof reads a logarithmic number of rows, but its time grows faster than that and is unsteady.
"""

import math
import multiprocessing
import os
import re
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from random import Random

from recording import record
from timing import in_turns, latency, timed
from workload import fill, make_workload, recall, searcher, texts_of

from engramgate.substrate import Substrate
from engramgate.substrate.log import merkle

SIZES = {"small": (50_000, 100), "large": (500_000, 1000)}
# The smallest log of one store, and the largest of each.
LOGS = {"short": ("small", 99), "middling": ("small", 0), "long": ("large", 0)}


def peak_memory(folder, keys, work):
    """In a process of its own, which holds no vectors but the store's. Every tenant searches."""
    with Substrate(folder, embedder=work) as store:
        search = searcher(store, keys, work)
        for query in range(len(work.queries)):
            search(query)
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def log_costs(stores, keys):
    texts, rng = texts_of(range(3000), seed=1), Random(0)
    sides, entries = {}, {}
    for name, (size, tenant) in LOGS.items():
        store = stores[size]
        agent = store.agent(f"tenant {tenant}", "principal", keys[size][tenant])

        def proof(_, store=store, agent=agent):
            with store._db.transaction(write=False):
                log = store._log(agent.tenant)
                return merkle.inclusion_proof(rng.randrange(log.size), log.size, log.node)

        sides["proof", name] = proof
        sides["checkpoint", name] = lambda _, s=store, a=agent: s.checkpoint(a.tenant)
        sides["write", name] = lambda _, a=agent: a.write(texts.pop())
    runs = in_turns(sides, 200)
    figures = {}
    for name in LOGS:
        entries[name] = runs["write", name][100][1].seq  # halfway through
        costs = {f"{c}_ms": latency(runs[c, name])["p50_ms"] for c, log in sides if log == name}
        figures[name] = {"entries": entries[name], **costs}
    growth = {key: figures["long"][key] / figures["short"][key] for key in figures["long"]}
    logarithm = math.log(entries["long"]) / math.log(entries["short"])
    return figures | {"long_over_short": growth | {"logarithm": logarithm}}


def measure(folder):
    works = {name: make_workload(*size) for name, size in SIZES.items()}
    keys, filling = {}, {}
    for name, work in works.items():
        with Substrate(folder / name, embedder=work) as store:
            filling[name], agents = timed(fill, store, work)
        keys[name] = [agent.key for agent in agents]
    large = works["large"]
    queries_only = replace(large, vectors=large.vectors[:0].copy())
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        peak = pool.apply(peak_memory, (folder / "large", keys["large"], queries_only))
    with ExitStack() as stack:
        stores = {n: stack.enter_context(Substrate(folder / n, embedder=works[n])) for n in works}
        sides = {name: searcher(stores[name], keys[name], works[name]) for name in works}
        sides["large_largest_tenant"] = lambda query: sides["large"](query, 0)
        os.sync()
        runs = in_turns(sides, len(large.queries))
        logs = log_costs(stores, keys)
    search = {name: latency(run) for name, run in runs.items()}
    return {
        "search": {
            "large_over_small": search["large"]["p50_ms"] / search["small"]["p50_ms"],
            "recall": recall(runs["large"], large),
            **search,
        },
        "logs": logs,
        "memory": {"peak_mb": peak, "allowed_mb": 2 * large.vectors.nbytes / 1e6 + 500},
        "filled_per_second": {name: 1000 * SIZES[name][0] / ms for name, ms in filling.items()},
        "disk_mb": sum(file.stat().st_size for file in (folder / "large").iterdir()) / 1e6,
    }


if __name__ == "__main__":
    record("bench-scale.json", measure)
