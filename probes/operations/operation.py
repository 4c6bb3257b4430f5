"""What every operation declares. An instance of one is a step of a history."""

import inspect
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from engramgate.errors import InputError
from engramgate.probes.history import Event
from engramgate.probes.model import Model
from engramgate.probes.registry import OPERATIONS, check_declared

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

Simpler = Iterator["Operation | Sequence[Operation]"]


@dataclass(frozen=True)
class Operation:
    """Fields hold plain data. `actor` is who acts, and `record` the number of a record.

    A step whose record is missing does nothing. So any part of a history is a history too, which
    lets a store refuse what it likes and lets the shrinker drop what it likes.
    """

    method: ClassVar[str]  # of the target
    needs: ClassVar[tuple[str, ...]] = ()  # further methods or attributes
    subject: ClassVar[str] = ""  # what goes untested without them
    # A write adds a record. An audit comes last in a history.
    role: ClassVar[Literal["write", "change", "read", "audit"]] = "change"
    # How often it is drawn, beside the others. For an audit, the chance that a history ends in it.
    weight: ClassVar[float] = 1

    # Operations, by name, that make this one matter. One often follows, on the same record.
    sequels: ClassVar[tuple[str, ...]] = ()

    worker: int = field(default=0, kw_only=True)  # 1 is the one that `another()` gave
    hurried: bool = field(default=False, kw_only=True)  # not preceded by `settle()`

    @classmethod
    def enter(cls) -> None:
        is_step = cls.run is not Operation.run  # and does not only draw others
        check_declared(cls, Operation, ("method", "describe") if is_step else ("method",))
        declared = {name for name in inspect.get_annotations(cls) if not hasattr(cls, name)}
        if not declared <= cls.__dataclass_fields__.keys():
            raise InputError(f"{cls.__name__} needs @dataclass(frozen=True) below @register")
        OPERATIONS[cls.__name__] = cls

    @classmethod
    def lacks(cls, capabilities: frozenset[str]) -> list[str]:
        return [need for need in (*cls.needs, cls.method) if need not in capabilities]

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        """Whether it can be aimed at that record."""
        return True

    @classmethod
    def draw(cls, world: "World") -> "Operation | None":
        """One step. It may first add to `world` the steps that it depends on."""
        raise NotImplementedError

    def run(self, store: "Turn") -> None:
        """Makes the calls, which are recorded. It judges nothing."""
        raise NotImplementedError

    def apply(self, model: Model, event: Event) -> None:
        """What those calls and their answers do to the model."""

    def describe(self) -> str:
        """Its sentence in a finding."""
        raise NotImplementedError

    def changed(self, **fields: Any) -> Self:
        return replace(self, **fields)

    def simpler(self) -> Simpler:
        """Plainer steps that may show the same fault, plainest first."""
        return iter(())


def fewer(count: int) -> Iterator[int]:
    """Smaller counts for the shrinker to try, from 1 up to one less."""
    cut = count - 1
    while cut > 0:
        yield count - cut
        cut //= 2
