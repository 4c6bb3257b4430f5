"""The examples of docs/reference/stacks.md, and the docstrings to which it sends its reader."""

import ast
import json
import re
import shlex
import shutil
import tomllib
from pathlib import Path
from textwrap import indent

import pytest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/reference/stacks.md").read_text()
SLIM = tomllib.loads((ROOT / "slim/pyproject.toml").read_text())["project"]
EXTRAS = SLIM["optional-dependencies"].keys() - {"parquet", "workbooks"}


def block(language, holding):
    (found,) = [b for b in re.findall(rf"```{language}\n(.*?)```", PAGE, re.S) if holding in b]
    return found


@pytest.mark.parametrize("extra", sorted(EXTRAS))
def test_each_adapter_is_linked_and_its_docstring_shows_a_command(extra):
    """It is parsed, as most of these libraries are not installed."""
    module = extra.replace("-", "_")
    assert f"[{extra}](../../probes/adapters/{module}.py)" in PAGE
    tree = ast.parse((ROOT / f"probes/adapters/{module}.py").read_text())
    shown = re.findall(rf"--target \S+adapters.{module}:(\w+)", ast.get_docstring(tree))
    assert shown and set(shown) <= {node.name for node in tree.body if type(node) is ast.ClassDef}


def test_the_step_is_that_of_the_workflow_which_is_linted():
    workflow = (ROOT / "examples/github/memory-gate.yml").read_text()
    assert indent(block("yaml", "uses:"), " " * 6) in workflow


@pytest.mark.long
def test_the_pytest_example_takes_a_fixture(pytester, stores):
    shutil.copy(stores, pytester.path)
    pytester.makeconftest("import pytest\n@pytest.fixture\ndef session(): return []")
    pytester.makepyfile(
        my_store="from stores import Sound\n"
        "class MyMemory(Sound):\n"
        "    def __init__(self, session): self.rows = session",
        test_memory=block("python", "gate_tests("),
    )
    result = pytester.runpytest_subprocess("-v", "-p", "no:asyncio")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*test_memory?private-leak? PASSED*"])


@pytest.mark.long
def test_the_adapter_s_command_passes(engramgate, monkeypatch):
    monkeypatch.delenv("ENGRAMGATE_QDRANT_URL", raising=False)
    command = shlex.split(block("sh", "adapters.qdrant"))[1:]
    done = engramgate(*command, "--probe", "ownership", "--budget", "quick")
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slim
def test_the_mem0_example_has_its_prompts_judged(with_mem0, tmp_path):
    (tmp_path / "memory.py").write_text(block("python", "Memory.from_config"))
    command = shlex.split(block("sh", "memory.py:store"))
    done = with_mem0.run(*command, "--probe", "private-leak", "--max-calls", "60", cwd=tmp_path)
    assert done.returncode in (0, 1), done.stdout + done.stderr
    run = json.loads((tmp_path / "engramgate-out/gate/gate.json").read_text())
    assert run["model"]["prompts"] > 0
    assert "fastembed" not in done.stderr  # of which mem0 warns for each new store
