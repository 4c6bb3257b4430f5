"""What each statement means, for a reader who is not a programmer."""

from collections.abc import Mapping, Sequence
from typing import Self, assert_never

from engramgate.reports.wording import counted
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.checkpoints import VerifierKey

CONTRADICTION = (
    "Each bundle verifies alone, so the operator signed records that contradict each other"
)
PEERS_CONTRADICTION = (
    "Each bundle verifies alone, so the two operators signed records that contradict each other"
)
_READS = {
    "search": "searched the memory",
    "get": "asked for an engram",
    "list": "listed the tenant's engrams",
    "lineage": "traced an engram's lineage",
    "citations": "asked who had cited the tenant",
    "origins": "asked for an engram's earliest sources",
    "fact": "looked up a fact",
    "history": "looked up a fact's history",
    "note": "looked up one of its own notes",
    "facts": "listed facts",
    "context": "loaded its working context",
    "versions": "asked which versions of a fact to erase",
    "policies": "asked for the tenant's policies",
    "holds": "asked which engrams are on hold",
    "resemblances": "asked which engrams resemble other tenants'",
}


class Name(str):
    """A part of a `Phrase` that a user chose."""


class Phrase(str):
    """Our words with names among them. It keeps its parts, so a page can set the names apart."""

    parts: tuple[str, ...]

    def __new__(cls, *parts: str) -> Self:
        phrase = super().__new__(cls, "".join(parts))
        phrase.parts = parts
        return phrase


def listed(names: Sequence[str]) -> Phrase:
    return Phrase(*[part for name in names for part in (", ", Name(name))][1:])


def key_name(vkey: str) -> str:
    return vkey.partition("+")[0]


def action(leaf: s.Leaf, names: Mapping[str, str]) -> str:
    """What the entry's signer did. `names` has the tenant's agents, by QNFT."""
    match statement := leaf.statement:
        case s.Genesis():
            return "founded the tenant"
        case s.Grant(body=grant):
            return Phrase("granted a key and rights to ", Name(grant.name))
        case s.Rotation():
            return "changed its key"
        case s.Revocation(body=revoked):
            return Phrase("revoked the key of ", Name(names[revoked.agent]))
        case s.Policy(body=policy):
            return f"opted the tenant {'in' if policy.opted_in else 'out'}"
        case s.Federation(body=federation):
            deed = "began" if federation.consents else "stopped"
            return f"{deed} sharing with the operator {_operator(federation.operator)}"
        case s.Succession():
            return "passed the operator's key to its successor"
        case s.Reasoning(body=step):
            return "recorded its reasoning" + ", and the step that led to it" * bool(step.cause)
        case s.Read(body=read):
            handed = sum(map(len, (leaf.served or {}).values()))
            got = f", and got {counted(handed, 'engram')}" if handed else ""
            return _READS[read.op] + got + _asked(leaf.peers or {})
        case s.Write(body=write):
            kind = kind_of(write.no_read, write.author_only, write.permanent)
            return f"wrote {kind}" + ", and declared it independent" * write.independent
        case s.Reclassification(body=change):
            return f"made an engram {change.visibility_class}"
        case s.Erasure(body=erasure):
            parts = [counted(len(erasure.engrams), "engram")] * (
                bool(erasure.engrams) or not erasure.steps
            )
            if erasure.steps:
                parts.append(f"the reasoning of {counted(len(erasure.steps), 'step')}")
            return f"erased {' and '.join(parts)}"
        case s.RoleNames(body=roles):
            return Phrase("recorded which roles the next entry names: ", listed(roles.names))
        case s.Resemblance(body=note):
            originals = counted(len(note.originals), "engram")
            return f"noted that the last write resembles {originals} of other tenants, uncited"
        case s.Notice(body=s.NoticeBody(by_operator=str(peer))):
            return f"gave notice of a citation by a tenant of the operator {_operator(peer)}"
        case s.Notice():
            return "gave notice of a citation"
        case s.Keeper(body=keeper):
            who = Name(names[keeper.agent]) if keeper.agent in names else "(the operator)"
            return Phrase("let only ", who, " write the conventions")
        case s.Retention(body=s.RetentionBody(visibility_class=which, days=None)):
            return f"ended the retention policy for {which} engrams"
        case s.Retention(body=retention):
            terms = policy_terms(retention.visibility_class, retention.days or 0)
            return f"set a retention policy: {terms}"
        case s.Hold(body=hold):
            engrams = counted(len(hold.engrams), "engram")
            return f"put {engrams} on hold" if hold.held else f"released {engrams} from hold"
        case s.TenantErasure():
            return "erased all of the tenant's engrams and reasoning"
        case s.Expiry(body=expiry):
            return f"erased {counted(len(expiry.engrams), 'engram')} under a retention policy"
        case s.Reembedding(body=move):
            stage = "finished" if move.done else "began"
            model = Name(move.embedder)
            return Phrase(f"{stage} moving search to the model ", model, ", which changes no text")
        case _:
            assert_never(statement)


def _operator(first_key: str) -> str:
    return VerifierKey.of(first_key).name


def _asked(peers: Mapping[str, s.Ids | None]) -> str:
    if not peers:
        return ""
    told = f"; the read went to {counted(len(peers), 'other operator')}"
    failed = [_operator(key) for key, owners in peers.items() if owners is None]
    return told + (f", with no usable answer from {', '.join(failed)}" if failed else "")


def kind_of(no_read: bool, author_only: bool, permanent: bool) -> str:
    thing = "a permanent record" if permanent else "a fact" if no_read else "an engram"
    if not no_read:
        return thing
    return f"{thing} that opens only by its exact name" + (", to its author alone" * author_only)


def policy_terms(visibility: str, days: int) -> str:
    return f"erase {visibility} engrams after {counted(days, 'day')}"
