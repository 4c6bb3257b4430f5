"""The page of commands follows the command line, whose help is whole and has working examples."""

import re
import runpy
import shlex
from pathlib import Path
from types import SimpleNamespace

from typer.testing import CliRunner

from engramgate.cli import _app

maker = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("commands_page.py"))))
PAGE = maker.PAGE.read_text()
COMMANDS = maker.commands()


def help_of(words):
    command = maker.ROOT
    context = command.make_context("engramgate", ["init"], terminal_width=78)
    for word in words:
        command = command.commands[word]
        context = command.make_context(word, [], parent=context, resilient_parsing=True)
    return command.get_help(context)


HELP = {words: help_of(words) for words in {(), *COMMANDS, *(words[:1] for words in COMMANDS)}}


def test_the_page_is_not_stale():
    assert maker.filled(PAGE) == PAGE, "run: python tests/docs/commands_page.py"


def test_every_command_and_flag_is_on_the_page_and_in_the_help():
    for words, command in COMMANDS.items():
        assert re.search(rf"^- `{words[-1]}[ `]", PAGE, re.MULTILINE), words
        assert f"\n  {words[-1]}  " in HELP[words[:-1]], words
        for option in maker.options(command):
            assert re.search(rf"- `{maker.flag(option)}[ `]", PAGE), (words, option.name)
            assert f"\n  {option.opts[0]} " in HELP[words], (words, option.name)


def test_every_argument_and_option_is_explained():
    for words, command in COMMANDS.items():
        for each in command.params:
            assert each.help, (words, each.name)
            assert each.metavar or each.is_flag, (words, each.name)


def test_the_help_fits_80_columns():
    assert [line for text in HELP.values() for line in text.splitlines() if len(line) > 80] == []


def test_each_example_in_the_help_is_valid_usage():
    text = "\n".join(HELP.values()).replace("\\\n", "")
    examples = re.findall(r"^    engramgate (.*)", text, re.MULTILINE)
    assert len(examples) > 20
    for example in map(shlex.split, examples):
        (words,) = (each for each in COMMANDS if each == tuple(example[: len(each)]))
        COMMANDS[words].make_context(words[-1], example[len(words) :])


def test_the_help_explains_the_terms():
    for arguments in (["--help"], ["store", "--help"]):
        said = " ".join(CliRunner().invoke(_app, arguments).stdout.split())
        assert "A QNFT is" in said and "An engram is" in said
