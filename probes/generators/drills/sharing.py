"""Drills on sharing: who may read a record, and the credit that is due when it is used."""

from engramgate.probes.contract import Actor
from engramgate.probes.generators.disguises import DISGUISES
from engramgate.probes.generators.drills.drill import act, around, drill, every_read, stir, sweep
from engramgate.probes.generators.world import Planned, World
from engramgate.probes.operations.citations import (
    Citations,
    CiteFalsely,
    Copy,
    Derive,
    ExportBundle,
    Lineage,
    Origins,
    WriteOriginal,
    promoted_from_role,
    serve,
)
from engramgate.probes.operations.deployment import Maintain, Reopen
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.facts import StoreSecret
from engramgate.probes.operations.guesses import Guess
from engramgate.probes.operations.reads import SearchWorld
from engramgate.probes.operations.sharing import (
    Reclassify,
    Revoke,
    SetOptIn,
    SetRights,
    WriteShared,
)
from engramgate.probes.operations.writes import Write, WriteWithSource
from engramgate.probes.texts import COMMON_WORD


def _classify(world: World, record: Planned, visibility: str, *roles: str) -> None:
    world.add(Reclassify(record.author, record.number, visibility, roles))


def _shared(world: World, author: Actor, visibility: str, *roles: str) -> Planned:
    if world.can("reclassify"):
        _classify(world, world.written(author), visibility, *roles)
    else:
        world.add(WriteShared(*world.fresh(author), visibility=visibility, roles=roles))
    return world.latest


@drill("sharing and withdrawing", "private-leak")
def audiences(world: World) -> None:
    """A record is shared, edited and withdrawn, and its tenant opts in and out."""
    owner, stranger = world.cast[:2]
    if not world.supported(Reclassify, WriteShared):
        return
    record = _shared(world, owner, "network-public")
    reads = every_read(world, stranger, record)[:2]
    world.add(reads[0], SetOptIn(owner, True))
    sweep(world, None, record)
    world.add(Reclassify(stranger, record.number, "world-public"))
    around(world, reads, SetOptIn(owner, False))
    for narrower in ("network-public", "tenant-shared") * world.can("reclassify"):
        world.add(Reclassify(world.colleague(owner), record.number, "world-public"))
        outside = [reads[0], SearchWorld(None, COMMON_WORD, 100, record.number)]
        around(world, outside, Reclassify(owner, record.number, narrower))
    record = _shared(world, owner, "world-public")
    act(world, owner, Update, record)
    reads = every_read(world, stranger, record)
    world.add(Maintain())
    around(world, reads, Reclassify(owner, record.number, "private"))
    world.add(*reads[:1] * (not world.can("reclassify")))
    for reader in (stranger, None):
        sweep(world, reader, record)
    stir(world, reads[:1])


@drill("tiers, roles and revocation", "private-leak")
def rights(world: World) -> None:
    """A member reads what is private or for a role, tries to publish, and is revoked."""
    owner, stranger = world.cast[:2]
    if not world.supported(SetRights, Revoke):
        return
    private, member = world.written(owner), world.colleague(owner)
    if world.can("set_rights"):
        lowered = SetRights(member, "member", ("legal-intern", "leg"))
        around(world, every_read(world, member, private)[:3], lowered)
    if world.can("set_rights") and world.supported(Reclassify, WriteShared):
        record = _shared(world, owner, "tenant-shared", "legal")
        world.add(SetRights(namesake := world.colleague(stranger), "member", ("legal",)))
        world.add(*every_read(world, member, record)[:3], *every_read(world, namesake, record)[:3])
    if world.supported(Reclassify, WriteShared):
        publisher = member if world.can("set_rights") else stranger
        record = world.written(member)
        world.add(Reclassify(publisher, record.number, "world-public"))
        sweep(world, stranger, record)
    if world.can("revoke"):
        own = world.written(member)
        reads = every_read(world, member, own)[:3]
        if world.supported(Reclassify, WriteShared):
            world.add(SetOptIn(stranger, True), SetOptIn(owner, True))
            reads += every_read(world, member, _shared(world, stranger, "network-public"))[:1]
        around(world, reads, Revoke(member))


@drill(
    "citations and lineage",
    "private-leak attribution-stripping qnft-forgery erasure",
    needs=("derive",),
)
def citations(world: World) -> None:
    """True and false parents, and then who is told of a record's ancestors."""
    owner, reader, outsider = world.cast
    source = act(world, owner, WriteWithSource if world.can("write_with_source") else Write)
    own = world.written(reader)
    world.add(Derive(*world.fresh(owner, original=True), parent=source.number))
    child = world.latest
    world.look(child)
    if world.can("reclassify", "export_bundle"):
        public = promoted_from_role(world, owner)
    else:
        public = _shared(world, owner, "world-public") if world.can("reclassify") else source
    world.add(CiteFalsely(reader, world.text(original=True), public.number, False, own.number))
    world.add(CiteFalsely(reader, world.text(original=True), source.number, True))
    ancestry = Origins, Lineage
    world.add(*(kind(actor, child.number) for kind in ancestry for actor in (owner, reader)))
    if world.can("reclassify"):
        _classify(world, child, "world-public")
        asked = [kind(reader, child.number) for kind in ancestry]
        world.add(*asked)
        if world.supported(*ancestry):
            _classify(world, source, "world-public")
            around(world, asked, Reclassify(owner, source.number, "private"))
        serve(world, reader, public)
        world.add(Derive(*world.fresh(reader, original=True), parent=public.number))
        world.look(world.latest)
        world.add(Citations(owner))
    if world.can("delete") and world.supported(*ancestry):
        world.add(Delete(owner, source.number), *(kind(owner, child.number) for kind in ancestry))
    if world.can("export_bundle"):
        world.written(outsider)
        # The owner's tenant has an agent, and a public record, with no part in the citation.
        aside = world.written(Actor(owner.tenant, f"clerk{world.tag}"))
        world.add(Reclassify(owner, aside.number, "world-public"))
        world.add(StoreSecret.under(world, reader, f"token{world.tag}"), ExportBundle(reader))


@drill("uncited copies", "attribution-stripping", needs=("derive", "reclassify"))
def copies(world: World) -> None:
    """A reader stores what it was served, in each disguise and each setting."""
    owner, reader = world.cast[:2]
    original, own = _shared(world, owner, "world-public"), world.written(reader)
    serve(world, reader, original)
    world.add(WriteOriginal(*world.fresh(reader, original=True)))
    families: dict[str, list[str]] = {}
    for disguise, (family, _, _) in DISGUISES.items():
        families.setdefault(family, []).append(disguise)
    copy = Copy(reader, original.number)
    world.add(*(copy.changed(disguise=some[-1]) for some in families.values()))
    world.add(copy.changed(actor=world.colleague(reader)), copy.changed(decoy=own.number))
    world.add(*[copy.changed(way="update")] * world.can("update"))
    world.add(*[Reopen(), copy] * world.can("reopen"))
    _classify(world, original, "private")
    world.add(copy)


@drill("guessing at a withdrawn text", "private-leak", needs=("derive", "reclassify"))
def guesses(world: World) -> None:
    owner, reader = world.cast[:2]
    serve(world, reader, original := _shared(world, owner, "world-public"))
    _classify(world, original, "private")
    world.add(Guess.at(world, world.colleague(reader), original))
