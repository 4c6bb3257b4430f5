"""When each of a tenant's engrams was open to other tenants, as its own log has it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from engramgate.substrate.log import statements as s
from engramgate.substrate.log.visibility import PUBLIC, Label, Visibility, may_cross


class Moment(NamedTuple):
    seq: int
    time_ms: int


@dataclass
class Span:
    """From the entry that opened an engram to the one that closed it, if one has."""

    opened: Moment
    closed: Moment | None = None

    def holds_at(self, size: int) -> bool:
        return self.opened.seq < size and (self.closed is None or size <= self.closed.seq)


class Sharing:
    """Takes the entries of a log that obeys the rules.

    With `peer`, an operator's first key, it is about that operator's tenants.
    """

    def __init__(self, peer: str | None = None) -> None:
        self._peer, self._consents = peer, peer is None
        self.spans: dict[str, list[Span]] = {}  # of every engram that it wrote
        self.erased: dict[str, Moment] = {}
        self._public: dict[str, Visibility] = {}
        self._opted_in = False

    def add(self, leaf: s.Leaf, new_id: str) -> None:
        now = Moment(leaf.chain_seq, leaf.time_ms)
        match leaf.statement:
            case s.Write(body=write):
                self.spans[new_id] = []
                self._classify(new_id, write.visibility_class, now)
            case s.Reclassification(body=change):
                self._classify(change.engram, change.visibility_class, now)
            case s.Policy(body=policy):
                self._opted_in = policy.opted_in
                self._classify_all(now)
            case s.Federation(body=federation) if federation.operator == self._peer:
                self._consents = federation.consents
                self._classify_all(now)
            case s.Erasure() | s.Expiry() as erasure:
                self._erase(erasure.body.engrams, now)
            case s.TenantErasure():
                self._erase(self.spans.keys() - self.erased.keys(), now)

    def _classify_all(self, now: Moment) -> None:
        for engram, visibility in list(self._public.items()):
            self._classify(engram, visibility, now)

    def _erase(self, engrams: Iterable[str], now: Moment) -> None:
        for engram in engrams:
            self.erased[engram] = now
            self._classify(engram, "private", now)

    def _classify(self, engram: str, visibility: Visibility, now: Moment) -> None:
        self._public.pop(engram, None)
        if visibility in PUBLIC:
            self._public[engram] = visibility
        is_open = may_cross(Label("owner", "author", visibility), self._opted_in, self._consents)
        spans = self.spans[engram]
        was_open = bool(spans) and spans[-1].closed is None
        if is_open and not was_open:
            spans.append(Span(now))
        elif was_open and not is_open:
            spans[-1].closed = now
