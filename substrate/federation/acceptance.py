"""Checks a peer's hits and keeps them as copies. One false hit voids the whole answer.

1. Each has its proof (proofs.py), unless these very bytes were checked before.
2. Its checkpoint is of the one history that the peer has shown of that log, now and earlier.
3. Its consent is not older than a withdrawal that the peer has told of. One that is, is left
   out and not blamed: the withdrawal may have overtaken the answer.
"""

from collections.abc import Sequence

from msgspec import Raw

from engramgate.substrate.errors import Refused
from engramgate.substrate.federation import wire
from engramgate.substrate.federation.link import Link
from engramgate.substrate.federation.proofs import check_hit
from engramgate.substrate.log import merkle
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.storage import copies, engrams, peers
from engramgate.substrate.storage.copies import Copy, Head
from engramgate.substrate.storage.engrams import Engram
from engramgate.substrate.transport.client import Failed

_ATTEMPTS = 10


def accept(parts: Parts, link: Link, hits: Sequence[Raw]) -> list[Engram]:
    db = parts.db
    with db.transaction(write=False):
        known = [copies.already_checked(db, link.peer.row, wire.digest(hit)) for hit in hits]
    unseen = (hit for hit, id in zip(hits, known, strict=True) if id is None)
    new = [check_hit(hit, link.peer.line, parts.keys.identity) for hit in unseen]
    ids = [*filter(None, known), *(_keep(parts, link, new) if new else ())]
    with db.transaction(write=False):
        return [each for each in engrams.by_id(db, dict.fromkeys(ids)) if each.is_shared]


def _keep(parts: Parts, link: Link, new: list[Copy]) -> list[str]:
    db, peer, logs = parts.db, link.peer.row, {each.tenant_qnft for each in new}
    for _ in range(_ATTEMPTS):
        with db.transaction(write=False):
            before = copies.heads(db, logs)
        after = _one_history(link, before, new)
        with db.transaction():
            db.lock("peers")
            if peers.by_row(db, peer).url is None:
                raise Failed("unasked", "it is no longer listed")
            if copies.heads(db, logs) == before:  # or another read has moved them meanwhile
                for log in after.keys() if after != before else ():
                    copies.put_head(db, peer, log, after[log])
                in_order = sorted(new, key=lambda each: each.seq)  # parents first
                return [each.id for each in in_order if copies.keep(db, peer, each)]
    raise Failed("incomplete", "its logs grew faster than they could be checked")


def _one_history(link: Link, before: dict[str, Head], new: list[Copy]) -> dict[str, Head]:
    """The longest checkpoint of each log, once the peer has proved the others part of it."""
    shown = {*before.items(), *((each.tenant_qnft, each.head) for each in new)}
    longest = dict(sorted(shown))
    pairs = [(log, head, longest[log]) for log, head in sorted(shown) if head != longest[log]]
    if not pairs:
        return longest
    asked = tuple(wire.Pair(log, _tree(old), _tree(new)) for log, old, new in pairs)
    proofs = link.call(wire.Consistency(asked), wire.Proofs).proofs
    if len(proofs) != len(pairs):
        raise Refused("format", "it gave another number of proofs than was asked for")
    for (log, old, top), proof in zip(pairs, proofs, strict=True):
        nodes = [bytes.fromhex(node) for node in proof or ()]
        if not merkle.is_consistent(old.size, top.size, old.root, top.root, nodes):
            name = next(each.tenant for each in new if each.tenant_qnft == log)
            reason = f"it has shown two histories of its tenant {name!r}: a fork, or an old backup"
            raise Refused("history", reason)
    return longest


def _tree(head: Head) -> wire.Tree:
    return wire.Tree(head.size, head.root.hex())
