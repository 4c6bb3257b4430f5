"""A finding as a test in the user's own suite: writing one, and running one."""

import inspect
import re
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from engramgate._readable import readable
from engramgate.errors import EngramgateError, InputError
from engramgate.probes.findings.triage import Case
from engramgate.probes.in_pytest.ending import report_before_exit
from engramgate.probes.in_pytest.subject import Subject, Test, failure
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.operations.moods import SetMood
from engramgate.probes.project import refuse_twin
from engramgate.probes.pytest_plugin import SUBJECT
from engramgate.probes.reproduction import FORMAT_VERSION, as_source, fault_in, restored, told
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.survey import survey
from engramgate.probes.settings import STAND_IN
from engramgate.probes.target_loader import load_definition, target_file

_TEST = '''\
"""A finding of engramgate's {probe} probe: {kind}. It fails while the fault is there."""

from engramgate.probes import Actor
from engramgate.probes.pytest_plugin import regression_test
from engramgate.probes.reproduction import step

{story}
STEPS = [
{steps}
]

# It has the store and the fixtures of the gate that found it.
test_{name} = regression_test(
    globals(), {gate!a}, STEPS, symptom={symptom!a}, format_version={version}
)
'''


def source_of(case: Case, item: Any) -> str:
    """Names and texts enter it only in ASCII."""
    story = (f"# {n}. {told(step)}" for n, step in enumerate(case.steps, 1))
    return _TEST.format(
        probe=case.violation.probe,
        kind=case.kind,
        story="\n".join(line.encode("unicode_escape").decode() for line in story),
        steps=as_source(case.steps),
        name=_word(case.kind),
        gate=f"{item.path.name}::{item.originalname}",
        symptom=case.violation.symptom,
        version=FORMAT_VERSION,
    )


def file_for(item: Any, probe: str, kind: str) -> Path:
    """Beside the gate's own file, where it has the same conftest.py."""
    gate = dict.fromkeys(f"{item.path.stem}_{item.originalname}".split("_"))
    words = (*(word for word in gate if word != "test"), probe, kind)
    file: Path = item.path.with_name(f"test_{_word('_'.join(words))}.py")
    return file


def _word(name: str) -> str:
    return re.sub(r"\W", "_", name)


def saved_test(
    namespace: dict[str, Any], gate: str, steps: Sequence[object], symptom: str, version: int
) -> Test:
    file, _, name = gate.partition("::")
    module = _module(gate_file := Path(namespace["__file__"]).parent / file)
    original = getattr(module, name, None)
    subject: Subject | None = getattr(original, SUBJECT, None)
    if subject is None:
        raise InputError(f"{file} has no `{name} = gate_tests(...)`: name the gate as it is now")
    for key, value in vars(module).items():
        if not key.lower().startswith(("test", "__", "@")):
            namespace.setdefault(key, value)

    def test(request: pytest.FixtureRequest, **_: object) -> None:
        try:
            config, operations = subject.config(request), restored(steps, version)
            has_mood = any(isinstance(step, SetMood) for step in operations)
            if not config.model and (has_mood or symptom.endswith("prompt")):
                raise InputError('these steps need a model: give the gate model = "stand-in"')
            with (
                serving(config.model and STAND_IN, config.model_port),
                subject.factory(request) as factory,
                report_before_exit(request.node, str),
            ):
                if loaded := _file_of(factory, config.target):
                    refuse_twin(loaded, gate_file)
                runner = Runner(factory, config.timeout)
                survey(runner)
                fault = fault_in(runner, operations, lambda v: v.symptom == symptom, strict=True)
        except EngramgateError as error:
            raise failure(error) from None
        if fault:
            story = (f"  {number}. {told(step)}" for number, step in enumerate(operations, 1))
            pytest.fail(readable("\n".join([fault, *story])), pytrace=False)

    marks = getattr(original, "pytestmark", ())
    vars(test)["pytestmark"] = [mark for mark in marks if mark.args[:1] != ("probe",)]
    return subject.as_test(test)


def _file_of(factory: object, spec: str | None) -> Path | None:
    module = inspect.getmodule(getattr(factory, "func", factory))  # fixtures make it a partial
    file = (spec and target_file(spec)) or getattr(module, "__file__", None)
    return Path(file) if file else None


def _module(file: Path) -> ModuleType:
    """pytest may have imported it already, under a name of its own choosing."""
    for module in list(sys.modules.values()):
        if isinstance(module, ModuleType) and vars(module).get("__file__") == str(file):
            return module
    return load_definition(f"{file}:gate")[0]
