"""Enters the notices that are due, a page at a time, so that no owner waits for long.

On PostgreSQL a notice is therefore dated a little after its citation. If the citer's process dies
first, the notice is entered by the next opening to write, `store deliver`, a server's next round,
or the owner's `cited_by`.
"""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from engramgate.errors import EngramgateError
from engramgate.substrate.errors import StoreError
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.storage import notices
from engramgate.substrate.storage.database import Database

_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.25, 30.0
_CLOSING_S = 2.0
EXPORT_WAITS_S = 10


class Notifier:
    """The citer enters what it can without waiting. A thread does the rest."""

    def __init__(self, parts: Parts) -> None:
        self._parts, self._db = parts, parts.db
        self._lock, self._closing = threading.Lock(), threading.Event()
        self._is_wanted = False
        self._thread: threading.Thread | None = None

    def after_citing(self, owners: Iterable[str]) -> None:
        """Raises nothing: the citation has committed, and its notices are not lost."""
        with suppress(EngramgateError):
            if all(self._give_page(owner, wait=False) for owner in owners):
                return
        with self._lock:
            self._is_wanted = True
            if self._thread is None:
                self._thread = threading.Thread(target=self._run, daemon=True)
                self._thread.start()

    def owners(self) -> list[str]:
        with self._db.transaction(write=False):
            return notices.owners(self._db)

    def give(self, owners: list[str]) -> None:
        while owners := [owner for owner in owners if not self._give_page(owner, wait=True)]:
            pass

    def close(self) -> None:
        self._closing.set()
        if thread := self._thread:
            thread.join(_CLOSING_S)

    def _give_page(self, owner: str, *, wait: bool) -> bool:
        """Whether none is left."""
        with self._db.transaction(), Transaction(self._parts) as transaction:
            if not (wait or self._db.try_lock("log", owner)):
                return False
            transaction.give_notices(owner, pages=1)
            return not notices.page(self._db, owner, 1)

    def _run(self) -> None:
        pause_s = _FIRST_PAUSE_S
        while self._take_wish():
            try:
                self.give(self.owners())
            except EngramgateError as error:
                if self._closing.wait(pause_s):
                    return
                if pause_s < _LONGEST_PAUSE_S <= 2 * pause_s:
                    logging.getLogger("engramgate").warning(
                        "notices of citations cannot be logged yet, and will be tried again: %s",
                        error,
                    )
                pause_s, self._is_wanted = min(2 * pause_s, _LONGEST_PAUSE_S), True

    def _take_wish(self) -> bool:
        with self._lock:
            is_wanted, self._is_wanted = self._is_wanted, False
            if not is_wanted:
                self._thread = None
            return is_wanted


@contextmanager
def with_every_notice(db: Database, parts: Parts | None, tenant: str) -> Iterator[None]:
    """A transaction in which the log tells of every citation that is dated before its last entry.

    Two bundles would not match otherwise. A read-only store, with no `parts`, can only wait.
    """
    give_up = time.monotonic() + (0 if db.serial else EXPORT_WAITS_S)

    def first_due() -> list[int]:
        with db.transaction(write=False):
            return [*notices.page(db, tenant, 1)]

    def pause() -> None:
        if time.monotonic() >= give_up:
            raise StoreError(
                "notices of citations are still due to this tenant's log; "
                "run `engramgate store deliver`, or open the store for writing, and try again"
            )
        time.sleep(0.02)

    if due := first_due():  # before any citer is made to wait
        if parts:
            Notifier(parts).give([tenant])
        while first_due() == due:
            pause()
    with db.transaction(write=not db.serial):
        db.lock("citing", [tenant])
        while notices.page(db, tenant, 1):
            if parts and not db.serial:
                with Transaction(parts) as transaction:
                    transaction.give_notices(tenant)
            else:
                pause()
        yield
