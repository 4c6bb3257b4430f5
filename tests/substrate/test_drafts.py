"""kill -9 during an export or a backup."""

import subprocess
import sys

import pytest

from engramgate.substrate import verify_bundle

pytestmark = pytest.mark.once

# Dies at the first call of that function, by which time the copy holds the text.
DOOMED = """
import os, pathlib, shutil, sys
from engramgate.substrate import Substrate
from engramgate.substrate.bundle import writer

home, act, moment = pathlib.Path(sys.argv[1]), *sys.argv[2:]
owner = {"_foreign": writer, "copyfileobj": shutil, "replace": pathlib.Path}[moment]
store = Substrate(home / "store", read_only=True)
setattr(owner, moment, lambda *_: os.kill(os.getpid(), 9))
if act == "export":
    store.export_bundle("acme", home / "out/copy", open_all=True)
else:
    store.backup(home / "out/copy")
"""


def holders(folder):
    return [p for p in folder.rglob("*") if p.is_file() and b"zebra" in p.read_bytes()]


@pytest.mark.parametrize(
    ("act", "moment"),
    [
        ("export", "_foreign"),
        ("export", "replace"),
        ("backup", "copyfileobj"),
        ("backup", "replace"),
    ],
)
def test_no_hidden_copy_stays(tmp_path, store, acme, act, moment):
    engram = acme.write("zebra " * 5000).id
    done = subprocess.run([sys.executable, "-c", DOOMED, tmp_path, act, moment])
    assert done.returncode == -9
    assert bool(holders(tmp_path / "out")) == (moment == "replace")
    acme.erase(engram)
    if act == "export":
        store.export_bundle("acme", tmp_path / "out/copy")
        assert verify_bundle(tmp_path / "out/copy", store.vkey)
    else:
        store.backup(tmp_path / "out/another")
    assert not holders(tmp_path / "out")


def test_the_first_releases_drafts_go_and_the_users_own_files_stay(tmp_path, store, acme):
    files = {
        ".backup-abcd1234/store/store.sqlite3": False,
        ".backup-20261229/notes.txt": True,
        ".backup-december/store.sqlite3": True,
        "bundle/.draft-abcd1234/texts.jsonl": False,
    }
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("zebra")
    store.backup(tmp_path / "backup")
    store.export_bundle("acme", tmp_path / "bundle")
    assert {name: (tmp_path / name).exists() for name in files} == files
