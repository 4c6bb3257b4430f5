"""The index on a real Chroma server, which several processes share and which fails."""

import json
import random
import shutil
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import chromadb
import httpx
import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, StoreError, Substrate, verify_log
from engramgate.substrate.index import chroma_http

pytestmark = pytest.mark.long


def collections(server):
    settings = chromadb.Settings(anonymized_telemetry=False)
    return chromadb.HttpClient("127.0.0.1", server.port, settings=settings).list_collections()


def ids_on(server):
    return {id for each in collections(server) for id in each.get(include=[])["ids"]}


def texts(agent, k=100):
    """Fails if a scan stood in for the server, as that would hide a loss."""
    found = {hit.text for hit in agent.search("note", k)}
    assert not any(isinstance(key, int) for key in agent._signer.desk.parts.cache._kept)
    return found


def notes(*numbers):
    return [f"note {n}" for n in range(*numbers)]


def served(folder, url, **options):
    options = {"embedder": HashingEmbedder(64), "exact_limit": 0} | options
    return Substrate(folder / "store", index_url=url, **options)


@pytest.fixture
def store(tmp_path, chroma_server):
    with served(tmp_path, chroma_server.url) as opened:
        yield opened


def test_each_opener_sees_the_others_changes_and_the_server_holds_no_text(
    tmp_path, chroma_server, store, acme
):
    with served(tmp_path, chroma_server.url) as other:
        globex = other.create_tenant("globex")
        ids = [each.id for each in acme.write_many(notes(3), visibility="network-public")]
        assert texts(globex) == set(notes(3))
        acme.reclassify(ids[0], "private")
        acme.erase(ids[1])
        assert texts(acme) == {"note 0", "note 2"}
        assert texts(globex) == {"note 2"}
        assert ids_on(chroma_server) == {ids[0], ids[2]}
        held = [each.get() for each in collections(chroma_server)]
        assert not any(any(each["documents"]) or any(each["metadatas"]) for each in held)
        store.compact()
        assert not ids_on(chroma_server)
        assert texts(globex) == {"note 2"}
    assert not (tmp_path / "store/index").exists()


def test_by_default_small_tenants_vectors_stay_at_home(tmp_path, chroma_server):
    with served(tmp_path, chroma_server.url, exact_limit="auto") as store:
        acme = store.create_tenant("acme")
        acme.opt_in()
        acme.write("private")
        public = acme.write("public", visibility="network-public").id
        assert len(acme.search("note")) == 2
    assert ids_on(chroma_server) == {public}


def wiped(server, stale):
    shutil.rmtree(server.folder)


def restored(server, stale):
    shutil.rmtree(server.folder)
    shutil.copytree(stale, server.folder)


def truncated(server, stale):
    for path in server.folder.rglob("header.bin"):
        path.write_bytes(b"")


def intact(server, stale):
    pass


@pytest.mark.parametrize("damage", [wiped, restored, truncated, intact])
def test_a_dead_server_is_named_and_catches_up_when_it_is_back(
    tmp_path, chroma_server, store, acme, damage
):
    ids = [each.id for each in acme.write_many(notes(10))]
    assert texts(acme) == set(notes(10))
    shutil.copytree(chroma_server.folder, tmp_path / "stale")
    acme.erase(*ids[:5])
    acme.write_many(notes(10, 15))  # as many as before, so a count shows nothing
    assert texts(acme) == set(notes(5, 15))

    chroma_server.kill()
    acme.write("note 15")
    before = store.checkpoint("acme")
    with pytest.raises(StoreError, match=f"cannot reach the Chroma server at {chroma_server.url}"):
        acme.search("note")
    assert store.checkpoint("acme") == before

    damage(chroma_server, tmp_path / "stale")
    chroma_server.start()
    if damage is truncated:  # the server answers 500 for good
        assert {hit.text for hit in acme.search("note", 100)} == set(notes(5, 16))
        store.compact()
    assert texts(acme) == set(notes(5, 16))
    assert len(ids_on(chroma_server)) == 11


def test_a_vector_removed_behind_its_back_is_put_back(chroma_server, acme):
    ids = [each.id for each in acme.write_many(notes(10))]
    texts(acme)
    collections(chroma_server)[0].delete(ids[:1])
    assert acme.search("note 0", 1)[0].id == ids[0]
    assert ids_on(chroma_server) == set(ids)


@pytest.mark.once
def test_a_store_restored_in_place_does_not_trust_the_servers_mark(
    tmp_path, chroma_server, store, acme
):
    store.backup(tmp_path / "backup")
    acme.write_many(notes(5))
    texts(acme)
    store.close()
    shutil.rmtree(tmp_path / "store")
    (tmp_path / "backup").rename(tmp_path / "store")
    with served(tmp_path, chroma_server.url) as again:
        ada = again.agent("acme", "ada", acme.key)
        ada.write_many(notes(5, 10))
        assert texts(ada) == set(notes(5, 10))


def test_a_hung_server_is_given_up_on(tmp_path, chroma_server, acme, monkeypatch):
    acme.write("note")
    monkeypatch.setattr(chroma_http, "TIMEOUT_S", 0.2)
    chroma_server.process.send_signal(signal.SIGSTOP)
    with (
        served(tmp_path, chroma_server.url) as other,
        pytest.raises(StoreError, match=r"cannot reach.*timed out"),
    ):
        other.agent("acme", "ada", acme.key).search("note")


@pytest.fixture
def hosted(chroma_server):
    """A proxy that wants a token, and records how many records each call carries or asks for.

    It answers the next queries with the statuses in `faults`.
    """
    sizes, faults, upstream = [], [], httpx.Client(base_url=chroma_server.url, timeout=60)

    class Proxy(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            asked = json.loads(body or "{}")
            sizes.extend([len(asked.get("ids", [])), asked.get("limit", 0)])
            sizes.append(asked.get("n_results", 0))
            answer = httpx.Response(401)
            if faults and self.path.endswith("/query"):
                answer = httpx.Response(faults.pop())
            elif self.headers["X-Chroma-Token"] == "sesame":
                json_type = {"Content-Type": "application/json"}
                answer = upstream.request(self.command, self.path, content=body, headers=json_type)
            self.send_response_only(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        do_GET = do_POST = do_PUT = do_DELETE = relay

    with upstream, ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever).start()
        yield f"http://127.0.0.1:{proxy.server_port}", sizes, faults
        proxy.shutdown()


def test_a_hosted_server_gets_its_token_and_no_more_than_300_records_a_call(
    tmp_path, chroma_server, acme, hosted
):
    url, sizes, _ = hosted
    ids = [each.id for each in acme.write_many(notes(3400))]
    with served(tmp_path, url, index_token="open") as other:
        with pytest.raises(StoreError, match="refused the token") as refusal:
            other.agent("acme", "ada", acme.key).search("note")
        assert "open" not in str(refusal.value)
    for erased in (ids[:400], ids[400:800]):
        with served(tmp_path, url, index_token="sesame") as other:
            ada = other.agent("acme", "ada", acme.key)
            assert ada.search("note 3399", 1)[0].text == "note 3399"  # at first, by a scan
            ada.erase(*erased)
            assert len(ada.search("note", 1000)) == 1000
            assert len(texts(ada, 20)) == 20
    assert ids_on(chroma_server) == set(ids[800:])
    assert max(sizes) == 300


def test_a_busy_or_failing_server_is_scanned_around_and_keeps_its_collections(
    tmp_path, chroma_server, acme, hosted, monkeypatch, caplog
):
    url, _, faults = hosted
    monkeypatch.setattr("engramgate.substrate.index.served.REST_S", 0)
    acme.write_many(notes(5))
    with served(tmp_path, url, index_token="sesame") as other:
        ada = other.agent("acme", "ada", acme.key)
        texts(ada)
        before = [each.id for each in collections(chroma_server)]
        for status in (429, 500, 503):
            faults.append(status)
            assert {hit.text for hit in ada.search("note")} == set(notes(5))
            assert f"answered {status}" in caplog.text
            assert texts(ada) == set(notes(5))
    assert [each.id for each in collections(chroma_server)] == before


@pytest.mark.parametrize(
    "options",
    [
        {"index_url": "127.0.0.1:8000"},
        {"index_url": ""},
        {"index_url": "http://me:secret@127.0.0.1"},
        {"index_url": "http://127.0.0.1", "index_token": "secret\r\nX: y"},
        {"index_token": "secret"},
    ],
)
@pytest.mark.once
def test_a_bad_address_or_token_is_refused_before_a_store_is_made(tmp_path, options):
    with pytest.raises(InputError, match="the index's") as refusal:
        Substrate(tmp_path / "new", embedder=HashingEmbedder(), **options)
    assert "secret" not in str(refusal.value)
    assert not (tmp_path / "new").exists()


WRITER = """
import sys
from engramgate.substrate import HashingEmbedder, StoreError, Substrate

folder, url, name = sys.argv[1:]
with Substrate(folder, embedder=HashingEmbedder(64), index_url=url) as store:
    agent = store.create_tenant(name)
    agent.opt_in()
    mine = set()
    for line in sys.stdin:
        outcomes = set()
        for _ in range(6):
            mine.add(agent.write(f"{name} {len(mine)}", visibility="network-public").id)
            gone = agent.write(f"{name} gone {len(mine)}", visibility="network-public").id
            agent.erase(gone)
            try:
                found = {hit.id for hit in agent.search(name, 250)}
                outcomes.add("whole" if mine <= found and gone not in found else "wrong")
            except StoreError as error:
                outcomes.add("down" if "Chroma server" in str(error) else repr(error))
        print(*outcomes, flush=True)
"""


@pytest.mark.once
def test_four_writers_make_one_store_while_the_server_dies_and_returns(tmp_path, chroma_server):
    command = [sys.executable, "-c", WRITER, tmp_path / "store", chroma_server.url]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    writers = [subprocess.Popen([*command, name], **pipes) for name in "abcd"]

    def a_round(meanwhile=lambda: None):
        for writer in writers:
            print(file=writer.stdin, flush=True)
        meanwhile()
        return {outcome for writer in writers for outcome in writer.stdout.readline().split()}

    try:
        assert a_round() == {"whole"}
        (killer := threading.Timer(random.Random(0).random() / 5, chroma_server.kill)).start()
        assert a_round(killer.join) <= {"whole", "down"}
        assert a_round() == {"down"}
        assert a_round(chroma_server.start) <= {"whole", "down"}
        assert a_round() == {"whole"}
    finally:
        for writer in writers:
            writer.communicate()
    assert [writer.returncode for writer in writers] == [0] * 4
    with served(tmp_path, chroma_server.url) as store:
        assert all(verify_log(store.export_log(name), store.vkey) for name in "abcd")
        found = {hit.id for hit in store.create_tenant("reader").search("a", 250)}
    assert len(found) == 4 * 5 * 6
    assert found == ids_on(chroma_server)
