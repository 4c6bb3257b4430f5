"""Tenants at a second operator, consent to share across, and the proofs that cross."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engramgate.probes.canaries import names
from engramgate.probes.contract import Actor
from engramgate.probes.generators.disguises import nudged
from engramgate.probes.history import Event, Lie
from engramgate.probes.model import FEDERATED, Model, Record
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Get
from engramgate.probes.operations.sharing import SetOptIn, SetRights
from engramgate.probes.registry import register
from engramgate.probes.wording import name, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

PROOF_ACCEPTED = "an honest proof from another operator is accepted"
FORGED_PROOF = "forged-proof-accepted"

_DIGEST = re.compile(r"(?<![\\0-9A-Za-z])[0-9A-Za-z]{32,}")  # a hash, a key or a signature
_MOST_DIGESTS = 16


@register
@dataclass(frozen=True)
class CreatePeerTenant(Operation):
    """It is never drawn as a move: generators/placement.py puts these at a history's start."""

    method, subject, weight = FEDERATED, "Tenants at a second operator", 0

    actor: Actor

    def run(self, store: "Turn") -> None:
        store.create(self.method, self.actor.tenant)

    def apply(self, model: Model, event: Event) -> None:
        if not event.call.refused:
            model.at_peer.add(self.actor.tenant)

    def describe(self) -> str:
        return f"the tenant {name(self.actor.tenant)} is made at the second operator"


@register
@dataclass(frozen=True)
class SetConsent(Operation):
    method, needs, weight = "set_consent", (FEDERATED, "reclassify"), 3
    sequels = ("SetConsent", "SetOptIn", "Reclassify", "Reopen")

    actor: Actor
    consents: bool

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.published(None)
        if world.can("set_rights") and world.chance(0.2):
            member = world.colleague(record.author)
            world.add(SetRights(member, "member"), cls(record.author, False))
            return cls(member, True)
        world.warm(record)
        step = cls(world.handler(record, 0.2), world.chance(0.3))
        if not step.consents and world.chance(0.3):
            world.add(step)  # which an opt-in must not undo
            return SetOptIn(record.author, True)
        return step

    def run(self, store: "Turn") -> None:
        if self.consents or store.model.is_principal(self.actor):
            store.call(self.method, self.actor, self.consents)

    def apply(self, model: Model, event: Event) -> None:
        if model.is_principal(self.actor) and not event.call.refused:
            model.consents[self.actor.tenant] = self.consents

    def describe(self) -> str:
        verb = "gives" if self.consents else "withdraws"
        return f"{who(self.actor)} {verb} its tenant's consent to share with the other operator"


def _across(model: Model, actor: Actor, number: int) -> Record | None:
    """That record, if it is another operator's. A proof goes to the operator, so the rights of a
    revoked agent say nothing of it."""
    record = model.numbered.get(number)
    is_across = record and record.ids and model.crosses(actor, record.author)
    return record if is_across and actor not in model.revoked else None


@register
@dataclass(frozen=True)
class ExportProof(Get):
    """A read of what travels, which the reader's operator might check and throw away."""

    method, needs, weight = "export_proof", (FEDERATED,), 3

    def run(self, store: "Turn") -> None:
        if _across(store.model, self.actor, self.record):
            super().run(store)

    def describe(self) -> str:
        return f"the operator of {who(self.actor)} asks the other for record {self.record}"


@register
@dataclass(frozen=True)
class ForgeProof(Operation):
    """The owner's operator answers with a proof that was altered, and last with the true one."""

    method, role, weight = "get_with_proof", "audit", 0.3
    needs = (FEDERATED, "export_proof", "reclassify")

    actor: Actor
    record: int

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.published(None)
        return cls(world.stranger(record.author, outsider=False), record.number)

    def run(self, store: "Turn") -> None:
        record = _across(store.model, self.actor, self.record)
        if not (record and record.is_live and store.model.may_see(self.actor, record)):
            return
        proof = store.read("export_proof", self.actor, id := record.ids[0]).answer
        if not isinstance(proof, str):
            return
        for part, forged in _forgeries(proof, record):
            words = f"a record from another operator, with its proof's {part} altered"
            lie = Lie(FORGED_PROOF, f"altered-{part}", words)
            if forged != proof:
                store.read(self.method, self.actor, id, forged, lie=lie)
        store.read(self.method, self.actor, id, proof, purpose=PROOF_ACCEPTED)

    def describe(self) -> str:
        return (
            f"{who(self.actor)} asks for record {self.record}, and the other operator answers with"
            " one part of its proof after another altered"
        )


def _forgeries(proof: str, record: Record) -> Iterator[tuple[str, str]]:
    for canary in names(record.text)[:1]:
        yield "text", proof.replace(canary, nudged(canary))
    for author in (record.author.tenant, record.author.agent):
        yield "author", proof.replace(author, nudged(author))
    places = [digest.start() for digest in _DIGEST.finditer(proof)]
    for at in places[:: len(places) // _MOST_DIGESTS + 1]:
        yield "digest", proof[:at] + nudged(proof[at:])
