"""The gate as pytest tests, one for each probe:

    from engramgate.probes.pytest_plugin import gate_tests
    from my_store import MyMemory

    test_memory = gate_tests(MyMemory)

pytest loads this module into every suite, so it only adds an option, and imports the gate late.
"""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest

from engramgate import probes as gate
from engramgate._readable import one_line, readable
from engramgate.errors import EngramgateError, InputError
from engramgate.probes.config import find_config
from engramgate.probes.registry import probe_names
from engramgate.probes.results import Finding, GateResult
from engramgate.probes.target_loader import load_target

__all__ = ["gate_tests"]

_UNUSED = "engramgate-unused"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("engramgate").addoption(
        "--engramgate-seed",
        type=int,
        metavar="N",
        help="the seed of every engramgate probe, in place of the test file's",
    )


def pytest_terminal_summary(terminalreporter: Any) -> None:
    """A method that the gate could not use is named even where every test passed."""
    reports = (report for some in terminalreporter.stats.values() for report in some)
    properties = (each for report in reports for each in getattr(report, "user_properties", ()))
    for line in dict.fromkeys(str(value) for name, value in properties if name == _UNUSED):
        terminalreporter.write_line(f"engramgate: {one_line(line)}", yellow=True)


def gate_tests(
    target: Callable[[], Any] | str | None = None,
    *,
    probes: Sequence[str] | None = None,
    corpus: str | os.PathLike[str] | None = None,
    seed: int | None = None,
    budget: str | None = None,
    timeout: float | None = None,
) -> Callable[..., None]:
    """Makes a test with one case a probe. Assign it to a module's name that starts with `test_`.

    `target` makes a fresh store, or names that callable as `FILE.py:NAME` or `module:NAME`.
    What is not given here comes from `[tool.engramgate]` in pyproject.toml.
    """
    # A target's module may bring probes of its own. If it cannot be loaded, each test says why.
    with suppress(EngramgateError):
        _factory(target)
    names = probe_names() if probes is None else list(probes)
    if not names or not set(names) <= set(probe_names()):
        raise InputError(f"probes must list some of {', '.join(probe_names())}, not {probes!r}")
    if not (target is None or callable(target) or isinstance(target, str)):
        raise InputError("the target must be a class or a function that makes a fresh store")

    @pytest.mark.parametrize("probe", names)
    def test_gate(probe: str, request: pytest.FixtureRequest) -> None:
        option = request.config.getoption("engramgate_seed", None)
        chosen = seed if option is None else option
        try:
            run = _run(target, probe, corpus, seed=chosen, budget=budget, timeout=timeout)
        except EngramgateError as error:
            raise pytest.fail.Exception(one_line(str(error)), pytrace=False) from None
        result = run.probes[0]
        request.node.user_properties += [(_UNUSED, n) for n in run.notes if n in run.not_tested]
        if result.verdict == "unsupported" and probe not in find_config().require:
            pytest.skip(f"{probe} is unsupported: {one_line(result.reason)}")
        for note in run.notes:
            request.node.add_report_section("call", "engramgate", readable(note))
        if result.verdict != "pass":
            message = readable(_explain(run, request.getfixturevalue("tmp_path")))
            if result.verdict == "waived":
                pytest.xfail(message)
            pytest.fail(message, pytrace=False)

    return test_gate


def _run(
    target: Callable[[], Any] | str | None,
    probe: str,
    corpus: str | os.PathLike[str] | None,
    **given: object,
) -> GateResult:
    from engramgate.corpus import read_corpus

    factory, spec = _factory(target)
    config = find_config().overridden(**given)
    texts = () if corpus is None else read_corpus(corpus).texts
    return gate.run_gate(
        factory, probes=[probe], corpus=texts, target_spec=spec, **config.options()
    )


def _factory(target: Callable[[], Any] | str | None) -> tuple[Callable[[], Any], str | None]:
    if target:
        return (load_target(target), target) if isinstance(target, str) else (target, None)
    config = find_config()
    if config.target is None:
        raise InputError("give gate_tests a target, or set target in [tool.engramgate]")
    return load_target(config.target, config.folder), config.target


def _explain(run: GateResult, folder: Path) -> str:
    result = run.probes[0]
    parts = [_tell(finding, folder) for finding in result.findings]
    if result.verdict not in ("fail", "waived"):
        parts.append(f"{result.name} did not pass ({result.verdict}): {result.reason}")
    return "\n\n".join([*parts, *run.notes, f"Repeat this run with --engramgate-seed={run.seed}"])


def _tell(finding: Finding, folder: Path) -> str:
    script = folder / finding.script_name
    script.write_text(finding.script, encoding="utf-8", errors="backslashreplace")
    steps = [f"  {number}. {step}" for number, step in enumerate(finding.steps, 1)]
    # In full as well, because a CI job's temporary folder is gone when its log is read.
    source = [f"    {line}" for line in finding.script.splitlines()]
    title = f"{finding.summary} ({finding.kind}{', waived' if finding.waiver else ''})"
    return "\n".join([title, *steps, "", f"Reproduction: {script}", *source])
