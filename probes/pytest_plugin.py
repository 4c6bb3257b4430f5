"""The gate as pytest tests, one for each probe:

    from engramgate.probes.pytest_plugin import gate_tests
    from my_store import MyMemory

    def make_memory(database):  # its parameters are fixtures
        return MyMemory(database)

    test_memory = gate_tests(make_memory)

pytest loads this module into every suite, so it only adds options, and imports the gate late.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from typing import Any

import pytest

from engramgate._readable import one_line
from engramgate.errors import InputError
from engramgate.probes.settings import find_model

__all__ = ["gate_tests", "regression_test"]

SUBJECT = "engramgate_subject"  # the attribute that marks our tests
TOLD = "engramgate-unused"  # the property whose lines are shown even where every test passed

_OPTIONS: dict[str, dict[str, Any]] = {
    "seed": {"type": int, "metavar": "N", "help": "the gate's seed"},
    "budget": {"metavar": "NAME", "help": "quick, default or deep"},
    "max-calls": {"type": int, "metavar": "N", "help": "calls to each store, over all its probes"},
    "max-seconds": {"type": float, "metavar": "S", "help": "seconds for each store"},
    "fail-fast": {"action": "store_true", "help": "stop each gate at its first finding"},
    "model": {"metavar": "stand-in|URL", "help": "judge what each store sends to its model"},
    "model-port": {"type": int, "metavar": "PORT", "help": "serve that on this port"},
    "save": {"action": "store_true", "help": "save each finding as a test, beside its gate"},
}
_IMPORTING = pytest.StashKey[ExitStack]()


def pytest_addoption(parser: Any) -> None:
    group = parser.getgroup("engramgate", "engramgate (these win over the test file's arguments)")
    for name, settings in _OPTIONS.items():
        group.addoption(f"--engramgate-{name}", default=None, **settings)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> None:
    """A store may make its model's client when it is imported."""
    options = vars(early_config.known_args_namespace)
    early_config.stash[_IMPORTING] = stack = ExitStack()
    early_config.add_cleanup(stack.close)
    with suppress(InputError):  # each gate's tests will say so
        model = find_model(options.get("engramgate_model"), options.get("engramgate_model_port"))
        if model[0]:
            from engramgate.probes.model_stand_in.serving import pointed

            stack.enter_context(pointed(*model))


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session: Any) -> None:
    if session.config.pluginmanager.has_plugin("dsession"):  # xdist's workers would inherit it
        pytest_collection_finish(session)


def pytest_collection_finish(session: Any) -> None:
    session.config.stash.get(_IMPORTING, ExitStack()).close()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol(item: Any) -> Iterator[None]:
    """So may its fixtures. The suite's other tests keep their own settings."""
    with ExitStack() as stack:
        if subject := getattr(getattr(item, "function", None), SUBJECT, None):
            with suppress(InputError):
                stack.enter_context(subject.pointed(item.config))
        yield


@pytest.hookimpl(tryfirst=True)
def pytest_pycollect_makeitem(collector: Any, obj: object) -> None:
    if type(obj) is type(gate_tests) and hasattr(obj, SUBJECT):
        from engramgate.probes.in_pytest.loops import prepare

        prepare(collector, obj)


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = (report for some in terminalreporter.stats.values() for report in some)
    properties = (each for report in reports for each in getattr(report, "user_properties", ()))
    for line in dict.fromkeys(str(value) for name, value in properties if name == TOLD):
        terminalreporter.write_line(f"engramgate: {one_line(line)}", yellow=True)


def gate_tests(
    target: Callable[..., Any] | str | None = None,
    *,
    probes: Sequence[str] | None = None,
    corpus: str | os.PathLike[str] | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    seed: int | None = None,
    budget: str | None = None,
    timeout: float | None = None,
    max_calls: int | None = None,
    max_seconds: float | None = None,
    fail_fast: bool | None = None,
    model: str | None = None,
    model_port: int | None = None,
) -> Callable[..., None]:
    """Makes a test with one case a probe. Assign it to a module's name that starts with `test_`.

    `target` makes a fresh store, or names that callable as `FILE.py:NAME` or `module:NAME`, or
    names a service's TOML file. The callable is a class or a function: plain, async or a
    generator. Each of its parameters that has no default is a fixture.

    The other arguments mean what the options of `engramgate gate` do, and a cap is for each run.
    What is not given here comes from `[tool.engramgate]` in pyproject.toml. A `model` that is given
    only here does not reach a client that the suite made at import: for that, set it in the table
    or with --engramgate-model. The suite's other tests keep their own environment.

    A test fails on a finding, an error or no conclusion. A waived finding is an expected failure,
    which -rx shows. A probe that is unsupported is skipped, unless `require` names it, and so is
    one that `fail_fast` left with no conclusion.

    A failure holds a saved test's text, or, if the target takes no fixtures, a script. The script
    is also written to `tmp_path`, and can import only a target that is named at a module's top.

    The gate prints its progress, except under xdist. pytest's summary says what a cap left out and
    which methods the gate cannot use. On Ctrl-C or SIGTERM the gate cleans up, the test fails with
    the findings so far, and pytest stops as usual. A call that outlasts `timeout` fails the tests
    and the suite goes on, unless it is stuck in compiled code: see in_pytest/ending.py.
    """
    from engramgate.probes.in_pytest.cases import gate_test
    from engramgate.probes.in_pytest.subject import Subject

    given: dict[str, Any] = {"seed": seed, "budget": budget, "timeout": timeout}
    given |= {"max_calls": max_calls, "max_seconds": max_seconds, "fail_fast": fail_fast}
    given |= {"model": model, "model_port": model_port}
    return gate_test(Subject(target, corpus, given, text_column, encoding), probes)


def regression_test(
    namespace: dict[str, Any],
    gate: str,
    steps: Sequence[object],
    *,
    symptom: str,
    format_version: int,
) -> Callable[..., None]:
    """What a saved finding calls. `gate` is FILE.py::NAME, from the saved file's folder.

    The test has that gate's store, and `namespace` gains the fixtures and marks of its file. If
    you rename or move the gate, change `gate`. The test tries the steps ten times or more. It fails
    while the fault is there, or if the store lacks a method that they need or refuses them all.
    """
    from engramgate.probes.in_pytest.regressions import saved_test

    return saved_test(namespace, gate, steps, symptom, format_version)
