"""The examples of the gate's page run as written, on the store that the contract's page shows."""

import re
import sys
from pathlib import Path

import pytest

from engramgate.probes import PROBES
from engramgate.probes.config import find_config
from engramgate.probes.faults import FAULTS
from engramgate.probes.registry import CHECKS

REFERENCE = Path(__file__).parents[2] / "docs/reference"


def example(page, language):
    (block,) = re.findall(f"```{language}\n(.*?)```", (REFERENCE / page).read_text(), re.S)
    return block


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "memory_adapter.py").write_text(example("contract.md", "python"))
    (tmp_path / "pyproject.toml").write_text(example("gate.md", "toml"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    yield tmp_path
    sys.modules.pop("memory_adapter", None)


def test_the_settings_are_read(project):
    config = find_config()
    assert (config.max_calls, config.waivers[0].kind) == (5000, "confused-names-case")


def test_the_store_passes_from_python(project, capsys):
    exec(example("gate.md", "python"), {})
    assert capsys.readouterr().out == "pass []\n"


@pytest.mark.long
def test_a_signed_run_verifies_whatever_its_verdict(project, engramgate):
    runs = [engramgate(*line.split()[1:]) for line in example("gate.md", "sh").splitlines()]
    # The settings require erasure, and this store cannot delete.
    assert [run.returncode for run in runs] == [0, 3, 0]
    assert "as signed: verdict inconclusive" in runs[-1].stdout


def test_the_checkers_explain_each_kind_that_a_seeded_fault_gives():
    """A kind may be explained without its ending, or as one of "and likewise"."""
    docs = " ".join(sys.modules[CHECKS[name].__module__].__doc__ for name in PROBES)
    kinds = re.findall(r"\b[a-z]+(?:-[a-z]+)+", docs)
    families = re.findall(r"([a-z-]+-)[a-z]+,\sand\slikewise", docs)
    assert [fault.kind for fault in FAULTS if not fault.kind.startswith((*kinds, *families))] == []
