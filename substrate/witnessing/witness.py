"""A small witness. It cosigns a checkpoint only if that extends the last one that it cosigned."""

import os
import re
import sqlite3
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.errors import Refused, StoreError
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.log import merkle
from engramgate.substrate.log.checkpoints import Checkpoint, Note, VerifierKey, open_note
from engramgate.substrate.log.cosignatures import WitnessKey, cosign
from engramgate.substrate.log.identity import Key, check_name
from engramgate.substrate.transport.listener import LOOPBACK, Declined, Listener, Reply, Request
from engramgate.substrate.transport.rate import Allowance, too_many
from engramgate.substrate.witnessing import wire

FORMAT = 1
KEY, VKEY, DATABASE = "witness.key", "witness.vkey", "witness.sqlite3"
MAX_LOGS = 1_000_000  # of one operator
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE witness (name TEXT NOT NULL);
    -- `hash` is of the origin. `cosigned` and `rival` are the first two checkpoints in conflict.
    CREATE TABLE logs (
        id INTEGER PRIMARY KEY, hash TEXT NOT NULL UNIQUE, origin TEXT NOT NULL,
        size INTEGER NOT NULL, root BLOB NOT NULL, note TEXT NOT NULL, cosigned TEXT, rival TEXT);
    CREATE TABLE operators (name TEXT PRIMARY KEY, logs INTEGER NOT NULL);
    PRAGMA user_version = {FORMAT};
    COMMIT"""


class WitnessedLog(NamedTuple):
    """`checkpoint` is the last that was cosigned.

    `conflict` proves a fork: one that was cosigned, and a signed one of its size that differs.
    """

    origin: str
    size: int
    checkpoint: str
    conflict: tuple[str, str] | None


class Witness:
    """Opens the witness in `folder`. With a `name`, such as its host's, it makes a new one.

    Its memory is all its worth: never run it from a copy or from a backup.
    """

    def __init__(
        self,
        folder: str | os.PathLike[str],
        name: str | None = None,
        *,
        clock: Callable[[], int] | None = None,
    ) -> None:
        self._folder, self._lock = Path(folder).absolute(), threading.Lock()
        self._clock = clock or (lambda: time.time_ns() // 1_000_000)
        self._allowances: defaultdict[str, Allowance] = defaultdict(Allowance)
        if name is not None:
            self._create(name)
        elif not (self._folder / DATABASE).is_file():
            raise StoreError(f"{self._folder} is not a witness: there is no {DATABASE} in it")
        self._key = KeyFile.load(self._folder / KEY).key
        with self._transaction() as db:
            if (found := db.execute("PRAGMA user_version").fetchone()[0]) != FORMAT:
                raise StoreError(f"{self._folder} has witness format {found}, not {FORMAT}")
            [[name]] = db.execute("SELECT name FROM witness")
        self._signer = WitnessKey(str(name), bytes.fromhex(self._key.public))

    @property
    def vkey(self) -> str:
        return str(self._signer)

    def logs(self) -> list[WitnessedLog]:
        with self._transaction() as db:
            rows = db.execute("SELECT origin, size, note, cosigned, rival FROM logs ORDER BY id")
            return [WitnessedLog._make((*row[:3], row[3:] if row[3] else None)) for row in rows]

    def serve(self, operator_keys: Iterable[str], host: str = LOOPBACK, port: int = 0) -> Listener:
        """Cosigns any tenant's log that one of these keys signs, until the listener is closed.

        After a rotation, give it the operator's new key in place of the old. It keeps up to a
        million logs of each operator, and limits requests as a peer does. Anyone may fetch a log's
        last checkpoint with `GET /HEX(SHA-256(origin))/checkpoint`.
        """
        if isinstance(operator_keys, str) or not (keys := [*map(VerifierKey.parse, operator_keys)]):
            raise InputError("a witness needs a list of at least one operator's key")
        return Listener(host, port, lambda request: self._answer(keys, request), wire.MAX_BYTES)

    def _create(self, name: str) -> None:
        if re.search(r"[\s+]", check_name(name, "the witness's")):
            raise InputError("a witness's name has no + and no space in it")
        try:
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if any(self._folder.iterdir()):
                raise InputError(f"{self._folder} is not empty; a new witness needs a new folder")
            KeyFile(key := Key.generate()).save(self._folder / KEY)
            vkey = WitnessKey(name, bytes.fromhex(key.public))
            (self._folder / VKEY).write_text(f"{vkey}\n", encoding="utf-8")
            (self._folder / DATABASE).touch(0o600)
        except OSError as error:
            raise InputError(f"cannot make a witness in {self._folder}: {error.strerror}") from None
        with self._transaction() as db:
            db.executescript(_SCHEMA)
            db.execute("INSERT INTO witness VALUES (?)", (name,))

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        path = self._folder / DATABASE
        try:
            with (
                self._lock,
                closing(sqlite3.connect(f"{path.as_uri()}?mode=rw", uri=True)) as db,
                db,
            ):
                db.execute("BEGIN IMMEDIATE")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"cannot use {path}: {error}") from None

    def _answer(self, keys: list[VerifierKey], request: Request) -> Reply:
        if (request.method, request.path) == ("POST", wire.PATH):
            return self._add(keys, request.body)
        asked = re.fullmatch(r"/([0-9a-f]{64})/checkpoint", request.path)
        if request.method == "GET" and asked:
            with self._transaction() as db:
                for (note,) in db.execute("SELECT note FROM logs WHERE hash = ?", (asked[1],)):
                    return Reply(200, note.encode())
        raise Declined(404, "there is no such call or log here")

    def _add(self, keys: list[VerifierKey], body: bytes) -> Reply:
        try:
            addition = wire.Addition.parse(body)
            checkpoint = Checkpoint.parse((note := Note.parse(addition.note)).text)
        except Refused as refusal:
            raise Declined(400, refusal.reason) from None
        operator, _, tenant = checkpoint.origin.rpartition("/")
        keys = [key for key in keys if key.name == operator]
        if not keys or not re.fullmatch(r"[0-9a-f]{64}", tenant):
            raise Declined(404, "this witness does not know that origin")
        try:
            open_note(addition.note, *keys)
        except Refused as refusal:
            raise Declined(403, refusal.reason) from None
        if not addition.old <= checkpoint.size < 2**63 or note.text != checkpoint.text:
            raise Declined(400, "the old size is above the new, or the checkpoint has extra lines")
        if not self._allowances[operator].spend():
            raise Declined(429, too_many())
        signed = "".join(
            key.signature_line(each) for key in keys for each in note.signatures_by(key)[:1]
        )
        with self._transaction() as db:
            return self._extend(db, operator, addition, checkpoint, f"{note.text}\n{signed}")

    def _extend(
        self,
        db: sqlite3.Connection,
        operator: str,
        addition: wire.Addition,
        new: Checkpoint,
        note: str,
    ) -> Reply:
        hash = sha256(new.origin.encode()).hexdigest()
        known = db.execute("SELECT size, root FROM logs WHERE hash = ?", (hash,)).fetchone()
        size, root = known or (0, merkle.EMPTY_ROOT)
        if size:
            fits = merkle.is_consistent(size, new.size, root, new.root, addition.proof)
        else:
            fits = not addition.proof and (new.size > 0 or new.root == root)
        # Nothing else is evidence: anyone can send an honest checkpoint with a wrong proof.
        if new.size == size and new.root != root:
            sql = "UPDATE logs SET cosigned = note, rival = ? WHERE hash = ? AND rival IS NULL"
            db.execute(sql, (note, hash))
        if addition.old != size:
            return Reply(409, f"{size}\n".encode(), wire.SIZE_TYPE)
        if not fits:
            return Declined(422, "the checkpoint does not extend the one that was cosigned").reply
        if not known:
            sql = """INSERT INTO operators VALUES (?, 1)
                     ON CONFLICT DO UPDATE SET logs = logs + 1 RETURNING logs"""
            if db.execute(sql, (operator,)).fetchall()[0][0] > MAX_LOGS:
                raise Declined(429, f"this witness keeps at most {MAX_LOGS:,} logs of one operator")
        line = cosign(new.text, self._signer, self._key, self._clock() // 1000)
        sql = """INSERT INTO logs VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL)
                 ON CONFLICT (hash) DO UPDATE
                 SET size = excluded.size, root = excluded.root, note = excluded.note"""
        db.execute(sql, (hash, new.origin, new.size, new.root, note + line))
        return Reply(200, line.encode())
