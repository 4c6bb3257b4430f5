"""Writes docs/reference/commands.md, below its marker, from the command line's own help.

After a change to a command or an option, run: python tests/docs/commands_page.py
"""

import re
import textwrap
from collections import Counter
from pathlib import Path

import typer.main
from typer.core import TyperOption

from engramgate.cli import _app
from engramgate.cli.help_layout import needs, summary

PAGE = Path(__file__).parents[2] / "docs/reference/commands.md"
MARKER = "<!-- tests/docs/commands_page.py writes the rest. -->\n"
ROOT = typer.main.get_command(_app)


def commands(group=ROOT, path=()):
    """Each command that can be run, by its words."""
    found = {}
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            found |= commands(command, (*path, name))
        else:
            found[*path, name] = command
    return found


def options(command):
    return [each for each in command.params if isinstance(each, TyperOption)]


def flag(option):
    return "/".join(option.opts + option.secondary_opts)


def description(option):
    """The first sentence of its help, and its default."""
    text, _, stated = option.help.partition("  [default: ")
    sentence = re.split(r"(?<=\.) (?=[A-Z`])", text)[0].removesuffix(".")
    has_default = not (option.required or option.is_flag or option.default is None)
    default = stated.removesuffix("]") or (
        Path(str(option.default)).as_posix() if has_default else ""
    )
    name = " ".join(filter(None, (flag(option), option.metavar)))
    more = " May be repeated." if option.multiple else ""
    return f"`{name}`: {sentence}{f' [{default}]' if default else ''}.{more}"


def shared():
    """For a flag that several commands have, the description that most of them share."""
    counts = Counter((flag(o), description(o)) for c in commands().values() for o in options(c))
    return {name: text for (name, text), count in counts.most_common()[::-1] if count > 1}


def item(text, depth=0):
    indent = "  " * depth
    return textwrap.fill(
        f"{indent}- {text}",
        100,
        subsequent_indent=f"{indent}  ",
        break_on_hyphens=False,
        break_long_words=False,
    )


def entry(words, command, common, everywhere=()):
    """Its usage and what it is for, and under that the options that are its own."""
    own = [o for o in options(command) if description(o) != common.get(flag(o))]
    rest = [o for o in options(command) if not (o.required or o in own or flag(o) in everywhere)]
    usage = [*words, *needs(command), *(f"[{flag(o)}]" for o in rest)]
    yield item(f"`{' '.join(usage)}`: {summary(command)}")
    yield from (item(description(option), 1) for option in own)


def blocks():
    common, groups = shared(), []
    for heading, names in ROOT.panels.items():
        lines = []
        for name in names:
            if hasattr(command := ROOT.commands[name], "commands"):
                groups.append(name)
                lines.append(item(f"`{name}` has [commands of its own](#engramgate-{name})."))
            else:
                lines += entry([name], command, common)
        yield from (f"## {heading}", "\n".join(lines))
    for name in groups:
        yield from group_blocks(name, ROOT.commands[name], common)
    yield "## Shared options"
    yield "\n".join(item(common[name]) for name in sorted(common))


def group_blocks(name, group, common):
    flags = [{flag(o) for o in options(c) if not o.required} for c in group.commands.values()]
    everywhere = sorted(set.intersection(*flags) & common.keys())
    also = " and ".join(f"`{each}`" for each in everywhere)
    yield f"## `engramgate {name}`"
    yield textwrap.fill(summary(group) + (f" Each command takes {also}." if also else ""), 100)
    for heading, names in getattr(group, "panels", {"": group.commands}).items():
        if heading:
            yield f"### {heading}"
        yield "\n".join(
            line
            for each in names
            for line in entry([each], group.commands[each], common, everywhere)
        )


def filled(page):
    return page[: page.index(MARKER)] + "\n".join([MARKER, *(f"{each}\n" for each in blocks())])


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text()))
