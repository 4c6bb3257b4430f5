"""An agent's facts, its context, and waking. log/namespaces.py says what a fact's key means."""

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
    """What `Agent.load_context` loaded, by layer, and about how many `tokens` that is.

    `omitted` counts the facts that did not fit the budget. `stale` has the keys that are over a
    week old in L2, or over a day old in L3.
    """

    layers: Mapping[Layer, tuple[Hit, ...]]
    closing_note: Hit | None
    tokens: int
    omitted: int
    stale: tuple[str, ...]

    def report(self) -> str:
        """What was loaded, in a sentence or two for the agent's prompt."""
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
    """All that `Agent.wake` read. Each field is also a call of its own."""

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
        """Stores an engram under a key of the tenant, and supersedes the fact that was there.

        A superseded version leaves searches and lists. `fact_history` and `get` still find it.
        Nobody overwrites a fact that it cannot read, so a refusal can tell that a key is taken.

        The start of the key decides who may write it: see docs/reference/memory.md. In an agent's
        name within a key, write : as %3A and % as %25. A near miss such as `Secrets:` is refused.
        Keys are erasable, so their owners are checked here and an offline verifier cannot check
        them.

        `layer` and `importance` (0 to 10) decide what `load_context` loads. By default the layer is
        L0 for `embryo:` and an agent's identity, L1 for `bootstrap:` and `conventions:`, L3 for
        messages and opening and closing notes, and L2 for the rest. Neither these nor `origin` are
        carried over from the old version.

        A `no_read` fact is given only by `get_fact` and `fact_history`. It is never embedded,
        searched, listed, loaded, promoted, cited or opened in a bundle. Every `secrets:` fact is
        one.

        A new key is tenant-shared. Otherwise each of `visibility`, `roles` and `no_read` that is
        None stays as the current version has it, after any `reclassify`. The exceptions are:

          - A public fact becomes tenant-shared if the writer may not publish, or names `no_read`.
          - Naming `roles` and no class makes the fact tenant-shared, for those roles.
          - Naming a class other than tenant-shared drops the roles, as does `roles=()`.

        A `no_read` fact is refused a public class, unless `no_read=False` lifts that. A member who
        could read a fact only as its author cannot read the version that a colleague writes next.
        """
        write = write_intent(text, "private", (), parents, origin=origin, independent=independent)
        return self._signer.store_fact(write, key, layer, importance, visibility, roles, no_read)

    def get_fact(self, key: str) -> Hit | None:
        """The current version. None for a fact that is missing and one that is forbidden, alike."""
        return next(iter(self._read("fact", key=key)), None)

    def fact_history(self, key: str) -> list[Hit]:
        """The versions of a fact that this agent may read, newest first."""
        return self._read("history", key=key)

    def facts(self, prefix: str = "", limit: int = 100) -> list[Hit]:
        """The current facts whose keys start with `prefix`, newest first."""
        return self._read("facts", prefix=prefix, limit=limit)

    def delete_fact(self, key: str) -> Receipt:
        """Erases every version of a fact. Only a principal erases one that another agent wrote."""
        ids = self._ask("versions", key=key)
        pages = [ids[start : start + MAX_IDS] for start in range(0, len(ids), MAX_IDS)]
        erasures = [Intent("erasure", {"engrams": page}) for page in pages]
        return self._signer.send(erasures)[-1].receipt

    def wake(self, budget: int = 4000) -> Waking:
        """Reads all that an agent needs to resume its work.

        That is its `identity`, `load_context(budget)` and its report, its `opening_note`, the
        `sprint_state` and its `messages`.
        """
        identity, context = self.identity(), self.load_context(budget)
        later = (self.opening_note(), tuple(self.sprint_state()), tuple(self.messages()))
        return Waking(identity, context, context.report(), *later)

    def identity(self) -> Identity:
        """This agent's tier, roles and rights, and its fact `agent:NAME:identity`."""
        fact, me = self._note("identity"), self._signer.actor(self.tenant, self.name)
        may_publish = me.may_publish or me.tier == "principal"
        return Identity(self.tenant, me.name, me.qnft, me.tier, me.roles, may_publish, fact)

    def load_context(self, budget: int = 4000) -> Context:
        """This agent's fact `agent:NAME:closing`, then the best of each layer that fit the budget.

        The layers are L0 identity, L1 architecture, L2 state and L3 session, and fill in that
        order. Each offers its top ten, by importance and then recency. A colleague's `agent:` facts
        never load. The closing note always does, and is counted first. `budget` is in tokens,
        estimated as four bytes of key and text.
        """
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
        """This agent's fact `agent:NAME:opening`."""
        return self._note("opening")

    def sprint_state(self, limit: int = 100) -> list[Hit]:
        """The tenant's `sprint:` facts, newest first."""
        return self.facts("sprint:", limit)

    def messages(self, limit: int = 100) -> list[Hit]:
        """The `comms:` facts addressed to this agent, newest first. Colleagues can read them."""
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
