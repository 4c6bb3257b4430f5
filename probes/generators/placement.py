"""Spreads a history that was drawn for one operator over two, where the store has two."""

from collections.abc import Collection

from engramgate.probes.checks.probe import Script
from engramgate.probes.contract import Actor
from engramgate.probes.generators.world import World
from engramgate.probes.history import actors_in
from engramgate.probes.model import FEDERATED, PUBLIC
from engramgate.probes.operations.federation import CreatePeerTenant, SetConsent
from engramgate.probes.operations.operation import Operation


def spread(script: Script, world: World) -> None:
    """Some histories stay at one operator, and all those with related names: only there can two
    tenants be taken for each other."""
    script(world)
    if world.can(FEDERATED) and not world.groups and world.chance(0.75):
        first, *others = world.shuffled(tenants_in(world))
        moved = [first, *(each for each in others[1:] if world.chance(0.5))]
        place(world, moved, consent=0.85)


def tenants_in(world: World) -> list[str]:
    return list(dict.fromkeys(actor.tenant for actor in actors_in(world.steps)))


def place(world: World, moved: Collection[str], consent: float) -> None:
    """`consent` is the chance that whoever first publishes also consents, just before."""
    steps: list[Operation] = [CreatePeerTenant(Actor(each, world.agents[0])) for each in moved]
    asked: set[Actor] = set()
    for step in world.steps:
        publishers = actors_in(step) if getattr(step, "visibility", "") in PUBLIC else []
        for actor in (each for each in publishers if each not in asked):
            asked.add(actor)
            steps += [SetConsent(actor, True)] * world.chance(consent)
        steps.append(step)
    world.steps = world.supported(*steps)
