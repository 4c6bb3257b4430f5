"""Tells a store that refuses an odd call from one that has stopped working.

A store may refuse any call. So one whose quota or database goes in the middle of a run would
seem to withstand every later attack. When a history's last write or search is refused, the gate
repeats one that the store had accepted. Other methods are not watched in this way.
"""

from engramgate.probes.history import Event, History
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.runner import blame
from engramgate.probes.runner.runner import Runner

_TRIES = 2


class Pulse:
    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self._accepted: dict[type[Operation], Event] = {}  # a write, and its author's search

    def failure(self, history: History) -> str:
        """Why the store cannot be used after this history, or nothing if it can."""
        plain = [event for event in history.events if type(event.step) in (Write, Search)]
        for event in (event for event in plain if not event.call.refused):
            write = self._accepted.get(Write)
            if type(event.step) is Write or (write and event.actor == write.actor):
                self._accepted.setdefault(type(event.step), event)
        last = {type(event.step): event.call for event in plain}
        if not any(call.refused for kind, call in last.items() if kind in self._accepted):
            return ""
        for _ in range(_TRIES):
            again = self._runner.record([event.step for event in self._accepted.values()])
            if not (refused := [event.call for event in again.events if event.call.refused]):
                return ""
        said = blame.message(refused[0].answer.message, masked=self._runner.is_shared)
        outcome = again.crash or f"{refused[0].method}() was refused: {said}"
        return (
            f"The target stopped working within {self._runner.meter.searching:,} calls. A plain"
            f" call that it had accepted now fails. {outcome}"
        )
