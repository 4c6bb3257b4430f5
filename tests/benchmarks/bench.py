"""`make bench`: every side in one run. docs/reference/evidence.md has the figures.

It takes about twenty minutes, installs mem0 and PostgreSQL under build/, and writes
build/bench.json. With ARGS=--brief it takes two minutes, for pgvector, writes and the noisy
neighbour alone. Each module that it runs gives its own method.
"""

import sys

import federation
import neighbours
import postgres
import search
import waking
import writing
from recording import record
from timing import in_turns, latency
from workload import make_workload, texts_of

from engramgate import EngramgateError
from engramgate.probes import run_gate
from engramgate.probes.faults.full_store import FullStore
from engramgate.substrate import HashingEmbedder, MiniLMEmbedder

ENGRAMS, TENANTS = 50_000, 100


def gate():
    figures = {}
    for name, target in (("reference", None), ("store_in_memory", FullStore)):
        result = run_gate(target)
        examples = sum(probe.examples for probe in result.probes)
        figures[name] = {
            "verdict": result.verdict,
            "examples": examples,
            "seconds": result.seconds,
            "examples_per_second": examples / result.seconds,
        }
    return figures


def embedding():
    """One query of eight words."""
    queries = [" ".join(text.split()[2:10]) for text in texts_of(range(200))]
    embedders = {"hashing": HashingEmbedder(), "minilm": MiniLMEmbedder()}
    figures = {}
    for name, embedder in embedders.items():
        try:
            embedder.embed(["loads the model"])
        except EngramgateError as error:
            figures[name] = {"not_measured": str(error)}
        else:
            side = {name: lambda n, embedder=embedder: embedder.embed([queries[n]])}
            figures[name] = latency(in_turns(side, len(queries))[name])
    return figures


def measure(folder):
    work = make_workload(ENGRAMS, TENANTS)
    print("Filling each side, then searching", file=sys.stderr)
    figures = dict(zip(("search", "open"), search.measure(folder, work), strict=True))
    rest = {
        "writes": lambda: writing.measure(folder, work),
        "neighbours": lambda: neighbours.measure(folder),
        "postgres": lambda: postgres.measure(folder, work),
        "federation": lambda: federation.measure(folder),
        "waking": lambda: waking.measure(folder),
        "gate": gate,
        "embedding": embedding,
    }
    for name, part in rest.items():
        print(f"Measuring {name}", file=sys.stderr)
        figures[name] = part()
    return {"workload": {"engrams": ENGRAMS, "tenants": TENANTS}, **figures}


def measure_briefly(folder):
    work = make_workload(ENGRAMS, TENANTS)
    return {
        "search": search.beside_pgvector(folder, work),
        "writes": writing.measure(folder, work),
        "neighbours": neighbours.measure(folder),
    }


if __name__ == "__main__" and sys.argv[1:] == ["--brief"]:
    record("bench-brief.json", measure_briefly, [])
elif __name__ == "__main__":
    record("bench.json", measure, ["mem0ai", "qdrant-client"])
