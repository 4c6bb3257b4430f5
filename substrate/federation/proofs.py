"""A hit with the proof of its author, its text and its owner's consent: making and checking one."""

import threading
from collections.abc import Callable
from typing import Any

from msgspec import Raw

from engramgate.errors import InputError
from engramgate.substrate.bundle.foreign import Excerpt
from engramgate.substrate.bundle.layout import ForeignLog
from engramgate.substrate.bundle.selection import Selection
from engramgate.substrate.errors import Refused
from engramgate.substrate.federation import wire
from engramgate.substrate.log.canonical import canonical_record, with_doubles
from engramgate.substrate.log.contents import EngramContent, open_content
from engramgate.substrate.log.namespaces import parse_key
from engramgate.substrate.log.statements import Submission
from engramgate.substrate.log.succession import Line, Signatory
from engramgate.substrate.storage.copies import Copy, Head
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.storage.logs import StoredLog

_KEPT_PROOFS, _KEPT_BYTES = 4096, 16_384


class Prover:
    """Use it within a transaction. It remembers recent proofs, which hold no text."""

    def __init__(self) -> None:
        self._made: dict[tuple[object, ...], bytes] = {}
        self._lock = threading.Lock()

    def proof(
        self,
        engram: Engram,
        consent: int,
        operator: Signatory,
        log_of: Callable[[str], StoredLog | None],
    ) -> bytes:
        """`consent` is the entry that opened it to the peer. Refuses if the proof is too long."""
        case = (engram.id, engram.decided, consent, operator.key.public)
        with self._lock:
            proof = self._made.pop(case, None)
        if proof is None:
            log = log_of(engram.label.tenant)
            assert log is not None
            selection = Selection(log, wire.MAX_PROOF_ENTRIES - 1)
            selection.add_engram(engram.id, engram.seq, engram.decided + 1)
            selection.add_entry(consent)
            checkpoint, entries = selection.excerpt(operator)
            proof = wire.encode({"checkpoint": checkpoint, "entries": entries})
        if len(proof) <= _KEPT_BYTES:
            with self._lock:
                self._made[case] = proof
                if len(self._made) > _KEPT_PROOFS:
                    del self._made[next(iter(self._made))]
        return proof


def proven_hit(engram: Engram, salt: bytes, proof: bytes) -> bytes:
    assert engram.content is not None
    text = wire.encode({"id": engram.id, "salt": salt.hex(), "content": Raw(engram.content)})
    return b"".join((text[:-1], b",", proof[1:]))  # the two objects as one


def check_hit(raw: Raw, line: Line, reader: str) -> Copy:
    """`line` is of the peer that gave it, and `reader` this operator's first key."""
    hit = wire.decode(raw, wire.ProvenHit, "a hit")
    excerpt = Excerpt(hit.checkpoint, line, reader)
    for entry in hit.entries:
        excerpt.add(entry)
        if excerpt.count_writes() > 1:
            raise Refused("proof", "a hit's proof holds another engram's write")
    if not excerpt.is_open(hit.id):
        raise Refused("consent", f"nothing shows that {hit.id} is shared with this operator")
    shown, top = excerpt.shared[hit.id], excerpt.checkpoint
    if top.size != excerpt.entries[-1].seq + 1 or top.origin != line.first.origin(excerpt.tenant):
        raise Refused("proof", "the checkpoint is not of that log up to the last entry shown")
    if abs(shown.time_ms) >= 2**63 or top.size >= 2**53:  # the size goes into the reader's log
        raise Refused("format", "the engram's time or its log's size is out of range")
    content = _content(hit, excerpt.commitment_of(hit.id))
    lines = (ForeignLog(hit.checkpoint, line.identity, line.successors), *hit.entries)
    return Copy(
        hit.id,
        shown.tenant,
        shown.tenant_qnft,
        shown.author,
        shown.author_qnft,
        shown.seq,
        shown.time_ms,
        shown.visibility,
        shown.parent_chain,
        bytes.fromhex(hit.salt),
        content,
        Head(top.size, top.root),
        wire.digest(raw),
        b"\n".join(map(canonical_record, lines)),
    )


def _content(hit: wire.ProvenHit, commitment: str) -> bytes:
    try:
        given: dict[str, Any] = with_doubles(wire.decode(hit.content, dict, "a hit's content"))
        content, raw = open_content(Submission({}, "", given, hit.salt), commitment, EngramContent)
        if content.key is not None:
            parse_key(content.key)
    except (InputError, RecursionError) as error:
        raise Refused("format", f"a hit's content is malformed: {str(error)[:200]}") from None
    return raw
