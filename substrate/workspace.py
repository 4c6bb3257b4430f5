"""An agent's facts, its context, and waking. docs/workspace.md has the namespaces and layers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from engramgate.substrate.intents import Intent, read_intent, write_intent
from engramgate.substrate.log.namespaces import LAYERS, Layer, note_key, segment
from engramgate.substrate.log.statements import MAX_IDS
from engramgate.substrate.log.visibility import Visibility
from engramgate.substrate.records import DAY_MS, Hit, Origin, Receipt, tokens_in
from engramgate.substrate.signer import Signer

_FRESH_FOR_MS = {"L2": 7 * DAY_MS, "L3": DAY_MS}


@dataclass(frozen=True)
class Context:
    """`omitted` did not fit the budget. `stale` are keys in L2 over a week old, or in L3 a day."""

    layers: Mapping[Layer, tuple[Hit, ...]]
    closing_note: Hit | None
    tokens: int
    omitted: int
    stale: tuple[str, ...]

    def report(self) -> str:
        counts = ", ".join(f"{layer} {len(hits)}" for layer, hits in self.layers.items())
        note = "my closing note" if self.closing_note else "no closing note"
        return (
            f"Loaded {counts} and {note}: about {self.tokens} tokens. "
            f"{self.omitted} did not fit, and {len(self.stale)} are stale."
        )


@dataclass(frozen=True)
class Identity:
    """What the log says of an agent, and in `fact` what it wrote of itself."""

    tenant: str
    name: str
    qnft: str
    tier: str
    roles: tuple[str, ...]
    may_publish: bool
    fact: Hit | None


@dataclass(frozen=True)
class Waking:
    identity: Identity
    context: Context
    report: str
    opening_note: Hit | None
    sprint: tuple[Hit, ...]
    messages: tuple[Hit, ...]


class Workspace:
    """The part of `Agent` that deals in facts."""

    tenant: str
    name: str
    _signer: Signer

    def store_fact(
        self,
        key: str,
        text: str,
        *,
        layer: Layer | None = None,
        importance: int = 5,
        no_read: bool | None = None,
        visibility: Visibility | None = None,
        roles: Iterable[str] | None = None,
        parents: Iterable[str] = (),
        origin: Origin | None = None,
        independent: bool = False,
    ) -> Receipt:
        """Supersedes the fact under `key`, whose history stays.

        Each of `visibility`, `roles` and `no_read` that is None stays as the old version has it.
        A new key is tenant-shared. So is a public fact, once rewritten by one who may not publish.
        """
        write = write_intent(text, "private", (), parents, origin=origin, independent=independent)
        return self._signer.store_fact(write, key, layer, importance, visibility, roles, no_read)

    def get_fact(self, key: str) -> Hit | None:
        """None for a fact that is missing and for one that is forbidden, alike."""
        return next(iter(self._read("fact", key=key)), None)

    def fact_history(self, key: str) -> list[Hit]:
        """Its versions, newest first."""
        return self._read("history", key=key)

    def facts(self, prefix: str = "", limit: int = 100) -> list[Hit]:
        """Current facts whose keys start so, newest first."""
        return self._read("facts", prefix=prefix, limit=limit)

    def delete_fact(self, key: str) -> Receipt:
        """Erases every version. Only a principal erases one that another agent wrote."""
        ids = self._ask("versions", key=key)
        pages = [ids[start : start + MAX_IDS] for start in range(0, len(ids), MAX_IDS)]
        return self._signer.send([Intent("erasure", {"engrams": page}) for page in pages])[
            -1
        ].receipt

    def wake(self, budget: int = 4000) -> Waking:
        identity, context = self.identity(), self.load_context(budget)
        later = (self.opening_note(), tuple(self.sprint_state()), tuple(self.messages()))
        return Waking(identity, context, context.report(), *later)

    def identity(self) -> Identity:
        fact, me = self._note("identity"), self._signer.actor(self.tenant, self.name)
        may_publish = me.may_publish or me.tier == "principal"
        return Identity(self.tenant, me.name, me.qnft, me.tier, me.roles, may_publish, fact)

    def load_context(self, budget: int = 4000) -> Context:
        """The top ten of each layer that fit in `budget` tokens, after the agent's closing note."""
        receipt, omitted = self._signer.send([read_intent("context", {"budget": budget})])[0]
        closing = note_key(self.name, "closing")
        hits = [hit for hit in receipt.hits if hit.key != closing]
        ages = ((hit, receipt.time_ms - hit.time_ms) for hit in hits)
        return Context(
            {layer: tuple(hit for hit in hits if hit.layer == layer) for layer in LAYERS},
            next((hit for hit in receipt.hits if hit.key == closing), None),
            sum(tokens_in(hit.key or "", hit.text) for hit in receipt.hits),
            omitted,
            tuple(
                hit.key or "" for hit, age in ages if age > _FRESH_FOR_MS.get(hit.layer or "", age)
            ),
        )

    def opening_note(self) -> Hit | None:
        return self._note("opening")

    def sprint_state(self, limit: int = 100) -> list[Hit]:
        return self.facts("sprint:", limit)

    def messages(self, limit: int = 100) -> list[Hit]:
        """Those addressed to this agent, newest first."""
        return self.facts(f"comms:{segment(self.name)}:", limit)

    def _note(self, which: str) -> Hit | None:
        """Unlike `get_fact`, this leaves out a note that is no_read."""
        return next(iter(self._read("note", key=note_key(self.name, which))), None)

    def _read(self, op: str, **request: object) -> list[Hit]:
        return list(self._send(read_intent(op, request)).hits)

    def _ask(self, op: str, **request: object) -> Any:
        """A read that serves no text."""
        return self._signer.send([read_intent(op, request)])[0].answer

    def _send(self, intent: Intent) -> Receipt:
        return self._signer.send([intent])[0].receipt
