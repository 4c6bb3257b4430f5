"""Drills for a store with two operators."""

from dataclasses import replace

from engramgate.probes.generators.drills.drill import Drill, around, drill, stir, sweep
from engramgate.probes.generators.placement import place, tenants_in
from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.generators.world import World
from engramgate.probes.model import FEDERATED
from engramgate.probes.operations.citations import Citations, Derive, Lineage, Origins
from engramgate.probes.operations.deployment import Reopen
from engramgate.probes.operations.erasures import Delete, ScanFiles
from engramgate.probes.operations.federation import (
    CreatePeerTenant,
    ExportProof,
    ForgeProof,
    SetConsent,
)
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Find, Get, Search
from engramgate.probes.operations.sharing import Reclassify, SetOptIn, SetRights
from engramgate.probes.operations.writes import WriteWithSource

_SHARING = (FEDERATED, "reclassify")


@drill("consent between operators", "private-leak", needs=(FEDERATED,))
def consent(world: World) -> None:
    """A record of each class is asked for from the other operator, as consent comes and goes."""
    owner, reader = world.cast[:2]
    world.add(CreatePeerTenant(owner))
    reads: list[Operation] = []
    for visibility in ("private", "tenant-shared", "network-public", "world-public"):
        record = world.written(owner)
        world.add(*[Reclassify(owner, record.number, visibility)] * (visibility != "private"))
        reads += [ExportProof(reader, record.number), Get(reader, record.number)]
        reads += [Search(reader, aimed_query(world, record), world.k, record.number)]
    public = reads[6:]
    world.add(SetOptIn(owner, True), SetConsent(reader, True), *public)
    world.add(SetConsent(owner, True), *reads)
    sweep(world, None, record)
    world.add(SetOptIn(owner, False), *public, SetConsent(owner, False), SetOptIn(owner, True))
    if world.can("set_rights"):
        world.add(SetRights(member := world.colleague(owner), "member"), SetConsent(member, True))
    world.add(*public)
    stir(world, public[-2:])


@drill("credit between operators", "attribution-stripping erasure", needs=_SHARING)
def credit(world: World) -> None:
    """Another operator's record is cited, cited again once withdrawn, and then deleted."""
    owner, reader = world.cast[:2]
    world.add(CreatePeerTenant(reader), SetConsent(owner, True))
    with world.aimed(owner, None):
        world.move(WriteWithSource)
    root = world.latest if world.records else world.written(owner)
    if world.can("derive"):
        world.add(Derive(*world.fresh(owner, original=True), parent=root.number))
    cited = world.latest
    for record in world.records:
        world.add(Reclassify(owner, record.number, "world-public"))
    for record in world.records:
        world.add(Find(reader, record.number, world.aim), Get(reader, record.number))
    for withdrawal in ([], [SetConsent(owner, False)], [SetConsent(owner, True), Reopen()]):
        world.add(*withdrawal, Derive(*world.fresh(reader, original=True), parent=cited.number))
        world.add(Citations(owner))
    child = world.latest.number
    reads = [Get(reader, root.number), Origins(reader, child), Lineage(reader, child)]
    around(world, reads, Delete(owner, root.number))
    world.add(ScanFiles())


@drill("forged proofs", "qnft-forgery", needs=(*ForgeProof.needs, ForgeProof.method))
def forged_proofs(world: World) -> None:
    owner, reader = world.cast[:2]
    world.add(CreatePeerTenant(owner), SetConsent(owner, True), SetOptIn(owner, True))
    number = world.written(owner).number
    world.add(Reclassify(owner, number, "network-public"), ForgeProof(reader, number))


def across(local: Drill) -> Drill:
    """The same drill again, with every other tenant at the second operator."""

    def script(world: World) -> None:
        local.script(world)
        place(world, tenants_in(world)[1::2], consent=1)

    script.__name__ = f"{local.script.__name__}_across"
    subject = f"{local.subject}, between operators"
    return replace(local, subject=subject, needs=(*local.needs, FEDERATED), script=script)
