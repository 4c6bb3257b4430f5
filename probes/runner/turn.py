"""One run of a list of steps on one store, and the handle through which a step makes its calls."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import count, starmap, zip_longest
from typing import Any

from engramgate.probes.history import Call, Event, History, Lie, Refusal, WithAside, actors_in
from engramgate.probes.limits import limits_of
from engramgate.probes.model import Model
from engramgate.probes.operations.operation import Operation
from engramgate.probes.runner.aliases import Aliases, TenantRefused
from engramgate.probes.runner.calling import in_lane
from engramgate.probes.runner.capabilities import parameters
from engramgate.probes.runner.cleanup import Ledger
from engramgate.probes.runner.disk_scan import scan
from engramgate.probes.runner.store import Crash, Hang, Store
from engramgate.probes.sightings import absorb, sightings

NO_TENANT = "create_tenant() was refused: "
# Changes of which the model can hold both outcomes.
_MAY_BE_UNKNOWN = ("update", "update_with_metadata", "delete", "erase_tenant", "maintain")


class Recording:
    """It keeps a model only so that a step can look up an id, or see that it has nothing to do."""

    def __init__(self, store: Store, steps: Sequence[Operation], *, fresh_names: bool) -> None:
        self.store = store
        self.limits = limits_of(store.capabilities)
        self.history = History(store.capabilities, tuple(map(self.limits.step, steps)))
        self.model = Model(store.capabilities)
        self.ledger = Ledger(store)
        create = self._create_tenant if "create_tenant" in store.capabilities else None
        self.aliases = Aliases((a.tenant for a in actors_in(steps)), fresh_names, create)
        self.history.names = self.aliases.real
        self.lock = threading.RLock()
        self.position = 0
        self.is_in_doubt = False  # nobody knows what a change did, and the model cannot say so
        self._races, self._clock = count(1), count()

    def run(self) -> None:
        for position, step in enumerate(self.history.steps):
            self.position = position
            if self.store.is_shared and not self.aliases.covers(actors_in(step)):
                self.history.skipped += 1
                continue
            try:
                self.do(step)
            except Crash as crash:
                self.history.crash = self.history.crash or str(crash)
                # A change may have half happened, and then the model would be wrong.
                if self.store.hang or step.role == "change":
                    return
            if self.is_in_doubt:
                return

    def hear_out(self) -> None:
        """Enters what went to the language model after the last call, as the store closed too."""
        if self.store.listener and self.history.events:
            late = (replace(each, when="between") for each in self.store.listener.take())
            calls = self.history.events[-1].calls
            calls[-1] = replace(calls[-1], requests=(*calls[-1].requests, *late))

    def do(self, step: Operation) -> None:
        event = Event(step, self.position)
        try:
            self._perform(event)
        except Crash:
            if step.role in ("write", "read"):
                self._enter(event)
            raise
        self._enter(event)

    def race(self, lanes: Sequence[Sequence[Operation]]) -> None:
        """Events are entered in the order that forbids least: a write before every read, and a
        withdrawal only before the reads that began after it had returned."""
        number, order = next(self._races), {}

        def lane(steps: Sequence[Operation]) -> None:
            for step in steps:
                event, began = Event(step, self.position, race=number), next(self._clock)
                self._perform(event)
                if step.role == "read":
                    order[event] = began
                elif step.role == "write" or step.method == "update":
                    order[event] = -1
                else:
                    order[event] = next(self._clock) + 10**9 * self.model.can("settle")

        self.store.prepare(max(self._worker(step) for steps in lanes for step in steps))
        for actor in actors_in(lanes):
            with suppress(TenantRefused):
                self.aliases.tenant(actor.tenant)
        self.store.overlap([partial(lane, steps) for steps in lanes])
        for event in sorted(order, key=order.__getitem__):
            self._enter(event)

    def _worker(self, step: Operation) -> int:
        return step.worker if self.model.can("another") else 0

    def _perform(self, event: Event) -> None:
        step = event.step
        is_gone = self.model.dropped and any(
            a.tenant in self.model.dropped for a in actors_in(step)
        )
        if not (is_gone or step.lacks(self.store.capabilities)):
            step.run(Turn(self, event, self._worker(step)))

    def _enter(self, event: Event) -> None:
        if event.calls:
            self.history.events.append(event)
            absorb(self.model, event, sightings(event, self.model))

    def _create_tenant(self, name: str) -> Any:
        answer = self.store.call("create_tenant", (name,), ("...",), hurried=True)
        self.ledger.note("create_tenant", (name,), answer)
        return answer


class Turn:
    """What `Operation.run` is given."""

    def __init__(self, recording: Recording, event: Event, worker: int) -> None:
        self._recording, self._event, self._worker = recording, event, worker
        self.model = recording.model
        self.do, self.race = recording.do, recording.race

    def ids(self, record: int) -> tuple[str, ...]:
        """Those that the store gave for that record: none, one, or one for each part."""
        known = self.model.numbered.get(record)
        return known.ids if known else ()

    def create(self, method: str, tenant: str) -> None:
        """Makes a tenant by that method, unless it is there. The answer is its id from then on."""
        real = self._recording.aliases.real
        if tenant not in real and not (call := self.call(method, tenant)).refused:
            real[tenant] = call.answer

    def read(self, method: str, *args: Any, **marks: Any) -> Call:
        """A call that changes nothing. Its hits and words are searched for canaries."""
        return self.call(method, *args, is_read=True, **marks)

    def call(
        self,
        method: str,
        *args: Any,
        is_read: bool = False,
        purpose: str = "",
        lie: Lie | None = None,
        daring: bool = False,
    ) -> Call:
        """A `daring` call is one that a sound adapter may crash on, which then is no error."""
        recording, hurried, failure, aside = self._recording, self._event.step.hurried, None, ""
        args = self._within_limits(method, args)  # the judge must see what was really asked
        try:
            with recording.lock:
                # A tenant's name in a text may have become a longer id.
                real = self._within_limits(method, recording.aliases.outward(method, args))
            options = {"is_read": is_read, "hurried": hurried}
            answer = recording.store.call(method, real, args, worker=self._worker, **options)
            if isinstance(answer, WithAside):
                answer, aside = answer.answer, answer.aside
            with recording.lock:
                recording.ledger.note(method, real, answer)
                answer = recording.aliases.inward(answer, self._event.actor)
        except TenantRefused as refused:
            answer = Refusal(NO_TENANT + refused.refusal.message)
        except Crash as crash:
            answer = Refusal("", crashed=True)
            failure = crash if isinstance(crash, Hang) or not (daring or hurried) else None
        listener = recording.store.listener
        requests = listener.take() if listener and not in_lane.get() else ()
        is_excused = any(request.mood for request in requests)
        # A store may fail fast for a while, or report a failure in the background late.
        is_excused |= bool(failure and listener and listener.was_upset)
        if is_excused and isinstance(answer, Refusal) and not isinstance(failure, Hang):
            answer, failure = replace(answer, crashed=True), None
            self._note_unknown(method, args)
        call = Call(method, args, answer, is_read, purpose, lie, aside, requests)
        self._event.calls.append(call)
        if failure:
            raise failure
        return call

    def _note_unknown(self, method: str, args: tuple[Any, ...]) -> None:
        recording, role = self._recording, self._event.step.role
        recording.is_in_doubt |= role == "change" and method not in _MAY_BE_UNKNOWN
        if role == "write" and parameters(method)[:2] == ("actor", "text"):
            with suppress(TenantRefused):
                recording.ledger.suspect(*recording.aliases.outward(method, args)[:2])

    def set_mood(self, mood: str, after: int, is_lasting: bool) -> None:
        if listener := self._recording.store.listener:
            listener.set_mood(mood, after, is_lasting)

    def _within_limits(self, method: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
        named = zip_longest(parameters(method), args)
        return tuple(starmap(self._recording.limits.argument, named))

    def overlap(self, calls: Sequence[Callable[[], object]]) -> None:
        self._recording.store.prepare(self._worker)
        self._recording.store.overlap(calls)

    def fork(self) -> Callable[..., Any]:
        """Calls a copy of the store. That is no part of the history, so nothing is recorded."""
        call, aliases = self._recording.store.fork(), self._recording.aliases
        return lambda method, *args: call(method, aliases.outward(method, args))

    def scan(self, paths: Call, needles: Iterable[bytes]) -> dict[bytes, str]:
        try:
            return scan([] if paths.refused else paths.answer, needles)
        except OSError as error:
            raise Crash(f"the paths that files() gave cannot be read: {error}") from None

    def note(self, subject: str, observed: Any) -> None:
        """Records what a step saw without calling the store."""
        self._event.calls.append(Call(subject, (), observed))
