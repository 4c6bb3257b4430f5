import tracemalloc

import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, Substrate

MB = 2**20


def opened(tmp_path, **options):
    return Substrate(tmp_path, embedder=HashingEmbedder(2048), shared=True, **options)


def test_memory_stays_within_the_limit_however_many_tenants_search(tmp_path):
    with opened(tmp_path, cache_mb=1) as store:
        agents = [store.create_tenant(f"t{n}") for n in range(12)]
        for agent in agents:
            agent.write_many([f"{agent.tenant} note{n}" for n in range(40)])  # 0.4 MB
        tracemalloc.start()
        try:
            for agent in agents * 2:
                assert agent.search("note7", 1)[0].text == f"{agent.tenant} note7"
            kept, _ = tracemalloc.get_traced_memory()
        finally:
            tracemalloc.stop()
    assert 0.5 * MB < kept < 1.5 * MB


def test_an_audience_beyond_it_is_searched_all_the_same(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("engramgate.substrate.index.exact._MOVES_A_PAGE", 25)
    with opened(tmp_path, cache_mb=1) as small, opened(tmp_path) as large:
        acme = small.create_tenant("acme")
        written = acme.write_many([f"note{n} word{n % 7}" for n in range(120)])
        acme.erase(written[3].id)
        twin = large.agent("acme", "principal", acme.key)
        for query in ("word3", "note119", "note3"):
            assert acme.search(query, 30) == twin.search(query, 30)
        assert small._parts.cache.size < MB / 2 < large._parts.cache.size
    assert caplog.text.count("too large for the cache") == 1


@pytest.mark.once
@pytest.mark.parametrize("wrong", [0, -1, 1.5, "64", None, True])
def test_a_wrong_limit_is_refused(tmp_path, wrong):
    with pytest.raises(InputError, match="cache_mb"):
        opened(tmp_path, cache_mb=wrong)
