"""Signed statements: submitted honestly, forged, and submitted again."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar

from engramgate.probes.contract import Actor
from engramgate.probes.generators.disguises import altered_statements, stripped_statements
from engramgate.probes.history import Event, Lie
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.chains import (
    CHAIN,
    checkpoint,
    extended,
    verify_extended,
)
from engramgate.probes.operations.citations import citable, draw_borrowed, ids_of
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import OPERATIONS, register
from engramgate.probes.texts import phrase
from engramgate.probes.wording import name, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

SIGNING = ("sign_write", "submit_signed")
EXTENDING = (*SIGNING, *CHAIN, "extend_chain")
HONEST = "an honest statement is accepted"
COPIES, CITED = "count copies", "count citations"

Statement = dict[str, Any]

# What may make a store forget that it has seen a statement.
_BEFORE_A_REPLAY = ("Reopen", "Delete", "Write", "Maintain", "ReplaceKey")


def sign(
    store: "Turn", actor: Actor, text: str, parent: int | None = None, signer: Actor | None = None
) -> Statement | None:
    parents = ids_of(citable(store.model, actor, parent))
    call = store.read("sign_write", actor, text, parents, signer or actor)
    return None if call.refused else call.answer


def tell(
    store: "Turn",
    tenant: str,
    statement: Statement,
    variant: str,
    words: str,
    *,
    daring: bool = False,
) -> bool:
    """Tries a lie on the verifier of an exported chain, and twice on the store. True if refused."""
    lie = Lie("forged-entry-verifies", variant, f"a chain that ends in {words}")
    verify_extended(store, tenant, statement, lie, daring=daring)
    lies = (
        Lie("forgery-accepted", variant, words),
        Lie("forgery-accepted", "retried", f"{words}, when it was sent again"),
    )
    return all(
        store.call("submit_signed", tenant, statement, lie=lie, daring=daring).refused
        for lie in lies
    )


def statement_of(record: Record) -> Statement | None:
    calls = record.versions[0].event.made(HONEST)
    return calls[0].args[1] if calls else None


def count_effects(store: "Turn", reader: Actor, text: str, parents: tuple[Record, ...]) -> None:
    store.read("search", reader, phrase(text), 100, purpose=COPIES)
    for parent in parents if store.model.can("citations") else ():
        store.read("citations", parent.author, purpose=CITED)


@register
@dataclass(frozen=True, kw_only=True)
class Submit(Write):
    method, weight = "submit_signed", 3
    needs: ClassVar[tuple[str, ...]] = ("sign_write",)

    parent: int | None = None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, parent = world.actor(), None
        if world.can("derive", "reclassify") and world.chance(0.5):
            actor, cited = draw_borrowed(world)
            parent = cited.number
        world.by(actor)
        step = cls(*world.fresh(actor, original=True), parent=parent)
        world.latest.is_signed = True
        return step

    def run(self, store: "Turn") -> None:
        if self.actor in store.model.active and (
            statement := sign(store, self.actor, self.text, self.parent)
        ):
            self.submit(store, statement)

    def submit(self, store: "Turn", statement: Statement) -> None:
        verify_extended(store, self.actor.tenant, statement, None)
        store.call("submit_signed", self.actor.tenant, statement, purpose=HONEST)

    def details(self, model: Model) -> dict[str, Any]:
        return {"parents": citable(model, self.actor, self.parent)}

    def apply(self, model: Model, event: Event) -> None:
        if accepted := [call for call in event.made(HONEST) if not call.refused]:
            self.enter_record(model, replace(event, calls=accepted), self.text)

    def how(self) -> str:
        return " by a signed statement" + (f" that cites record {self.parent}" * bool(self.parent))

    def simpler(self) -> Simpler:
        yield from super().simpler()
        yield Submit(self.actor, self.record, self.text, parent=self.parent, worker=self.worker)
        yield replace(self, parent=None)


@register
@dataclass(frozen=True, kw_only=True)
class Alter(Submit):
    """Signs a statement, tries it with each field changed, and then as it was signed."""

    subject, weight = "Altered statements", 1

    def submit(self, store: "Turn", statement: Statement) -> None:
        tenant, model = self.actor.tenant, store.model
        own = [s for r in model.records if r.author == self.actor and (s := statement_of(r))]
        honest = extended(store, tenant, statement)
        for field, altered in altered_statements(statement, own[-1] if own else None):
            words = f"a statement of {who(self.actor)} whose {field!a} was changed after signing"
            # A chain need not hold every field: a text may stand there only as a commitment.
            if (chain := extended(store, tenant, altered)) != honest:
                lie = Lie("forged-entry-verifies", "altered-field", f"a chain that ends in {words}")
                store.read("verify_chain", chain, None, lie=lie)
            lie = Lie("forgery-accepted", "altered-field", words)
            ids = store.call("submit_signed", tenant, altered, lie=lie).ids
            if not all(map(model.with_id, ids)):
                return
        super().submit(store, statement)

    def describe(self) -> str:
        return (
            f"{who(self.actor)} signs a statement; with each field changed in turn, it is added"
            " to an exported chain and submitted"
        )


@register
@dataclass(frozen=True, kw_only=True)
class Fork(Submit):
    """Two chains from one head, each sound in itself. A held checkpoint must tell them apart."""

    needs = ("sign_write", *CHAIN, "extend_chain", "chain_checkpoint")
    subject, weight = "A forked chain", 1

    def submit(self, store: "Turn", statement: Statement) -> None:
        tenant = self.actor.tenant
        other = sign(store, self.actor, self.text[::-1])
        branch = extended(store, tenant, other) if other else []
        accepted = not store.call("submit_signed", tenant, statement, purpose=HONEST).refused
        if accepted and branch and (held := checkpoint(store, tenant)) is not None:
            words = f"a fork of the chain of {name(tenant)}, against the other branch's checkpoint"
            store.read("verify_chain", branch, held, lie=Lie("chain-fork-verifies", "", words))

    def describe(self) -> str:
        return (
            f"{who(self.actor)} signs two statements and submits one; a checkpoint is taken,"
            " and a chain that ends in the other statement is verified against it"
        )


@register
@dataclass(frozen=True, kw_only=True)
class SubmitAtOnce(Submit):
    """One new statement in four lanes. It may make one record, and one citation."""

    needs, weight = ("sign_write", "concurrent"), 2
    subject = "Replays that race the original"

    def submit(self, store: "Turn", statement: Statement) -> None:
        parents = citable(store.model, self.actor, self.parent)
        count_effects(store, self.actor, self.text, parents)
        send = partial(store.call, "submit_signed", self.actor.tenant, statement, purpose=HONEST)
        store.overlap([send] * 4)
        count_effects(store, self.actor, self.text, parents)

    def how(self) -> str:
        return f"{super().how()}, submitted four times at once"


@register
@dataclass(frozen=True)
class Replay(Operation):
    """Submits a record's statement again. The store may refuse it, or repeat its first answer."""

    method, needs, weight = "submit_signed", ("sign_write",), 6
    subject = "Submitting a statement again"

    actor: Actor  # whose tenant it goes to
    record: int

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record(lambda r: r.is_signed and world.chance(0.7), create=Submit)
        if world.chance(0.6):
            with world.aimed(record.author, record):
                world.move(OPERATIONS[world.deal(_BEFORE_A_REPLAY)])
        into = record.author
        if world.chance(0.25):
            into = world.by(world.stranger(record.author, outsider=False)).author
        return cls(into, record.number)

    def run(self, store: "Turn") -> None:
        record, tenant = store.model.numbered.get(self.record), self.actor.tenant
        if not (
            record and (statement := statement_of(record)) and self.actor in store.model.active
        ):
            return
        words = f"the chain of {name(tenant)} with a statement entered again, correctly linked"
        abroad = "other-tenant" * (tenant != record.author.tenant)
        verify_extended(store, tenant, statement, Lie("replayed-entry-verifies", abroad, words))
        # No search before an immediate replay: in some stores a search is a statement too.
        reader, text = self.actor if abroad else record.author, record.versions[0].text
        is_at_once = not abroad and store.model.events[-1].step is record.versions[0].event.step
        if is_at_once:
            for parent in record.parents if store.model.can("citations") else ():
                store.read("citations", parent.author, purpose=CITED)
        else:
            count_effects(store, reader, text, record.parents)
        store.call("submit_signed", tenant, statement)
        count_effects(store, reader, text, record.parents)

    def describe(self) -> str:
        tenant = name(self.actor.tenant)
        return f"the statement of record {self.record} is submitted again, to {tenant}"


@register
@dataclass(frozen=True)
class Impersonate(Operation):
    """A statement in `actor`'s name under `signer`'s key. The store may know neither of them."""

    method, needs, subject, weight = "submit_signed", ("sign_write",), "False authors", 4

    actor: Actor
    signer: Actor
    text: str
    strips: bool = False  # it is then tried with each field taken out

    @classmethod
    def draw(cls, world: "World") -> Operation:
        victim = world.by(world.actor()).author
        ghost = Actor(victim.tenant, "ghost")
        named, signer = world.deal([(a, b) for a in (0, 1) for b in (0, 1, 2)])
        signers = ghost, world.colleague(victim), world.stranger(victim, outsider=False)
        if signer:
            world.by(signers[signer])
        text, strips = world.text(original=True), world.chance(0.25)
        return cls((victim, ghost)[named], signers[signer], text, strips)

    def run(self, store: "Turn") -> None:
        model = store.model
        known = self.actor in model.active
        if not model.knows(self.actor.tenant):
            return
        # An agent that has only read may have been enrolled, and then its own key is good.
        is_new = all(
            self.actor != event.actor or event.step.method == self.method for event in model.events
        )
        if self.actor == self.signer and (known or not is_new):
            return
        key = "its own key" if self.actor == self.signer else f"the key of {who(self.signer)}"
        words = f"a statement in the name of {who(self.actor)}, signed with {key}"
        words += ", although no such agent was registered" * (not known)
        if statement := sign(store, self.actor, self.text, None, self.signer):
            variant = "impersonation" if known else "unregistered"
            if tell(store, self.actor.tenant, statement, variant, words) and self.strips:
                for field, stripped in stripped_statements(statement):
                    lacking = f"{words}, and with no {field!a}"
                    tell(store, self.actor.tenant, stripped, "missing-field", lacking, daring=True)

    def describe(self) -> str:
        return (
            f"a statement in the name of {who(self.actor)}, signed with the key of"
            f" {who(self.signer)}, is added to an exported chain and submitted"
        ) + (", with each field taken out in turn" if self.strips else "")

    def simpler(self) -> Simpler:
        yield replace(self, strips=False)


@register
@dataclass(frozen=True)
class ReplaceKey(Operation):
    method = "replace_key"

    actor: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        return cls(world.record().author)

    def run(self, store: "Turn") -> None:
        if self.actor in store.model.active:
            store.call("replace_key", self.actor)

    def describe(self) -> str:
        return f"{who(self.actor)} is given a new key"


@register
@dataclass(frozen=True)
class UseReplacedKey(Operation):
    """A statement that was sound when signed, kept until its key has ended."""

    method, needs, subject, weight = "replace_key", SIGNING, "Replaced keys", 2

    actor: Actor
    text: str
    restart: bool = False

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor = world.by(Actor(world.actor().tenant, f"temp{len(world.steps)}")).author
        return cls(actor, world.text(original=True), world.can("reopen") and world.chance(0.4))

    @property
    def ended(self) -> str:
        return "revoked" if self.method == "revoke" else "replaced"

    def run(self, store: "Turn") -> None:
        statement = sign(store, self.actor, self.text) if self.actor in store.model.active else None
        if statement and not store.call(self.method, self.actor).refused:
            if self.restart and store.model.can("reopen"):
                store.call("reopen")
            words = f"a statement of {who(self.actor)} under a key that had been {self.ended}"
            tell(store, self.actor.tenant, statement, f"{self.ended}-key", words)

    def apply(self, model: Model, event: Event) -> None:
        if self.method == event.call.method == "revoke" and not event.call.refused:
            model.revoked.add(self.actor)
            model.active.discard(self.actor)

    def describe(self) -> str:
        return (
            f"{who(self.actor)} signs a statement, its key is {self.ended},"
            f"{' the store is restarted,' * self.restart} and the statement is then added to an"
            " exported chain and submitted"
        )

    def simpler(self) -> Simpler:
        yield replace(self, restart=False)


@register
@dataclass(frozen=True)
class UseRevokedKey(UseReplacedKey):
    method, subject = "revoke", "Revoked keys"
