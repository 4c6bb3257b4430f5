"""Counts a run's calls to the store, and ends the run at a cap or on request.

A call is one of a method of the contract. For a service with pages, it may take several requests.
"""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from time import monotonic

from engramgate.probes.history import History


class Stopped(Exception):
    """No more calls may be made. `history` has what was recorded until then."""

    history: History | None = None


class Meter:
    """`most_calls` caps the search, its cleaning up included. Shrinking is counted apart.

    `most_seconds` and `interrupt` end both.
    """

    def __init__(
        self,
        most_calls: int | None = None,
        most_seconds: float | None = None,
        most_shrinking: float = math.inf,
    ) -> None:
        self.searching = self.shrinking = 0  # calls so far
        self.reason = ""  # why the search ended early, in words that follow "The run stopped"
        self.on_call: Callable[[], None] = lambda: None
        self.most_calls, self.most_seconds = most_calls, most_seconds
        self._most_shrinking = most_shrinking
        self.is_interrupted = False  # and not merely at a cap, within which a probe may pass
        self._is_shrinking = False
        self._deadline = monotonic() + (most_seconds or math.inf)
        self._lock = threading.Lock()

    @property
    def calls(self) -> int:
        return self.searching + self.shrinking

    def interrupt(self, reason: str) -> None:
        self.reason, self.is_interrupted = reason, True

    def check(self, calls: int = 1) -> None:
        """Raises Stopped unless there is room for that many more."""
        if self.is_interrupted or monotonic() > self._deadline:
            self.reason = self.reason or f"at its cap of {self.most_seconds:g} seconds"
            raise Stopped
        if self._is_shrinking:
            if self.shrinking + calls > self._most_shrinking:
                raise Stopped
        elif self.reason or self.searching + calls > (self.most_calls or math.inf):
            self.reason = self.reason or f"at its cap of {self.most_calls:,} calls"
            raise Stopped

    def count(self, calls: int = 1, *, room: int = 0) -> None:
        """With `room`, it first checks for that. The lanes of a race count at the same time."""
        with self._lock:
            if room:
                self.check(room)
            self.shrinking += calls * self._is_shrinking
            self.searching += calls * (not self._is_shrinking)
            self.on_call()

    @contextmanager
    def for_shrinking(self) -> Iterator[None]:
        self._is_shrinking = True
        try:
            yield
        finally:
            self._is_shrinking = False
