"""The table of operations and the list of probes. A user's own are entered as ours are."""

import inspect
from typing import TYPE_CHECKING, TypeVar

from engramgate.errors import InputError
from engramgate.probes import PROBES

if TYPE_CHECKING:
    from engramgate.probes.checks.probe import Probe
    from engramgate.probes.operations.operation import Operation

T = TypeVar("T", bound="type[Operation] | type[Probe]")

OPERATIONS: "dict[str, type[Operation]]" = {}
CHECKS: "dict[str, type[Probe]]" = {}


def register(entry: T) -> T:
    """A class decorator that adds an operation or a probe to every later run of the gate."""
    entry.enter()
    return entry


def check_declared(entry: type, base: type, needed: tuple[str, ...]) -> None:
    """A slip in a declaration could otherwise pass for a store that lacks a method."""
    for name in needed:
        if getattr(entry, name, None) is getattr(base, name, None):
            raise InputError(f"{entry.__name__} needs `{name}`")
    for name, default in vars(base).items():
        if default == () and not isinstance(getattr(entry, name), tuple | list):
            raise InputError(f"{entry.__name__}.{name} must be a tuple; one item is written (x,)")


def origin(entry: type) -> str | None:
    """For a user's own class, the FILE.py:NAME or module:NAME that loads it."""
    module = inspect.getmodule(entry)
    if entry.__module__.startswith("engramgate.") or module is None:
        return None
    return f"{getattr(module, '__file__', None) or entry.__module__}:{entry.__name__}"


def probe_names() -> list[str]:
    """Ours in their fixed order, and then users' own."""
    return list(dict.fromkeys((*PROBES, *CHECKS)))
