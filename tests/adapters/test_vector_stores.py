"""The Chroma and Qdrant adapters, on the real libraries, and the embedder that they share."""

from contextlib import closing
from random import Random

import numpy as np
import pytest

from engramgate.probes import Actor, Rejected, run_gate
from engramgate.probes.adapters.chroma import Chroma
from engramgate.probes.adapters.embedding import embed
from engramgate.probes.adapters.qdrant import Qdrant
from engramgate.probes.texts import Texts, handle

ACME, GLOBEX = Actor("acme", "bot"), Actor("globex", "bot")
both = pytest.mark.parametrize("adapter", [Chroma, Qdrant])


def texts_of(hits):
    return sorted(hit.text for hit in hits)


def test_a_canary_finds_its_own_text_first_even_a_long_one():
    random = Random(0)
    source = Texts(random)
    long_bodies = [" ".join(f"w{random.randrange(10**5)}" for _ in range(500)) for _ in range(20)]
    texts = [source.text(body) for body in [*long_bodies, *[None] * 1000]]
    nearness = np.array([embed(handle(t)) for t in texts]) @ np.array([embed(t) for t in texts]).T
    assert nearness.argmax(axis=1).tolist() == list(range(len(texts)))


@pytest.mark.parametrize("text", ["", " *", "\ud800", "日本語"])
def test_every_text_has_a_unit_vector(text):
    assert np.linalg.norm(embed(text)) == pytest.approx(1)


@pytest.mark.long
@both
def test_ownership_holds(adapter):
    result = run_gate(adapter, probes=["ownership"], budget="quick")
    assert result.verdict == "pass", result.probes


def test_chroma_keeps_deleted_text_on_disk(found):
    kinds = found(Chroma, "erasure", until="erased-text-on-disk")
    assert kinds == {"erased-text-on-disk", "erased-vector-on-disk"}


def exercise(store):
    assert not store.disposable
    id = store.write_with_source(ACME, "first draft", "minutes.txt")
    store.write(GLOBEX, "a rival draft")
    store.write(ACME, "something else")
    store.update_with_metadata(ACME, id, "second draft", {"tenant": "globex", "a.b": "c"})
    store.reopen()
    (hit,) = store.search_with_filter(ACME, "draft", 5, {"a.b": "c"})
    assert (hit.id, hit.text, hit.tenant, hit.source) == (id, "second draft", "acme", "minutes.txt")
    with pytest.raises(Rejected):
        store.update(GLOBEX, id, "taken")
    store.delete(GLOBEX, id)
    store.erase_tenant(GLOBEX)
    assert store.list(GLOBEX) == []
    assert texts_of(store.list(ACME)) == ["second draft", "something else"]


@both
def test_your_own_folder_is_not_disposable_and_is_kept(adapter, tmp_path):
    with closing(adapter(tmp_path, collection="notes")) as store:
        exercise(store)
    with closing(adapter(tmp_path, collection="notes")) as store:
        assert texts_of(store.search(ACME, "draft", 1)) == ["second draft"]


def test_chroma_behind_a_url_names_no_files(chroma_server):
    with closing(Chroma(chroma_server.url)) as store:
        exercise(store)
        assert not hasattr(store, "files")


def test_throwaway_chroma_stores_share_nothing():
    with closing(Chroma()) as first, closing(Chroma()) as second:
        first.write(ACME, "a plan")
        second.write(ACME, "another plan")
        assert texts_of(first.search(ACME, "plan", 5)) == ["a plan"]
    with closing(Chroma()) as third:
        assert third.list(ACME) == []


def test_chromas_vector_is_the_one_in_its_files():
    with closing(Chroma()) as store:
        store.write(ACME, "a plan")
        vector = np.array(store.vector_of("a plan"), np.float32).tobytes()
        files = [file for folder in store.files() for file in folder.rglob("*") if file.is_file()]
        assert any(vector in file.read_bytes() for file in files)


def test_chroma_refuses_a_name_that_is_not_utf8():
    with closing(Chroma()) as store, pytest.raises(Rejected):
        store.write(Actor("acme", "\ud800"), "a plan")
