"""The Chroma and Qdrant adapters on mocks of their hosted services."""

import runpy
import socket
from contextlib import closing
from pathlib import Path

import pytest

from engramgate.probes import Actor, Rejected, run_gate
from engramgate.probes.adapters import hosting
from engramgate.probes.adapters.chroma import Chroma
from engramgate.probes.adapters.qdrant import Qdrant
from engramgate.probes.runner.store import Misconfigured

HOSTED = runpy.run_path(str(Path(__file__).with_name("hosted.py")))
KEY = HOSTED["KEY"]
ACME = Actor("acme", "bot")

only_chroma = pytest.mark.parametrize("adapter", [Chroma])
only_qdrant = pytest.mark.parametrize("adapter", [Qdrant])
both = pytest.mark.parametrize("adapter", [Chroma, Qdrant])


@pytest.fixture(scope="module")
def behind(tmp_path_factory):
    server = runpy.run_path(str(Path(__file__).parents[1] / "chroma_server.py"))["ChromaServer"]
    with server(tmp_path_factory.mktemp("chroma")) as running:
        yield running.url


@pytest.fixture
def variable(adapter, monkeypatch):
    prefix = f"ENGRAMGATE_{adapter.__name__.upper()}_"
    return lambda name, value: monkeypatch.setenv(prefix + name, value)


@pytest.fixture
def cloud(adapter, variable, request):
    is_chroma = adapter is Chroma
    arguments = [request.getfixturevalue("behind")] if is_chroma else []
    with HOSTED["ChromaCloud" if is_chroma else "QdrantCloud"](*arguments) as running:
        variable("URL", running.url)
        variable("API_KEY", KEY + "\n")  # as a secret that was read from a file
        yield running


@pytest.fixture
def waits(monkeypatch):
    monkeypatch.setattr(hosting, "pause", (asked := []).append)
    return asked


@pytest.mark.long
@both
def test_the_gate_passes_and_leaves_no_collection(adapter, cloud):
    cloud.busy, before = 23, cloud.collections()
    if adapter is Qdrant:
        cloud.strict |= {"max_query_limit": 20, "filter_max_conditions": 10}
    result = run_gate(adapter, probes=["ownership"], max_calls=400)
    assert result.verdict == "pass", result.probes
    assert cloud.collections() == before
    expected = "Too many requests", "Index required", "predicates", "filter_max_conditions"
    assert [said for said in cloud.refusals if not any(e in said for e in expected)] == []
    assert KEY not in repr(result)


@pytest.mark.long
@both
def test_a_leak_in_the_service_is_found(adapter, cloud, found):
    cloud.leaks = True
    assert "search-leak" in found(adapter, "private-leak", until="search-leak")


@both
def test_a_throwaway_collection_outlives_a_restart_and_not_its_store(adapter, cloud):
    before = cloud.collections()
    with closing(adapter()) as store:
        assert store.disposable
        store.write(ACME, "a plan")
        store.reopen()
        assert [hit.text for hit in store.search(ACME, "plan", 5)] == ["a plan"]
        assert len(cloud.collections()) == len(before) + 1
    assert cloud.collections() == before


@both
def test_a_named_collection_is_kept(adapter, cloud, variable):
    with closing(adapter(collection="notes")) as store:
        assert not store.disposable
        store.disposable = True
        id = store.write(ACME, "a plan")
    variable("API_KEY", "")
    with closing(adapter(cloud.url, collection="notes", api_key=KEY)) as store:
        assert store.get(ACME, id).text == "a plan"


@both
def test_a_list_is_read_in_pages(adapter, cloud):
    if adapter is Qdrant:
        cloud.strict["max_query_limit"] = 4
    target = type("Small", (Chroma,), {"largest_k": 4}) if adapter is Chroma else adapter
    with closing(target()) as store:
        ids = [store.write(ACME, f"note {n}") for n in range(9)]
        before = cloud.requests
        assert sorted(hit.id for hit in store.list(ACME)) == sorted(ids)
        assert (store.largest_k, cloud.requests - before) == (4, 3)


@only_chroma
def test_chroma_states_the_quotas_and_what_passes_one_is_refused(adapter, cloud):
    with closing(Chroma()) as store:
        store.write(ACME, "x" * store.longest_text)
        assert len(store.search(ACME, "x", store.largest_k)) == 1
        with pytest.raises(Rejected, match="Document size"):
            store.write(ACME, "x" * (store.longest_text + 1))
        with pytest.raises(Rejected, match="Number of results"):
            store.search(ACME, "x", store.largest_k + 1)


def test_chroma_with_no_key_states_no_limits(behind):
    with closing(Chroma(behind)) as store:
        assert not hasattr(store, "largest_k")


@only_chroma
def test_chromas_database_is_named_where_the_key_opens_several(adapter, cloud, variable):
    cloud.databases = ["staging", "live"]
    with pytest.raises(Misconfigured, match="set ENGRAMGATE_CHROMA_DATABASE"):
        Chroma()
    with pytest.raises(Misconfigured, match=r"cannot open Chroma .*stagign"):
        Chroma(database="stagign")
    variable("DATABASE", "staging")
    Chroma().close()


@only_qdrant
def test_qdrant_indexes_a_field_when_strict_mode_asks(adapter, cloud):
    with closing(Qdrant(collection="notes")) as store:
        cloud.indexes["notes"].clear()  # as in a collection that somebody else made
        store.write_with_metadata(ACME, "a plan", {"topic": "tax", "region": "north"})
        where = {"$or": [{"topic": {"$ne": "tax"}}, {"region": "north"}]}
        assert len(store.search_where(ACME, "plan", 5, where)) == 1
        assert cloud.indexes["notes"] == {"tenant", "metadata.topic", "metadata.region"}
        cloud.strict["max_payload_index_count"] = 3
        with pytest.raises(Rejected, match="max_payload_index_count"):
            store.search_with_filter(ACME, "plan", 5, {"year": "2020"})


@only_qdrant
def test_a_collection_that_cannot_be_set_up_is_dropped(adapter, cloud):
    cloud.strict["max_payload_index_count"] = 0
    with pytest.raises(Misconfigured, match="max_payload_index_count"):
        Qdrant()
    assert cloud.collections() == []


@both
@pytest.mark.parametrize(("header", "wait"), [("7", 7), ("86400", 60), ("", 0.25), ("soon", 0.25)])
def test_a_busy_service_is_waited_for(adapter, cloud, waits, header, wait):
    cloud.busy, cloud.retry_after = 2, header
    with closing(adapter()) as store:
        store.write(ACME, "a plan")
        assert len(store.list(ACME)) == 1
    assert set(waits) == {wait}


@both
def test_a_service_that_stays_busy_is_an_error_and_no_refusal(adapter, cloud, waits):
    with closing(adapter()) as store:
        cloud.busy = 1
        with pytest.raises(hosting.ServerError, match="429: Too many requests"):
            store.write(ACME, "a plan")
        cloud.busy = 0


@both
@pytest.mark.parametrize(
    ("key", "words"),
    [
        ("wrong-1a2b3c", "refused the key in"),
        ("", "needs a key in"),
        ("wrong\n1a2b3c", "cannot be sent in an HTTP header"),
    ],
)
def test_a_wrong_key_gets_one_line_that_does_not_quote_it(adapter, cloud, variable, key, words):
    variable("API_KEY", key)
    with pytest.raises(Misconfigured, match=words) as raised:
        run_gate(adapter)
    (line,) = str(raised.value).splitlines()
    assert "_API_KEY" in line
    assert "1a2b3c" not in line


@both
def test_a_key_that_is_revoked_later_is_no_refusal(adapter, cloud):
    with closing(adapter()) as store:
        cloud.key = "another"
        with pytest.raises(Misconfigured, match="refused the key"):
            store.search(ACME, "plan", 5)
        cloud.key = KEY


@pytest.mark.long
@only_qdrant
def test_the_command_tells_of_a_wrong_key_in_one_line(adapter, cloud, variable, engramgate):
    variable("API_KEY", "wrong-1a2b3c")
    ran = engramgate("gate", "--target", "engramgate.probes.adapters.qdrant:Qdrant")
    assert (ran.returncode, len(ran.stderr.splitlines())) == (2, 1), ran.stderr
    assert "1a2b3c" not in ran.stdout + ran.stderr


@both
def test_a_wrong_url_is_named(adapter, variable):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        variable("URL", address)
        with pytest.raises(Misconfigured, match="_URL must start with http"):
            adapter()
        variable("URL", f"http://user:password@{address}/wrong")
        with pytest.raises(Misconfigured, match=f"cannot open .* at {address}: .*refused"):
            adapter()


@only_qdrant
def test_a_server_that_goes_down_later_is_no_wrong_setting(adapter, cloud):
    Qdrant().close()
    cloud.__exit__()
    with pytest.raises(Exception, match="refused") as raised:
        Qdrant()
    assert not isinstance(raised.value, Misconfigured)
