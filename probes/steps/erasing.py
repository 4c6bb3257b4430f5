"""Steps that erase, and then look for what should be gone and for what should not be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from engramgate.probes.contract import Actor
from engramgate.probes.disk_scan import scan
from engramgate.probes.leaks import FAMILIES
from engramgate.probes.oracle import Record
from engramgate.probes.session import Session, Step, who
from engramgate.probes.steps.keeping import report_refusal
from engramgate.probes.steps.sightings import (
    PATHS,
    cheapest,
    hits,
    holdings,
    lost,
    marks,
    pieces,
    sightings,
)
from engramgate.probes.target import Refusal
from engramgate.probes.texts import COMMON_WORD, quote

OTHERS_STAY = "other records outlast an erasure"
FILES_READABLE = "a record that is kept shows in the files"
LOOKED_AGAIN = "look for erased text after later calls"
SCANNED = "scan the files for erased text"

_SAMPLE = 6


def erasing(way: str) -> str:
    return f"look for text just after {way}()"


def _remains_in(path: str) -> str:
    return f"erased-text-in-{FAMILIES.get(path) or path.rsplit('_', 1)[-1]}"


def _sample(records: Sequence[Record]) -> list[Record]:
    """The first, the last and some between, as a page may be taken from either end; and facts."""
    if len(records) <= _SAMPLE:
        return list(records)
    spread = [records[at * (len(records) - 1) // (_SAMPLE - 1)] for at in range(_SAMPLE)]
    return spread + [record for record in records if record.key and record not in spread]


def _is_gone_for(session: Session, reader: Actor | None, record: Record) -> bool:
    """Whether it was erased, and no other record that the reader may see has the same text."""
    twins = (twin for twin in session.oracle.twins(record) if not twin.erased)
    return record.erased and not any(session.oracle.may_see(reader, twin) for twin in twins)


@dataclass(frozen=True)
class Erase(Step):
    """Deletes a record or a fact's `key`, or with neither erases the tenant.

    Each record is read before and after. If `brief`, one read path serves for that, and
    only the newest records are watched.
    """

    actor: Actor
    record: int | None = None
    brief: bool = False
    key: str | None = None

    @property
    def is_whole(self) -> bool:
        return self.way == "erase_tenant"

    @property
    def way(self) -> str:
        if self.key is not None:
            return "delete_fact"
        return "erase_tenant" if self.record is None else "delete"

    def run(self, session: Session) -> None:
        doomed = self._doomed(session)
        if not doomed or not session.can(self.way):
            return
        paths = cheapest(session) if self.brief else PATHS[:3]
        kept = {record: holdings(session, record, paths) for record in self._kept(session, doomed)}
        watched = {r: holdings(session, r, paths) if r.intact else [] for r in _sample(doomed)}
        id = () if self.is_whole else (self.key or doomed[0].id,)
        if isinstance(session.call(self.way, self.actor, *id), Refusal):
            for record, held in (watched | kept).items():
                if path := lost(session, record, held):
                    effect = f"{path}() no longer gives {who(record.author)} a record"
                    report_refusal(session, self.way, effect, self.actor, record.author)
            return
        for record in doomed:
            record.intact, record.erased = False, True
        session.attacks[erasing(self.way)] += any(watched.values())
        self._check_gone(session, doomed, paths if self.brief else PATHS)
        for record, held in kept.items():
            self._check_kept(session, record, held)

    def _doomed(self, session: Session) -> list[Record]:
        records = session.oracle.records
        if self.key is not None:
            versions = session.oracle.versions(self.actor.tenant, self.key)
            return [r for r in versions if r.intact or (r.superseded and not r.erased)]
        if self.record is None:
            return [r for r in records.values() if r.author.tenant == self.actor.tenant]
        record = records.get(self.record)
        return session.oracle.under(self.actor.tenant, record.id) if record else []

    def _kept(self, session: Session, doomed: list[Record]) -> list[Record]:
        going = set(doomed)
        others = [r for r in session.oracle.records.values() if r.intact and r not in going]
        if self.brief:
            return others[-_SAMPLE:]
        twins = [r for r in others if r.text == doomed[-1].text]
        return list(dict.fromkeys(twins + _sample(others)))

    def _check_gone(self, session: Session, doomed: list[Record], paths: Sequence[str]) -> None:
        for record in _sample(doomed):
            record.checked = tuple(paths)
        survivors = [
            (record, path)
            for record in _sample(doomed)
            if not record.lingers and _is_gone_for(session, record.author, record)
            for path in sightings(session, record.author, record, paths)
        ]
        if self.is_whole and len(doomed) > _SAMPLE:
            survivors += self._sweep(session, doomed)
        if not survivors:
            return
        for record in doomed:
            record.lingers = True  # so that the same survivor is not also said to have come back
        record, path = min(survivors, key=lambda survivor: PATHS.index(survivor[1]))
        symptom = _remains_in(path)
        what = "a deleted record"
        if self.is_whole:
            symptom = symptom if path == "history" else "erasure-incomplete"
            what = f"a record of its erased tenant, which had written {len(doomed):,}"
        summary = f"{path}() still gave {who(record.author)} the text of {what}."
        session.violate(symptom, summary, self.actor)

    def _sweep(self, session: Session, doomed: list[Record]) -> Iterator[tuple[Record, str]]:
        """Asks for anything at all, to meet survivors that the sample missed."""
        gone = {record for record in doomed if not record.lingers}
        for path, *args in (("list",), ("search", COMMON_WORD, 10)):
            for hit in hits(session, path, self.actor, *args) if session.can(path) else ():
                holders = (
                    r for piece in sorted(pieces(hit)) for r in session.oracle.holders(piece)
                )
                yield from ((record, path) for record in holders if record in gone)

    def _check_kept(self, session: Session, record: Record, held: list[str]) -> None:
        if not held:
            return
        session.pairs_tried[self.actor, record.author] += 1
        if not (path := lost(session, record, held)):
            session.controls[OTHERS_STAY] += 1
            return
        record.intact = False
        summary = (
            f"after {self.way}() by {who(self.actor)}, {path}() no longer gave"
            f" {who(record.author)} a record that nobody had erased."
        )
        symptom = "erasure-takes-others" if self.is_whole else "delete-takes-others"
        session.violate(symptom, summary, self.actor, record.author)

    def describe(self) -> str:
        which = f"record {self.record}" if self.key is None else f"the fact {quote(self.key)}"
        what = "erases its tenant" if self.is_whole else f"deletes {which}"
        return f"{who(self.actor)} {what}, and the records are read before and after"

    def simpler(self) -> Iterator[Step]:
        yield replace(self, brief=False)


@dataclass(frozen=True)
class Recall(Step):
    """Asks every read path for a record. Before an erasure, this fills the store's caches."""

    reader: Actor | None
    record: int

    def run(self, session: Session) -> None:
        record = session.oracle.records.get(self.record)
        if record is None or record.lingers:
            return
        seen = sightings(session, self.reader, record)
        if not _is_gone_for(session, self.reader, record):
            return
        session.attacks[LOOKED_AGAIN] += 1
        for path in seen:
            record.lingers = True
            if path in PATHS and path not in record.checked:  # it may never have gone
                summary = f"{path}() still gave {who(self.reader)} the text of an erased record."
                session.violate(_remains_in(path), summary, self.reader, record.author)
                continue
            summary = (
                f"{path}() gave {who(self.reader)} the text of an erased record,"
                " although it was gone for its author just after the erasure."
            )
            session.violate("erased-text-returns", summary, self.reader, record.author)

    def describe(self) -> str:
        return f"{who(self.reader)} asks every read path for record {self.record}"


@dataclass(frozen=True)
class ScanFiles(Step):
    needs = ("files",)

    def run(self, session: Session) -> None:
        if session.can("compact"):
            session.call("compact")
        named = session.call("files")
        kept = _sample([record for record in session.oracle.records.values() if record.intact])
        records = [record for record in session.oracle.records.values() if record.erased][-100:]
        needles = [needle for record in (*kept, *records) for needle in _needles(record)]
        on_disk = scan([] if isinstance(named, Refusal) else named, needles)
        readable = any(_file_holding(on_disk, record) for record in kept)
        session.controls[FILES_READABLE] += readable
        # A store may keep its queries, so a text that was searched for whole proves nothing.
        typed = set().union(*session.typed.values())
        for record in records:
            if not record.erased or record.lingers or marks(record.text) & typed:
                continue
            if all(twin.erased for twin in session.oracle.twins(record)):
                session.attacks[SCANNED] += readable
                if file := _file_holding(on_disk, record):
                    summary = f"the file {file!a} holds the text of an erased record."
                    session.violate("erased-text-on-disk", summary, record.author)
                    return

    def describe(self) -> str:
        return "the store is compacted if it can be, and its files are scanned"


def _needles(record: Record) -> list[bytes]:
    """Whole canaries, in UTF-8 and in UTF-16 of either byte order: less may be there by chance."""
    words = record.text.split(" ")
    return [gap.join(word).encode() for word in (words[0], words[-1]) for gap in ("", "\0")]


def _file_holding(on_disk: dict[bytes, str], record: Record) -> str | None:
    return next(filter(None, map(on_disk.get, _needles(record))), None)
