"""Checks the excerpt of another tenant's log that proves an engram's author and consent."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from engramgate.substrate.bundle.layout import ForeignEntry
from engramgate.substrate.errors import Refused
from engramgate.substrate.log import merkle, rules
from engramgate.substrate.log import statements as s
from engramgate.substrate.log.checkpoints import Checkpoint
from engramgate.substrate.log.memory_state import MemoryState
from engramgate.substrate.log.succession import Line
from engramgate.substrate.log.visibility import Actor, Visibility, may_cross


class Shown(NamedTuple):
    seq: int
    hash: bytes
    time_ms: int


class Consent(NamedTuple):
    seq: int
    time_ms: int
    what: str
    agent: str


@dataclass(frozen=True)
class ForeignParent:
    """`operator` is the first key, in hex, of a peer. It is None for the reader's own operator."""

    tenant: str
    tenant_qnft: str
    author: str
    author_qnft: str
    seq: int
    time_ms: int
    visibility: Visibility
    parent_chain: tuple[str, ...]
    consent: tuple[Consent, ...]
    operator: str | None = None


def _opened(raw: bytes) -> tuple[s.Leaf, rules.Signature]:
    leaf = s.parse_leaf(raw)
    return leaf, rules.Signature.of(leaf.statement, leaf.sig)


# Every proof from one tenant repeats its genesis, grants and consent.
_opened_before = lru_cache(maxsize=2048)(_opened)
_WORTH_KEEPING = 2048  # bytes


class _ExcerptState(MemoryState):
    """Takes on trust what the entries left out would show: steps, reads, roles, other agents."""

    signer = ""

    def step(self, step: str) -> rules.StepStanding:
        return rules.StepStanding(self.signer)

    def roles(self, seal: str) -> tuple[str, ...]:
        return ()

    def put_standing(self, engram: str, standing: rules.Standing) -> None:
        super().put_standing(engram, standing._replace(label=standing.label._replace(roles=())))

    def was_served(self, actor: Actor, engram: str) -> bool:
        return True

    def has_a_principal(self) -> bool:
        return True


class Excerpt:
    """`shared` gains each engram as the entries show it open to the tenants of `reader`.

    That is an operator's first key. `line` is of the operator whose tenant this is.
    """

    def __init__(self, checkpoint: str, line: Line, reader: str) -> None:
        self.shared: dict[str, ForeignParent] = {}
        self._operator, self._reader = line.identity, reader
        self.checkpoint = Checkpoint.open(checkpoint, line.current)
        self.tenant = self.checkpoint.origin.removeprefix(line.first.origin(""))
        self.entries: list[Shown] = []
        self._state = _ExcerptState(self.tenant)
        self._name = ""
        self._opt_in: tuple[Consent, ...] = ()
        self._federation: tuple[Consent, ...] = ()
        self._closed: set[str] = set()  # when each was last looked at
        self._written: dict[str, tuple[s.Leaf, Actor, Consent]] = {}

    def add(self, entry: ForeignEntry) -> None:
        raw, top = entry.leaf.encode(), self.checkpoint
        leaf, signature = (_opened_before if len(raw) < _WORTH_KEEPING else _opened)(raw)
        proof = [bytes.fromhex(node) for node in entry.proof]
        self.entries.append(Shown(leaf.chain_seq, digest := merkle.leaf_hash(raw), leaf.time_ms))
        if not merkle.is_included(leaf.chain_seq, top.size, digest, proof, top.root):
            raise Refused("proof", "the entry is not in that tenant's checkpoint")
        if leaf.chain_seq < self._state.size:
            raise Refused("sequence", "the entry is repeated or out of order")
        if leaf.chain_seq and not self._state.size:
            raise Refused("sequence", "an excerpt begins with entry 0")
        actor, new_id = self._admit(leaf, signature)
        stamp = (leaf.chain_seq, leaf.time_ms)
        match leaf.statement:
            case s.Genesis(body=genesis):
                if genesis.operator != self._operator:
                    raise Refused("genesis", "the log belongs to an operator with another key")
                self._name = genesis.name
            case s.Write(body=write):
                consent = Consent(*stamp, f"wrote it as {write.visibility_class}", actor.name)
                self._written[new_id] = (leaf, actor, consent)
                self._share_if_open(new_id)
            case s.Reclassification(body=change) if change.engram in self._written:
                consent = Consent(*stamp, f"made it {change.visibility_class}", actor.name)
                self._written[change.engram] = (*self._written[change.engram][:2], consent)
                self._share_if_open(change.engram)
            case s.Policy():
                self._opt_in = (Consent(*stamp, "opted the tenant in", actor.name),)
                self._share_all_open()
            case s.Federation(body=federation) if federation.operator == self._reader:
                what = "agreed to share with this operator's tenants"
                self._federation = (Consent(*stamp, what, actor.name),)
                self._share_all_open()

    def is_open(self, engram: str) -> bool:
        """After the entries so far."""
        state, standing = self._state, self._state.engram(engram)
        consents = self._reader == self._operator or bool(state.policy(rules.PEER + self._reader))
        if standing is None or standing.erased:
            return False
        return may_cross(standing.label, state.opted_in, consents)

    def count_writes(self) -> int:
        return len(self._written)

    def commitment_of(self, engram: str) -> str:
        write = self._written[engram][0].statement
        assert isinstance(write, s.Write)
        return write.body.commitment

    def _share_all_open(self) -> None:
        for engram in [*self._closed]:
            self._share_if_open(engram)

    def _admit(self, leaf: s.Leaf, signature: rules.Signature) -> rules.Admitted:
        state, statement = self._state, leaf.statement
        state.signer = statement.actor_qnft_seed_hex
        if actor := state.actor(state.signer):
            state.count(actor._replace(n=max(actor.n, statement.n - 1)))
        admitted = rules.admit(state, statement, signature)
        state.size = leaf.chain_seq + 1
        return admitted

    def _share_if_open(self, engram: str) -> None:
        standing = self._state.engram(engram)
        if standing is None or not self.is_open(engram):
            self._closed.add(engram)
            return
        self._closed.discard(engram)
        leaf, author, consent = self._written[engram]
        assert isinstance(leaf.statement, s.Write)
        visibility = standing.label.visibility
        opt_in = self._opt_in * (visibility == "network-public")
        self.shared[engram] = ForeignParent(
            self._name,
            self._state.tenant,
            author.name,
            author.qnft,
            leaf.chain_seq,
            leaf.time_ms,
            visibility,
            leaf.statement.body.parent_chain,
            tuple(sorted((consent, *opt_in, *self._federation))),
            None if self._operator == self._reader else self._operator,
        )
