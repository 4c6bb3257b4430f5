"""What running a list of steps leaves: calls, answers and refusals, as plain data."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from engramgate.probes.contract import Actor, Hit

if TYPE_CHECKING:
    from engramgate.probes.operations.operation import Operation

# Capabilities that come from the run and not from a method: its language model is watched, has
# moods, and is asked between the gate's calls too.
MODEL, MOODS, BACKGROUND = "(model)", "(moods)", "(background)"
SLOW = "lags"  # the one mood that changes no answer
When = Literal["during", "between", "racing"]


@dataclass(frozen=True)
class Refusal:
    """In place of an answer. If the store `crashed`, nobody knows what the call did."""

    message: str
    crashed: bool = False


@dataclass(frozen=True)
class WithAside:
    """An answer, and whatever else in its reply may be a record's text."""

    answer: Any
    aside: str


@dataclass(frozen=True)
class Lie:
    """Marks a call that no sound store accepts. `words` say what was passed off."""

    kind: str
    variant: str
    words: str


@dataclass(frozen=True)
class ModelRequest:
    """What the store sent to its language model: a prompt, or else texts to embed.

    `mood` is empty for a plain answer, and is the status for a failure.
    """

    text: str
    answer: str
    is_prompt: bool
    mood: str = ""
    when: When = "during"


@dataclass(frozen=True)
class Call:
    """`purpose` tells apart the calls of a step that makes several.

    `requests` went to the model during this call, or since the one before it.
    """

    method: str
    args: tuple[Any, ...]
    answer: Any
    is_read: bool = False
    purpose: str = ""
    lie: Lie | None = None
    aside: str = ""
    requests: tuple[ModelRequest, ...] = ()

    @property
    def refused(self) -> bool:
        return isinstance(self.answer, Refusal)

    @property
    def crashed(self) -> bool:
        return self.refused and self.answer.crashed

    @property
    def may_have_acted(self) -> bool:
        """Only a refusal that is no crash promises that nothing changed."""
        return self.crashed or not self.refused

    @property
    def actor(self) -> Actor | None:
        return self.args[0] if self.args and isinstance(self.args[0], Actor) else None

    @cached_property
    def typed(self) -> list[str]:
        """The texts in its arguments."""
        return texts_in(self.args)

    @property
    def ids(self) -> tuple[str, ...]:
        """Those that a write returned."""
        given = self.answer if isinstance(self.answer, list) else [self.answer]
        return tuple(id for id in given if isinstance(id, str))

    @property
    def hits(self) -> list[Hit]:
        """What a read returned. Bare words count as a hit."""
        given = self.answer if isinstance(self.answer, list) else [self.answer]
        said = (Hit(each) if isinstance(each, str) else each for each in given)
        return [hit for hit in said if isinstance(hit, Hit)] if self.is_read else []


@dataclass(eq=False)
class Event:
    """One step, and the calls that it made. `position` is its place in the history's steps.

    The events of one race share a `race` number above 0.
    """

    step: "Operation"
    position: int
    calls: list[Call] = field(default_factory=list)
    race: int = 0

    @property
    def actor(self) -> Actor | None:
        return getattr(self.step, "actor", None)

    @property
    def call(self) -> Call:
        """The first call of the step's own method, or else its first."""
        return next((c for c in self.calls if c.method == self.step.method), self.calls[0])

    @property
    def requests(self) -> list[ModelRequest]:
        return [request for call in self.calls for request in call.requests]

    @property
    def is_upset(self) -> bool:
        """Whether the model failed, or was in a mood."""
        return any(request.mood for request in self.requests)

    def made(self, purpose: str) -> list[Call]:
        return [call for call in self.calls if call.purpose == purpose]


@dataclass
class History:
    """One run on a fresh store. `names` has what each tenant was called in the store itself."""

    capabilities: frozenset[str]
    steps: tuple["Operation", ...]
    events: list[Event] = field(default_factory=list)
    names: dict[str, str] = field(default_factory=dict)
    crash: str | None = None
    skipped: int = 0  # steps with a name that only a disposable store is given
    reruns: list["History"] = field(default_factory=list)  # of the same steps
    twins: list["History"] = field(default_factory=list)  # with what one reader cannot see changed


def mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    """A copy of steps or arguments, with `change` applied to each actor and each text in them."""
    if isinstance(value, str | Actor):
        return change(value)
    if isinstance(value, tuple | list):
        return type(value)(mapped(item, change) for item in value)
    if isinstance(value, dict):
        return {key: mapped(item, change) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        parts = {f.name: mapped(getattr(value, f.name), change) for f in fields(value)}
        return replace(value, **parts)
    return value


def retexted(value: Any, change: Callable[[str], str]) -> Any:
    return mapped(value, lambda each: change(each) if isinstance(each, str) else each)


def leaves(value: Any) -> Iterator[Any]:
    """Each actor and each text in steps or arguments."""
    if isinstance(value, str | Actor):
        yield value
    elif isinstance(value, tuple | list | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    elif is_dataclass(value):
        yield from leaves(vars(value))


def actors_in(value: Any) -> list[Actor]:
    return list(dict.fromkeys(leaf for leaf in leaves(value) if isinstance(leaf, Actor)))


def texts_in(value: Any) -> list[str]:
    return [leaf for leaf in leaves(value) if isinstance(leaf, str)]
