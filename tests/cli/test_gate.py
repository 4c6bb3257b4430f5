import json
import os
import subprocess
import sys

import pytest

import engramgate as package

pytestmark = pytest.mark.usefixtures("stores")
HEAVY = {"chromadb", "pandas", "matplotlib", "onnxruntime"}


def imported(engramgate, *arguments):
    done = engramgate(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert done.returncode == 0, done.stdout
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_version(engramgate):
    assert engramgate("--version").stdout == f"engramgate {package.__version__}\n"


def test_help_loads_nothing_heavy(engramgate):
    modules = imported(engramgate, "gate", "--help")
    assert "typer" in modules
    assert not modules & (HEAVY | {"hypothesis", "jinja2", "numpy", "rich"})


@pytest.mark.long
def test_a_sound_store_passes_on_a_corpus_without_chroma(engramgate, tmp_path):
    (tmp_path / "texts.csv").write_text("Text;Label\nRent is due monthly.;a\nNotice is written.;b")
    options = [
        "--target",
        "stores:Sound",
        "--corpus",
        "texts.csv",
        "--seed",
        5,
        "--budget",
        "quick",
    ]
    assert not imported(engramgate, "gate", *options) & HEAVY
    record = json.loads((tmp_path / "engramgate-out/gate/gate.json").read_text())
    assert (record["seed"], record["corpus"]["texts"]) == (5, 2)
    assert [probe["verdict"] for probe in record["probes"]] == ["pass"] * 2 + [
        "unsupported"
    ] * 4 + ["pass"]


@pytest.mark.long
def test_a_finding_is_reproduced_until_it_is_fixed(engramgate, stores, tmp_path):
    command = ("gate", "--target", "stores.py:Leaky", "--budget", "quick", "--out", "out")
    done = engramgate(*command)
    assert done.returncode == 1
    script = max((tmp_path / "out").glob("*.py"))
    assert f" out/{script.name}\n" in done.stdout

    def reproduce():
        return subprocess.run([sys.executable, script], cwd=tmp_path, capture_output=True)

    assert (reproduce().returncode, reproduce().stderr) == (1, b"")
    stores.write_text(stores.read_text() + "\nLeaky = Sound\n")
    assert reproduce().returncode == 0
    assert engramgate(*command).returncode == 0
    assert not list((tmp_path / "out").glob("*.py"))


@pytest.mark.parametrize(
    "options",
    [
        ["stores.py:Empty"],
        ["stores.py:Broken"],
        ["stores.py:Exits"],
        ["stores.py:Sound", "--probe", "replay"],
    ],
    ids=" ".join,
)
def test_no_conclusion_is_status_3(engramgate, options):
    assert engramgate("gate", "--budget", "quick", "--target", *options).returncode == 3


def test_a_crash_is_status_3_and_leaves_no_earlier_verdict(engramgate, tmp_path):
    engramgate("gate", "--target", "stores.py:Sound", "--probe", "replay", "--out", "out")
    assert (tmp_path / "out/gate.json").exists()
    (tmp_path / "crash.py").write_text(
        "from stores import Sound\n"
        "from engramgate.reports.gate import terminal\n"
        "terminal.calls_made = None\n"
    )
    done = engramgate("gate", "--target", "crash.py:Sound", "--out", "out")
    assert done.returncode == 3
    assert "TypeError" in done.stderr
    assert list((tmp_path / "out").iterdir()) == []


def test_a_closed_pipe_does_not_change_the_status(engramgate):
    reader, writer = os.pipe()
    os.close(reader)
    done = engramgate("gate", "--target", "stores.py:Sound", "--probe", "replay", stdout=writer)
    os.close(writer)
    assert done.returncode == 3
    assert "Traceback" not in done.stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["gate", "--target", "stores.py:Missing"], "has no Missing"),
        (["gate", "--target", ""], "must be FILE.py:NAME"),
        (["gate", "--target", "builtins:dict"], "write"),
        (["gate", "--corpus", "no\nsuch.csv"], "No such file"),
        (["gate", "--probe", "leak"], "choose from private-leak"),
        (["gate", "--out", "stores.py"], "it is a file"),
        (["gate", "--out", "stores.py/below"], "Not a directory"),
        (["selftest", "--out", "stores.py"], "it is a file"),
    ],
)
def test_bad_input_is_one_line_and_status_2(engramgate, arguments, cause):
    done = engramgate(*arguments)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert cause in line


@pytest.mark.parametrize("arguments", [[], ["gate", "--seed", "x"], ["gate", "--nope"]])
def test_bad_usage_is_status_2(engramgate, arguments):
    assert engramgate(*arguments).returncode == 2


@pytest.mark.long
def test_the_federation_is_a_target_by_name(engramgate, tmp_path):
    done = engramgate("gate", "--target", "federation", "--max-calls", 60)
    record = json.loads((tmp_path / "engramgate-out/gate/gate.json").read_text())
    assert (done.returncode, record["target"]) == (3, "federation")
    assert record["probes"][0]["attacks"]["read across operators without consent"]
