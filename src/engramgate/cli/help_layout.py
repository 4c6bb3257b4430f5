"""Lays out --help under headings. Typer does that only with Rich, which is slow to import."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from typer.core import TyperArgument, TyperCommand, TyperGroup


class Command(TyperCommand):
    """Shows what is required in its usage line, and each option under its `rich_help_panel`."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return [*needs(self), "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        panels: dict[str, list[tuple[str, str]]] = {"Arguments": []}
        parameters: list[Any] = self.get_params(ctx)
        for each in parameters:
            if isinstance(each, TyperArgument):
                panels["Arguments"].append((str(each.metavar), each.help or ""))
            else:
                heading = getattr(each, "rich_help_panel", None) or "Options"
                panels.setdefault(heading, []).append(each.get_help_record(ctx))
        _write(panels, formatter)


class Group(TyperGroup):
    """Lists its commands under the headings in `panels`."""

    panels: ClassVar[Mapping[str, Sequence[str]]]

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        rows = {
            heading: [(name, summary(self.commands[name])) for name in names]
            for heading, names in self.panels.items()
        }
        _write(rows, formatter)


def summary(command: Any) -> str:
    """The first paragraph of its help, on one line."""
    return " ".join(command.help.partition("\n\n")[0].split())


def needs(command: Any) -> list[str]:
    """Its arguments, and then the options that it cannot do without."""
    arguments, options = [], []
    for each in command.params:
        if isinstance(each, TyperArgument):
            name = f"{each.metavar}{'' if each.nargs == 1 else '...'}"
            arguments.append(name if each.required else f"[{name}]")
        elif each.required:
            options.append(f"{each.opts[0]} {each.metavar}")
    return arguments + options


def _write(panels: Mapping[str, list[tuple[str, str]]], formatter: Any) -> None:
    for heading, rows in panels.items():
        if rows:
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=22)
