"""The time that goes into the logs."""

from collections.abc import Callable
from numbers import Real

from engramgate.errors import InputError

_YEAR_10000_MS = 253_402_300_800_000


class Clock:
    def __init__(self, read_ms: Callable[[], int]) -> None:
        self._read_ms = read_ms

    def now_ms(self) -> int:
        if not (isinstance(now := self._read_ms(), Real) and 0 <= now < _YEAR_10000_MS):
            raise InputError(
                f"the store's clock says {now!r}, "
                "which is not a time in milliseconds between the years 1970 and 9999"
            )
        return int(now)
