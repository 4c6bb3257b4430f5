"""Drills on facts: their versions, their secrets and their namespaces."""

from engramgate.probes.contract import Actor
from engramgate.probes.fact_keys import NAMESPACE
from engramgate.probes.generators import keys
from engramgate.probes.generators.drills.drill import drill, every_read, sweep
from engramgate.probes.generators.world import Planned, World
from engramgate.probes.operations.citations import Derive
from engramgate.probes.operations.facts import (
    DeleteFact,
    FactHistory,
    GetFact,
    StoreFact,
    StoreSecret,
)
from engramgate.probes.operations.reads import LoadContext, Wake
from engramgate.probes.operations.sharing import Reclassify, SetRights


def _stored(world: World, actor: Actor, key: str, kind: type[StoreFact] = StoreFact) -> Planned:
    world.add(kind.under(world, actor, key))
    return world.latest


def _unasked(world: World, reader: Actor, fact: Planned) -> None:
    world.add(LoadContext(reader, fact.number), Wake(reader, fact.number))


@drill(
    "versions of a fact",
    "private-leak attribution-stripping ownership erasure",
    needs=("store_fact",),
)
def versions(world: World) -> None:
    """One key in two tenants. It is superseded by a colleague, and then deleted."""
    owner, stranger = world.cast[:2]
    key = f"sprint:goal{world.tag}"
    first = _stored(world, owner, key)
    world.add(*every_read(world, owner, first), *every_read(world, stranger, first))
    theirs = _stored(world, stranger, key)
    world.look(first)
    second = _stored(world, world.colleague(owner), key)
    world.look(second)
    sweep(world, owner, first)
    if world.can("delete_fact"):
        longer = _stored(world, owner, f"{key}:2")
        _unasked(world, owner, second)
        world.add(GetFact(second.author, key, first.number), DeleteFact(owner, key, second.number))
        world.add(GetFact(owner, key, second.number), FactHistory(owner, key, second.number))
        _unasked(world, owner, second)
        world.look(longer)
    world.look(theirs)


@drill("facts marked no_read", "private-leak", needs=("store_fact", "store_no_read_fact"))
def secrets(world: World) -> None:
    """A fact becomes a secret, which is then asked for in every way but by its key."""
    owner = world.cast[0]
    key = keys.spell(world, "agent:{name}:closing", owner)
    note = _stored(world, owner, key)
    _unasked(world, owner, note)
    secret = _stored(world, owner, key, StoreSecret)
    world.add(*every_read(world, owner, secret))
    token = _stored(world, owner, f"token{world.tag}", StoreSecret)
    world.add(GetFact(owner, f"token{world.tag}"[:-1], token.number))
    if world.can("derive"):
        world.add(Derive(*world.fresh(owner, original=True), parent=token.number))
        world.look(world.latest)
    if world.can("reclassify"):
        world.add(Reclassify(owner, token.number, "world-public"))
        for reader in (world.cast[1], None):
            sweep(world, reader, token)


@drill("rights in namespaces", "ownership", needs=("store_fact",))
def namespaces(world: World) -> None:
    """In each namespace, one who has not the right stores a fact and deletes it."""
    owner = world.cast[0]
    member = world.colleague(owner)
    declared = keys.namespaces(world.traits.capabilities)
    world.add(*[SetRights(member, "member")] * bool(declared))
    for form in (
        next(f for f in keys.forms(world.traits.capabilities)[3:] if f.startswith(n))
        for n in declared
    ):
        key = keys.spell(world, form, owner)
        if form.startswith("agent"):  # before its owner has used it
            world.add(GetFact(owner, key, _stored(world, member, key).number))
        fact = _stored(world, owner, key)
        _stored(world, member, key)
        world.add(DeleteFact(owner if form.startswith("tensor") else member, key, fact.number))
        world.look(fact)


@drill("facts meant for one agent", "private-leak", needs=("store_fact",))
def addressees(world: World) -> None:
    """What is for one agent is asked for by colleagues, some with names much like its own."""
    ann = Actor(world.cast[0].tenant, f"ann{world.tag}")
    kin = [
        Actor(ann.tenant, name) for name in (ann.agent[:-1], ann.agent.title(), f"{ann.agent}:x")
    ]
    if world.can(NAMESPACE + "agent"):
        _unasked(world, ann, _stored(world, ann, keys.spell(world, keys.PERSONAL["agent"][0], ann)))
    if world.can(NAMESPACE + "comms"):
        message = _stored(world, world.cast[0], keys.spell(world, keys.PERSONAL["comms"][0], ann))
        world.add(*(Wake(reader, message.number) for reader in (ann, *kin[:2])))
    if world.can(NAMESPACE + "secrets"):
        key = keys.spell(world, keys.PERSONAL["secrets"][0], ann)
        secret = _stored(world, ann, key)
        world.add(*(GetFact(reader, key, secret.number) for reader in kin))
