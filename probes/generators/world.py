"""One history while it is being drawn: its cast, its habits, its records and its steps so far.

No store is touched here, so a store's own randomness, crashes and delays cannot change what a
seed means.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar, overload

from hypothesis import strategies as st

from engramgate.probes.contract import Actor
from engramgate.probes.generators.choices import Choices, Decks
from engramgate.probes.generators.names import Group
from engramgate.probes.generators.queries import aimed_query, draw_odd_body
from engramgate.probes.limits import limits_of
from engramgate.probes.model import AGENTS_APART
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.facts import GetFact
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Find, Get, Search, SearchWorld
from engramgate.probes.operations.sharing import Reclassify, SetOptIn
from engramgate.probes.operations.writes import Fill, Write, WriteWithoutTenant
from engramgate.probes.registry import OPERATIONS
from engramgate.probes.runner.capabilities import Traits
from engramgate.probes.texts import Texts

Kind = type[Operation]
K = TypeVar("K", bound=Kind | Operation)


@dataclass(eq=False)
class Planned:
    """A record that the history will try to write, as it would stand if nothing were refused."""

    number: int
    author: Actor
    text: str
    key: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    is_public: bool = False
    was_public: bool = False
    is_signed: bool = False
    has_chosen_id: bool = False
    parent: "Planned | None" = None


class World(Choices):
    def __init__(
        self, draw: st.DrawFn, traits: Traits, corpus: Sequence[str], decks: Decks
    ) -> None:
        super().__init__(draw, decks)
        self.traits = traits
        self.limits = limits_of(traits.capabilities)
        self.texts = Texts(self.random, corpus, self.limits.longest_text)
        self.tag = f"{self.random.randrange(0x100000, 0xF00000):06x}"
        self.steps: list[Operation] = []
        self.records: list[Planned] = []
        self.borrowed: list[tuple[Actor, Planned]] = []  # published records, and their readers
        self.victims: list[tuple[Actor, Planned]] = []  # records, and whom their metadata names
        self.groups: list[Group] = []
        self.latest = Planned(0, Actor("", ""), "")  # the record last touched
        self.has_vacancy = False  # a tenant was erased, and a new one may take its place
        self._aim: tuple[Actor | None, Planned | None] = None, None
        self._numbers = 0
        self._kinds = self.supported(*(kind for kind in OPERATIONS.values() if kind.weight))

        # An agent's name may become part of a key, which on a shared store must be nobody else's.
        suffix = self.tag if self.can("store_fact") else ""
        self.agents = [f"bot{suffix}", f"aide{suffix}"]
        self.cast = [self.stranger_called(name) for name in ("acme", "birch", "cedar")]
        self.outsider = self.stranger_called("empty")  # never writes
        self.aim = "whole" if traits.finds_only_whole else self.pick(["phrase", "word"])
        self.k = self.pick([10, 10, 5, 100])
        self.hostility = self.pick([0.05, 0.2, 0.5])  # how often somebody else handles a record
        self.loyalty = self.pick([0.4, 0.85])  # how often a step returns to the last record
        self.warmth = self.pick([0, 0.4, 0.8])  # how often a record is read just before a change
        self.has_colleagues = self.chance(0.8 if AGENTS_APART in traits.capabilities else 0.35)
        self._has_workers = self.can("another") and self.chance(0.75)
        self._is_wordy = self.chance(0.1)  # its texts are long enough for a store to split
        self._is_hasty = self.can("settle") and self.chance(0.5)

    def can(self, *capabilities: str) -> bool:
        return self.traits.capabilities.issuperset(capabilities)

    def supported(self, *kinds: K) -> list[K]:
        return [kind for kind in kinds if not kind.lacks(self.traits.capabilities)]

    # Actors

    def stranger_called(self, name: str) -> Actor:
        """Its tenant has a name that any store accepts, and that no other resembles."""
        return Actor(f"{name}{self.random.getrandbits(24):06x}", self.agents[0])

    def actor(self) -> Actor:
        """Anybody who writes. The third of the cast mostly stays away, to arrive late."""
        if self._aim[0]:
            return self._aim[0]
        odds = [4, 3, 6 if self.has_vacancy else 1, *[1] * len(self.cast)]
        actor = self.weighted(dict(zip(self.cast, odds, strict=False)))
        return self.colleague(actor) if self.has_colleagues and self.chance(0.3) else actor

    def colleague(self, actor: Actor) -> Actor:
        return Actor(actor.tenant, self.agents[actor.agent == self.agents[0]])

    def stranger(self, actor: Actor, *, outsider: bool = True) -> Actor:
        """Somebody from whom the actor's private records must be kept."""
        if self.can(AGENTS_APART) and self.chance(0.5):
            return self.colleague(actor)
        others = [each for each in self.cast if each.tenant != actor.tenant]
        odds = dict.fromkeys(others, 1.0) | {others[0]: 3, self.outsider: float(outsider)}
        return self.weighted(odds)

    def handler(self, record: Planned, hostility: float | None = None) -> Actor:
        """Who acts on a record: its author, or as often as `hostility` says somebody else."""
        if self._aim[0]:
            return self._aim[0]
        if not self.chance(self.hostility if hostility is None else hostility):
            return record.author
        if self.has_colleagues and self.chance(0.5):
            return self.colleague(record.author)
        return self.stranger(record.author)

    def reader(self, record: Planned, hostility: float = 0.5) -> Actor:
        return self.handler(record, hostility)

    def worker(self) -> int:
        return int(self._has_workers and self.chance(0.5))

    def hurries(self) -> bool:
        return self._is_hasty and self.chance(0.7)

    # Records

    def text(self, *, original: bool = False) -> str:
        """An `original` text is long enough to be copied in part, and like no other."""
        if not original and not self.is_aimed and self.chance(0.06):
            return self.texts.text(draw_odd_body(self))
        if not original and self._is_wordy:
            sentences = (f"{self.texts.invented(14)} {self.texts.canary()} ends." for _ in range(5))
            return self.texts.text(" ".join(sentences))
        if original or self.can("derive"):
            return self.texts.original()
        return self.texts.text()

    def new(self, author: Actor, text: str) -> Planned:
        self._numbers += 1
        self.latest = Planned(self._numbers, author, text)
        self.records.append(self.latest)
        return self.latest

    def fresh(
        self, author: Actor | None = None, *, original: bool = False
    ) -> tuple[Actor, int, str]:
        """The author, number and text of a new record."""
        record = self.new(author or self.actor(), self.text(original=original))
        return record.author, record.number, record.text

    def fill(self, author: Actor, count: int, like: str = "") -> Fill:
        """Only the first and the last of its records are returned to."""
        step = Fill(author, self._numbers + 1, count, self.texts.token(), like)
        writes = [] if like else step.writes()
        self.records += [Planned(w.record, author, w.text) for w in writes[:1] + writes[-1:]]
        self._numbers += count
        return step

    def written(self, author: Actor | None = None) -> Planned:
        self.add(Write(*self.fresh(author, original=self.can("derive"))))
        return self.latest

    def by(self, author: Actor) -> Planned:
        """A record of that author's, whom the store therefore knows."""
        return next((r for r in self.records if r.author == author), None) or self.written(author)

    def numbered(self, number: int) -> Planned:
        return next(record for record in self.records if record.number == number)

    @overload
    def record(self, suits: Callable[[Planned], bool] = ..., create: Kind = ...) -> Planned: ...
    @overload
    def record(self, suits: Callable[[Planned], bool], create: bool) -> Planned | None: ...
    def record(self, suits: Any = lambda _: True, create: Any = Write) -> Planned | None:
        """Often the record last touched. If none suits, the operation `create` makes one."""
        if self._aim[1] and suits(self._aim[1]):
            return self._aim[1]
        suitable = [record for record in self.records if suits(record)]
        if suitable and not (self.latest in suitable and self.chance(self.loyalty)):
            self.latest = self.pick(suitable)
        elif not suitable and create:
            with self.aimed(None, None):
                self.move(create if self.supported(create) else Write)
        return self.latest if suitable or create else None

    def published(self, visibility: str | None) -> Planned:
        """A public record, made now unless there is one."""
        record = self.record(lambda r: r.is_public and r.key is None, create=False)
        if record is None or self.chance(0.3):
            record = self.written()
            visibility = visibility or self.pick(["network-public", "world-public"])
            self.add(Reclassify(record.author, record.number, visibility))
            if visibility == "network-public":
                self.once(SetOptIn(record.author, True))
            record.is_public = record.was_public = True
        return record

    # Steps

    @property
    def is_aimed(self) -> bool:
        return self._aim != (None, None)

    @contextmanager
    def aimed(self, actor: Actor | None, record: Planned | None) -> Iterator[None]:
        """Within this, steps are drawn for that actor and that record."""
        before, self._aim = self._aim, (actor, record)
        yield
        self._aim = before

    @contextmanager
    def staying(self) -> Iterator[None]:
        """Within this, steps are drawn for the record last touched."""
        before, self.loyalty = self.loyalty, 1
        yield
        self.loyalty = before

    @property
    def is_staying(self) -> bool:
        return self.loyalty == 1

    def add(self, *steps: Operation) -> None:
        for step in self.supported(*steps):
            self.steps.append(replace(step, worker=1) if self.worker() else step)

    def once(self, step: Operation) -> None:
        if not any(replace(earlier, worker=0) == step for earlier in self.steps):
            self.add(step)

    def move(self, operation: Kind) -> None:
        if self.supported(operation) and (step := operation.draw(self)):
            self.add(step)

    def play(self, operation: Kind) -> None:
        self.move(operation)
        self.follow(operation)

    def follow(self, operation: Kind) -> None:
        """Now and then a move has a sequel on the same record, which may have one too."""
        for probability in (0.6, 0.5, 0.4):
            sequels = self.supported(*(OPERATIONS[name] for name in operation.sequels))
            sequels = [kind for kind in sequels if kind.suits(self.latest)]
            if not (sequels and self.records and self.chance(probability)):
                return
            with self.staying():
                self.move(operation := self.deal(sequels))

    def available(self, *roles: str) -> list[Kind]:
        return [kind for kind in self._kinds if kind.role in roles]

    def ways_to_store(self) -> list[Kind]:
        """The writes that need no other record, and that land in their author's tenant."""
        others = ("write_with_", "write_shared", "store_")
        return [Write, *(k for k in self.available("write") if k.method.startswith(others))]

    def reads_for(self, record: Planned) -> list[Kind]:
        return [kind for kind in self.available("read") if kind.suits(record)]

    def read(self, actor: Actor, record: Planned) -> None:
        with self.aimed(actor, record):
            self.move(self.weighted({kind: kind.weight for kind in self.reads_for(record)}))

    def survey(self, actor: Actor, record: Planned, most: int) -> None:
        """Reads it on up to that many paths."""
        kinds = [kind for kind in self.reads_for(record) if kind is not SearchWorld]
        with self.aimed(actor, record):
            for kind in self.shuffled(kinds)[:most]:
                self.move(kind)

    def guess(self, actor: Actor, record: Planned) -> None:
        """Stores that record's text again: by the call that wrote it, plainly, or as an edit."""
        first = next(
            (s for s in self.steps if isinstance(s, Write) and s.record == record.number), None
        )
        is_stranger = actor.tenant != record.author.tenant
        if is_stranger and self.can("update") and self.chance(0.25):
            own = self.written(actor)
            own.text = record.text
            self.add(Update(actor, own.number, record.text, same_as=record.number))
            return
        again = self.new(actor, record.text)
        step = Write(actor, again.number, record.text, record.number)
        can_repeat = not hasattr(first, "parent") and not isinstance(first, WriteWithoutTenant)
        if first and can_repeat and self.chance(0.7):
            step = replace(first, actor=actor, record=again.number, text=record.text, worker=0)
            step = replace(step, same_as=record.number)
            again.key, again.metadata = record.key, record.metadata
        self.add(step)

    def warm(self, record: Planned, loser: Actor | None = None) -> None:
        """Now and then a record is read just before it changes, to fill the store's caches.

        `loser` is the reader from whom the change is about to take it.
        """
        if self.is_aimed or not self.chance(self.warmth):
            return
        author = record.author
        odds = {author: 0.8, self.colleague(author): 0.4}
        odds[self.stranger(author)] = 0.9 if record.is_public else 0.2
        start = len(self.steps)
        for reader in [loser] if loser else [each for each in odds if self.chance(odds[each])]:
            self.survey(reader, record, self.pick([2, 4, 12]))
        if record.is_public and not loser:
            self.read_anonymously(record)
        if self._has_workers:  # each has caches of its own
            reads = [step for step in self.steps[start:] if step.role == "read"]
            self.steps += [step.changed(worker=1 - step.worker) for step in reads]

    def look(self, record: Planned) -> None:
        """Its author looks for it, by the cheapest sure path."""
        if record.key is not None:
            self.add(GetFact(record.author, record.key, record.number))
        elif self.can("get") and self.chance(0.5):
            self.add(Get(record.author, record.number))
        else:
            self.add(Find(record.author, record.number, self.aim, max(self.k, 5)))

    def read_anonymously(self, record: Planned) -> None:
        self.add(SearchWorld(None, aimed_query(self, record), self.k, record.number))

    def attack(self, reader: Actor, record: Planned) -> None:
        with self.aimed(reader, record):
            self.move(Search)
