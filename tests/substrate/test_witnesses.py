"""Our witness and our client, over loopback."""

import json
import threading
from base64 import b64encode
from hashlib import sha256
from types import SimpleNamespace

import httpx
import pytest

from engramgate import InputError
from engramgate.substrate import HashingEmbedder, StoreError, Substrate, Witness, verify_bundle
from engramgate.substrate.log.checkpoints import Checkpoint, Note
from engramgate.substrate.transport.listener import Listener, Reply
from engramgate.substrate.witnessing import witnesses

NOON_MS = 1_800_000_000_000


@pytest.fixture
def witness(store, tmp_path):
    """Makes one, serves it and lists it."""
    listeners = []

    def make(name="one", clock=lambda: NOON_MS):
        made = Witness(tmp_path / name, f"witness.example/{name}", clock=clock)
        listeners.append(listener := made.serve([store.vkey]))
        store.witnesses.add(listener.url, made.vkey)
        return SimpleNamespace(self=made, vkey=made.vkey, url=listener.url, stop=listener.close)

    yield make
    for listener in listeners:
        listener.close()


@pytest.fixture
def verify(store, tmp_path):
    def export_and_verify(*trusted, source=store, **options):
        source.export_bundle("acme", tmp_path / "bundle")
        keys = [each.vkey for each in trusted]
        return verify_bundle(tmp_path / "bundle", store.vkey, witnesses=keys, **options)

    return export_and_verify


def test_a_bundle_is_cosigned_at_the_witnesses_time(acme, witness, verify):
    verdict = verify(witness())
    assert (verdict.ok, verdict.witnessed, verdict.witnessed_ms) == (True, 2, NOON_MS)
    assert "cosigned by 2027-01-15" in str(verdict)


@pytest.mark.parametrize("grown_by", [0, 1, 5], ids=["shorter", "as long", "longer"])
def test_a_fork_gets_no_cosignature_and_fails_with_no_since(
    store, acme, witness, verify, tmp_path, grown_by
):
    one = witness()
    store.witnesses.cosign()
    store.backup(tmp_path / "fork")
    acme.write("what happened")
    assert store.witnesses.cosign() == []
    with Substrate(tmp_path / "fork") as fork:
        fork.agent("acme", "ada", acme.key).write_many(["what did not"] * grown_by)
        [failure] = fork.export_bundle("acme", tmp_path / "forked")
        assert "a copy or an old backup" in failure.reason and verify(source=fork)
        verdict = verify(one, source=fork)
    # A mere prefix was once cosigned, and its time says how long ago.
    assert (verdict.ok, verdict.witnessed) == (not grown_by, 2)
    assert verdict.rule == ("witness" if grown_by else None)
    assert bool(one.self.logs()[0].conflict) == (grown_by == 1)
    assert verify(one)


def test_a_quorum(store, acme, witness, verify):
    three = [witness(f"w{n}", lambda n=n: NOON_MS + 1000 * n) for n in range(3)]
    store.witnesses.cosign()
    three[0].stop()
    acme.write("later")
    assert (verify(*three).rule, verify(*three).witnessed) == ("witness", 2)
    assert "2 of the 3" in verify(*three).reason and "first 2 entries" in verify(*three).reason
    assert verify(*three, quorum=2).witnessed_ms == NOON_MS + 2000
    assert verify(*three, quorum=1).witnessed_ms == NOON_MS + 1000
    for quorum in (0, 2):
        with pytest.raises(InputError, match="from 1 different"):
            verify(three[1], three[1], quorum=quorum)


def test_a_wrong_key_fails(store, acme, witness, verify, tmp_path):
    one, namesake = witness(), Witness(tmp_path / "other", "witness.example/one")
    assert verify(namesake).rule == verify(one, namesake).rule == "witness"
    with pytest.raises(InputError, match="not a witness's Ed25519 key"):
        verify(store)


def test_a_changed_time_or_a_dropped_cosignature_fails(store, acme, witness, verify, tmp_path):
    one = witness()
    store.witnesses.cosign()
    acme.write("later")
    assert verify(one)
    checkpoint, earlier = (tmp_path / "bundle" / n for n in ("checkpoint", "witnessed.jsonl"))
    note = checkpoint.read_text()
    name, raw = Note.parse(note).signatures[-1]
    bare = "".join(note.splitlines(True)[:-1])
    backdated = f"— {name} {b64encode(raw[:11] + bytes([raw[11] ^ 1]) + raw[12:]).decode()}\n"
    for text in (bare, bare + backdated):
        checkpoint.write_text(text)
        assert verify_bundle(checkpoint.parent, store.vkey, witnesses=[one.vkey]).rule == "witness"
    checkpoint.write_text(note)
    earlier.unlink()
    assert verify_bundle(checkpoint.parent, store.vkey).rule == "manifest"


def test_a_witness_that_hangs_blocks_no_write(store, acme, witness, monkeypatch):
    monkeypatch.setattr(witnesses, "TIMEOUT_S", 0.5)
    asked, done, failures = threading.Event(), threading.Event(), []
    vkey = witness().vkey
    with Listener(
        "127.0.0.1", 0, lambda _: (asked.set(), done.wait(), Reply(500, b""))[-1], 9999
    ) as stuck:
        store.witnesses.add(stuck.url, vkey)
        (
            round := threading.Thread(target=lambda: failures.extend(store.witnesses.cosign()))
        ).start()
        assert asked.wait(30) and acme.write("meanwhile")
        round.join()
        done.set()
    assert [each.kind for each in failures] == ["unreachable"]
    assert store.witnesses.list()[0].behind == 1


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(200, "— witness.example/one AAAA\n".encode()), "no cosignature by the key"),
        (Reply(200, b"\xff"), "not a signed note"),
        (Reply(200, b"x" * 300_000), "larger than"),
        (Reply(409, b"99\n"), "99 entries, where this has 2"),
        (Reply(409, b"nonsense"), "answered 409"),
        (Reply(307, b"", headers=(("location", "/elsewhere"),)), "redirect"),
    ],
)
def test_a_false_answer_is_named(store, acme, witness, reply, cause):
    vkey = witness().vkey
    with Listener("127.0.0.1", 0, lambda _: reply, 9999) as false:
        store.witnesses.add(false.url, vkey)
        [failure] = store.witnesses.cosign()
    assert failure.name == "witness.example/one" and cause in failure.reason


def test_a_read_only_export_is_cosigned_and_the_writer_catches_up(store, acme, witness, verify):
    one = witness()
    with Substrate(store._home.key_file.parent, read_only=True) as reader:
        assert verify(one, source=reader)
        with pytest.raises(StoreError, match="read-only"):
            reader.witnesses.cosign()
    acme.write("later")
    assert store.witnesses.cosign() == [] and store.witnesses.list()[0].behind == 0


def test_the_last_cosignature_of_each_hour_is_kept(store, acme, witness, verify, tmp_path):
    times = iter(range(NOON_MS, 2 * NOON_MS, 1_200_000))
    one = witness(clock=times.__next__)
    for _ in range(7):
        acme.write("more")
        store.witnesses.cosign()
    one.stop()
    assert verify(one).witnessed == 9
    lines = (tmp_path / "bundle/witnessed.jsonl").read_text().splitlines()
    assert [json.loads(line)["checkpoint"].split("\n")[1] for line in lines] == ["5", "8"]


def test_after_a_rotation_the_witness_needs_the_new_key(store, acme, witness, verify, tmp_path):
    one = witness()
    store.witnesses.cosign()
    new = store.rotate_operator_key()
    assert new in store.witnesses.cosign()[0].reason
    with Witness(tmp_path / "one").serve([new]) as restarted:
        store.witnesses.add(restarted.url, one.vkey)
        assert verify(one)


def test_the_protocols_answers(store, acme, witness, tmp_path, signatory):
    url, note = witness().url, store.checkpoint("acme")
    top, sign = Checkpoint.parse(Note.parse(note).text), signatory(store).sign_note
    node = b64encode(bytes(32)).decode() + "\n"
    with Substrate(tmp_path / "other", embedder=HashingEmbedder()) as other:
        other.create_tenant("acme")
        strangers = other.checkpoint("acme")
    heavy = "".join(f"— pq{n} {b64encode(bytes(4631)).decode()}\n" for n in range(15))
    with httpx.Client(base_url=url, trust_env=False) as http:
        for body, status in [
            (f"old 00\n\n{note}", 400),
            (f"old 0\n{node * 64}\n{note}", 400),
            (f"old 3\n\n{note}", 400),
            (f"old 0\n\n{sign(top.text + 'extension' + chr(10))}", 400),
            (f"old 0\n\n{strangers}", 404),
            (f"old 0\n\n{note.replace(chr(10) + '2' + chr(10), chr(10) + '3' + chr(10))}", 403),
            (f"old 0\n{node}\n{note}", 422),
            (f"old 0\n\n{sign(Checkpoint(top.origin, 0, bytes(32)).text)}", 422),
            ("x" * 300_000, 413),
            (f"old 0\n\n{note}{heavy}", 200),
            (f"old 2\n\n{note}", 200),
            (f"old 2\n\n{sign(Checkpoint(top.origin, 2, bytes(32)).text)}", 422),
            (f"old 2\n{node}\n{sign(Checkpoint(top.origin, 3, bytes(32)).text)}", 422),
            (f"old 0\n\n{note}", 409),
        ]:
            answer = http.post("/add-checkpoint", content=body)
            assert answer.status_code == status, body[:200]
        assert (answer.text, answer.headers["content-type"]) == ("2\n", "text/x.tlog.size")
        latest = http.get(f"/{sha256(top.origin.encode()).hexdigest()}/checkpoint").text
        assert latest.startswith(note) and latest.count("—") == 2
        assert http.get(f"/{'0' * 64}/checkpoint").status_code == 404


def test_only_proof_of_a_fork_is_kept_and_it_outlasts_later_checkpoints(
    store, acme, witness, signatory
):
    one = witness()
    store.witnesses.cosign()
    cosigned = one.self.logs()[0].checkpoint
    top = Checkpoint.parse(Note.parse(cosigned).text)
    rival = signatory(store).sign_note(Checkpoint(top.origin, top.size, bytes(32)).text)
    acme.write("later")
    with httpx.Client(base_url=one.url, trust_env=False) as http:
        for note, conflict in ((store.checkpoint("acme"), None), (rival, (cosigned, rival))):
            assert http.post("/add-checkpoint", content=f"old 2\n\n{note}").status_code == 422
            assert one.self.logs()[0].conflict == conflict
    assert store.witnesses.cosign() == [] and one.self.logs()[0].conflict == (cosigned, rival)


def test_a_witness_that_lost_its_memory_does_not_start(tmp_path):
    Witness(tmp_path / "w", "witness.example/w")
    (tmp_path / "w/witness.sqlite3").unlink()
    with pytest.raises(StoreError, match="is not a witness"):
        Witness(tmp_path / "w")
    with pytest.raises(InputError, match="not empty"):
        Witness(tmp_path / "w", "witness.example/w")
