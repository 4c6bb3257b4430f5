"""A copy of a store as it stood at one moment, taken while writers run."""

import shutil
import sqlite3
from collections.abc import Callable, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import BinaryIO

from engramgate._readable import DATABASE_URL
from engramgate.errors import InputError
from engramgate.substrate import drafts
from engramgate.substrate.storage.keys import NEXT
from engramgate.substrate.storage.sqlite.connection import connect, explained

DATABASE = "store.sqlite3"
OPERATOR_KEY = "operator.key"
_OLD_DRAFT = ".backup-"
_OLD_FILES = [f"store/{name}" for name in (DATABASE, f"{DATABASE}-journal", OPERATOR_KEY)]
# Not hidden, as a kill in the moment before it is put in place leaves texts and keys in it.
_DRAFT = "unfinished-backup-"
_OWNER_ONLY = 0o600
Extras = Callable[[], Mapping[str, bytes]]
Fill = Callable[[sqlite3.Connection], None]


def back_up(fill: Fill, key_file: Path, target: Path, extras: Extras) -> None:
    """`target` appears whole or not at all, with what `fill` puts into an empty database.

    `extras` gives small files to go with it, by name. It is asked once the database is copied.
    """
    if DATABASE_URL.search(str(target)):
        raise InputError("a backup is a folder; `engramgate store move` puts one into a database")
    try:
        if target.exists() and any(target.iterdir()):
            raise InputError(f"{target} is not empty; choose a new folder for the backup")
        (parent := target.parent).mkdir(parents=True, exist_ok=True)
        drafts.remove_abandoned(parent, _OLD_DRAFT, _OLD_FILES)
        drafts.remove_abandoned(parent, _DRAFT)
        with drafts.unnamed(parent, _OWNER_ONLY) as copy:
            keys = _keys(key_file)
            _copy(fill, parent, copy)
            if keys != _keys(key_file):
                raise InputError("the operator's key was rotated during the backup; take it again")
            files = {**extras(), **keys}
            with drafts.named({DATABASE: copy}, parent, _DRAFT, _OWNER_ONLY) as draft:
                for name, content in files.items():
                    (draft / name).touch(_OWNER_ONLY)
                    (draft / name).write_bytes(content)
                draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot back up to {target}: {error.strerror}") from None
    except sqlite3.Error as error:
        raise explained(target, error) from None


def _keys(key_file: Path) -> dict[str, bytes]:
    waiting = [end for end in [NEXT] if Path(f"{key_file}{end}").exists()]
    return {OPERATOR_KEY + end: Path(f"{key_file}{end}").read_bytes() for end in (*waiting, "")}


def _copy(fill: Fill, within: Path, copy: BinaryIO) -> None:
    with ExitStack() as files:
        # SQLite opens a file only by name, so this one loses its name before it is filled.
        with drafts.scratch(within, _DRAFT) as folder:
            pages = files.enter_context((folder / DATABASE).open("w+b"))
            snapshot = files.enter_context(closing(connect(folder / DATABASE)))
            snapshot.execute("PRAGMA journal_mode = OFF")
        fill(snapshot)
        shutil.copyfileobj(pages, copy)
