"""The register of seeded faults. A fault is a class; its docstring says what is wrong with it."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from engramgate.probes.results import Verdict
from engramgate.probes.settings import STAND_IN

S = TypeVar("S", bound=type)


@dataclass(frozen=True)
class Fault:
    store: type
    probe: str  # that must catch it
    kind: str  # of the finding that it must give

    @property
    def name(self) -> str:
        return name_of(self.store)


FAULTS: list[Fault] = []
CONTROLS: dict[type, Verdict] = {}  # stores with no seeded fault, and the verdict that each is due


def fault(probe: str, kind: str) -> Callable[[S], S]:
    def register(store: S) -> S:
        FAULTS.append(Fault(store, probe, kind))
        return store

    return register


def control(verdict: Verdict = "pass") -> Callable[[S], S]:
    def register(store: S) -> S:
        CONTROLS[store] = verdict
        return store

    return register


def model_for(store: type) -> str | None:
    return STAND_IN if getattr(store, "asks_a_model", False) else None


def name_of(store: type) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "-", store.__name__).lower()
