"""Looks for bytes in a live store's files, from a process of its own.

Closing any descriptor of a file drops all of a process's POSIX locks on it. If the store's own
process did the reading, SQLite would lose its locks, and a later commit could be lost.
This file is also the program that does the reading, so it imports only the standard library.
"""

import json
import mmap
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path


def scan(paths: Iterable[str | Path], needles: Iterable[bytes]) -> dict[bytes, str]:
    """For each needle that is there, the name of a file that holds it. Raises OSError."""
    job = json.dumps([[*map(str, paths)], [needle.hex() for needle in needles]])
    command = [sys.executable, "-I", "-S", __file__]
    done = subprocess.run(command, input=job, capture_output=True, text=True)
    if done.returncode:
        raise OSError(done.stderr.strip().rpartition("\n")[2])
    return {bytes.fromhex(needle): name for needle, name in json.loads(done.stdout)}


def _sightings(paths: list[str], needles: list[str]) -> Iterator[tuple[str, str]]:
    files = (file for path in map(Path, paths) for file in (path, *sorted(path.rglob("*"))))
    for file in filter(Path.is_file, files):
        # A running store may remove a file at any moment, and an empty one cannot be mapped.
        with (
            suppress(FileNotFoundError, ValueError),
            file.open("rb") as opened,
            mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            yield from ((n, file.name) for n in needles if data.find(bytes.fromhex(n)) >= 0)


if __name__ == "__main__":
    json.dump([*_sightings(*json.load(sys.stdin))], sys.stdout)
