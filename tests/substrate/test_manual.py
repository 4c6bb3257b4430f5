"""docs/reference/memory.md: its examples, its limits, and the docstrings that it sends one to."""

import inspect
import re
import runpy
from pathlib import Path

import pytest

from engramgate import InputError
from engramgate.substrate import Agent, Step, Substrate

pytestmark = pytest.mark.once
ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/memory.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", sorted(p.name for p in ROOT.glob("examples/memory/*.py")))
def test_an_example_prints_what_its_comments_say(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    example = ROOT / "examples/memory" / name
    runpy.run_path(str(example))
    shown = re.findall(r"# -> (.*)", example.read_text(encoding="utf-8"))
    assert shown and capsys.readouterr().out.splitlines() == shown


LIMITED = {
    "A name or a role": lambda agent, n: agent.add_agent("x" * n),
    "A text, query or reasoning": lambda agent, n: agent.write("x" * n),
    "A fact's key": lambda agent, n: agent.store_fact("x" * n, "text"),
    "A source or an event": lambda agent, n: agent.write("text", source="x" * n),
    "Hits in a search": lambda agent, n: agent.search("text", k=n),
    "Roles or tags": lambda agent, n: agent.search("text", tags=map(str, range(n))),
}


def test_the_limits_are_where_the_page_says(acme):
    for row, call in LIMITED.items():
        limit = int(re.search(rf"\| {row} \| ([\d,]+)", PAGE)[1].replace(",", ""))
        call(acme, limit)
        with pytest.raises(InputError):
            call(acme, limit + 1)


@pytest.mark.parametrize("public", [Substrate, Agent, Step])
def test_help_describes_every_call(public):
    calls = {name: each for name, each in inspect.getmembers(public) if not name.startswith("_")}
    assert calls and [name for name, each in calls.items() if not each.__doc__] == []
