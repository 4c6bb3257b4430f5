"""The gate inside a user's own suite: fixtures, saved findings, caps, and how it ends."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
HEAD = """
import asyncio, pytest, pytest_asyncio
from engramgate.probes.pytest_plugin import gate_tests
from stores import *
"""


@pytest.fixture
def run(pytester, stores):
    shutil.copy(stores, pytester.path)
    pytester.makeini("[pytest]\nasyncio_default_fixture_loop_scope = function")

    def run_suite(source, *options):
        if source:
            pytester.makepyfile(test_memory=HEAD + source)
        return pytester.runpytest_subprocess("-rs", *options, timeout=120)

    return run_suite


@pytest.mark.long
@pytest.mark.parametrize(
    ("example", "sound", "faulty", "mode"),
    [
        (
            "sqlalchemy_suite",
            "Note.tenant == actor.tenant)",
            "Note.tenant.like(actor.tenant))",
            "importlib",
        ),
        ("asyncio_suite", "tenant = ?", "tenant like ?", "prepend"),
    ],
)
def test_a_finding_is_saved_as_a_test_that_fails_until_it_is_mended(
    run, pytester, example, sound, faulty, mode
):
    shutil.copytree(EXAMPLES / example, pytester.path / "suite")
    file, options = pytester.path / "suite/test_notes.py", ("-W", "error", f"--import-mode={mode}")
    mended = file.read_text()
    file.write_text(mended.replace(sound, faulty))
    found = run("", *options, "--engramgate-save", "--engramgate-fail-fast")
    assert found.parseoutcomes()["failed"] == 1
    (saved,) = pytester.path.glob("suite/test_notes_private_leak_confused_names_*.py")
    found.stdout.fnmatch_lines([f"Saved as a test: {saved}"])

    alone = run("", *options, saved)
    alone.assert_outcomes(failed=1)
    alone.stdout.fnmatch_lines(["search() gave * a record that *", "  1. *"])
    file.write_text(mended)
    outcomes = run("", *options, "-v")
    assert (outcomes.ret, outcomes.parseoutcomes()["passed"] >= 3) == (0, True)
    outcomes.stdout.fnmatch_lines([f"*{saved.name}::test_confused_names_* PASSED*"])


BOUND = """
class Bound(Sound):
    concurrent = True

    def __init__(self, client, unused=1):
        super().__init__()
        self.client = client

    async def write(self, actor, text):
        assert asyncio.get_running_loop() is self.client.get_loop() and not self.client.done()
        return super().write(actor, text)

@{fixture}
async def client():
    task = asyncio.create_task(asyncio.sleep(600))
    yield task
    assert not task.done()
    task.cancel()

def test_earlier(client): pass
def test_that_unsets_the_loop(): asyncio.run(asyncio.sleep(0))
test_memory = gate_tests(Bound, probes=["private-leak"], max_calls=300)
"""


@pytest.mark.parametrize(
    ("fixture", "more", "options"),
    [
        ("pytest_asyncio.fixture(loop_scope='session')", "", ()),
        pytest.param("pytest.fixture", "", ("--asyncio-mode=auto",), marks=pytest.mark.long),
        pytest.param(
            "pytest_asyncio.fixture(scope='module', loop_scope='module')",
            "@pytest_asyncio.fixture(autouse=True)\nasync def on_another_loop(): pass",
            (),
            marks=pytest.mark.long,
        ),
        pytest.param(
            "pytest.fixture",
            "pytestmark = pytest.mark.anyio\ndel test_earlier",
            ("-k", "not trio"),
            marks=pytest.mark.long,
        ),
    ],
)
def test_the_store_runs_on_its_fixtures_loop_and_leaves_its_tasks(run, fixture, more, options):
    result = run(BOUND.format(fixture=fixture) + more, *options, "-v")
    assert result.ret == 0
    result.stdout.fnmatch_lines(["*PASSED*"] * 2)


COUNTED = """
@pytest.fixture(params=[Sound, Leaky])
def kind(request):
    class Counted(request.param):
        def __getattribute__(self, name):
            if name in ("write", "search") and sys._getframe(1).f_code.co_name == "<lambda>":
                with open(f"{request.param.__name__}.calls", "a") as log:
                    log.write(".")
            return super().__getattribute__(name)
    return Counted

import sys
test_memory = gate_tests(lambda kind: kind(), max_calls=900)
"""


@pytest.mark.parametrize("options", [(), pytest.param(("-n", "2"), marks=pytest.mark.long)])
def test_one_cap_covers_all_probes_and_each_parameter_has_its_own_run(run, pytester, options):
    result = run(COUNTED, "--engramgate-max-calls=200", *options)
    result.assert_outcomes(passed=5, failed=1, skipped=8)
    assert 190 <= len((pytester.path / "Sound.calls").read_text()) <= 200
    result.stdout.fnmatch_lines(["*_ test_memory?Leaky-private-leak? _*", "*regression_test(*"])
    result.stdout.fnmatch_lines(
        ["engramgate: The run stopped at its cap of 200 calls. Not reached*"]
    )
    if not options:
        result.stdout.fnmatch_lines(["engramgate: The gate will make up to 200 calls*"])


@pytest.mark.long
def test_a_saved_test_is_not_overwritten_and_cannot_pass_on_a_store_that_refuses(run, pytester):
    source = "test_memory = gate_tests({}, probes=['private-leak'], fail_fast=True)"
    run(source.format("Leaky"), "--engramgate-save")
    (saved,) = pytester.path.glob("test_memory_*.py")
    saved.write_text(mine := saved.read_text() + "# mine\n")
    run("", "--engramgate-save").stdout.fnmatch_lines(["*is there already*"])
    assert saved.read_text() == mine
    refuses = """
from engramgate.probes import Rejected
class Refuses(Sound):
    def write(self, *_): raise Rejected("no")
    search = write
"""
    result = run(refuses + source.format("Refuses"), saved)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*refused every one of these steps*"])


STUCK = """
import sqlite3
@pytest.fixture
def database():
    yield sqlite3.connect(":memory:")
    open("torn-down", "w").close()

class Stuck(Leaky):
    searches = 0
    def __init__(self, database):
        super().__init__()
        self.database = database
    def search(self, actor, query, k):
        Stuck.searches += 1
        if Stuck.searches > 200:
            {how}
        return super().search(actor, query, k)

def test_earlier(): pass
test_memory = gate_tests(Stuck, timeout={timeout})
"""
ENDLESS = "with recursive n(i) as (select 1 union all select 1 from n) select max(i) from n"


@pytest.mark.long
def test_pytest_reports_before_a_stuck_call_ends_its_process(run, pytester):
    source = STUCK.format(how=f"self.database.execute({ENDLESS!r})", timeout=0.3)
    result = run(source, "--junitxml=junit.xml")
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*(search-leak)", "*cannot be interrupted*", "*had to end here*"])
    suite = ElementTree.parse(pytester.path / "junit.xml").find("testsuite")
    assert (result.ret, suite.get("tests"), suite.get("failures")) == (3, "2", "1")
    assert (pytester.path / "torn-down").exists()


@pytest.mark.long
def test_sigterm_leaves_pytests_report_with_the_findings_so_far(run, pytester):
    result = run(
        STUCK.format(how="signal.raise_signal(signal.SIGTERM); Stuck.searches = 0", timeout=30)
        + "import signal"
    )
    result.assert_outcomes(passed=1, failed=1)
    result.stdout.fnmatch_lines(["*(search-leak)", "*stopped at SIGTERM. Not reached: *"])
    assert (pytester.path / "torn-down").exists()
