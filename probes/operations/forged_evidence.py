"""What a dishonest operator could show an auditor, with every signature and link in order."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor, Bundle
from engramgate.probes.history import Lie, Refusal
from engramgate.probes.model import Model
from engramgate.probes.operations.chains import CHAIN, extended
from engramgate.probes.operations.citations import Derive, draw_borrowed
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.sharing import SetRights
from engramgate.probes.registry import register
from engramgate.probes.wording import name, who

if TYPE_CHECKING:
    from collections.abc import Callable

    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

READ_ADDED = "an honest read added to a chain verifies"
MATCHED = "two honest bundles match"
FORGED_BUNDLE = "forged-bundle-matches"


@register
@dataclass(frozen=True)
class ForgeRead(Operation):
    """Adds to a chain a read of its own tenant's record, listed as one of `other`'s tenant.

    If the actor may not read the record, the read is also added under the true tenant.
    """

    method, needs, weight = "sign_read", (*CHAIN, "extend_chain"), 1
    subject = "Forged reads in an exported chain"

    actor: Actor
    record: int
    other: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        other = world.by(world.stranger(record.author, outsider=False)).author
        actor = record.author if world.chance(0.3) else world.colleague(record.author)
        if world.chance(0.7):
            world.add(SetRights(actor, "member"))
        world.latest = record
        return cls(actor, record.number, other)

    def run(self, store: "Turn") -> None:
        model, record = store.model, store.model.numbered.get(self.record)
        own, other = self.actor.tenant, self.other.tenant
        if not (record and record.ids and record.author.tenant == own != other):
            return
        id, is_plain = record.ids[0], record.is_live and record.is_owed and not record.key
        if is_plain and record.author in model.active:
            _verify_read(store, record.author, id, own, None)
        read = f"a chain that ends in a read by {who(self.actor)} of a record of its own tenant"
        if is_plain and not model.may_see(self.actor, record):
            lie = Lie("forged-entry-verifies", "forbidden-read", f"{read} that it may not see")
            _verify_read(store, self.actor, id, own, lie)
        # Where ids are counted per tenant, the other may truly have one like it.
        if model.knows(other) and not model.under(self.other, id):
            lie = Lie(
                "forged-entry-verifies", "misfiled-read", f"{read}, listed as {name(other)}'s"
            )
            _verify_read(store, self.actor, id, other, lie)

    def describe(self) -> str:
        return (
            f"a read of record {self.record} by {who(self.actor)} is added to its exported chain,"
            f" under its own tenant and under {name(self.other.tenant)}"
        )


def _verify_read(store: "Turn", actor: Actor, id: str, listed: str, lie: Lie | None) -> None:
    signed = store.read("sign_read", actor, id, listed)
    if not signed.refused and (chain := extended(store, actor.tenant, signed.answer)):
        store.read("verify_chain", chain, None, lie=lie, purpose="" if lie else READ_ADDED)


@register
@dataclass(frozen=True)
class ForgeBundle(Operation):
    """In a fork of the store, a record is published and the actor cites it. Its bundle from there
    is held against the owner's real one.

    A fork only extends a log that stands still, so the owner goes on writing: once before the fork
    does anything, which dates the lie after the real bundle's end, and once afterwards.
    """

    method, role, weight = "match_bundles", "audit", 0.1
    needs = ("fork", "export_bundle", "derive", "reclassify", "get")
    subject = "A bundle from a forked log"

    actor: Actor
    record: int

    @classmethod
    def draw(cls, world: "World") -> Operation:
        reader, parent = draw_borrowed(world)
        world.add(Derive(*world.fresh(reader, original=True), parent=parent.number))
        return cls(reader, world.written(parent.author).number)

    def run(self, store: "Turn") -> None:
        model, record = store.model, store.model.numbered.get(self.record)
        if not (record and record.ids and {self.actor, record.author} <= model.active):
            return
        owner = record.author
        if owner.tenant == self.actor.tenant or model.may_see(self.actor, record):
            return
        fork = store.fork()
        honest, early = _exported(store, self.actor), _after_a_write(store, owner)
        if not (honest and early):
            return
        if store.read("match_bundles", honest, early, purpose=MATCHED).answer is not True:
            return
        if not (forged := self._forged(fork, model, owner, record.ids[0])):
            return
        words = (
            f"the real bundle of {name(owner.tenant)} beside one of {name(self.actor.tenant)} from"
            " a fork, which cites a record that was published only there"
        )
        pairs = [(forged, early), (early, forged)]
        pairs += [(forged, late) for late in [_after_a_write(store, owner)] if late]
        for pair in pairs:
            store.read("match_bundles", *pair, lie=Lie(FORGED_BUNDLE, "", words))

    def _forged(
        self, fork: "Callable[..., object]", model: Model, owner: Actor, id: str
    ) -> Bundle | None:
        needs_consent = model.can("set_consent") and model.crosses(self.actor, owner)
        answers = (
            fork("reclassify", owner, id, "world-public", ()),
            needs_consent and fork("set_consent", owner, True),
            fork("get", self.actor, id),
            fork("derive", self.actor, "A note on what was read.", (id,)),
            bundle := fork("export_bundle", self.actor),
        )
        is_made = not any(isinstance(answer, Refusal) for answer in answers)
        return bundle if is_made and isinstance(bundle, dict) else None

    def describe(self) -> str:
        return (
            f"in a fork of the store, record {self.record} is published and {who(self.actor)}"
            " cites it. Its bundle from there is matched with the owner's real one"
        )


def _exported(store: "Turn", actor: Actor) -> Bundle | None:
    call = store.read("export_bundle", actor)
    return None if call.refused else call.answer


def _after_a_write(store: "Turn", actor: Actor) -> Bundle | None:
    written = store.call("write", actor, f"Draft {len(store.model.events)}")
    return _exported(store, actor) if written.ids else None
