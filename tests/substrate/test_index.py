"""The index against a plain scan, and after what can happen to a cache."""

import gc
import random
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from engramgate.substrate import HashingEmbedder, Substrate
from engramgate.substrate.embedders import unit_vectors


def in_chroma(folder):
    import chromadb

    with chromadb.PersistentClient(
        next(folder.glob("index/chroma-*")), chromadb.Settings(anonymized_telemetry=False)
    ) as client:
        return [each.get(include=["documents", "metadatas"]) for each in client.list_collections()]


@pytest.mark.parametrize("exact_limit", [None, 0, 5])
def test_a_search_is_the_true_top_k_through_any_changes(tmp_path, exact_limit, database):
    rng, embedder = random.Random(1), HashingEmbedder(64)

    def words():
        return " ".join(f"w{rng.randrange(60)}" for _ in range(6))

    with Substrate(tmp_path, embedder=embedder, exact_limit=exact_limit) as store:
        tenants = [store.create_tenant(name) for name in "abc"]
        held, opted = {}, set()
        for _ in range(250):
            agent, roll = rng.choice(tenants), rng.random()
            visibility = rng.choice(["private", "tenant-shared", "network-public", "world-public"])
            own = [id for id in held if held[id][0] is agent]
            if roll < 0.6 or not own:
                text = f"{words()} n{rng.random()}"
                held[agent.write(text, visibility=visibility).id] = [agent, visibility, text]
            elif roll < 0.8:
                agent.reclassify(id := rng.choice(own), visibility)
                held[id][1] = visibility
            elif roll < 0.9:
                agent.erase(id := rng.choice(own))
                del held[id]
            else:
                (agent.opt_out if agent in opted else agent.opt_in)()
                opted ^= {agent}
            reader, query, k = rng.choice(tenants), words(), rng.choice([1, 5, 200])
            seen = {
                id: text
                for id, (owner, cls, text) in held.items()
                if owner is reader
                or cls == "world-public"
                or (cls == "network-public" and owner in opted)
            }
            vectors = unit_vectors(embedder, [query, *seen.values()])
            hits = reader.search(query, k)
            assert len({hit.id for hit in hits} & seen.keys()) == len(hits)
            best = np.sort(vectors[1:] @ vectors[0])[::-1][:k]
            assert [hit.score for hit in hits] == pytest.approx(best, abs=1e-5)
    if exact_limit is None or database == "postgres":
        assert not (tmp_path / "index").exists()
    else:
        collections = in_chroma(tmp_path)
        assert len(collections) > 3
        assert not any(any(c["documents"]) or any(c["metadatas"]) for c in collections)


@pytest.mark.parametrize("copies", [5, 30])
def test_a_tie_in_chroma_goes_to_the_older_engram(tmp_path, copies):
    with Substrate(tmp_path, embedder=HashingEmbedder(64), exact_limit=0) as store:
        agent = store.create_tenant("a")
        agent.write_many([f"note {n}" for n in range(20)])
        same = [each.id for each in agent.write_many(["login fails"] * copies)]
        assert [hit.id for hit in agent.search("login fails", 3)] == same[:3]


def delete(index, stale):
    shutil.rmtree(index)


def restore(index, stale):
    shutil.rmtree(index)
    shutil.copytree(stale, index)


def garble(index, stale):
    next(index.rglob("chroma.sqlite3")).write_bytes(b"not a database" * 1000)


def scramble(index, stale):
    for path in index.rglob("*.bin"):
        path.write_bytes(random.Random(0).randbytes(path.stat().st_size))


def one_vector(index, stale):
    """Chroma loads this without complaint."""
    for path in index.rglob("data_level0.bin"):
        with path.open("r+b") as file:
            file.seek(400)
            file.write(b"\x3f" * 400)


def nothing(index, stale):
    pass


@pytest.mark.parametrize("damage", [delete, restore, garble, scramble, one_vector, nothing])
@pytest.mark.once
def test_a_damaged_index_is_rebuilt(tmp_path, damage):
    folder = tmp_path / "store"
    with Substrate(folder, embedder=HashingEmbedder(), exact_limit=0) as store:
        agent = store.create_tenant("acme")
        old = agent.write("old note", visibility="world-public").id
        assert store.search_world("note")
    shutil.copytree(folder / "index", tmp_path / "stale")
    with Substrate(folder, exact_limit=0) as store:
        agent = store.agent("acme", "principal", agent.key)
        agent.reclassify(old, "private")
        agent.write("new note", visibility="world-public")
        assert store.search_world("note")
    damage(folder / "index", tmp_path / "stale")
    before = set(folder.glob("index/chroma-*"))
    with Substrate(folder, exact_limit=0) as store:
        assert [hit.text for hit in store.search_world("old note", 1)] == ["new note"]
    assert (set(folder.glob("index/chroma-*")) == before) == (damage in (restore, nothing))


@pytest.mark.long
@pytest.mark.once
def test_many_collections_under_a_low_file_limit(tmp_path):
    script = Path(__file__).with_name("many_collections.py")
    subprocess.run([sys.executable, script, tmp_path, "1000"], check=True)


class Table:
    name = "table"

    def __init__(self, vectors):
        self.vectors, self.dimensions = vectors, vectors.shape[1]

    def embed(self, texts):
        return self.vectors[[int(text) for text in texts]]


@pytest.mark.parametrize("dimensions", [3, 50, 384])
def test_the_scan_of_8_bit_codes_loses_none_of_the_best(tmp_path, dimensions):
    """In tight clusters, where codes alone would rank wrongly."""
    rng = np.random.default_rng(dimensions)
    centres = rng.standard_normal((30, dimensions))
    table = Table(centres[rng.integers(30, size=1600)] + rng.normal(0, 0.02, (1600, dimensions)))
    vectors = unit_vectors(table, range(1600))
    with Substrate(tmp_path, embedder=table) as store:
        agent = store.create_tenant("acme")
        ids = [each.id for each in agent.write_many(map(str, range(1500)))]
        for start in (0, 200):
            agent.erase(*(ids[:start] or ids[-1:]))
            for query in range(1500, 1600):
                best = np.sort(vectors[start:1499] @ vectors[query])[::-1][:10]
                scores = [hit.score for hit in agent.search(str(query))]
                assert scores == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("exact_limit", [None, 0])
def test_searches_do_not_use_up_references_to_none(tmp_path, exact_limit):
    """Python 3.11 aborts once native code has dropped them all."""
    with Substrate(tmp_path, embedder=HashingEmbedder(), exact_limit=exact_limit) as store:
        agent = store.create_tenant("acme")
        agent.write_many([f"note {n}" for n in range(1200)])
        counts = []
        for _ in range(2):
            for n in range(100):
                agent.search(f"note {n}")
            gc.collect()
            counts.append(sys.getrefcount(None))
    assert counts[1] > counts[0] - 50


@pytest.mark.once
def test_a_closed_index_holds_no_stray_memory_and_is_used_again(tmp_path):
    with Substrate(tmp_path, exact_limit=0) as store:
        acme = store.create_tenant("acme")
        acme.write_many([f"note {n}" for n in range(3)])
        found = [hit.id for hit in acme.search("note 1", 3)]
        (lengths,) = tmp_path.rglob("length.bin")
        vectors = lengths.with_name("data_level0.bin")
        for path in (lengths, vectors):
            with path.open("r+b") as file:
                file.seek(-5, 2)
                file.write(b"zebra")
    assert not any(lengths.read_bytes())
    assert b"zebra" not in vectors.read_bytes()
    with Substrate(tmp_path, exact_limit=0) as store:
        acme = store.agent("acme", "principal", acme.key)
        assert [hit.id for hit in acme.search("note 1", 3)] == found
    assert vectors.exists()
