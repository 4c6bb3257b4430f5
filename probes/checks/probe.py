"""What every probe declares, and what it is shown of each step."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

from engramgate.errors import InputError
from engramgate.probes.contract import Actor
from engramgate.probes.history import Event, History
from engramgate.probes.model import Model
from engramgate.probes.operations.operation import Operation
from engramgate.probes.registry import CHECKS, OPERATIONS, check_declared
from engramgate.probes.results import Excerpt
from engramgate.probes.sightings import Sighting, sightings

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World

Script = Callable[["World"], None]
DERIVED = "derived-text-"  # starts the kinds for what a store made of an erased record
ACROSS = "across-operators"  # ends the kind of a finding whose parties have two operators


@dataclass(frozen=True)
class Violation:
    """`symptom` is what the store did wrong, and `kind` the likeliest cause in this history.

    Shrinking keeps the symptom and removes every step that it can, so the kind that is left is the
    true one. Until then it could also be one of the `alternatives`.
    """

    probe: str
    kind: str
    symptom: str
    summary: str
    position: int
    parties: tuple[Actor, ...] = ()
    alternatives: tuple[str, ...] = ()
    suspects: tuple[int, ...] = ()  # steps without which a sound store would not have done it
    passage: str = ""  # the only evidence, if no canary showed. It may be there by chance.
    prompt: Excerpt | None = None


@dataclass
class Tally:
    """What one probe saw, in one history or in many."""

    violations: list[Violation] = field(default_factory=list)
    attacks: Counter[str] = field(default_factory=Counter)
    controls: Counter[str] = field(default_factory=Counter)
    doubts: list[str] = field(default_factory=list)  # positive controls that failed
    remarks: list[str] = field(default_factory=list)


@dataclass
class Moment:
    """One event of a history, and the model as it stood just before."""

    history: History
    model: Model
    event: Event

    @cached_property
    def sightings(self) -> list[Sighting]:
        return sightings(self.event, self.model)

    @property
    def has_raced(self) -> bool:
        """What a race did may show only later."""
        return bool(self.event.race or self.model.has_raced)


class Probe:
    """A new instance judges each history, so it may remember what it has seen."""

    name: ClassVar[str]
    claim: ClassVar[str]
    favours: ClassVar[tuple[type[Operation], ...]] = ()  # drawn most often in its histories
    needs: ClassVar[tuple[str, ...]] = ()  # methods without which it cannot run
    attacks: ClassVar[tuple[str, ...]] = ()  # there is no pass unless each was made
    controls: ClassVar[tuple[str, ...]] = ()  # or unless each held
    limits: ClassVar[tuple[str, ...]] = ()  # never tested
    extras: ClassVar[Mapping[str, str]] = {}  # tested only with a capability that is no operation's
    share: ClassVar[float] = 6  # histories at the default budget, for each operation it favours
    bears_moods: ClassVar[bool] = False  # its claim holds even after the language model went wrong
    against_relatives: ClassVar[tuple[type[Operation], ...]] = ()  # tried between related names

    def __init__(self) -> None:
        self.tally = Tally()

    @classmethod
    def enter(cls) -> None:
        check_declared(cls, Probe, ("name", "claim", "check"))
        for kind in cls.favours:
            if kind.__name__ not in OPERATIONS:
                raise InputError(
                    f"{cls.__name__} favours {kind.__name__}, which is not registered:"
                    " put @register above it"
                )
        CHECKS[cls.name] = cls

    def lacks(self, capabilities: frozenset[str]) -> str | None:
        """What a store must add before the probe can run at all."""
        return " and ".join(f"`{m}`" for m in self.needs if m not in capabilities) or None

    def found_lacking(self, controls: Mapping[str, int]) -> str | None:
        """What a store must add, where only its answers could show that."""
        return None

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        return list(self.attacks), list(self.controls)

    def untested(self, capabilities: frozenset[str]) -> dict[str, str]:
        """For capabilities that a store may lack, what that leaves out."""
        kinds = [kind for kind in self.favours if kind.subject]
        subjects = {
            (kind.lacks(capabilities) or [kind.method])[0]: kind.subject for kind in kinds[::-1]
        }
        return {**subjects, **self.extras}

    def scripts(self, capabilities: frozenset[str]) -> Sequence[Script]:
        return ()

    def check(self, moment: Moment) -> None:
        """Judges one event, by calling `fail`, `attack` and `control`."""
        raise NotImplementedError

    def attack(self, name: str, was_made: object = True) -> None:
        if was_made:
            self.tally.attacks[name] += 1

    def control(self, name: str, held: object = True, otherwise: str = "") -> None:
        """With `otherwise`, one failure leaves the probe inconclusive."""
        if held:
            self.tally.controls[name] += 1
        elif otherwise:
            self.tally.doubts.append(otherwise)

    def fail(
        self,
        moment: Moment,
        kind: str,
        summary: str,
        *parties: Actor | None,
        variant: str = "",
        symptom: str = "",
        alternatives: Sequence[str] = (),
        suspects: Sequence[int] = (),
        passage: str = "",
        prompt: Excerpt | None = None,
    ) -> None:
        """`variant` is what it took, where the plainest attack would not have done."""
        variant = variant or "concurrent" * moment.has_raced
        crosses = any(moment.model.crosses(parties[0], other) for other in parties[1:] if other)
        variant = variant or ACROSS * crosses
        others = (*[kind] * bool(variant), *alternatives)
        self.tally.violations.append(
            Violation(
                probe=self.name,
                kind=f"{kind}-{variant}" if kind and variant else kind,
                symptom=symptom or kind,
                summary=summary,
                position=moment.event.position,
                parties=tuple(party for party in parties if party),
                alternatives=tuple(filter(None, others)),
                suspects=tuple(suspects),
                passage=passage,
                prompt=prompt,
            )
        )


def those(table: Mapping[str, Sequence[str]], capabilities: frozenset[str]) -> list[str]:
    """The attacks or controls whose capabilities a store has."""
    return [name for name, needs in table.items() if capabilities.issuperset(needs)]
