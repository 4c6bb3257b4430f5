"""Follows the README and each guide from top to bottom, as a reader would.

A block whose first line is `# NAME` is saved as that file, or if it is a diff, applied to it. A
`sh` block is run, and each command must exit 0 unless its comment says `exits N`. A `text` block
is part of what the last `sh` block printed: `...` stands for anything, and lines may wrap anywhere.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# .ci/run and tests/packaging do these for real.
SET_UP = ("make ", "pip install ", ". .venv/bin/activate")
PAGES = [
    ROOT / "README.md",
    *(
        pytest.param(page, marks=pytest.mark.long)
        for page in sorted(ROOT.glob("docs/guides/*.md"))
        if page.stem != "ideas"  # which has no examples
    ),
]


def edit(file, diff):
    lines = diff.splitlines()
    old, new = ("".join(f"{x[1:]}\n" for x in lines if x[0] != other) for other in "+-")
    assert file.read_text().count(old) == 1, f"the diff does not fit {file.name}"
    file.write_text(file.read_text().replace(old, new))


def run(commands, folder, variables):
    """Gives what was printed. Shell variables outlast the block, in the file `variables`."""
    script = ["set -a", f". '{variables}'", f"trap \"export -p > '{variables}'\" EXIT"]
    for command in commands.replace("\\\n", "").splitlines():
        if not command.startswith(SET_UP):
            status = re.search(r"# exits (\d+)|$", command)[1] or 0
            script += [command, f'[ $? = {status} ] || {{ echo "Expected {status}"; exit 1; }}']
    done = subprocess.run(
        ["sh", "-c", "\n".join(script)],
        cwd=folder,
        env=os.environ | {"PATH": os.defpath},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, f"{commands}\n{done.stdout}"
    return re.sub(r"python3[.\d]* ", "python ", done.stdout.replace(sys.prefix, ".venv"))


def holds(printed, shown):
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.search(".*?".join(parts), " ".join(printed.split()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_reader_gets_what_the_page_shows(page, tmp_path, request):
    if page.stem == "simulate-your-network":
        request.getfixturevalue("minilm")
    folder, variables, printed = tmp_path / "work", tmp_path / "variables", None
    shutil.copytree(ROOT / "examples/guides", folder / "examples/guides")
    (folder / ".venv").symlink_to(sys.prefix)
    activated = page.name != "README.md"
    variables.write_text(f"PATH='{Path(sys.executable).parent}':$PATH" * activated)
    for language, block in re.findall(r"```(\w+)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "sh":
            printed = run(block, folder, variables)
        elif language == "text":
            assert holds(printed, block), f"The page shows:\n{block}\nA reader gets:\n{printed}"
        else:
            name, body = re.fullmatch(r"# (\S+)\n(.*)", block, re.S).groups()
            edit(folder / name, body) if language == "diff" else (folder / name).write_text(body)
    assert printed
