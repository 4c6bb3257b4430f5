"""One run of the gate serves the tests of all its probes, since every probe judges every call."""

import pickle
import sqlite3
import uuid
from collections.abc import Callable
from contextlib import closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import pytest

from engramgate.errors import EngramgateError
from engramgate.probes.gate import Gate
from engramgate.probes.in_pytest.ending import report_before_exit
from engramgate.probes.in_pytest.regressions import source_of
from engramgate.probes.in_pytest.subject import Subject
from engramgate.probes.progress import forecast, tell_in_lines
from engramgate.probes.results import GateResult
from engramgate.probes.runner.interruption import interruptible

_RUNS = pytest.StashKey[dict[str, Any]]()


@dataclass
class Run:
    result: GateResult
    tests: dict[tuple[str, str], str] = field(default_factory=dict)  # by a finding's probe and kind
    was_signalled: bool = False


def run_for(
    subject: Subject, request: pytest.FixtureRequest, explain: Callable[[Run], str]
) -> Run | EngramgateError:
    """The first of its tests makes it. `explain` tells one that cannot be finished."""
    runs, key = request.config.stash.setdefault(_RUNS, {}), _key(request.node)
    if key not in runs:
        make = partial(_run, subject, request, explain)
        runs[key] = _once(request, key, make) if hasattr(request.config, "workerinput") else make()
    run: Run | EngramgateError = runs[key]
    return run


def _probe(item: Any) -> str:
    return str(getattr(getattr(item, "callspec", None), "params", {}).get("probe", ""))


def _key(item: Any) -> str:
    """The same for a gate's tests that have the same fixtures."""
    return f"{item.parent.nodeid}::{item.name.replace(_probe(item), '')}"


def _run(
    subject: Subject, request: pytest.FixtureRequest, explain: Callable[[Run], str]
) -> Run | EngramgateError:
    siblings = (item for item in request.session.items if _key(item) == _key(request.node))
    probes = [_probe(item) for item in (request.node, *siblings)]

    def so_far(result: GateResult) -> Run:
        return Run(result, {key: source_of(case, request.node) for key, case in gate.cases.items()})

    def start(expected: int) -> None:
        _say(request.config, forecast(gate.meter, expected))
        tell_in_lines(gate.meter, expected, partial(_say, request.config), parts=0)

    try:
        texts = subject.texts()
        with subject.factory(request) as factory:
            gate = Gate(factory, probes, texts, subject.config(request))
            with (
                report_before_exit(request.node, lambda why: explain(so_far(gate.result(why)))),
                interruptible(
                    gate.meter, lambda: _say(request.config, explain(so_far(gate.result())))
                ) as signals,
            ):
                result = gate.run(start)
    except EngramgateError as error:
        return error
    run = so_far(gate.result() if signals else result)
    run.was_signalled = bool(signals)
    return run


def _once(request: pytest.FixtureRequest, key: str, make: Callable[[], object]) -> Any:
    """Under xdist, one worker makes the run and the others wait. SQLite lends the lock, which
    works on every system and ends with its holder."""
    folder = request.getfixturevalue("tmp_path_factory").getbasetemp().parent
    name = uuid.uuid5(uuid.NAMESPACE_OID, request.config.workerinput["testrunuid"] + key)  # type: ignore[attr-defined]
    with closing(sqlite3.connect(folder / f"engramgate-{name}.db", timeout=1)) as shared, shared:
        while not shared.in_transaction:
            try:
                shared.execute("begin exclusive")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise
        shared.execute("create table if not exists run (pickled)")
        if not shared.execute("select 1 from run").fetchone():
            shared.execute("insert into run values (?)", [pickle.dumps(make())])
        return pickle.loads(shared.execute("select pickled from run").fetchone()[0])


def _say(config: pytest.Config, line: str) -> None:
    """Past pytest's capture, which would hold it until the test had ended."""
    terminal, capture = map(config.pluginmanager.get_plugin, ("terminalreporter", "capturemanager"))
    if terminal:
        with capture.global_and_fixture_disabled() if capture else nullcontext():
            terminal.write_line(f"engramgate: {line}")
            terminal.flush()
