"""A store's witnesses, as its operator manages and asks them. No write waits for one."""

import builtins
import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

from engramgate.errors import InputError
from engramgate.substrate.bundle.selection import checkpoint_of
from engramgate.substrate.bundle.writer import Snapshot
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import merkle
from engramgate.substrate.log.checkpoints import MAX_NOTE, Note
from engramgate.substrate.log.cosignatures import Cosignature, WitnessKey, cosignatures_on
from engramgate.substrate.records import Failure
from engramgate.substrate.storage import logs, witnesses
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.keys import KeyRing
from engramgate.substrate.storage.logs import StoredLog
from engramgate.substrate.transport.client import Client, Failed, check_url, side_by_side
from engramgate.substrate.witnessing import wire

MAX_WITNESSES = 32
TIMEOUT_S = 5.0
_ATTEMPTS = 3


@dataclass(frozen=True)
class ListedWitness:
    """`behind` counts the logs that have grown since it last cosigned them."""

    name: str
    url: str
    vkey: str
    behind: int


class _Ahead(Failed):
    """Another process may have had a later checkpoint cosigned meanwhile."""


class Witnesses:
    """`Substrate.witnesses`. A witness learns each log's origin, size and root, and no more."""

    def __init__(
        self,
        db: Database,
        keys: KeyRing,
        client: Client,
        log_of: Callable[[str], StoredLog],
        check_writable: Callable[[], object],
        read_only: bool,
    ) -> None:
        self._db, self._keys, self._client, self._log_of = db, keys, client, log_of
        self._check_writable, self._read_only = check_writable, read_only

    def add(self, url: str, vkey: str) -> None:
        """Lists a witness, or changes the URL of one that is listed. A store lists at most 32."""
        key, url = WitnessKey.parse(vkey, "the witness's"), check_url(url, "the witness's")
        self._check_writable()
        with self._db.transaction():
            if len(witnesses.listed(self._db).keys() - {key}) >= MAX_WITNESSES:
                raise InputError(f"a store lists at most {MAX_WITNESSES} witnesses")
            witnesses.put(self._db, key, url)

    def remove(self, name: str) -> None:
        """Stops asking this witness. The cosignatures that it has given stay."""
        self._check_writable()
        with self._db.transaction():
            if not (named := [key for key in witnesses.listed(self._db) if key.name == name]):
                raise InputError(f"this store lists no witness named {name!r}")
            for key in named:
                witnesses.remove(self._db, key)

    def list(self) -> builtins.list[ListedWitness]:
        with self._db.transaction(write=False):
            return [
                ListedWitness(key.name, url, str(key), len(self._behind(key)))
                for key, url in witnesses.listed(self._db).items()
            ]

    def cosign(self) -> builtins.list[Failure]:
        """Has each witness cosign each log that has grown. Call it every minute or so.

        Returns the failures. A witness has five seconds to answer each request.
        """
        self._check_writable()
        with self._db.transaction(write=False):
            listed = witnesses.listed(self._db)
        rounds = side_by_side(lambda key: self._cosign_all(key, listed[key]), [*listed])
        return [failure for failures in rounds for failure in failures]

    def _behind(self, key: WitnessKey) -> builtins.list[str]:
        db, every = self._db, logs.tenants(self._db)
        return [
            t.name for t in every if witnesses.cosigned_size(db, t.row, key) < StoredLog(db, t).size
        ]

    def _cosign_all(self, key: WitnessKey, url: str) -> builtins.list[Failure]:
        with self._db.transaction(write=False):
            behind = self._behind(key)
        failures, reading = [], partial(self._db.transaction, write=False)
        for tenant in behind:
            failures += self._snapshot(tenant, reading, {key: url})[1]
            if failures and failures[-1].kind == "unreachable":
                break
        return failures

    def _snapshot(
        self,
        tenant: str,
        moment: Callable[[], AbstractContextManager[None]],
        asked: dict[WitnessKey, str] | None = None,
    ) -> tuple[Snapshot, builtins.list[Failure]]:
        """The log in the transaction `moment`, cosigned by those who will.

        Unless some are `asked`, all are, and their earlier cosignatures come with it.
        """
        db, size, with_earlier = self._db, 0, asked is None
        for _ in range(_ATTEMPTS):
            with moment():
                if (latest := self._log_of(tenant)).size == size:
                    break  # so the witness is ahead of the log itself
                log, size, operator = latest, latest.size, self._keys.current()
                note = checkpoint_of(log, size, operator)
                asked = witnesses.listed(db) if asked is None else asked
                earlier = witnesses.notes(db, log.row, size) if with_earlier else []
            answers = side_by_side(partial(self._ask, log, note), [*asked.items()])
            if not any(isinstance(each, _Ahead) for each in answers):
                break
        by_witness = dict(zip(asked or (), answers, strict=True))
        failures = [
            each.of(key.name) for key, each in by_witness.items() if isinstance(each, Failed)
        ]
        given = [each for each in answers if isinstance(each, Cosignature)]
        return Snapshot(log, operator, *_cosigned(note, size, given, earlier)), failures

    def _ask(
        self, log: StoredLog, note: str, witness: tuple[WitnessKey, str]
    ) -> Cosignature | Failed:
        try:
            cosignature = self._cosignature(log, note, *witness)
        except Failed as failed:
            return failed
        except Refused as refusal:
            return Failed.refused(refusal)
        if not self._read_only:
            with self._db.transaction():
                witnesses.keep(self._db, log.row, note, cosignature)
        return cosignature

    def _cosignature(self, log: StoredLog, note: str, key: WitnessKey, url: str) -> Cosignature:
        with self._db.transaction(write=False):
            old = witnesses.cosigned_size(self._db, log.row, key)
        for _ in range(_ATTEMPTS):
            if old > log.size:
                raise _Ahead(
                    "declined", _disagreement(log, f"{old} entries, where this has {log.size}")
                )
            with self._db.transaction(write=False):
                proof = merkle.consistency_proof(old, log.size, log.node) if old else []
            body = bytes(wire.Addition(old, proof, note))
            response = self._client.post(url + wire.PATH, body, {}, MAX_NOTE, TIMEOUT_S)
            said = response.body.decode(errors="surrogateescape")
            if response.status == 200:
                if not (found := cosignatures_on(Note.parse(note + said), [key])):
                    raise Refused("witness", "it has no cosignature by the key that is listed")
                return found[0]
            has = re.fullmatch(wire.SIZE, said) if response.status == 409 else None
            if has and int(has[1]) != old:
                old = int(has[1])
            elif has or response.status == 422:
                raise Failed(
                    "declined", _disagreement(log, f"{old} entries that differ from these")
                )
            elif response.status in (403, 404):
                origin, current = note.partition("\n")[0], self._current_key()
                raise Failed(
                    "declined", f"it must be told to trust {current} for the origin {origin}"
                )
            else:
                raise response.declined()
        raise _Ahead(
            "declined", f"other processes kept sending it later checkpoints of {log.name!r}"
        )

    def _current_key(self) -> str:
        with self._db.transaction(write=False):
            return str(self._keys.current().line.current)


def _disagreement(log: StoredLog, seen: str) -> str:
    return (
        f"it has cosigned a log of {log.name!r} with {seen}: is this store a copy or an old backup?"
    )


def _cosigned(
    note: str, size: int, given: Sequence[Cosignature], earlier: list[tuple[str, int, str]]
) -> tuple[str, list[str]]:
    """The checkpoint with a line by each witness that has one for it, and the other notes."""
    whole = {vkey: other.splitlines(True)[-1] for vkey, covers, other in earlier if covers == size}
    lines = tuple((whole | {str(each.witness): each.line for each in given}).values())
    return note + "".join(lines), [other for *_, other in earlier if not other.endswith(lines)]
