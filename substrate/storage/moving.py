"""Moves a store from one home to another, row for row. Run it again to resume.

Ids, checkpoints, bundles, agents' keys and tokens are unchanged. At no moment do both homes take
writes, so no log can fork:

  source    target
  open      arriving
  leaving   arriving   the rows are copied and compared; the move can still be abandoned
  left      arriving
  left      arrived
"""

import os
from collections.abc import Callable
from contextlib import ExitStack
from itertools import zip_longest
from typing import Literal

import msgspec

from engramgate.errors import InputError
from engramgate.substrate.errors import StoreError
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.storage.database import CLOSED, Database, put_setting, setting
from engramgate.substrate.storage.homes import Home
from engramgate.substrate.storage.keys import KeyRing
from engramgate.substrate.storage.tables import Table, tables

Stage = Literal["", "leaving", "left", "arriving", "arrived"]
Progress = Callable[[int, int], None]
_MOVE = "move"


class _State(msgspec.Struct, frozen=True):
    stage: Stage = ""
    id: str = ""
    operator: str = ""


def _state(db: Database) -> _State:
    if stored := setting(db, _MOVE):
        return msgspec.json.decode(stored, type=_State)
    return _State(operator=setting(db, "operator") or "")


def _enter(db: Database, state: _State, stage: Stage, closed: str | None) -> None:
    put_setting(db, _MOVE, msgspec.json.encode(_State(stage, state.id, state.operator)).decode())
    if closed is None:
        db.run("DELETE FROM settings WHERE name = ?", (CLOSED,))
    else:
        put_setting(db, CLOSED, closed)


def move(
    source: Home, target: Home, progress: Progress, carry: Callable[[Database, Database], None]
) -> None:
    """`carry` copies whatever else belongs to the store, before the target opens."""
    source.check_is_store()
    with ExitStack() as cleanup:
        cleanup.enter_context(source.migrating())
        old = source.open(cleanup, shared=True, mover=True)
        with old.transaction():
            KeyRing(old, source.key_file, os.urandom).settle()
            ours, closed = _state(old), setting(old, CLOSED)
        _check_key_file(source, target)
        new = target.open(cleanup, shared=True, mover=True)
        with new.transaction(write=False):
            theirs = _state(new)
        is_resumed = ours.id == theirs.id and theirs.stage in ("arriving", "arrived")
        if ours.stage == "left" and not is_resumed:
            raise InputError(f"{source.name} {closed}")
        if ours.stage != "left":
            if not (ours.stage == "leaving" and is_resumed):
                ours = _State("leaving", os.urandom(16).hex(), ours.operator)
                _begin(ours, old, source, new, target)
            _copy_key(old, source, target)  # it may have been rotated
            _copy_rows(old, new, progress)
            carry(old, new)
            with old.transaction():
                _enter(old, ours, "left", f"was moved to {target.name}; use that store")
        with old.transaction(write=False):
            settings = old.run("SELECT * FROM settings").fetchall()
        with new.transaction():
            if _state(new).stage == "arriving":
                for name, value in settings:
                    put_setting(new, name, value)
                _enter(new, ours, "arrived", None)


def abandon(source: Home, *, even_if_left: bool) -> None:
    """Opens it again. After it has left, that is like a restore from a backup."""
    source.check_is_store()
    with ExitStack() as cleanup:
        cleanup.enter_context(source.migrating())
        db = source.open(cleanup, shared=True, mover=True)
        with db.transaction(alone=True):
            state = _state(db)
            if state.stage != "leaving" and not (even_if_left and state.stage == "left"):
                why = setting(db, CLOSED) or "is not being moved"
                raise InputError(f"there is no move to abandon: {source.name} {why}")
            _enter(db, _State(operator=state.operator), "", None)


def _begin(move: _State, old: Database, source: Home, new: Database, target: Home) -> None:
    """The target is empty, or holds what an earlier move of this store left there."""
    with new.transaction(alone=True):
        found = _state(new)
        if found.operator and (
            found.operator != move.operator or found.stage not in ("left", "arriving")
        ):
            raise InputError(f"{target.name} is already a store; choose an empty one")
        for table in tables():
            new.run(f"DELETE FROM {table.name}")
        _enter(new, move, "arriving", "is the target of a move that has not finished")
    _copy_key(old, source, target)  # a file that cannot be written must not close the source
    with old.transaction(alone=True):
        advice = "run `engramgate store move` again to finish that, or with --abandon"
        _enter(old, move, "leaving", f"is being moved to {target.name}; {advice}")


def _check_key_file(source: Home, target: Home) -> None:
    """A folder's own key file may be replaced, as the folder is checked."""
    file = target.key_file
    if file.parent == target.folder or not file.exists():
        return
    if KeyFile.load(file).key.public != KeyFile.load(source.key_file).key.public:
        raise InputError(f"{file} is not this store's key; name a file that does not exist yet")


def _copy_key(old: Database, source: Home, target: Home) -> None:
    with old.transaction(write=False):
        key = KeyRing(old, source.key_file, os.urandom).current().key
    if not target.key_file.exists() or KeyFile.load(target.key_file).key.public != key.public:
        KeyFile(key).save(target.key_file)


def _copy_rows(old: Database, new: Database, progress: Progress) -> None:
    copied = [table for table in tables() if table.name != "settings"]
    with old.transaction(write=False):
        total, done = 2 * sum(table.count(old) for table in copied), 0

    def advance(rows: int) -> None:
        nonlocal done
        progress(done := done + rows, total)

    for table in copied:
        _copy_table(table, old, new, advance)
    for table in copied:
        with old.transaction(write=False), new.transaction(write=False):
            for page, copy in zip_longest(table.pages(old), table.pages(new)):
                if page != copy:
                    raise StoreError(f"the copy of the table {table.name} differs from the source")
                advance(len(page))


def _copy_table(table: Table, old: Database, new: Database, advance: Callable[[int], None]) -> None:
    """The source stands still, so the target's count says how far an earlier run has come."""
    with new.transaction(write=False):
        advance(there := table.count(new))
        last = table.row_at(new, there - 1) if there else None
    while True:
        with old.transaction(write=False):
            page = table.page(old, last)
        with new.transaction():
            for last in page:
                new.add(table.insert, last)
            if not page and table.key == ("id",):
                new.skip_ids(table.name)
        if not page:
            return
        advance(len(page))
