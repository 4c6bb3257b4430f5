"""The page's command is pasted into a shell that does not have engramgate on its PATH."""

import html
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from engramgate.reports.audit.repeat import near
from engramgate.substrate import HashingEmbedder, Substrate, Witness


def offered(folder):
    page = (folder / "report.html").read_text(encoding="utf-8")
    return html.unescape(
        re.search('<pre id="command" class="command">(.*?)</pre>', page, re.DOTALL)[1]
    )


@pytest.mark.long
def test_the_command_repeats_an_audit_with_every_option(engramgate, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", os.defpath)
    folders = ("Müller's $HOME", '-a "b"', "ac\u200bme <b>", "\u0430cme")
    ours, *others = bundles = [Path(folder, "bundle") for folder in folders]
    one, two = (Witness(tmp_path / name, name) for name in ("one", "two"))
    with Substrate("store", embedder=HashingEmbedder()) as store, one.serve([store.vkey]) as served:
        store.witnesses.add(served.url, one.vkey)
        for bundle in bundles:
            store.create_tenant(bundle.parent.name)
            bundle.parent.mkdir()
            store.export_bundle(bundle.parent.name, bundle)
        vkey, since = store.vkey, store.checkpoint(ours.parent.name)
    with Substrate("peer", embedder=HashingEmbedder()) as peer:
        files = {"the key": vkey, "-kept": since, "p*": peer.vkey, "~1": one.vkey, "w;2": two.vkey}
    for name, text in files.items():
        Path(name).write_text(text, encoding="utf-8")
    options = ("--key", "--since", "--peer-key", "--witness", "--witness")
    given = [f"{option}={name}" for option, name in zip(options, files, strict=True)]
    given += [f"--with={other}" for other in others]
    assert engramgate("audit", tmp_path / ours, *given, "--quorum=1", "--out=first").returncode == 0

    command = offered(tmp_path / "first")
    assert str(tmp_path) not in command
    done = subprocess.run(["bash", "-c", command], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    first, again = (
        Path(out, "audit.json").read_text() for out in ("first", "engramgate-out/audit")
    )
    assert first == again and len(json.loads(again)["comparisons"]) == 3


def test_a_path_leaves_out_the_folders_that_it_shares_with_this_one(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    assert near(tmp_path / "mail/bundle") == Path("../mail/bundle")
    assert near("/elsewhere/bundle") == Path("/elsewhere/bundle")
