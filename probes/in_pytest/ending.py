"""A call that is stuck in compiled code can be neither ended nor left, so the process must end.

pytest first gets to write its reports: the summary, the results so far, and any JUnit file.
Later tests are not run, and the exit status is 3.
"""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import pytest

from engramgate.probes.runner import calling

_TEARDOWN = 10.0  # seconds: a fixture may wait for the very call that is stuck
_ADVICE = "pytest had to end here, and the tests after this one were not run."


@contextmanager
def report_before_exit(item: Any, explain: Callable[[str], str]) -> Iterator[None]:
    def report(reason: str) -> None:
        _finish(item, f"{explain(reason)}\n\n{_ADVICE}")

    calling.last_words.append(report)
    try:
        yield
    finally:
        calling.last_words.remove(report)


def _finish(item: Any, message: str) -> None:
    plugins = item.config.pluginmanager
    if capture := plugins.get_plugin("capturemanager"):
        capture.suspend()
    for when, outcome, text in (("call", "failed", message), ("teardown", "passed", None)):
        report = pytest.TestReport(item.nodeid, item.location, {}, outcome, text, when)  # type: ignore[arg-type]
        item.ihook.pytest_runtest_logreport(report=report)
    if hasattr(item.config, "workerinput"):  # xdist has the report, and starts another worker
        return
    runner = plugins.get_plugin("runner")
    finish = plugins.subset_hook_caller("pytest_sessionfinish", remove_plugins=[runner])
    finish(session=item.session, exitstatus=pytest.ExitCode.TESTS_FAILED)
    sys.stdout.flush()
    teardown = threading.Thread(
        target=runner.pytest_sessionfinish, args=[item.session], daemon=True
    )
    teardown.start()
    teardown.join(_TEARDOWN)
