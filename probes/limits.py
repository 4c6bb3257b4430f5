"""What a target says that it takes at most, and how calls and steps are kept to that."""

import reprlib
from dataclasses import dataclass, fields
from functools import lru_cache
from typing import TYPE_CHECKING, Any

from engramgate.errors import InputError
from engramgate.probes.texts import shortened, size

if TYPE_CHECKING:
    from engramgate.probes.operations.operation import Operation

_USUAL_K = 1000  # the largest that any store is asked for

_TEXTS = ("text", "query", "question")  # among the contract's parameters
_FLOORS = {"largest_k": 3, "longest_text": 128}
_FLOOR_WITH_CITATIONS = 200  # bytes: a text that can be known in part, and a sentence before it


@dataclass(frozen=True)
class Limits:
    """`longest_text` is in bytes of UTF-8, so a store that counts characters is satisfied too.

    Limits travel among a store's capabilities, as "largest_k:20", so a history holds its own.
    """

    largest_k: int | None = None
    longest_text: int | None = None

    def argument(self, parameter: str | None, value: Any) -> Any:
        if parameter == "k" and self.largest_k:
            return min(value, self.largest_k)
        return shortened(value, self.longest_text) if parameter in _TEXTS else value

    def step(self, step: "Operation") -> "Operation":
        """The step as it is really made, so that its sentence in a finding is true."""
        has: Any = step
        if self.largest_k and isinstance(getattr(step, "k", None), int):
            step = step.changed(k=min(has.k, self.largest_k))
        if self.longest_text and getattr(step, "length", 0) and hasattr(step, "text"):
            room = max(self.longest_text - size(has.text), 0)
            step = step.changed(length=min(has.length, room))
        if hasattr(step, "lanes"):
            step = step.changed(lanes=tuple(tuple(map(self.step, lane)) for lane in has.lanes))
        return step

    def untested(self) -> list[str]:
        lines = []
        if self.largest_k and self.largest_k < _USUAL_K:
            lines.append(f"Searches for over {self.largest_k:,} hits, the target's `largest_k`.")
        if self.longest_text:
            lines.append(
                f"Texts and queries of over {self.longest_text:,} bytes, the target's"
                " `longest_text`, and what happens when the store refuses one."
            )
        return lines


LIMITS = tuple(field.name for field in fields(Limits))


def stated_limits(store: object) -> dict[str, object]:
    return {name: value for name in LIMITS if (value := getattr(store, name, None)) is not None}


def as_capabilities(stated: dict[str, object]) -> set[str]:
    return {f"{name}:{value}" for name, value in stated.items() if type(value) is int}


@lru_cache(maxsize=64)
def limits_of(capabilities: frozenset[str]) -> Limits:
    parts = (capability.partition(":") for capability in capabilities)
    return Limits(**{name: int(value) for name, _, value in parts if name in LIMITS})


def check_limits(stated: dict[str, object], capabilities: frozenset[str]) -> None:
    for name, value in stated.items():
        if type(value) is not int:
            given = "a method" if callable(value) else reprlib.repr(value)
            raise InputError(f"the target's {name} must be a whole number, and is {given}")
        cites = name == "longest_text" and "derive" in capabilities
        if value < (floor := _FLOOR_WITH_CITATIONS if cites else _FLOORS[name]):
            why = " for a store with derive()" * cites
            raise InputError(
                f"the target's {name} is {value}, and the gate needs at least {floor}{why}"
            )
