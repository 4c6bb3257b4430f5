"""Takes engramgate-slim's files from the clone, by the lists in the full package's pyproject.toml.

A symbolic link would be shorter, but git for Windows checks one out as a file of text.
"""

import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# What only the full package can run. The __init__.py that stays says what to install.
LEFT_OUT = re.compile(
    r"""engramgate/(
        (server|sims|substrate)/(?!__init__.py)
        | cli/store/
        | probes/(faults/|selftest.py)
        | reports/((audit|demo|simulation)/|(study|sweep)_figures.py|tables.py)
    )""",
    re.VERBOSE,
)


class FromClone(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        if not (root / "PKG-INFO").exists():  # a source distribution has the files already
            files = {path: name for path, name in _files(root.parent) if not LEFT_OUT.match(name)}
            build_data["force_include"].update(files)


def _files(clone: Path) -> Iterator[tuple[str, str]]:
    """Each file's path in the clone, and in the distribution."""
    layout = tomllib.loads((clone / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"]
    for package in layout["packages"]:
        top = max(filter(package.startswith, layout["package-dir"]), key=len)
        folder = clone.joinpath(layout["package-dir"][top], *package.removeprefix(top).split("."))
        for pattern in ("*.py", *layout["package-data"].get(package, ())):
            for file in folder.glob(pattern):
                yield str(file), Path(*package.split("."), file.relative_to(folder)).as_posix()
