"""Writes a bundle from a store. The log may grow meanwhile: the bundle ends where it began."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from engramgate.errors import InputError
from engramgate.substrate import drafts
from engramgate.substrate.bundle import layout
from engramgate.substrate.bundle.selection import Selection
from engramgate.substrate.log.canonical import canonical_record
from engramgate.substrate.log.succession import Signatory
from engramgate.substrate.storage import copies, evidence, logs
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.logs import StoredLog

_PAGE = 1000
_DRAFT = ".draft-"
_MODE = 0o666  # less the umask, as for any new file


class Snapshot(NamedTuple):
    """A log as it stood, its operator then, its checkpoint, and earlier ones that were cosigned."""

    log: StoredLog
    operator: Signatory
    checkpoint: str
    witnessed: list[str]


def leaves_of(db: Database, log: StoredLog) -> Iterator[bytes]:
    for start in range(0, log.size, _PAGE):
        with db.transaction(write=False):
            page = log.leaves(start, min(start + _PAGE, log.size))
        yield from page


def write_bundle(db: Database, snapshot: Snapshot, folder: Path, opened: list[str] | None) -> None:
    """`opened` is None for every text. An earlier bundle in `folder` stays until this is whole."""
    log, operator, checkpoint, witnessed = snapshot
    key, names = operator.line.first, (*layout.FILES, *[layout.WITNESSED] * bool(witnessed))
    with db.transaction(write=False):
        secrets = evidence.no_read_entries(db, log.row)
        spans = _spans(db, log, opened, secrets)
    try:
        _check_replaceable(folder)
        folder.mkdir(parents=True, exist_ok=True)
        drafts.remove_abandoned(folder, _DRAFT, (*layout.FILES, layout.WITNESSED))
        with ExitStack() as stack:
            files = {n: stack.enter_context(drafts.unnamed(folder, _MODE)) for n in names}
            _save_lines(files[layout.ENTRIES], leaves_of(db, log))
            lines = {
                layout.TEXTS: _texts(db, log, spans, secrets),
                layout.FOREIGN: _foreign(db, log, operator),
                layout.WITNESSED: (canonical_record(layout.Witnessed(each)) for each in witnessed),
            }
            digests = {
                name: _save_lines(files[name], lines[name]) for name in lines if name in files
            }
            manifest = layout.manifest_text(key.origin(log.tenant), log.size, digests)
            files[layout.MANIFEST].write(operator.sign_note(manifest).encode())
            files[layout.CHECKPOINT].write(checkpoint.encode())
            files[layout.VKEY].write(f"{key}\n".encode())
            with drafts.named(files, folder, _DRAFT, _MODE) as draft:
                (folder / layout.WITNESSED).unlink(missing_ok=True)
                for name in names:
                    (draft / name).replace(folder / name)
    except OSError as error:
        raise InputError(f"cannot write the bundle {folder}: {error.strerror}") from None


def _check_replaceable(folder: Path) -> None:
    if not folder.exists() or all(path.name.startswith(".") for path in folder.iterdir()):
        return
    manifest = folder / layout.MANIFEST
    if not manifest.is_file() or not manifest.read_bytes().startswith(layout.MAGIC.encode()):
        raise InputError(f"{folder} holds other files and no bundle; choose an empty folder")


def _save_lines(file: BinaryIO, lines: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for line in lines:
        file.write(line + b"\n")
        digest.update(line + b"\n")
    return digest.hexdigest()


def _spans(
    db: Database, log: StoredLog, opened: list[str] | None, secrets: set[int]
) -> list[tuple[int, int]]:
    if opened is None:
        return [(start, min(start + _PAGE, log.size)) for start in range(0, log.size, _PAGE)]
    spans = []
    for qnft in opened:
        if (seq := evidence.seq_of_text(db, log.row, qnft)) is None or seq >= log.size:
            raise InputError(f"tenant {log.name!r} has no engram or step {qnft!r} to open")
        if seq in secrets:
            raise InputError(f"{qnft} is no_read, and a bundle never opens such a fact")
        spans.append((seq, seq + 1))
    return sorted(spans)


def _texts(
    db: Database, log: StoredLog, spans: list[tuple[int, int]], secrets: set[int]
) -> Iterator[bytes]:
    for span in spans:
        with db.transaction(write=False):
            page = evidence.texts(db, log.row, *span)
        for seq, salt, content in page:
            if seq not in secrets:
                yield canonical_record(layout.OpenedText(seq, salt.hex(), msgspec.Raw(content)))


def _foreign(db: Database, log: StoredLog, operator: Signatory) -> Iterator[bytes]:
    with db.transaction(write=False):
        cited = evidence.foreign_parents(db, log.row, log.size)
    for tenant, parents in groupby(cited, itemgetter(0)):
        with db.transaction(write=False):
            lines = _proofs(db, tenant, [parent[1:] for parent in parents], operator)
        yield from lines


def _proofs(
    db: Database, tenant: str, parents: list[tuple[str, int, int]], operator: Signatory
) -> list[bytes]:
    if (owner := logs.tenant_of(db, tenant)) is None:  # a peer's, which gave its own proofs
        return [copies.proof_of(db, id, size) for id, _, size in parents]
    selection = Selection(StoredLog(db, owner))
    for parent in parents:
        selection.add_engram(*parent)
    checkpoint, entries = selection.excerpt(operator)
    return [*map(canonical_record, (layout.ForeignLog(checkpoint), *entries))]
