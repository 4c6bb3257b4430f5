"""A finding as a script: writing one, and running one."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from engramgate._readable import one_line
from engramgate.errors import InputError
from engramgate.probes import project
from engramgate.probes import steps as format_1
from engramgate.probes.checks.judge import judge
from engramgate.probes.checks.probe import Violation
from engramgate.probes.config import Config
from engramgate.probes.findings.shrinker import has_race
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.operations.operation import Operation
from engramgate.probes.registry import CHECKS, OPERATIONS, origin
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash
from engramgate.probes.runner.survey import survey
from engramgate.probes.settings import STAND_IN, checked_model, checked_port
from engramgate.probes.target_loader import load_definition, load_target, split_spec, target_file
from engramgate.probes.wording import sentence

__all__ = ["reproduce", "step"]

FORMAT_VERSION = 2
_ATTEMPTS = 10  # for a fault that shows only some of the time

_SCRIPT = '''\
"""Shows a finding of engramgate's {probe} probe: {kind}.

Exits 1 while the fault is there, and 0 once it is fixed. In a copy of the project it tests the
copy, and it prints which file it loaded. To try another store, give its FILE.py:NAME as the
argument.
"""

import sys

from engramgate.probes import Actor
from engramgate.probes.reproduction import reproduce, step

TARGET = sys.argv[1] if len(sys.argv) > 1 else {spec!a}
STEPS = [
{steps}
]

sys.exit(reproduce(TARGET, STEPS, symptom={symptom!a}, format_version={version}{more}))
'''


@dataclass(frozen=True)
class _Saved:
    operation: str
    values: dict[str, Any]


def step(operation: str, /, **values: Any) -> object:
    """A step as a script holds it. Its operation is looked up once the target has been loaded."""
    return _Saved(operation, values)


def write_script(
    probe: str, kind: str, symptom: str, steps: Sequence[Operation], config: Config
) -> str:
    """Names and texts enter the script only as ASCII literals."""
    origins = sorted({*filter(None, map(origin, (CHECKS[probe], *map(type, steps))))})
    own, root = project.portable([*origins, *filter(None, [config.target])], config.folder)
    spec = own.pop() if config.target else None
    more = f", folder={str(root)!a}" if root else ""
    more += f", within={str(Path.cwd().relative_to(root))!a}" if root and root != Path.cwd() else ""
    if config.model:  # never the user's own: a script relays nothing unasked
        more += f", model={STAND_IN!a}"
        more += f", model_port={config.model_port}" * bool(config.model_port)
    more += f", extensions={own!a}" if own else ""
    return _SCRIPT.format(
        more=more,
        probe=probe,
        kind=kind,
        spec=spec,
        steps=as_source(steps),
        symptom=symptom,
        version=FORMAT_VERSION,
    )


def as_source(steps: Sequence[Operation]) -> str:
    return "\n".join(f"    {_source(each)}," for each in steps)


def restored(steps: Sequence[object], version: int) -> list[Operation]:
    if version != FORMAT_VERSION or not all(isinstance(each, _Saved) for each in steps):
        raise InputError(f"this engramgate cannot run these steps as format {version}")
    return list(map(_restored, steps))


def _source(value: object) -> str:
    if isinstance(value, tuple):
        return f"({''.join(f'{_source(item)}, ' for item in value).rstrip()})"
    if not isinstance(value, Operation):
        return ascii(value)
    given = [f.name for f in fields(value) if getattr(value, f.name) != f.default]
    given.sort(key=lambda name: name in ("worker", "hurried"))
    arguments = "".join(f", {name}={_source(getattr(value, name))}" for name in given)
    return f"step({type(value).__name__!a}{arguments})"


def _restored(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return type(value)(map(_restored, value))
    if not isinstance(value, _Saved):
        return value
    try:
        return OPERATIONS[value.operation](**{k: _restored(v) for k, v in value.values.items()})
    except KeyError:
        raise InputError(f"there is no operation {value.operation!r}") from None
    except TypeError as error:
        raise InputError(f"the step {value.operation!r} is not valid: {error}") from None


def told(step: Operation) -> str:
    how = ", on a second worker" * step.worker + ", before the store has settled" * step.hurried
    return sentence(step.describe() + how)


def reproduce(
    target: str | None,
    steps: Sequence[object],
    *,
    symptom: str,
    format_version: int,
    folder: str | None = None,
    within: str = ".",
    extensions: Sequence[str] = (),
    model: str | None = None,
    model_port: int | None = None,
) -> int:
    """Runs a script's steps, tells what happened, and returns the script's exit status.

    `folder` is the project that the gate ran in. A copy of it is tested instead, if the current
    folder or the script is in one. `within` is where in that project the gate was started.
    `extensions` name the user's own operations and probes that the steps need.
    `model` and `model_port` are as for the gate.
    """
    try:
        expected = {1: format_1.Step, FORMAT_VERSION: _Saved}.get(format_version)
        if expected is None or not all(isinstance(each, expected) for each in steps):
            raise InputError(f"this engramgate cannot run these steps as format {format_version}")
        if target is None:
            raise InputError("name the store to run this on: give FILE.py:NAME as the argument")
        original, before = Path(folder or ".").resolve(), set(sys.modules)
        # A store that the user names on the command line is found as they typed it.
        is_typed = sys.argv[1:2] == [target] and os.path.exists(split_spec(target)[0])
        with serving(checked_model(model), checked_port(model_port)):
            specs = [_in_full(target) if is_typed else target, *extensions]
            copy = _enter(specs, original) if folder else None
            runner = Runner(load_target(specs[0]))
            for extension in extensions:
                load_definition(extension)
            print(f"Target: {one_line(_loaded(specs[0]))}")
            if copy and (copy / within).is_dir():
                os.chdir(copy / within)
            traits, _ = survey(runner)
            if format_version == 1:
                translated = format_1.translate(steps, traits)
                fault = _run(runner, translated, lambda v: format_1.is_like(v, symptom))
            else:
                fault = _run(runner, _restored(list(steps)), lambda v: v.symptom == symptom)
        if copy and copy != original and not is_typed:  # last, since a store may import as it goes
            project.refuse_original(sys.modules.keys() - before, original, copy)
    except (InputError, Crash) as error:
        # A store's own error message may hold terminal escapes.
        print(f"error: {str(error).encode('unicode_escape').decode()}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 3
    print(f"FAULT: {fault}" if fault else "The fault did not show.")
    return int(bool(fault))


def _enter(specs: Sequence[str], original: Path) -> Path | None:
    """The first spec that a project holds decides which copy of it is entered."""
    script = getattr(sys.modules["__main__"], "__file__", None)
    entered = (project.enter(spec, original, Path(script) if script else None) for spec in specs)
    return next(filter(None, entered), None)


def _in_full(spec: str) -> str:
    source, is_file = split_spec(spec)
    return f"{target_file(spec)}{spec[len(source) :]}" if is_file else spec


def _loaded(spec: str) -> str:
    """With the whole path of its file, so that nobody takes one copy for another."""
    file = getattr(sys.modules.get(split_spec(spec)[0]), "__file__", None)
    return f"{spec}, from {file}" if file and not split_spec(spec)[1] else _in_full(spec)


def _run(runner: Runner, steps: Sequence[Operation], is_it: Callable[[Violation], bool]) -> str:
    for number, each in enumerate(steps, 1):
        print(f"{number}. {told(each)}")
    return fault_in(runner, steps, is_it)


def fault_in(
    runner: Runner,
    steps: Sequence[Operation],
    is_it: Callable[[Violation], bool],
    *,
    strict: bool = False,
) -> str:
    """What went wrong, if it did. With `strict`, steps that could show nothing are an error."""
    # Later tries have other canaries, as the shrinker's did: a fault may depend on their tokens.
    for key in range(_ATTEMPTS * (1 + 4 * has_race(steps))):
        history = runner.record(steps, key)
        for violation in filter(is_it, judge(history).violations):
            if violation.kind:
                return sentence(violation.summary)
        if history.skipped:
            raise InputError("these steps use names that only a disposable target is given")
        if history.crash:
            raise Crash(history.crash)
        if strict and (lacking := [m for each in steps for m in each.lacks(history.capabilities)]):
            raise InputError(f"these steps need `{lacking[0]}`, which the store no longer has")
        if strict and all(event.call.refused for event in history.events):
            raise InputError("the store refused every one of these steps, so they show nothing")
    return ""
