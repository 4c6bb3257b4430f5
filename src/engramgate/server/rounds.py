"""What a server does on a timer: it empties the outbox, and has the logs cosigned."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from engramgate.errors import EngramgateError
from engramgate.substrate import Failure, Substrate

REMINDER_S = 3600
_CLOSING_S = 1.0
_log = logging.getLogger(__name__)


class Round:
    """Logs a party's failure when it begins or changes kind, then hourly, and when it ends."""

    def __init__(
        self,
        task: str,
        call: Callable[[], Sequence[Failure]],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._task, self._call, self._clock = task, call, clock
        self._told: dict[str, tuple[str, float]] = {}  # by party: the kind, and when

    def repeat(self, every_s: float, stop: threading.Event) -> None:
        while not stop.is_set():
            self.run(stop)
            stop.wait(every_s)

    def run(self, stop: threading.Event) -> None:
        try:
            failures = self._call()
        except Exception as error:  # the next round may fare better
            if not stop.is_set() and self._is_news("", type(error).__name__):
                is_told = isinstance(error, EngramgateError)
                cause = error if is_told else "it crashed"
                _log.warning("%s failed: %s", self._task, cause, exc_info=not is_told)
            return
        if stop.is_set():  # closing the store cuts its requests short
            return
        # A witness fails once for each log.
        first = {failure.name: failure for failure in reversed(failures)}
        for name, failure in first.items():
            if self._is_news(name, failure.kind):
                _log.warning("%s failed, and will be tried again: %s", self._task, failure)
        for name in self._told.keys() - first.keys():
            del self._told[name]
            _log.warning("%s no longer fails%s", self._task, name and f": {name}")

    def _is_news(self, party: str, kind: str) -> bool:
        told, now = self._told.get(party), self._clock()
        if told and told[0] == kind and now < told[1] + REMINDER_S:
            return False
        self._told[party] = kind, now
        return True


@contextmanager
def rounds(store: Substrate, every_s: float) -> Iterator[None]:
    """A thread each, so that a slow peer delays no witness."""
    stop = threading.Event()
    threads = [
        threading.Thread(target=each.repeat, args=(every_s, stop), daemon=True)
        for each in (
            Round("delivery", store.peers.deliver),
            Round("cosigning", store.witnesses.cosign),
        )
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_CLOSING_S)
