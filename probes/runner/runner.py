"""Runs histories on fresh stores from one factory."""

import secrets
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from engramgate.probes.canaries import rekey
from engramgate.probes.history import History, retexted
from engramgate.probes.model_stand_in.serving import active
from engramgate.probes.operations.deployment import TwinRun
from engramgate.probes.operations.operation import Operation
from engramgate.probes.runner.listener import Listener
from engramgate.probes.runner.meter import Meter, Stopped
from engramgate.probes.runner.store import Crash, Factory, Hang, Store
from engramgate.probes.runner.turn import Recording
from engramgate.probes.runner.twins import first_difference, twin_steps


class Runner:
    def __init__(self, factory: Factory, timeout: float = 30, meter: Meter | None = None) -> None:
        self._factory, self._timeout = factory, timeout
        self.meter = meter or Meter()
        self.hang: Hang | None = None
        self.is_shared = False
        self.keeps_data = False  # from one history to the next, as a shared store does
        self.has_background = False  # it asks its language model between the gate's calls
        self.left_behind: Counter[str] = Counter()  # records that could not be removed, by tenant
        self.ignored: set[str] = set()  # methods that only share a name with the contract's

    def expect(self, histories: Iterable[Sequence[Operation]]) -> None:
        """Says what will be asked for. A pool starts on it."""

    def stop(self) -> None:
        """Ends what was started on."""

    def record(self, steps: Sequence[Operation], key: int = 0) -> History:
        """Raises Crash only if no store could be made: any other crash is in the history.
        Raises Stopped, with the part that was run, once the meter allows no more.

        A `key` gives other canaries. A store that keeps its data gets new ones every time.
        """
        history = self._once(steps, key)
        is_twinned = steps and isinstance(steps[-1], TwinRun) and not history.crash
        if is_twinned and (other := twin_steps(history, steps)):
            try:
                self._add_twins(history, steps, other, key)
            except Stopped as stopped:
                stopped.history = replace(history, twins=[], reruns=[])
                raise
        return history

    def _add_twins(
        self, history: History, steps: Sequence[Operation], other: Sequence[Operation], key: int
    ) -> None:
        history.twins.append(self._once(other, key))
        if first_difference(history, history.twins[0]):
            # In no regular order, so that what merely changes with time is not taken for it.
            for is_twin in (True, False, False, True, False, True):
                runs = history.twins if is_twin else history.reruns
                runs.append(self._once(other if is_twin else steps, key))

    def _once(self, steps: Sequence[Operation], key: int) -> History:
        store = self.open()
        key = 1 + secrets.randbits(64) if self.keeps_data else key
        keyed = retexted(steps, lambda text: rekey(text, key)) if key else steps
        recording = Recording(store, keyed, fresh_names=self.keeps_data)
        try:
            recording.run()
        except Stopped as stopped:
            stopped.history = recording.history
            raise
        finally:
            self.close(recording)
        return recording.history

    def open(self) -> Store:
        """After one hang the store is left alone."""
        if self.hang:
            raise self.hang
        self.meter.check()
        listener = Listener(endpoint, self.has_background) if (endpoint := active()) else None
        try:
            store = Store(self._factory, self._timeout, self.ignored, self.meter, listener)
        except Hang as hang:
            self.hang = hang
            raise
        self.is_shared = store.is_shared
        self.keeps_data |= store.is_shared or "create_tenant" in store.capabilities
        return store

    def close(self, recording: Recording) -> None:
        recording.store.is_clearing = True
        if listener := recording.store.listener:
            listener.set_mood("")
            listener.settle()
        try:
            try:
                recording.ledger.clear()
            finally:
                recording.store.close()
        except Crash as crash:
            recording.history.crash = recording.history.crash or str(crash)
        finally:
            recording.hear_out()
            self.hang = recording.store.hang
            self.left_behind += recording.ledger.left()
