"""All that a process keeps in memory of a store, within one limit.

That is the audiences that it has scanned (`exact.bytes_for`), and what each writing tenant was
served by others, for the copy rule (`ServedTexts.bytes_held`). Beyond the limit, allow for Python
and the embedder, for the calls under way, and for a second copy of an audience as it grows. One
tenant's served texts are kept whole while it writes, even above the limit.
"""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from engramgate.errors import InputError
from engramgate.substrate.storage.database import Database

T = TypeVar("T")
DEFAULT_MB = 2048


def limit_of(megabytes: object) -> int:
    if not isinstance(megabytes, int) or isinstance(megabytes, bool) or megabytes < 1:
        raise InputError(f"cache_mb must be a whole number from 1, not {megabytes!r}")
    return megabytes * 2**20


class Cache:
    """Drops what was used longest ago, and everything if the database may have gone back."""

    def __init__(self, db: Database, limit: int) -> None:
        self.limit, self.size = limit, 0
        self._db, self._epoch = db, db.epoch
        self._lock = threading.RLock()
        self._kept: dict[Hashable, tuple[Any, int]] = {}

    def get(self, key: Hashable, make: Callable[[], T]) -> T:
        with self._lock:
            if self._epoch != self._db.epoch:
                self._epoch = self._db.epoch
                self.clear()
            self._kept[key] = kept = self._kept.pop(key, None) or (make(), 0)
        value: T = kept[0]
        return value

    def weigh(self, key: Hashable, size: int) -> None:
        """Makes room for it to have so many bytes. It stays itself, however large."""
        with self._lock:
            if key in self._kept:
                value, before = self._kept.pop(key)
                self.size += size - before
                while self.size > self.limit and self._kept:
                    self.drop(next(iter(self._kept)))
                self._kept[key] = value, size

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self.size -= self._kept.pop(key, (None, 0))[1]

    def clear(self) -> None:
        with self._lock:
            self._kept.clear()
            self.size = 0
