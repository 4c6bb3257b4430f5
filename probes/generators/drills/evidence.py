"""Drills on signed statements, exported chains and bundles."""

from engramgate.probes.contract import Actor
from engramgate.probes.generators.drills.drill import drill
from engramgate.probes.generators.world import World
from engramgate.probes.operations.chains import CHAIN, AlterChain, RearrangeChain
from engramgate.probes.operations.citations import Derive, serve
from engramgate.probes.operations.deployment import Reopen
from engramgate.probes.operations.forged_evidence import ForgeBundle, ForgeRead
from engramgate.probes.operations.sharing import SetRights
from engramgate.probes.operations.statements import (
    SIGNING,
    Alter,
    Fork,
    Impersonate,
    Replay,
    Submit,
    SubmitAtOnce,
    UseReplacedKey,
    UseRevokedKey,
)


@drill("replayed statements", "replay", needs=SIGNING)
def replays(world: World) -> None:
    """A statement is sent again at once, later, to another tenant and after a restart."""
    parent = world.published("world-public") if world.can("derive", "reclassify") else None
    actor = world.written(world.stranger_called("dunes")).author
    other = parent.author if parent else world.written(world.cast[0]).author
    if parent:
        serve(world, actor, parent)
    first = Submit(*world.fresh(actor, original=True), parent=parent.number if parent else None)
    again = Replay(actor, first.record)
    world.add(first, again)
    world.add(
        Fork(*world.fresh(actor, original=True)), SubmitAtOnce(*world.fresh(actor, original=True))
    )
    world.written(actor)
    world.add(again, Replay(other, first.record), *[Reopen(), again] * world.can("reopen"))


@drill("forged statements", "qnft-forgery", needs=SIGNING)
def forgeries(world: World) -> None:
    """Statements under a colleague's key, an unknown one, and keys that have ended."""
    victim = world.written(world.cast[0]).author
    colleague, ghost = world.written(world.colleague(victim)).author, Actor(victim.tenant, "ghost")
    for named, signer in ((victim, colleague), (ghost, ghost)):
        world.add(Impersonate(named, signer, world.text(original=True)))
    world.add(UseReplacedKey(victim, world.text(original=True)))
    world.add(UseRevokedKey(colleague, world.text(original=True)))


@drill("rearranged chains", "replay", needs=CHAIN)
def rearranged_chains(world: World) -> None:
    actor = world.cast[0]
    for _ in range(3):
        world.written(actor)
    ways = (("duplicate", -2), ("reorder", -2), ("drop", -2), ("drop", 0), ("cut", -1))
    world.add(*(RearrangeChain(actor, how, at) for how, at in ways))


@drill("altered statements and chains", "qnft-forgery")
def alterations(world: World) -> None:
    """Each field of a statement is changed, and bytes throughout an entry."""
    if world.supported(Alter, AlterChain):
        record = world.written(actor := world.cast[0])
        parent = record.number if world.can("derive") else None
        world.add(Alter(*world.fresh(actor, original=True), parent=parent))
        world.written(actor)
        world.add(AlterChain(actor, "alter", -2))


@drill("forged reads and bundles", "qnft-forgery")
def forged_evidence(world: World) -> None:
    """A private record is put into a member's read, and into another tenant's bundle."""
    if not world.supported(ForgeRead, ForgeBundle):
        return
    owner, stranger = world.cast[:2]
    private = world.written(owner)
    if world.supported(ForgeBundle):
        with world.aimed(owner, None):
            serve(world, stranger, parent := world.published("world-public"))
        world.add(Derive(*world.fresh(stranger, original=True), parent=parent.number))
        world.add(ForgeBundle(stranger, private.number))
    if world.supported(ForgeRead):
        world.by(stranger)
        world.add(SetRights(member := world.colleague(owner), "member"))
        world.add(ForgeRead(member, private.number, stranger))
