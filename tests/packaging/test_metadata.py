"""The two pyproject.toml files describe one product."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

import engramgate

ROOT = Path(__file__).parents[2]
FULL, SLIM = (
    tomllib.loads((folder / "pyproject.toml").read_text())["project"]
    for folder in (ROOT, ROOT / "slim")
)


def lower_bounds(requirements):
    return {
        requirement.name: Version(bound.version)
        for requirement in map(Requirement, requirements)
        for bound in requirement.specifier
        if bound.operator == ">="
    }


def test_both_have_one_version_command_and_plugin():
    assert SLIM["version"] == engramgate.__version__
    for key in ("requires-python", "scripts", "entry-points"):
        assert SLIM[key] == FULL[key]


def test_the_full_package_asks_for_all_that_slim_does():
    for extra, needs in {None: [], **SLIM["optional-dependencies"]}.items():
        slim = lower_bounds(SLIM["dependencies"] + needs)
        full = lower_bounds(FULL["dependencies"] + FULL["optional-dependencies"].get(extra, []))
        assert len(slim) == len(SLIM["dependencies"] + needs), "each needs a lower bound"
        assert [name for name in slim if full.get(name, Version("0")) < slim[name]] == []


def test_slim_has_each_adapter_s_extra_and_each_file_format_s():
    adapters = {file.stem.replace("_", "-") for file in (ROOT / "probes" / "adapters").glob("*.py")}
    wanted = adapters | {"parquet", "workbooks"}
    assert set(SLIM["optional-dependencies"]) == wanted & set(FULL["optional-dependencies"])


def test_slim_holds_nothing_back():
    bounds = [bound for need in SLIM["dependencies"] for bound in Requirement(need).specifier]
    assert {bound.operator for bound in bounds} == {">="}
