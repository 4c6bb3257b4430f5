"""A disk that fills, in a process of its own."""

import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.once

FILLER = """
import resource, sys
from pathlib import Path
from engramgate.substrate import HashingEmbedder, StoreError, Substrate, verify_log

folder, how = Path(sys.argv[1]), sys.argv[2]
ballast = folder / "ballast"

def room(wanted):
    if how == "tmpfs":
        ballast.write_bytes(b"" if wanted else b"x" * 14_000_000)
    else:
        resource.setrlimit(resource.RLIMIT_FSIZE, (-1 if wanted else 1_000_000, -1))

def until_refused(call):
    done = []
    try:
        while len(done) < 10_000:
            done.append(call())
    except StoreError as error:
        assert "disk is full" in str(error), error
        return done
    raise AssertionError("the disk never filled")

with Substrate(folder / "store", embedder=HashingEmbedder()) as store:
    acme = store.create_tenant("acme")
    room(False)
    batches = until_refused(lambda: acme.write_many(["a note " * 500] * 20))
    written = [each.id for batch in batches for each in batch]
    written += [each.id for each in until_refused(lambda: acme.write("a note"))]
    until_refused(lambda: acme.search("note"))  # a read that cannot be logged is not served
    until_refused(store.compact)
    assert len(written) >= 20 and verify_log(store.export_log("acme"), store.vkey)
    room(True)
    written.append(acme.write("a note").id)
    assert {hit.id for hit in acme.search("note", 1000)} == set(written)
with Substrate(folder / "store") as store:
    assert [hit.id for hit in store.agent("acme", "principal", acme.key).list()] == written
    assert verify_log(store.export_log("acme"), store.vkey, checkpoint=store.checkpoint("acme"))
"""


@pytest.mark.parametrize("how", ["tmpfs", "file size limit"])
def test_a_full_disk_is_named_and_loses_nothing(tmp_path, how):
    command = [sys.executable, "-c", FILLER, tmp_path, how]
    if how == "tmpfs":
        mount = 'mount -t tmpfs -o size=16m tmpfs "$0" && exec "$@"'
        small_disk = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, tmp_path]
        trial = [*small_disk, "true"]
        if not shutil.which("unshare") or subprocess.run(trial, capture_output=True).returncode:
            pytest.skip("this account cannot mount a small disk of its own")
        command = small_disk + command
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
