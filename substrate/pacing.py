"""Lets a process's other threads run during a batch."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


def paced(items: Iterable[T], every: int = 16) -> Iterator[T]:
    """Left alone, Python makes a search wait 5 ms or more at each of its dozens of system calls."""
    for number, item in enumerate(items, 1):
        if not number % every:
            time.sleep(0)
        yield item
