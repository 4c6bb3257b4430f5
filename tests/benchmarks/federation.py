"""A search that also asks a peer on loopback, beside the same search without it.

Both stores hold the workload of search.py. A new hit costs most, as its proof is checked and
stored. It is also embedded once, which these times leave out.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from timing import in_turns, latency
from workload import K, fill, make_workload

from engramgate.substrate import Substrate

ENGRAMS, TENANTS, QUERIES = 50_000, 100, 1000
FIRST = 50  # searches after which most hits are still new to the reader's store


def serve(folder, home_url, home_key):
    """The peer, in its own process. It has the same workload, and shares all that is public."""
    work = make_workload(ENGRAMS, TENANTS, QUERIES)
    with Substrate(folder, embedder=work) as store:
        store.peers.add("home", home_url, home_key)
        for agent in fill(store, work):
            agent.federate("home")
        print(store.peers.serve().url, store.vkey, flush=True)
        sys.stdin.read()


def measure(folder):
    work = make_workload(ENGRAMS, TENANTS, QUERIES)
    with Substrate(folder / "home", embedder=work) as store:
        command = [sys.executable, __file__, folder / "peer", store.peers.serve().url, store.vkey]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as peer:
            agents = fill(store, work)
            store.peers.add("peer", *peer.stdout.readline().decode().split())
            for agent in agents:
                agent.search("query 0")
            agents[0].search("query 0", peers=True)

            def side(peers):
                def search(n):
                    hits = agents[work.readers[n]].search(f"query {n}", K, peers=peers)
                    assert not hits.partial and len(hits) == K

                return search

            sides = {"local": side(False), "federated": side(True)}
            first = in_turns(sides, FIRST)
            rest = in_turns({name: shifted(call) for name, call in sides.items()}, QUERIES - FIRST)
            again = in_turns(sides, QUERIES)
    return {
        "first_searches": ratio(first),
        "later_searches": ratio(rest),
        "hits_seen_before": ratio(again),
    }


def shifted(search):
    return lambda n: search(FIRST + n)


def ratio(runs):
    figures = {name: latency(run) for name, run in runs.items()}
    return figures | {"ratio": figures["federated"]["p50_ms"] / figures["local"]["p50_ms"]}


if __name__ == "__main__" and sys.argv[1:]:
    serve(*sys.argv[1:])
elif __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        print(measure(Path(scratch)))
