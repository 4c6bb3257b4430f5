import numpy as np
import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, StoreError, Substrate


@pytest.fixture
def reader(store, tmp_path):
    with Substrate(tmp_path / "store", read_only=True) as opened:
        yield opened


def test_a_reader_follows_the_writer_and_gives_the_same_evidence(store, reader, acme):
    assert reader.tenants() == ["acme"]
    before = reader.checkpoint("acme")
    acme.write("written while the reader is open")
    assert before != reader.checkpoint("acme") == store.checkpoint("acme")
    assert list(reader.export_log("acme")) == list(store.export_log("acme"))
    assert reader.vkey == store.vkey


def test_a_reader_takes_no_statement(store, reader, acme):
    before = store.checkpoint("acme")
    agent = reader.agent("acme", "ada", acme.key)
    for call in (
        lambda: reader.submit(acme.draft_write("text")),
        lambda: reader.search_world("text"),
        lambda: reader.create_tenant("globex"),
        lambda: agent.search("text"),
    ):
        with pytest.raises(StoreError, match="opened read-only"):
            call()
    assert store.checkpoint("acme") == before


@pytest.mark.once
def test_a_wrong_path_creates_nothing(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path / "missing", tmp_path, tmp_path / "file"):
        with pytest.raises(StoreError, match="is not a store"):
            Substrate(path, read_only=True)
    assert [each.name for each in tmp_path.iterdir()] == ["file"]


@pytest.mark.once
def test_a_closed_store_is_not_changed(tmp_path):
    home = tmp_path / "odd ?mode=rw#%41 name"
    with Substrate(home, embedder=HashingEmbedder()) as store:
        store.create_tenant("acme")
    database = home / "store.sqlite3"
    before = database.read_bytes()
    with Substrate(home, read_only=True) as reader:
        assert reader.tenants() == ["acme"]
    assert database.read_bytes() == before


def test_published_engrams_are_the_networks_in_order_of_publication(reader, acme, globex):
    late = acme.write("written first and promoted last").id
    early = acme.write("public from the start", visibility="network-public").id
    child = acme.write("an heir", parents=[late]).id
    acme.write("for the world", visibility="world-public", parents=[child, early])
    acme.write("for colleagues", visibility="tenant-shared")
    acme.erase(acme.write("erased", visibility="network-public").id)
    acme.reclassify(acme.write("demoted", visibility="network-public").id, "private")
    globex.write("not opted in", visibility="network-public")
    globex.write("not opted in either", visibility="world-public")
    acme.reclassify(late, "network-public")

    public = reader._published(10)
    texts = ["public from the start", "for the world", "written first and promoted last"]
    assert [hit.text for hit in public.hits] == texts
    embedded = HashingEmbedder().embed(texts)
    assert np.allclose(public.vectors, embedded / np.linalg.norm(embedded, axis=1, keepdims=True))
    assert public.roots[1] == public.roots[0] | public.roots[2] != public.roots[0]
    with pytest.raises(InputError, match="the limit is 2"):
        reader._published(2)
    acme.opt_out()
    assert reader._published(10).hits == []
