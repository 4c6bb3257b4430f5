"""The audit page's tables on other operators, the operator's keys and witnesses."""

from collections import Counter
from typing import Any

from engramgate._readable import one_line
from engramgate.reports.audit.record import Audit
from engramgate.reports.audit.rows import Cosignature, Peer
from engramgate.reports.audit.wording import key_name
from engramgate.reports.wording import counted


def operator_tables(audit: Audit) -> dict[str, list[Any]]:
    shared = [i for i, engram in enumerate(audit.engrams) if engram.shared]
    handed = {served.engram: served.operator for served in audit.served}
    got = Counter(handed.values())
    cited = Counter((c.other_operator, c.direction) for c in audit.citations)
    return {
        "peers": [
            (
                key_name(p.operator),
                _access(p, len(shared)),
                got[p.operator],
                cited[p.operator, "out"],
                cited[p.operator, "in"],
            )
            for p in audit.peers
        ],
        "shared": shared,
        "peer-reads": [
            (
                r.seq,
                r.time,
                one_line(r.agent),
                key_name(r.operator),
                counted(r.engrams, "engram") if r.answered else "NO USABLE ANSWER",
            )
            for r in audit.peer_reads
        ],
        "successions": [(s.seq, s.time, s.key) for s in audit.successions],
        "cosignatures": [
            (one_line(key_name(c.witness)), f"0 to {c.entries - 1}", c.time)
            for c in audit.cosignatures
        ],
        "claimed": [(one_line(c.name), f"0 to {c.entries - 1}") for c in audit.claimed_witnesses],
    }


def latest_cosignatures(audit: Audit) -> dict[str, Cosignature | None]:
    """Of each witness whose key was given."""
    ordered = sorted(audit.cosignatures, key=lambda each: (each.entries, each.time))
    return dict.fromkeys(audit.witnesses) | {each.witness: each for each in ordered}


def _access(peer: Peer, shared: int) -> str:
    if peer.consents:
        return f"{counted(shared, 'engram')}, by the consent at entry {peer.decided_seq}"
    if peer.decided_seq is None:
        return "nothing: no consent was given"
    return f"nothing: sharing was stopped at entry {peer.decided_seq}"
