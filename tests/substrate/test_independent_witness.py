"""Our client against a witness that someone else wrote."""

import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from engramgate.substrate import Substrate, Witness, verify_bundle

pytestmark = pytest.mark.once


@pytest.fixture
def theirs(aics_witness, tmp_path):
    class Theirs:
        def __init__(self):
            (tmp_path / "theirs").mkdir()
            said = self.run("init", "--name", "witness.example/theirs")
            [self.vkey] = [word for word in said.split() if word.count("+") >= 2]

        def run(self, *arguments):
            return subprocess.check_output(
                [aics_witness, *arguments], cwd=tmp_path / "theirs", text=True
            )

        @contextmanager
        def serving(self):
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            command = [aics_witness, "serve", "--listen", f"127.0.0.1:{port}"]
            with subprocess.Popen(
                command, cwd=tmp_path / "theirs", stderr=subprocess.PIPE, text=True
            ) as server:
                try:
                    assert any(f":{port}" in line for line in server.stderr), "it did not start"
                    yield f"http://127.0.0.1:{port}"
                finally:
                    server.terminate()

    return Theirs()


def test_it_cosigns_beside_ours_follows_a_rotation_and_refuses_a_fork(
    store, acme, theirs, tmp_path
):
    origin, bundle = store.checkpoint("acme").partition("\n")[0], tmp_path / "bundle"
    ours, began_ms = Witness(tmp_path / "ours", "witness.example/ours"), 1000 * int(time.time())
    both = [theirs.vkey, ours.vkey]
    with theirs.serving() as url:
        store.witnesses.add(url, theirs.vkey)
        [failure] = store.witnesses.cosign()
        assert f"trust {store.vkey} for the origin {origin}" in failure.reason

    theirs.run("add-log", "--origin", origin, "--vkey", store.vkey)
    with theirs.serving() as url:
        store.witnesses.add(url, theirs.vkey)
        for count in (1, 1, 4, 9):
            acme.write_many(["more"] * count)
            assert store.witnesses.cosign() == []
        store.backup(tmp_path / "fork")
        new = store.rotate_operator_key()
        assert new in store.witnesses.cosign()[0].reason

    theirs.run("add-log", "--origin", origin, "--vkey", new)
    with theirs.serving() as url, ours.serve([new]) as listener:
        store.witnesses.add(url, theirs.vkey)
        store.witnesses.add(listener.url, ours.vkey)
        assert store.export_bundle("acme", bundle) == []
        verdict = verify_bundle(bundle, store.vkey, witnesses=both)
        assert verdict.ok and verdict.witnessed == 18 and verdict.witnessed_ms >= began_ms

        with Substrate(tmp_path / "fork") as fork:
            fork.witnesses.add(url, theirs.vkey)
            for _ in range(2):  # as long as the real log, and then longer
                fork.agent("acme", "ada", acme.key).write("what did not happen")
                [failure] = fork.export_bundle("acme", bundle)
                assert "a copy or an old backup" in failure.reason
                assert verify_bundle(bundle, store.vkey, witnesses=both, quorum=1).rule == "witness"
