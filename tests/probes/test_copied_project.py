"""A saved finding in a copy of the project, where the copy is mended and the original is not."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from engramgate.probes import Actor
from engramgate.probes.config import Config
from engramgate.probes.reproduction import restored, step, write_script

STEPS = [
    step("Write", actor=Actor("acme", "bot"), record=1, text="tjwjzvlrjxrt wghlhsqmjlwm memo"),
    step("Search", actor=Actor("birch", "bot"), query="memo", k=10),
]
STORES = (Path(__file__).parents[1] / "data" / "stores.py").read_text()


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Gives what saves a script for a target, as the gate would, and then copies the project."""
    original, copy = tmp_path / "original", tmp_path / "the copy"
    for folder in ("src/shop", "tests", "out"):
        (original / folder).mkdir(parents=True)
    for file in ("stores.py", "src/shop/memory.py"):
        (original / file).write_text(STORES)
    (original / "src/shop/__init__.py").touch()
    (original / "pyproject.toml").touch()
    (original / "adapter.py").write_text("from shop.memory import Leaky")

    def save(target, script="original/out/repro.py", started_in="."):
        monkeypatch.chdir(original / started_in)
        config = Config(target=target.format(original), folder=original)
        steps = restored(STEPS, 2)
        (tmp_path / script).write_text(
            write_script("private-leak", "k", "leak:search", steps, config)
        )
        shutil.copytree(original, copy)
        for file in ("stores.py", "src/shop/memory.py"):
            (copy / file).write_text(f"{STORES}\nLeaky = Sound\n")

    return save


@pytest.fixture
def python(tmp_path):
    """As after an editable install of the original."""

    def run(*words, cwd):
        options = {"env": os.environ | {"PYTHONPATH": str(tmp_path / "original/src")}}
        options |= {"cwd": tmp_path / cwd, "capture_output": True, "text": True}
        return subprocess.run([sys.executable, *words], **options)

    return run


@pytest.mark.parametrize(
    ("target", "started_in", "cwd"),
    [
        ("stores.py:Leaky", ".", "."),
        ("{}/stores.py:Leaky", "tests", "the copy/tests"),
        ("shop.memory:Leaky", ".", "the copy"),
        pytest.param("stores.py:Leaky", ".", "original", marks=pytest.mark.long),
        pytest.param("../stores.py:Leaky", "tests", "the copy/out", marks=pytest.mark.long),
        pytest.param("stores:Leaky", "tests", "the copy/out", marks=pytest.mark.long),
        pytest.param("adapter.py:Leaky", ".", "the copy", marks=pytest.mark.long),
    ],
)
def test_a_copied_script_tests_the_copy(project, python, tmp_path, target, started_in, cwd):
    project(target, started_in=started_in)
    done = python(tmp_path / "the copy/out/repro.py", cwd=cwd)
    assert (done.returncode, done.stderr) == (0, "")
    assert str(tmp_path / "the copy") in done.stdout.splitlines()[0]


@pytest.mark.long
def test_a_script_outside_the_project_says_which_it_tests(project, python, tmp_path):
    project("stores.py:Leaky", script="repro.py")
    for cwd, tested, status in (("the copy/tests", "the copy", 0), (".", "original", 1)):
        done = python(tmp_path / "repro.py", cwd=cwd)
        assert done.returncode == status
        assert done.stdout.startswith(f"Target: {tmp_path / tested}/stores.py:Leaky\n")
    shutil.rmtree(tmp_path / "original")
    assert "there is no such .py file" in python("repro.py", cwd=".").stderr


@pytest.mark.long
def test_a_target_given_as_the_argument_is_taken_as_typed(project, python):
    project("stores.py:Sound")
    assert python("../the copy/out/repro.py", "stores.py:Leaky", cwd="original").returncode == 1


def test_a_copy_that_imports_the_original_is_refused(project, python, tmp_path):
    adapter = f"import sys; sys.path.insert(0, {str(tmp_path / 'original')!r})\n"
    (tmp_path / "original/adapter.py").write_text(f"{adapter}from stores import Leaky")
    project("adapter.py:Leaky")
    done = python("out/repro.py", cwd="the copy")
    assert (done.returncode, "FAULT" in done.stdout) == (2, False)
    assert f"loaded {tmp_path}/original/stores.py from another copy" in done.stderr


@pytest.mark.long
def test_a_service_is_described_by_the_copys_file(project, python, tmp_path):
    (tmp_path / "original/memory.toml").write_text("the_original = 1")
    project("{}/memory.toml")
    (tmp_path / "the copy/memory.toml").write_text("the_copy = 1")
    done = python("the copy/out/repro.py", cwd=".")
    assert (done.returncode, "the_copy" in done.stderr) == (2, True)


@pytest.mark.long
def test_a_kept_test_does_not_run_on_the_original(project, python, tmp_path):
    (tmp_path / "original/tests/test_memory.py").write_text(
        "from engramgate.probes.pytest_plugin import gate_tests\n"
        "test_gate = gate_tests('stores.py:Leaky', probes=['private-leak'], budget='quick')\n"
    )
    python("-m", "pytest", "--engramgate-save", cwd="original")
    project("stores.py:Leaky")
    kept = ("-m", "pytest", next((tmp_path / "the copy/tests").glob("test_*search_leak.py")))
    assert python(*kept, cwd="the copy").returncode == 0
    assert "stores.py from another copy" in python(*kept, cwd="original").stdout
