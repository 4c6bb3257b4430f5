"""Holds two tenants' bundles against each other. In both directions, and in this order:

1. what one shows of the other's log is that log, and not a second one under its name;
2. what one was served of the other's was open to it then, by the other's own log;
3. each notice has its citation, and each citation its notice.

Two operators have two clocks, and a notice between them may still be on its way.
"""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, zip_longest
from pathlib import Path
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.bundle.reader import read_bundle
from engramgate.substrate.bundle.sharing import Sharing, Span
from engramgate.substrate.bundle.trust import Trust
from engramgate.substrate.log import merkle
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.canonical import canonical_record
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.log.messages import SKEW_MS
from engramgate.substrate.log.rules import Admitted


@dataclass(frozen=True)
class CitationMatch:
    """`undecided` citations, and `undecided_reads`, are later than the other tenant's bundle."""

    ok: bool
    matched: int = 0
    undecided: int = 0
    reason: str | None = None
    undecided_reads: int = 0

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if not self.ok:
            return f"the two bundles do not match: {self.reason}"
        later = f"; {self.undecided} are later than the other bundle" if self.undecided else ""
        reads = f"; reads that are too recent for the other bundle to judge: {self.undecided_reads}"
        later += reads if self.undecided_reads else ""
        return f"citations that match their notices: {self.matched}{later}"


class _Claim(NamedTuple):
    """One citation, as the write and the notice must both tell it."""

    seq: int
    actor: str
    engram: str
    step: str | None
    cited: str


class _Serving(NamedTuple):
    """`size` is of the owner's log, and None in format 1."""

    seq: int
    time_ms: int
    owner: str
    size: int | None
    engrams: tuple[str, ...]


class _Side:
    """`peer` is the first key of the other side's operator, if that is not this side's."""

    def __init__(
        self, folder: str | os.PathLike[str], trust: Trust, peer: VerifierKey | None
    ) -> None:
        self.skew_ms = SKEW_MS if peer else 0
        self.cites: dict[_Claim, int] = {}  # to its time
        self.notices: list[tuple[str, int, _Claim]] = []
        self.servings: list[_Serving] = []
        self.sharing = Sharing(peer.public.hex() if peer else None)
        self.hashes: list[bytes] = []
        self.ends_ms = 0
        self.bundle = read_bundle(folder, trust, on_entry=self._note, keep_texts=False)
        self.name, self.qnft = repr(self.bundle.tenant), self.bundle.tenant_qnft

    def _note(self, leaf: s.Leaf, admitted: Admitted) -> None:
        self.ends_ms = leaf.time_ms
        self.hashes.append(merkle.leaf_hash(canonical_record(leaf)))
        self.sharing.add(leaf, admitted.id)
        match leaf.statement:
            case s.Write(body=write):
                by = (leaf.chain_seq, admitted.actor.qnft, admitted.id, write.step)
                self.cites |= {_Claim(*by, parent): leaf.time_ms for parent in write.parent_chain}
            case s.Notice(body=notice):
                by = (notice.by_seq, notice.by_actor, notice.by_engram, notice.by_step)
                self.notices += [
                    (notice.by_log, leaf.chain_seq, _Claim(*by, id)) for id in notice.cited
                ]
            case s.Read(log=reader):
                sizes = leaf.size_by_owner()
                self.servings += [
                    _Serving(leaf.chain_seq, leaf.time_ms, owner, sizes.get(owner), ids)
                    for owner, ids in (leaf.served or {}).items()
                    if owner != reader
                ]


def match_citations(
    folder: str | os.PathLike[str],
    other: str | os.PathLike[str],
    vkey: str,
    *,
    peer_keys: Iterable[str] = (),
) -> CitationMatch:
    """Verifies both bundles, then matches in both directions. `other` may be of a peer's tenant."""
    trust = Trust.of(vkey, peer_keys)
    one = _Side(folder, trust, peer := trust.peer_of(Path(other)))
    home = one.bundle.line.first if one.bundle.line else trust.key
    two = _Side(other, trust.for_other(Path(other), home), home if peer else None)
    for side, path in ((one, folder), (two, other)):
        if not side.bundle.verification:
            return CitationMatch(False, reason=f"in {path}, {side.bundle.verification}")
    if one.bundle.tenant_qnft == two.bundle.tenant_qnft:
        raise InputError(
            f"both bundles are of {one.bundle.tenant!r}; give another tenant's, or check that one"
            " extends the other with --since"
        )
    for reader, owner in ((one, two), (two, one)):
        if reason := next(chain(_forks(reader, owner), _unconsented(reader, owner)), None):
            return CitationMatch(False, reason=reason)
    there, back = _match(one, two), _match(two, one)
    counts = (there.matched + back.matched, there.undecided + back.undecided)
    reads = _undecided_reads(one, two) + _undecided_reads(two, one)
    return CitationMatch(there.ok and back.ok, *counts, there.reason or back.reason, reads)


def _forks(reader: _Side, owner: _Side) -> Iterator[str]:
    for excerpt in (each for each in reader.bundle.excerpts if each.tenant == owner.qnft):
        shown = f"the bundle of {reader.name} quotes a log of {owner.name} other than the one given"
        for entry in excerpt.entries:
            if entry.seq < len(owner.hashes) and entry.hash != owner.hashes[entry.seq]:
                yield f"{shown}: entry {entry.seq} differs"
            elif entry.seq >= len(owner.hashes) and entry.time_ms < owner.ends_ms:
                yield f"{shown}: entry {entry.seq} is dated before that one ends, and is not in it"
        if (top := excerpt.checkpoint).size <= len(owner.hashes):
            tree = merkle.RunningRoot()
            for digest in owner.hashes[: top.size]:
                tree.add(digest)
            if tree.root() != top.root:
                yield f"{shown}: their first {top.size} entries differ"


def _unconsented(reader: _Side, owner: _Side) -> Iterator[str]:
    for read in reader.servings:
        for engram in read.engrams:
            spans = owner.sharing.spans.get(engram)
            served = f"entry {read.seq} of {reader.name} was served {engram}"
            if read.owner != owner.qnft:
                if spans is not None:
                    yield f"{served} as another tenant's, though {owner.name} wrote it"
            elif _is_later(read, owner):
                continue
            elif not (span := _span_of(read, spans or [])):
                yield f"{served}, which by its own log {owner.name} was not sharing then"
            elif span.closed and span.closed.time_ms + owner.skew_ms < read.time_ms:
                yield f"{served} after {owner.name} withdrew it, unless the clock was set back"


def _is_later(read: _Serving, owner: _Side) -> bool:
    """Whether the consent may stand after the end of the owner's bundle."""
    is_beyond = read.size is None or read.size > len(owner.hashes)
    return is_beyond and read.time_ms + owner.skew_ms >= owner.ends_ms


def _span_of(read: _Serving, spans: list[Span]) -> Span | None:
    for span in reversed(spans):
        if span.opened.time_ms <= read.time_ms if read.size is None else span.holds_at(read.size):
            return span
    return None


def _undecided_reads(reader: _Side, owner: _Side) -> int:
    """Later reads of what was not shared when the owner's bundle ended."""
    spans = owner.sharing.spans
    shared = {engram for engram in spans if spans[engram] and not spans[engram][-1].closed}
    reads = (
        read for read in reader.servings if read.owner == owner.qnft and _is_later(read, owner)
    )
    return sum(not shared.issuperset(read.engrams) for read in reads)


def _match(citer: _Side, owner: _Side) -> CitationMatch:
    foreign = citer.bundle.foreign
    waiting = {
        claim: time_ms
        for claim, time_ms in citer.cites.items()
        if claim.cited in foreign and foreign[claim.cited].tenant_qnft == owner.qnft
    }
    matched = undecided = last_noticed = 0
    noticed: dict[str, int] = {}  # the last entry that told of this tenant citing an engram
    for by_log, seq, claim in owner.notices:
        if by_log != citer.qnft:
            continue
        last_noticed, noticed[claim.cited] = claim.seq, seq
        told = f"entry {seq} of {owner.name} gives notice of"
        if not any(span.opened.seq < seq for span in owner.sharing.spans[claim.cited]):
            return CitationMatch(False, reason=f"{told} {claim.cited}, which it had never shared")
        if waiting.pop(claim, None) is not None:
            matched += 1
        elif claim.seq >= citer.bundle.verification.entries:
            undecided += 1
        else:
            return CitationMatch(False, reason=f"{told} no citation by {citer.name}")
    for claim, time_ms in waiting.items():
        is_at_once = not owner.skew_ms  # one operator commits a notice with its citation
        told_at = noticed.get(claim.cited, 0)
        if is_at_once and _needs_no_notice(owner.sharing, claim.cited, time_ms, told_at):
            continue
        if (is_at_once and time_ms < owner.ends_ms) or claim.seq <= last_noticed:
            reason = (
                f"entry {claim.seq} of {citer.name} cites {owner.name}, whose log has no notice"
            )
            return CitationMatch(False, reason=reason)
        undecided += 1
    return CitationMatch(True, matched, undecided)


def _needs_no_notice(sharing: Sharing, engram: str, time_ms: int, noticed: int) -> bool:
    """If it was erased by then, or withdrawn and told of once since."""
    if engram in sharing.erased and sharing.erased[engram].time_ms <= time_ms:
        return True
    spans = sharing.spans.get(engram, [])
    for span, following in zip_longest(spans, spans[1:]):
        is_past = following is not None and following.opened.time_ms < time_ms
        if span.closed and span.closed.time_ms <= time_ms and not is_past:
            return span.closed.seq < noticed
    return False
