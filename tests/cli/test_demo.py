import json
import re

from chromadb.api.models.Collection import Collection
from typer.testing import CliRunner

from engramgate.cli import _app
from engramgate.reports import demo_story
from engramgate.substrate import Substrate
from engramgate.substrate.agent import Agent


def run(*arguments):
    return CliRunner().invoke(_app, list(map(str, arguments)))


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
    for file in [*out.glob("bundles/*/*"), *out.glob("audits/*/*.*")]:
        assert demo_story.SECRET.encode() not in file.read_bytes()

    with Substrate(out / "store") as store:
        mine = store.load_agent(out / "keys/ondabrook-buyer.key").write("mine").id
        assert "open in another process" in run("demo", "--out", out).stderr
    assert "kept-1" in run("demo", "--out", out).stdout
    with Substrate(out / "kept-1/store") as store:
        assert store.load_agent(out / "kept-1/keys/ondabrook-buyer.key").get(mine).text == "mine"

    assert run("index", tmp_path).exit_code == 0
    for page, count in ((tmp_path / "index.html", 4), (out / "report.html", 3)):
        links = re.findall(r'<a href="(.*?)"', page.read_text())
        assert [(page.parent / link).is_file() for link in links] == [True] * count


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
