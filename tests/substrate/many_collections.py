"""Searches FOLDER's TENANTS, each large enough for Chroma, with 256 files open at a time."""

import resource
import sys

from engramgate.substrate import HashingEmbedder, Substrate

resource.setrlimit(resource.RLIMIT_NOFILE, (256, 256))
folder, tenants = sys.argv[1], int(sys.argv[2])
with Substrate(folder, embedder=HashingEmbedder(32), exact_limit=1) as store:
    held = {store.create_tenant(f"t{n}"): set() for n in range(tenants)}
    index = store._desk.parts.index
    index._chroma.discard = None  # a rebuild would hide a loss
    for count in (3, 0, 7):
        for agent, ids in held.items():
            ids.update(each.id for each in agent.write_many([f"note {n}" for n in range(count)]))
            assert {hit.id for hit in agent.search("note")} == ids
    scanned = [key for key in index._cache._kept if isinstance(key, int)]
    assert tenants - len(scanned) == len(index._chroma._mirrors) == 16
