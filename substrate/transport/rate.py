"""How often one caller may ask."""

import threading
import time
from collections.abc import Callable

BURST = 10_000
PER_SECOND = 100


class Allowance:
    """A token bucket."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._lock = clock, threading.Lock()
        self._left, self._at = float(BURST), clock()

    def spend(self, cost: float = 1) -> bool:
        with self._lock:
            now = self._clock()
            self._left, self._at = min(BURST, self._left + (now - self._at) * PER_SECOND), now
            if self._left < cost:
                return False
            self._left -= cost
            return True


def too_many() -> str:
    return f"too many requests: after {BURST:,} at once, the limit is {PER_SECOND} a second"
