import re
import shutil
import subprocess
import sys

import pytest


@pytest.fixture
def run(pytester, stores):
    shutil.copy(stores, pytester.path)

    def run_file(arguments, *options):
        pytester.makepyfile(
            test_memory="from engramgate.probes.pytest_plugin import gate_tests\n"
            "from stores import *\n"
            f"test_memory = gate_tests({arguments}, budget='quick')"
        )
        return pytester.runpytest_subprocess("-v", "-rs", *options)

    return run_file


@pytest.mark.long
def test_three_lines_give_one_test_a_probe_under_xdist(run):
    result = run("Sound", "-n", "2", "-W", "error", "-p", "no:asyncio")
    result.assert_outcomes(passed=3, skipped=4)
    result.stdout.fnmatch_lines(["*PASSED*test_memory?private-leak?*", "*replay is unsupported*"])


@pytest.mark.long
def test_a_finding_fails_with_its_story_and_a_script_that_runs(run, tmp_path_factory):
    result = run("Leaky, probes=['private-leak'], seed=3")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["  1. *", "Reproduction: *", "*--engramgate-seed=3"])
    script = re.search(r"^Reproduction: (.*)", result.stdout.str(), re.MULTILINE)[1]
    elsewhere = tmp_path_factory.mktemp("elsewhere")
    shown = subprocess.run([sys.executable, script], cwd=elsewhere, capture_output=True)
    assert (shown.returncode, shown.stderr) == (1, b"")


@pytest.mark.long
def test_the_seed_option_overrides_the_files_seed(run):
    result = run("Leaky, probes=['private-leak'], seed=1", "--engramgate-seed=2")
    result.stdout.fnmatch_lines(["Repeat this run with --engramgate-seed=2*"])


@pytest.mark.long
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("'stores.py:Empty', seed=4", "*--engramgate-seed=4"),
        ("lambda: Broken()", "*did not pass (error)*the index is down*"),
        ("Sound, corpus='absent.csv'", "*absent.csv: cannot read it*"),
        ("Sound, corpus='stores.py', text_column='body'", "*no column is named 'body'*"),
        ("Sound, corpus='stores.py', encoding='utf-9'", "*'utf-9' is not a known encoding*"),
    ],
)
def test_no_conclusion_is_never_a_pass(run, arguments, message):
    result = run(f"{arguments}, probes=['private-leak']")
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines([message])


@pytest.mark.parametrize(
    "arguments",
    ["Sound, probes=[]", "Sound, probes=['leak']", "Sound()", "Sound, encoding='cp1252'"],
)
def test_a_mistake_stops_collection(run, arguments):
    result = run(arguments)
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines(["*InputError*"])


def test_installing_it_changes_nothing_else(pytester):
    pytester.makepyfile(
        probes="MINE = True",
        test_other="""
        import sys, probes

        def test_other(pytestconfig):
            assert pytestconfig.pluginmanager.has_plugin("engramgate")
            assert probes.MINE
            assert not {"hypothesis", "chromadb", "pandas", "numpy"} & set(sys.modules)
        """,
    )
    result = pytester.runpytest_subprocess("-W", "error", "-p", "no:asyncio", "--setup-show")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*(fixtures used: pytestconfig, request)*"])
