"""What one tenant's work costs another. Each figure is a ratio of two times in one run.

Usage: python tests/benchmarks/neighbours.py   (`make bench` runs it too)
"""

import json
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from timing import timed
from workload import texts_of

from engramgate.substrate import HashingEmbedder, Substrate

BATCH, ROUNDS = 10_000, 5


def measure(folder):
    parts = (search_beside_a_batch, write_after_an_erasure, long_write, lineage, grant)
    figures = {}
    for part in parts:
        with Substrate(folder / part.__name__, embedder=HashingEmbedder()) as store:
            owner, other = store.create_tenant("owner"), store.create_tenant("other")
            owner.opt_in()
            ratios = sorted(part(owner, other))
        figures[part.__name__] = {
            "least": ratios[0],
            "median": np.median(ratios),
            "most": ratios[-1],
        }
    return figures


def ms(function, *args):
    return timed(function, *args)[0]


def search_beside_a_batch(owner, other):
    """The longest search of one tenant, over the time of another's `write_many`."""
    other.write_many(texts_of(range(100)))
    with ThreadPoolExecutor(1) as pool:
        for seed in range(ROUNDS):
            batch, waits = pool.submit(ms, owner.write_many, texts_of(range(BATCH), seed)), []
            while not batch.done():
                waits.append(ms(other.search, "engram"))
                time.sleep(0.005)
            yield max(waits) / batch.result()


def write_after_an_erasure(owner, other):
    """A write after a neighbour's erasure, over one before. The writer was served 3,000 texts."""
    for receipt in owner.write_many(texts_of(range(3000)), visibility="network-public"):
        other.get(receipt.id)
    fresh = iter(texts_of(range(100), seed=1))
    other.write(next(fresh))
    for _ in range(ROUNDS):
        doomed, before = owner.write("doomed").id, ms(other.write, next(fresh))
        owner.erase(doomed)
        yield ms(other.write, next(fresh)) / before


def long_write(owner, other):
    """200,000 characters that share a phrase with 100 served texts, over the same without it."""
    phrase = "the parties agree that each of the following terms applies in full to this"
    served = [f"{phrase} {text[:90]}" for text in texts_of(range(100))]
    owner.write_many(served, visibility="network-public")
    other.search(phrase, 100)
    for seed in range(1, ROUNDS + 1):
        text = " ".join(texts_of(range(1100), seed))[:200_000]
        yield ms(other.write, phrase + text) / ms(other.write, text)


def lineage(owner, other):
    """The lineage of a chain of 2,000 after a `list()`, over that before."""
    parents = []
    for text in texts_of(range(2000)):
        parents = [owner.write(text, parents=parents).id]
    before = [ms(owner.lineage, *parents) for _ in range(ROUNDS)]
    owner.list()
    return [ms(owner.lineage, *parents) / each for each in before]


def grant(owner, other):
    """Adding 20 agents to a tenant of 3,000, over adding them to a small one."""

    def add(principal, first, count):
        return [principal.add_agent(f"agent {first + n}") for n in range(count)]

    add(owner, 1000, 3000)
    return [ms(add, owner, 20 * n, 20) / ms(add, other, 20 * n, 20) for n in range(ROUNDS)]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        print(json.dumps(measure(Path(home)), indent=2))
