import html
import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from chromadb.api.models.Collection import Collection
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.reports.demo import story as demo_story
from engramgate.substrate import Substrate, Witness
from engramgate.substrate.agent import Agent


def run(*arguments):
    return CliRunner().invoke(_app, list(map(str, arguments)))


@pytest.mark.long
def test_the_demo_searches_chroma_repeats_and_keeps_what_is_not_its_own(tmp_path, monkeypatch):
    out, query, answered = tmp_path / "demo", Collection.query, set()

    def watched(collection, **asked):
        answer = query(collection, **asked)
        answered.update(answer["ids"][0])
        return answer

    monkeypatch.setattr(Collection, "query", watched)
    for _ in range(2):
        result = run("demo", "--out", out)
        assert result.exit_code == 0, result.output
    assert not (out / "kept-1").exists()
    citations = json.loads((out / "audits/ondabrook/audit.json").read_text())["citations"]
    assert citations[0]["cited_engram"] in answered
    assert "uncited-copy" in (out / "report.html").read_text()
    for file in [*out.glob("bundles/*/*"), *out.glob("audits/*/*.*"), *out.glob("federation/*/*")]:
        assert demo_story.SECRET.encode() not in file.read_bytes()

    with Substrate(out / "store") as store:
        mine = store.load_agent(out / "keys/ondabrook-buyer.key").write("mine").id
        assert "open in another process" in run("demo", "--out", out).stderr
    assert "kept-1" in run("demo", "--out", out).stdout
    with Substrate(out / "kept-1/store") as store:
        assert store.load_agent(out / "kept-1/keys/ondabrook-buyer.key").get(mine).text == "mine"

    assert run("index", tmp_path).exit_code == 0
    for page, count in ((tmp_path / "index.html", 5), (out / "report.html", 4)):
        links = re.findall(r'<a href="([^#].*?)"', page.read_text())
        assert [(page.parent / link).is_file() for link in links] == [True] * count


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    out = tmp_path_factory.mktemp("played") / "a demo"
    result = run("demo", "--out", out)
    assert result.exit_code == 0, result.output
    return out, shlex.split(re.search("engramgate (verify .*)", result.stdout)[1])


def test_the_printed_command_passes_and_fails_with_any_wrong_key_or_the_fork(played, tmp_path):
    out, command = played
    names = [Path(word).relative_to(out / "federation").name for word in command[1::2]]
    assert names == ["bundle", "home.vkey", "peer.vkey", "witness.vkey"]
    assert run(*command).exit_code == 0
    Witness(tmp_path / "namesake", "auditor.example/witness")
    fork = out / "federation/forked-bundle"
    wrong = {1: fork, 3: command[5], 5: command[3], 7: tmp_path / "namesake/witness.vkey"}
    for at, word in wrong.items():
        assert run(*command[:at], word, *command[at + 1 :]).exit_code == 1
    assert run("verify", fork, *command[2:6]).exit_code == 0


@pytest.mark.long
def test_every_command_on_the_demos_pages_works_where_the_demo_was_run(engramgate, tmp_path):
    bare = os.environ | {"PATH": os.defpath}
    assert engramgate("demo", "--out=-Zoë's demo", env=bare).returncode == 0
    pages = [page.read_text(encoding="utf-8") for page in tmp_path.rglob("report.html")]
    commands = [html.unescape(c) for p in pages for c in re.findall("<pre.*?>(.*?)</pre>", p)]
    assert len(commands) == 7
    for command in commands:
        assert str(tmp_path) not in command
        pasted = ["bash", "-c", command]
        done = subprocess.run(pasted, cwd=tmp_path, env=bare, capture_output=True, timeout=120)
        assert done.returncode == 0, (command, done.stderr)


def test_the_federated_bundle_cites_is_cited_and_changes_key(played):
    audit = json.loads((played[0] / "federation/audit/audit.json").read_text())
    abroad = [c for c in audit["citations"] if c["other_operator"] != audit["operator"]]
    assert [(c["direction"], c["matched"]) for c in abroad] == [("out", True), ("in", True)]
    assert len(audit["successions"]) == 1


def test_the_store_that_is_left_knows_no_peer_and_no_witness(played, tmp_path):
    out, _ = played
    with Substrate(out / "store") as store:
        assert store.peers.list() == store.witnesses.list() == []
        assert store.export_bundle(demo_story.BUILDER, tmp_path / "bundle") == []
    for bundle in (tmp_path / "bundle", *out.glob("bundles/*")):
        assert run("verify", bundle, "--key", out / "operator.vkey").exit_code == 0


def test_the_demo_refuses_a_folder_with_another_store(tmp_path):
    (tmp_path / "store").mkdir()
    result = run("demo", "--out", tmp_path)
    assert (result.exit_code, "not written by the demo" in result.stderr) == (2, True)
    assert [path.name for path in tmp_path.iterdir()] == ["store"]


def test_the_pages_say_so_if_the_copy_gets_in(tmp_path, monkeypatch):
    write = Agent.write

    def lenient(agent, text, **options):
        return write(agent, "other words" if agent.name == "drafter" else text, **options)

    monkeypatch.setattr(Agent, "write", lenient)
    assert run("demo", "--out", tmp_path / "demo").exit_code == 1
    assert "The store accepted the copy" in (tmp_path / "demo/report.html").read_text()
    run("index", tmp_path)
    assert "broke a promise" in (tmp_path / "index.html").read_text()
