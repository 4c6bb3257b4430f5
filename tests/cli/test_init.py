import json
import subprocess
import sys

import pytest

from engramgate.probes.target_loader import load_target

HEAVY = ("chromadb", "pandas", "matplotlib")
CONFIG = """
[tool.engramgate]
target = "memory_adapter.py:Placeholder"
budget = "quick"
seed = 4
"""
WAIVER = """
[[tool.engramgate.waivers]]
probe = "private-leak"
kind = "get-leak"
reason = "ids are never shown"
expires = 9999-01-01
"""


def python(folder, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", *arguments]
    ran = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in ran.stderr.splitlines()}
    assert "engramgate.probes.search" in imported, ran.stdout
    assert not imported & set(HEAVY)
    return ran


@pytest.mark.long
def test_the_files_pass_as_written_and_nothing_heavy_is_imported(engramgate, tmp_path):
    assert "only a placeholder" in engramgate("init", "my tests").stdout
    options = ("--target", "my tests/memory_adapter.py:Placeholder", "--budget", "quick")
    assert python(tmp_path, "engramgate", "gate", *options).returncode == 0
    ran = python(tmp_path, "pytest", "-s")
    assert (ran.returncode, " passed" in ran.stdout) == (0, True), ran.stdout


def test_nothing_is_overwritten(engramgate, tmp_path):
    (tmp_path / "test_memory_gate.py").write_text("mine")
    ran = engramgate("init")
    assert (ran.returncode, "already exists" in ran.stderr) == (2, True)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


@pytest.mark.long
def test_the_table_is_found_from_below_and_flags_win(engramgate, tmp_path):
    engramgate("init")
    (tmp_path / "pyproject.toml").write_text(CONFIG + 'require = ["replay"]')
    (below := tmp_path / "below").mkdir()
    probes = ("--probe", "private-leak", "--probe", "replay")
    ran = engramgate("gate", *probes, "--seed", "0", "--out", "out", cwd=below)
    record = json.loads((below / "out/gate.json").read_text())
    assert (ran.returncode, record["seed"], record["budget"]) == (3, 0, "quick")
    assert record["probes"][0]["verdict"] == "pass"
    ran = python(tmp_path, "pytest", "-s", "-k", "replay")
    assert (ran.returncode, "replay is required" in ran.stdout) == (1, True)


@pytest.mark.long
def test_a_waiver_holds_for_the_command_and_for_pytest(engramgate, tmp_path):
    engramgate("init")
    adapter = tmp_path / "memory_adapter.py"
    leaky = "next((held[id] for held in self.records.values() if id in held), None)"
    adapter.write_text(
        adapter.read_text().replace("self.records.get(actor.tenant, {}).get(id)", leaky)
    )
    (tmp_path / "pyproject.toml").write_text(CONFIG + WAIVER)
    ran = engramgate("gate", "--probe", "private-leak")
    assert (ran.returncode, "Waived: 1 finding" in ran.stdout) == (0, True)
    assert "ids are never shown" in ran.stdout
    ran = python(tmp_path, "pytest", "-s", "-rx", "-k", "private-leak")
    assert (ran.returncode, "1 xfailed" in ran.stdout) == (0, True)


@pytest.mark.parametrize(("flag", "call"), [("--http", "request ="), ("--mcp", "tool =")])
def test_a_start_for_a_service_is_one_file_that_loads(engramgate, tmp_path, flag, call):
    assert "--target 'my service/memory.toml'" in engramgate("init", flag, "my service").stdout
    (file,) = (tmp_path / "my service").iterdir()
    assert call in file.read_text() and callable(load_target(str(file)))
