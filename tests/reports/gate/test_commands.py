"""What a report offers is pasted into a shell whose PATH has neither engramgate nor its Python."""

import os
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from engramgate.reports.commands import command, program, python_command


@pytest.fixture
def pasted(bash):
    def paste(line, folder):
        options = {"cwd": folder, "env": os.environ | {"PATH": "/nowhere"}, "text": True}
        return subprocess.run([bash, "-c", line], capture_output=True, **options)

    return paste


def test_the_bare_name_is_only_for_this_installation(tmp_path, monkeypatch, pasted):
    monkeypatch.delenv("UV_RUN_RECURSION_DEPTH", raising=False)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))
    assert program() == ["engramgate"]
    (tmp_path / "engramgate").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert pasted(command("--version"), Path.cwd()).stdout.startswith("engramgate ")


def test_any_word_arrives_as_it_was(monkeypatch, pasted):
    monkeypatch.setenv("PATH", "/nowhere")
    words = ['it\'s "a" $HOME `b` !c', "Müller\n\u200b'1", "\udcff"]
    line = python_command("-c", "import sys; print(ascii(sys.argv[1:]))", *words, Path("-x"))
    assert line.isprintable()
    assert pasted(line, Path.cwd()).stdout == f"{[*words, './-x']!a}\n"


@pytest.mark.long
@pytest.mark.parametrize("moves", [False, True])
def test_each_view_of_a_finding_offers_a_command_that_shows_it(
    engramgate, stores, tmp_path, open_page, pasted, moves
):
    stores.write_text(stores.read_text() + "\nimport os; os.chdir('sub')\n" * moves)
    (tmp_path / "sub").mkdir()
    out = tmp_path / 'Zoë\'s  "runs"/$1'
    target = f"{stores if moves else stores.name}:Leaky"
    options = ("--target", target, "--out", out.relative_to(tmp_path))
    options += ("--budget", "quick", "--fail-fast")
    done = engramgate("gate", *options, env=os.environ | {"PATH": "/nowhere"})
    junit = ElementTree.parse(out / "junit.xml").find(".//failure").text
    offered = {
        *(re.search("Show it again: (.*)", text)[1] for text in (done.stdout, junit)),
        re.search("```sh\n(.*)", (out / "summary.md").read_text())[1],
        open_page(out / "report.html")[0].locator(".command").first.inner_text(),
    }
    for line in offered:
        shown = pasted(line, tmp_path)
        assert (shown.returncode, "FAULT: " in shown.stdout) == (1, True), shown
