"""Fuzzes what peers and witnesses send. It needs `pip install atheris`.

    python tests/fuzz/exchanges.py answers -max_total_time=60

The others are `requests`, `witness` and `bundle`. An input is signed here with the real key, to
reach the code behind the signature. A finding is any exception but a refusal, a text that is
served though nobody wrote it, or a store that then cannot export a bundle that verifies.
"""

import json
import os
import sys
import tempfile
from contextlib import suppress
from hashlib import sha256
from itertools import count
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["engramgate"]):
    from engramgate import InputError
    from engramgate.substrate import HashingEmbedder, Origin, Substrate, Witness, verify_bundle
    from engramgate.substrate.federation import wire
    from engramgate.substrate.federation.reception import Reception
    from engramgate.substrate.log.canonical import ANSWER_TAG, REQUEST_TAG
    from engramgate.substrate.log.checkpoints import VerifierKey
    from engramgate.substrate.transport import rate
    from engramgate.substrate.transport.client import Client, Response
    from engramgate.substrate.transport.listener import Declined, Request

rate.BURST = 10**12
SCRATCH = Path(tempfile.mkdtemp(prefix="engramgate-fuzz-"))  # kept: it holds what was found
NORTH, SOUTH = (Substrate(SCRATCH / name, embedder=HashingEmbedder(16)) for name in "ns")
WITNESS = Witness(SCRATCH / "witness", "witness.example/w")
NORTH.rotate_operator_key()
NORTH.peers.add("south", SOUTH.peers.serve().url, SOUTH.vkey)
SOUTH.peers.add("north", NORTH.peers.serve().url, NORTH.vkey)
SOUTH.witnesses.add(WITNESS.serve([SOUTH.vkey]).url, WITNESS.vkey)
for store in (NORTH, SOUTH):
    store._db.run("PRAGMA synchronous = OFF")
ADA, GIL = NORTH.create_tenant("acme"), SOUTH.create_tenant("globex")
ADA.opt_in(), ADA.federate("south")
HIDDEN = ADA.write("hidden", parents=[ADA.write("first", visibility="world-public").id]).id
ORIGIN = Origin("a call", 5, {"n": [1.5, None]}, ("tag",))
SHOWN = ADA.write("shown", visibility="network-public", parents=[HIDDEN], origin=ORIGIN).id
RUNS = count()
SIGNERS = {store: store._keys.current() for store in (NORTH, SOUTH)}

SENT, real_post = [], Client.post
Client.post = lambda *call: SENT.append((call[2], real_post(*call))) or SENT[-1][1]
GIL.search("x", peers=True), GIL.get(SHOWN, peers=True), GIL.lineage(SHOWN, peers=True)
SOUTH.witnesses.cosign()
GIL.write("derived", parents=[SHOWN]), SOUTH.peers.deliver()
SOUTH.export_bundle("globex", BUNDLE := SCRATCH / "bundle")
TO_PEER = [(json.loads(body), got) for body, got in SENT if body.startswith(b"{")]
TO_WITNESS = [(body, got) for body, got in SENT if body.startswith(b"old")]
RECEPTION = Reception(NORTH._desk.parts)
FILES = {name: (BUNDLE / name).read_bytes() for name in ("foreign.jsonl", "witnessed.jsonl")}
NOTE = (BUNDLE / "checkpoint").read_bytes()
TRUSTED = {"peer_keys": [NORTH.vkey], "witnesses": [WITNESS.vkey]}


def answers(which, data):
    def post(_client, _url, body, *_):
        if b'"consistency"' in body:
            reply = RECEPTION.answer(signed(body))
            return Response(200, dict(reply.headers), reply.body)
        line, key = SIGNERS[NORTH]
        head = wire.encode({"successors": line.successors, "request": sha256(body).hexdigest()})
        said = head[:-1] + b',"result":' + data + b"}"
        return Response(200, {wire.SIGNATURE: wire.sign(key, ANSWER_TAG, said)}, said)

    Client.post = post
    if which % 4 == 0:
        SOUTH.peers.remove("north")  # so that the proofs are checked again
        SOUTH.peers.add("north", "http://127.0.0.1", NORTH.vkey)  # only `post` above is called
    hits = GIL.search("x", peers=True) if which % 2 else GIL.origins(SHOWN, peers=True)
    assert {hit.text for hit in hits} <= {"first", "shown", "derived"}


def signed(body):
    signature = wire.sign(SIGNERS[SOUTH].key, REQUEST_TAG, body)
    return Request("POST", wire.PATH, {wire.SIGNATURE: signature}, body)


def requests(which, data):
    fresh = {"time_ms": wire.wall_clock_ms(), "nonce": os.urandom(32).hex()}
    head = {name: value for name, value in TO_PEER[0][0].items() if name != "ask"} | fresh
    body = data if which % 8 == 7 else wire.encode(head)[:-1] + b',"ask":' + data + b"}"
    with suppress(Declined):
        assert b'"text":"hidden"' not in RECEPTION.answer(signed(body)).body
    if next(RUNS) % 2000 == 0:
        NORTH.export_bundle("acme", SCRATCH / "acme")
        assert verify_bundle(SCRATCH / "acme", NORTH.vkey) and ADA.cited_by()


def witness(which, data):
    if which % 3 == 2:  # its answer, to our client
        Client.post = lambda *_: Response((200, 409, 422, 404)[which // 3 % 4], {}, data)
        SOUTH.witnesses._snapshot("globex")
        return
    if which % 3 == 1:
        head, _, note = data.decode(errors="replace").partition("\n\n")
        data = f"{head}\n\n{SIGNERS[SOUTH].sign_note(note)}".encode()
    with suppress(Declined):
        WITNESS._answer(
            [VerifierKey.parse(SOUTH.vkey)], Request("POST", "/add-checkpoint", {}, data)
        )


def bundle(which, data):
    files = FILES | {"checkpoint": NOTE}
    files[[*files][which % 3]] = data
    for name, content in files.items():
        (BUNDLE / name).write_bytes(content)
    head = "".join((BUNDLE / "manifest").read_text().splitlines(True)[:3])
    covered = "".join(f"{name} {sha256(files[name]).hexdigest()}\n" for name in FILES)
    (BUNDLE / "manifest").write_text(SIGNERS[SOUTH].sign_note(head + covered))
    with suppress(InputError):
        if verify_bundle(BUNDLE, SOUTH.vkey, **TRUSTED):
            assert set(NOTE.splitlines()) <= set(files["checkpoint"].splitlines())


def main(name, *options):
    request, reply = TO_WITNESS[-1][0], TO_WITNESS[-1][1].body
    withdrawal = {"type": "withdrawal", "engram": SHOWN, "seq": 1, "erased": False}
    asks = [asked["ask"] for asked, _ in TO_PEER] + [{"type": "deliver", "messages": [withdrawal]}]
    harness, seeds = {
        "answers": (answers, [wire.encode(json.loads(got.body)["result"]) for _, got in TO_PEER]),
        "requests": (requests, [*map(wire.encode, asks), wire.encode(TO_PEER[0][0])]),
        "witness": (witness, [request, request.rpartition(b"\n\n")[0] + b"\n", reply, b"2\n"]),
        "bundle": (bundle, [*FILES.values(), NOTE]),
    }[name]
    (corpus := SCRATCH / "corpus").mkdir()
    for number, seed in enumerate(seeds):
        for which in range(8):
            (corpus / f"{number}-{which}").write_bytes(bytes([which]) + seed)
    flags = [f"-artifact_prefix={SCRATCH}/", "-timeout=10", "-keep_seed=1"]
    arguments = [sys.argv[0], str(corpus), *flags, *options]
    atheris.Setup(arguments, lambda data: harness(data[0], data[1:]) if data else None)
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
