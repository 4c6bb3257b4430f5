"""The lock files by which a store's processes take turns. A process that dies lets go."""

import os
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from filelock import FileLock, Timeout, lock_descriptor, unlock_descriptor

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import PATIENCE_S

WRITING = "writing.lock"


@contextmanager
def locked(path: Path, wait_s: int, taken: str) -> Iterator[None]:
    """With a `wait_s` of -1 it waits for as long as it takes."""
    lock = FileLock(path, timeout=wait_s, thread_local=False)
    try:
        lock.acquire(poll_interval=0.005)
    except Timeout:
        raise StoreError(f"{path.parent} {taken}") from None
    except OSError as error:
        raise StoreError(f"cannot open {path.parent} as a store: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def turn(folder: str, actor: str, take: bool) -> AbstractContextManager[None]:
    """It only spares signing twice. The log's counters keep the order, whatever happens here."""
    path = f"{folder}/turn-{actor[:32]}.lock"
    if take:
        return _holding(Path(path))
    if os.access(path, os.F_OK):
        with _holding(Path(path)):
            pass
    return nullcontext()


@contextmanager
def _holding(turn: Path) -> Iterator[None]:
    with locked(turn, -1, ""):
        try:
            yield
        finally:
            with suppress(OSError):
                turn.unlink()


class WriteLock:
    """Held for every write and every checkpoint, so that no two connections do those at once.

    If they do, SQLite up to 3.51.2 can lose committed pages: the "WAL-reset bug" of its wal.html.
    """

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._file = os.open(folder / WRITING, os.O_RDWR | os.O_CREAT, 0o600)

    def __enter__(self) -> None:
        give_up = time.monotonic() + PATIENCE_S
        while not lock_descriptor(self._file, blocking=False):
            if time.monotonic() > give_up:
                raise StoreError(f"another process has held {self._folder} for {PATIENCE_S} s")
            time.sleep(0.001)

    def __exit__(self, *_: object) -> None:
        unlock_descriptor(self._file)

    def close(self) -> None:
        os.close(self._file)
