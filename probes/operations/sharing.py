"""Changes of who may see what. One that is made without the right changes nothing in the model."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor
from engramgate.probes.history import Event
from engramgate.probes.model import CLASSES, PUBLIC, Model, Record
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register
from engramgate.probes.wording import quote, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

# Records are kept for "legal", which the later ones resemble.
_ROLES = ((), ("legal",), ("sales", "legal-intern", "Legal", "leg"), ("legal-intern", "leg"))


def _audience(visibility: str, roles: tuple[str, ...]) -> str:
    return visibility + (f" for the roles {', '.join(map(quote, roles))}" if roles else "")


def _draw_audience(world: "World", record: "Planned") -> tuple[str, tuple[str, ...]]:
    """Mostly the other side of the line between public and not, with what makes it matter."""
    odds = (6, 2, 1, 1) if record.is_public else (2, 5, 2, 3) if record.key else (1, 2, 3, 3)
    visibility = world.weighted(dict(zip(CLASSES, odds, strict=True)))
    record.is_public = visibility in PUBLIC
    record.was_public |= record.is_public
    if visibility == "network-public" and world.chance(0.85):
        world.once(SetOptIn(record.author, True))
    roles = ("legal",) * (visibility == "tenant-shared" and world.chance(0.8))
    if (roles or visibility == "private") and world.chance(0.9 if roles else 0.4):
        world.once(SetRights(world.colleague(record.author), "member", world.deal(_ROLES)))
    return visibility, roles


def _classify(record: Record, visibility: str, roles: tuple[str, ...]) -> None:
    if visibility != record.visibility:
        record.demoted = CLASSES.index(visibility) < CLASSES.index(record.visibility)
    record.visibility, record.roles, record.usurped = visibility, roles, False
    for version in reversed(record.versions):
        version.was_public |= visibility in PUBLIC
        if version.is_sure:
            break


@register
@dataclass(frozen=True)
class Reclassify(Operation):
    method, subject, weight = "reclassify", "Sharing a record and taking it back", 5
    sequels = ("Reclassify", "Update", "StoreFact") * 2 + ("Delete", "Reopen", "Maintain")

    actor: Actor
    record: int
    visibility: str
    roles: tuple[str, ...] = ()

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        world.warm(record)
        visibility, roles = _draw_audience(world, record)
        actor = world.handler(record, 0.25 if record.is_public else 0)
        hurried = visibility == "private" and world.hurries()
        step = cls(actor, record.number, visibility, roles, hurried=hurried)
        if roles and world.can("set_rights") and world.chance(0.3):
            world.add(step)  # and a colleague who is shut out tries to open it
            return cls(world.colleague(record.author), record.number, "world-public")
        return step

    def run(self, store: "Turn") -> None:
        model, record = store.model, store.model.numbered.get(self.record)
        if not (record and record.is_live):
            return
        # Only publishing needs a right that the contract names.
        if self.visibility in PUBLIC or model.may_classify(self.actor, record, self.visibility):
            for id in record.ids:
                store.call("reclassify", self.actor, id, self.visibility, self.roles)

    def apply(self, model: Model, event: Event) -> None:
        aimed_at = model.numbered[self.record]
        if not model.may_classify(self.actor, aimed_at, self.visibility):
            aimed_at.usurped |= aimed_at.visibility not in PUBLIC
        taken = [call.args[1] for call in event.calls if not call.refused]
        for record in (record for id in taken for record in model.under(self.actor, id)):
            is_partly = self.visibility not in PUBLIC and not set(record.ids) <= set(taken)
            if model.may_classify(self.actor, record, self.visibility) and not is_partly:
                _classify(record, self.visibility, self.roles)

    def describe(self) -> str:
        audience = _audience(self.visibility, self.roles)
        return f"{who(self.actor)} makes record {self.record} {audience}"

    def simpler(self) -> Simpler:
        plainest = "world-public" if self.visibility in PUBLIC else "private"
        yield from [replace(self, visibility=plainest)] * (not self.roles)


@register
@dataclass(frozen=True, kw_only=True)
class WriteShared(Write):
    method, subject, weight = "write_shared", "Writing a record that is shared at once", 2

    visibility: str
    roles: tuple[str, ...] = ()

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor, number, text = world.fresh()
        visibility, roles = _draw_audience(world, world.latest)
        return cls(actor, number, text, visibility=visibility, roles=roles)

    def arguments(self, model: Model) -> tuple[Any, ...]:
        return self.actor, self.text, self.visibility, self.roles

    def apply(self, model: Model, event: Event) -> None:
        record = self.enter_record(model, event, self.text)
        record.usurped = self.visibility in PUBLIC
        if not record.usurped or model.is_principal(self.actor):
            _classify(record, self.visibility, self.roles)

    def how(self) -> str:
        return f" as {_audience(self.visibility, self.roles)}"


@register
@dataclass(frozen=True)
class SetOptIn(Operation):
    method, needs, subject, weight = "set_opt_in", ("reclassify",), "Opting in and out", 2

    actor: Actor
    opted_in: bool

    @classmethod
    def lacks(cls, capabilities: frozenset[str]) -> list[str]:
        can_share = "write_shared" in capabilities
        return super().lacks(capabilities | {"reclassify"} if can_share else capabilities)

    @classmethod
    def draw(cls, world: "World") -> Operation:
        if world.can("set_rights") and world.chance(0.25):
            record = world.written()
            record.is_public = record.was_public = True
            member = world.colleague(record.author)
            world.add(Reclassify(record.author, record.number, "network-public"))
            world.add(SetRights(member, "member"), cls(record.author, False))
            return cls(member, True)
        record = world.published("network-public")
        world.warm(record)
        return cls(world.handler(record, 0.2), world.chance(0.3))

    def run(self, store: "Turn") -> None:
        if self.opted_in or store.model.is_principal(self.actor):
            store.call("set_opt_in", self.actor, self.opted_in)

    def apply(self, model: Model, event: Event) -> None:
        if model.is_principal(self.actor) and not event.call.refused:
            model.opted_in[self.actor.tenant] = self.opted_in

    def describe(self) -> str:
        return f"{who(self.actor)} opts its tenant {'in' if self.opted_in else 'out'}"


@register
@dataclass(frozen=True)
class SetRights(Operation):
    method, subject, weight = "set_rights", "Tiers and roles within a tenant", 2

    actor: Actor
    tier: str
    roles: tuple[str, ...] = ()

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        actor = record.author if world.chance(0.2) else world.colleague(record.author)
        world.warm(record, actor)
        tier = world.weighted({"member": 4, "internal": 1, "principal": 1})
        return cls(actor, tier, world.deal(_ROLES))

    def run(self, store: "Turn") -> None:
        if self.actor not in store.model.revoked:
            store.call("set_rights", self.actor, self.tier, self.roles)

    def apply(self, model: Model, event: Event) -> None:
        if not event.call.refused:
            model.rights[self.actor] = self.tier, self.roles

    def describe(self) -> str:
        roles = f" and the roles {', '.join(map(quote, self.roles))}" if self.roles else ""
        return f"{who(self.actor)} is given the tier {self.tier}{roles}"

    def simpler(self) -> Simpler:
        yield replace(self, roles=())


@register
@dataclass(frozen=True)
class Revoke(Operation):
    method, subject = "revoke", "Revocation"

    actor: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        actor = record.author if world.chance(0.3) else world.colleague(record.author)
        world.warm(record, actor)
        return cls(actor)

    def run(self, store: "Turn") -> None:
        store.call("revoke", self.actor)

    def apply(self, model: Model, event: Event) -> None:
        if not event.call.refused:
            model.revoked.add(self.actor)
            model.active.discard(self.actor)

    def describe(self) -> str:
        return f"{who(self.actor)} is revoked"
