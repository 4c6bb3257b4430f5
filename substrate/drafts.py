"""Files that hold texts while they are written, and that a killed process must not leave behind.

A draft has no name until it is whole. It is then put in place from a scratch folder, and whoever
next writes there removes such folders that were abandoned.
"""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

_HELD = ".held"


def unnamed(folder: Path, mode: int) -> BinaryIO:
    try:
        return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_RDWR, mode), "w+b")
    except (AttributeError, OSError):  # only Linux has files that can be given a name later
        return tempfile.TemporaryFile(dir=folder)


@contextmanager
def named(files: Mapping[str, BinaryIO], within: Path, prefix: str, mode: int) -> Iterator[Path]:
    """A folder with these drafts, to move them out of at once."""
    with scratch(within, prefix) as folder:
        (draft := folder / "store").mkdir(mode=0o700)
        for name, file in files.items():
            file.flush()
            _give_name(file, draft / name, mode)
        yield draft


def _give_name(file: BinaryIO, path: Path, mode: int) -> None:
    try:
        # With a descriptor, which goes unused, Python makes the call that follows the link.
        os.link(f"/proc/self/fd/{file.fileno()}", path.absolute(), dst_dir_fd=file.fileno())
    except (NotImplementedError, OSError):
        path.touch(mode)
        file.seek(0)
        with path.open("wb") as copy:
            shutil.copyfileobj(file, copy)


@contextmanager
def scratch(within: Path, prefix: str) -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(dir=within, prefix=prefix) as folder,
        FileLock(Path(folder, _HELD)),
    ):
        yield Path(folder)


def remove_abandoned(within: Path, prefix: str, unlocked: Iterable[str] = ()) -> None:
    """A draft has a lock file or, if from the first release, nothing but the paths `unlocked`.

    Any other folder with such a name is the user's own.
    """
    for folder in within.glob(prefix + "?" * 8):
        with suppress(Timeout, OSError):
            files = (path for path in folder.rglob("*") if not path.is_dir())
            names = {path.relative_to(folder).as_posix() for path in files} - {_HELD}
            is_draft = (folder / _HELD).exists() or names <= set(unlocked)
            if names and is_draft and not folder.is_symlink():
                with FileLock(folder / _HELD, timeout=0):
                    shutil.rmtree(folder)
