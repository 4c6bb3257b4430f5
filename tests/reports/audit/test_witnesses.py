"""What the audit says of witnesses: for a whole log, a part, none, and unchecked signatures."""

import json
import shlex
import shutil
from base64 import b64encode
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.reports.audit.files import write_audit
from engramgate.substrate import HashingEmbedder, Substrate, Witness

NOON_MS, NOON = 1_800_014_400_000, "2027-01-15 12:00:00"
MARKUP = "</script><img/src=x>"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Both witnesses cosign two entries. Only the first is there for the third."""
    home = tmp_path_factory.mktemp("witnesses")
    one = Witness(home / "one", f"one{MARKUP}", clock=lambda: NOON_MS)
    two = Witness(home / "two", "two", clock=lambda: NOON_MS - 1000)
    with Substrate(home / "store", embedder=HashingEmbedder()) as store:
        ada = store.create_tenant("acme", principal="ada")
        ada.write("Early")
        store.export_bundle("acme", home / "bare")
        with one.serve([store.vkey]) as first:
            store.witnesses.add(first.url, one.vkey)
            with two.serve([store.vkey]) as second:
                store.witnesses.add(second.url, two.vkey)
                store.export_bundle("acme", home / "whole")
            store.witnesses.remove("two")
            ada.write("Late")
            store.export_bundle("acme", home / "part", open_all=True)
        return SimpleNamespace(home=home, vkey=store.vkey, both=[one.vkey, two.vkey])


@pytest.fixture
def audit(story, tmp_path, open_page):
    def write_and_open(bundle, **options):
        verdict = write_audit(story.home / bundle, story.vkey, tmp_path / "audit", **options)
        page, requests = open_page(tmp_path / "audit/report.html")
        assert (page.locator("img").count(), requests) == (0, [])
        return verdict, page

    return write_and_open


def test_a_whole_log_is_witnessed_by_whom_and_by_when(story, audit):
    verdict, page = audit("whole", witnesses=story.both)
    assert verdict and f"whole log is witnessed. It existed by {NOON}" in page.inner_text(".pass")
    told = page.locator("#given-witnesses td").all_inner_texts()
    assert told[0].startswith(f"one{MARKUP}")
    assert told[1:3] + told[4:] == ["0 to 1", NOON, "0 to 1", "2027-01-15 11:59:59"]
    assert "cut or rewr" not in page.inner_text("main")
    assert f"not been shown by {NOON}" in page.inner_text("#unchecked")
    assert "more than half" not in page.inner_text("#unchecked")


def test_a_part_fails_and_the_whole_history_is_still_shown(story, audit, tmp_path):
    verdict, page = audit("part", witnesses=story.both)
    assert verdict.rule == "witness"
    assert "The entries after entry 1 are not witnessed" in page.inner_text(".verdict.fail")
    assert page.locator("#entries-table tbody tr").count() == 3
    assert "Late" in page.inner_text("#engrams-table")
    record = json.loads((tmp_path / "audit/audit.json").read_text())
    assert not record["verification"]["ok"]
    assert max(c["entries"] for c in record["cosignatures"] if c["witness"] == story.both[1]) == 2


def test_a_bundle_with_no_cosignatures_says_so(story, audit):
    verdict, page = audit("bare")
    assert verdict and "has no cosignatures" in page.inner_text("#witnessed")
    verdict, page = audit("bare", witnesses=story.both)
    assert not verdict and "No entry is witnessed" in page.inner_text(".verdict.fail")


def test_unchecked_signatures_count_for_nothing(audit):
    verdict, page = audit("whole")
    assert verdict and "could not be checked" in page.inner_text(".verdict")
    assert "No cosignature was checked" in page.inner_text("#witnessed")
    assert f"one{MARKUP}" in page.inner_text("#claimed-table")


def test_a_forged_cosignature_shows_no_history(story, audit):
    checkpoint = shutil.copytree(story.home / "bare", story.home / "forged") / "checkpoint"
    line = b64encode(bytes.fromhex(story.both[1].split("+")[1]) + bytes(72)).decode()
    checkpoint.write_bytes(checkpoint.read_bytes() + f"— two {line}\n".encode())
    verdict, page = audit("forged", witnesses=story.both[1:])
    assert (verdict.rule, page.inner_text("h1")) == ("witness", "Verification failed")


def test_the_pages_command_has_the_witnesses_and_the_quorum(story, audit, monkeypatch):
    monkeypatch.chdir(story.home)
    verdict, page = audit("part", witnesses=story.both, quorum=1)
    assert verdict and "not more than half" in page.inner_text("#unchecked")
    for name, key in zip(
        ("operator", "witness-1", "witness-2"), (story.vkey, *story.both), strict=True
    ):
        (story.home / f"{name}.vkey").write_text(key)
    command = shlex.split(page.inner_text("#command"))[1:]
    tries = (command, command[:-2], [*command[:-1], "3"])
    assert [CliRunner().invoke(_app, words).exit_code for words in tries] == [0, 1, 2]
