"""Verifies a bundle as it streams by, trusting only the keys that it is given.

In this order:
  1. the checkpoints and every entry, as verifier.py lists;
  2. alongside, each opened text against its entry's commitment (commitment), and each earlier
     cosigned checkpoint against the entries before it (history, witness);
  3. each excerpt of another tenant's log, by its operator's key (peer), its inclusion proofs and
     the same rules (proof);
  4. each foreign parent has its author and its owner's consent among those excerpts (consent);
  5. the operator's manifest covers the texts and the excerpts (manifest);
  6. a quorum of the given witnesses has cosigned the whole log (witness).
"""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from engramgate.errors import InputError
from engramgate.substrate.bundle import layout
from engramgate.substrate.bundle.foreign import Excerpt, ForeignParent
from engramgate.substrate.bundle.trust import Trust
from engramgate.substrate.bundle.witnessed import WitnessCheck
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import rules
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.canonical import commit_to
from engramgate.substrate.log.checkpoints import MAX_NOTE, VerifierKey, open_note
from engramgate.substrate.log.cosignatures import Cosignature
from engramgate.substrate.log.succession import Line
from engramgate.substrate.log.verifier import LogCheck, Verification

OnEntry = Callable[[s.Leaf, rules.Admitted], None]

_TEXT = msgspec.json.Decoder(layout.OpenedText)
_WITNESSED = msgspec.json.Decoder(layout.Witnessed)
_CONTENT = msgspec.json.Decoder(dict[str, Any])
_FOREIGN: msgspec.json.Decoder[layout.ForeignLog | layout.ForeignEntry] = msgspec.json.Decoder(
    layout.ForeignLog | layout.ForeignEntry
)


@dataclass
class CheckedBundle:
    """Unless it `is_sound`, nothing here but `verification` is to be believed.

    A sound bundle still fails if too few witnesses have cosigned all of it. `operators` maps the
    peers' tenants that it was served from to those peers' first keys. `cosignatures` and
    `claimed_witnesses` are as in `WitnessCheck`.
    """

    is_sound: bool = False
    verification: Verification = field(default_factory=lambda: Verification(False, 0))
    tenant: str = ""
    tenant_qnft: str = ""
    checkpoint: str = ""
    texts: dict[str, dict[str, Any]] = field(default_factory=dict)
    foreign: dict[str, ForeignParent] = field(default_factory=dict)
    excerpts: list[Excerpt] = field(default_factory=list)
    line: Line | None = None
    operators: dict[str, str] = field(default_factory=dict)
    cosignatures: list[Cosignature] = field(default_factory=list)
    claimed_witnesses: dict[str, int] = field(default_factory=dict)


def verify_bundle(
    folder: str | os.PathLike[str],
    vkey: str,
    *,
    since: str | None = None,
    peer_keys: Iterable[str] = (),
    witnesses: Iterable[str] = (),
    quorum: int | None = None,
) -> Verification:
    """`vkey` is the operator's key, and `since` an earlier checkpoint, both from elsewhere.

    `peer_keys` must have the first key of each operator that the tenant cites. Of `witnesses`, a
    `quorum` must have cosigned the whole log: by default, all.
    """
    trust = Trust.of(vkey, peer_keys, witnesses, quorum)
    return read_bundle(folder, trust, since=since, keep_texts=False).verification


def read_bundle(
    folder: str | os.PathLike[str],
    trust: Trust,
    *,
    since: str | None = None,
    on_entry: OnEntry | None = None,
    keep_texts: bool = True,
) -> CheckedBundle:
    reader = _Reader(Path(folder), trust, on_entry, keep_texts)
    try:
        reader.bundle.verification = reader.check(since)
    except Refused as refusal:
        failure = Verification(False, reader.passed, reader.seq, refusal.rule, refusal.reason)
        reader.bundle.verification = failure
    except OSError as error:
        raise InputError(f"cannot read the bundle {folder}: {error.strerror}") from None
    return reader.bundle


class _Reader:
    def __init__(
        self, folder: Path, trust: Trust, on_entry: OnEntry | None, keep_texts: bool
    ) -> None:
        self.bundle = CheckedBundle()
        self.passed = 0
        self.seq: int | None = None  # the entry under check
        self._folder, self._trust, self._key = folder, trust, trust.key
        self._on_entry, self._keep_texts = on_entry, keep_texts
        covered = [layout.TEXTS, layout.FOREIGN]
        covered += [layout.WITNESSED] * os.path.lexists(folder / layout.WITNESSED)
        self._digests = {name: hashlib.sha256() for name in covered}
        self._cited: dict[str, tuple[int, str]] = {}  # foreign parent: first citing entry, owner
        self._operators: dict[str, str | None] = {}  # of each tenant that it was served from
        self._checked_lines: set[Line] = set()

    def check(self, since: str | None) -> Verification:
        manifest, format = self._manifest()
        self.bundle.checkpoint = self._note(layout.CHECKPOINT)
        log = LogCheck(self._key, self.bundle.checkpoint, since)
        witnessed = WitnessCheck(self._trust.quorum, self._witnessed())
        unopened = self._check_entries(log, witnessed)
        verdict = log.finish()
        witnessed.finish(self.bundle.checkpoint, log)
        if unopened is not None:
            raise Refused(
                "commitment",
                f"the opened text of entry {unopened.seq} is out of order, or has no such entry",
            )
        self._check_foreign(log.line)
        digests = {name: digest.hexdigest() for name, digest in self._digests.items()}
        expected = layout.manifest_text(log.checkpoint().origin, self.passed, digests, format)
        with _within("manifest", layout.MANIFEST):
            if open_note(manifest, log.line.current) != expected:
                raise Refused("", "texts or proofs were added or removed since the export")
        bundle = self.bundle
        bundle.is_sound, bundle.line = True, log.line
        bundle.cosignatures, bundle.claimed_witnesses = witnessed.cosignatures, witnessed.claimed
        size, time_ms = self._trust.quorum.reach(witnessed.cosignatures)
        verdict = replace(verdict, witnessed=size, witnessed_ms=time_ms)
        if reason := witnessed.shortfall():
            return replace(verdict, ok=False, rule="witness", reason=reason)
        return verdict

    def _witnessed(self) -> Iterator[str]:
        for line in self._lines(layout.WITNESSED) if layout.WITNESSED in self._digests else ():
            yield s.decoded(_WITNESSED.decode, line, layout.WITNESSED).checkpoint

    def _manifest(self) -> tuple[str, int]:
        if not any((self._folder / name).exists() for name in (layout.MANIFEST, layout.ENTRIES)):
            raise InputError(f"{self._folder} is not a bundle: it has no {layout.ENTRIES}")
        manifest = self._note(layout.MANIFEST)
        for format in layout.FORMATS:
            if manifest.startswith(f"{layout.MAGIC}{format}\n"):
                return manifest, format
        with _within("manifest", layout.MANIFEST):  # only a signed claim of another format counts
            first = open_note(manifest, self._key).partition("\n")[0]
        raise InputError(
            f"this is an {first[:40]!r}; this release reads up to format {layout.FORMATS[-1]}, "
            "so upgrade engramgate"
        )

    def _check_entries(self, log: LogCheck, witnessed: WitnessCheck) -> layout.OpenedText | None:
        """Returns the first opened text that met no entry."""
        texts = (s.decoded(_TEXT.decode, line, layout.TEXTS) for line in self._lines(layout.TEXTS))
        text, self.seq = next(texts, None), 0
        for raw in self._lines(layout.ENTRIES):
            leaf, admitted = log.add(raw)
            match leaf.statement:
                case s.Write(body=write):
                    for parent in write.parent_chain:
                        if owner := log.state.served_from(parent):
                            self._cited.setdefault(parent, (leaf.chain_seq, owner))
                case s.Read() if leaf.sizes or leaf.peers:
                    self._check_operators(leaf)
                case s.Genesis(body=genesis):
                    self.bundle.tenant, self.bundle.tenant_qnft = genesis.name, log.state.tenant
            if text is not None and text.seq == leaf.chain_seq:
                self._check_text(text, leaf.statement, admitted.id)
                self.seq = None
                text = next(texts, None)
            self.seq = None
            witnessed.follow(log)
            if self._on_entry:
                self._on_entry(leaf, admitted)
            self.seq = self.passed = self.passed + 1
        self.seq = None
        return text

    def _check_operators(self, read: s.Leaf) -> None:
        named = read.operator_by_owner()
        for owner in read.other_owners():
            if self._operators.setdefault(owner, named.get(owner)) != named.get(owner):
                raise Refused("served", f"the log lists the tenant {owner} under two operators")
        self.bundle.operators |= named

    def _check_text(self, text: layout.OpenedText, statement: s.Statement, qnft: str) -> None:
        content = bytes(text.content)
        commitment = commit_to(content, bytes.fromhex(text.salt))
        if (
            not isinstance(statement, s.Write | s.Reasoning)
            or statement.body.commitment != commitment
        ):
            raise Refused("commitment", "the text in the bundle is not the one its author signed")
        opened = s.decoded(_CONTENT.decode, content, layout.TEXTS)
        if not isinstance(opened.get("text"), str):
            raise Refused("format", "the opened content has no text")
        if self._keep_texts:
            self.bundle.texts[qnft] = opened

    def _check_foreign(self, own: Line) -> None:
        excerpts = self.bundle.excerpts
        for number, line in enumerate(self._lines(layout.FOREIGN), 1):
            record = s.decoded(_FOREIGN.decode, line, place := f"line {number} of {layout.FOREIGN}")
            if isinstance(record, layout.ForeignLog):
                signer = self._peer(record, own) if record.operator else own
            with _within("proof", place):
                if isinstance(record, layout.ForeignLog):
                    excerpts.append(Excerpt(record.checkpoint, signer, own.identity))
                    if len(excerpts) > len(self._cited):
                        raise Refused("", "there are more excerpts than foreign parents")
                elif excerpts:
                    excerpts[-1].add(record)
                else:
                    raise Refused("", "an entry comes before its log's checkpoint")
        shared = {id: parent for excerpt in excerpts for id, parent in excerpt.shared.items()}
        for engram, (seq, owner) in self._cited.items():
            found, operator = shared.get(engram), self.bundle.operators.get(owner)
            if found is None or (found.tenant_qnft, found.operator) != (owner, operator):
                self.seq = seq
                raise Refused("consent", f"nothing shows who wrote and shared its parent {engram}")
            self.bundle.foreign[engram] = found

    def _peer(self, record: layout.ForeignLog, own: Line) -> Line:
        """Each excerpt has the peer's line as it was then."""
        assert record.operator is not None
        key = VerifierKey.of(record.operator)
        if key not in self._trust.peers or key == own.first:
            reason = f"it cites the operator {key.name}, whose key was not given as a peer's key"
            raise Refused("peer", reason)
        if (line := Line(key, record.successors)) not in self._checked_lines:
            with _within("peer", key.name):
                self._checked_lines.add(Line(key).followed_to(record.successors))
        return line

    def _file(self, name: str) -> Path:
        if not (path := self._folder / name).is_file():  # nor a pipe or a device, which never end
            raise Refused("format", f"the bundle has no file {name}")
        return path

    def _note(self, name: str) -> str:
        with self._file(name).open("rb") as file:
            return file.read(MAX_NOTE + 1).decode(errors="surrogateescape")

    def _lines(self, name: str) -> Iterator[bytes]:
        digest = self._digests.get(name)
        with self._file(name).open("rb") as file:
            while line := file.readline(layout.MAX_LINE_BYTES):
                if not line.endswith(b"\n"):
                    limit = layout.MAX_LINE_BYTES
                    raise Refused(
                        "format", f"a line of {name} is cut short, or is over {limit} bytes"
                    )
                if line.endswith(b"\r\n"):
                    raise Refused("format", f"the line ends of {name} were changed to CRLF")
                if digest:
                    digest.update(line)
                yield line[:-1]


@contextmanager
def _within(rule: str, place: str) -> Iterator[None]:
    try:
        yield
    except Refused as refusal:
        raise Refused(rule, f"{place}: {refusal.reason}") from None
