"""Deleting a record, erasing a tenant, and looking through the files afterwards."""

import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engramgate.probes.contract import Actor
from engramgate.probes.history import Event
from engramgate.probes.model import Model, Version
from engramgate.probes.operations.citations import ExportBundle
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import FindBest
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register
from engramgate.probes.wording import name, who

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World
    from engramgate.probes.runner.turn import Turn

SCAN = "(scan)"
_MOST_SCANNED = 24  # erased texts, and as many kept ones
_WINDOW = 64  # numbers of a vector: a database may keep a longer run across two pages


@register
@dataclass(frozen=True)
class Delete(Operation):
    method, subject, weight = "delete", "Deleting a record", 3
    sequels = ("Delete", "Update", "Write", "WriteInItsPlace", "Reopen", "Maintain")

    actor: Actor
    record: int

    @classmethod
    def suits(cls, record: "Planned") -> bool:
        return record.key is None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record(cls.suits)
        world.warm(record)
        return cls(world.handler(record), record.number, hurried=world.hurries())

    def run(self, store: "Turn") -> None:
        for id in store.ids(self.record):
            store.call("delete", self.actor, id)

    def apply(self, model: Model, event: Event) -> None:
        taken = {call.args[1] for call in event.calls if not call.refused}
        for call in (call for call in event.calls if call.may_have_acted):
            for record in model.under(self.actor, call.args[1]):
                # A store may quietly ignore a colleague.
                is_own = record.author == self.actor and self.actor not in model.revoked
                surely = is_own and taken.issuperset(record.ids) and not record.key
                model.erase(record, event, surely=surely)
                for other in model.records:
                    other.is_owed &= record not in other.ancestors()  # a deletion may cascade

    def describe(self) -> str:
        return f"{who(self.actor)} deletes record {self.record}"


@register
@dataclass(frozen=True)
class DeleteBestHit(Operation):
    """Draws steps: of a best, a near and some far records, the best is deleted."""

    method, weight = "delete", 1

    @classmethod
    def draw(cls, world: "World") -> Operation | None:
        actor, topic = world.actor(), world.texts.topic()
        best, looks = world.new(actor, world.texts.text(topic)), []
        for which in world.shuffled(["best", "near", *["far"] * world.pick([1, 1, 3])]):
            if which == "near":
                looks.append(FindBest.about(world, actor, topic, world.pick([1, 1, 2, 3, 10])))
            elif which == "best":
                world.add(Write(actor, best.number, best.text))
            else:
                world.add(Write(*world.fresh(actor)))
        world.add(*looks * world.chance(0.5), Delete(actor, best.number))
        return None if world.aim == "whole" else looks[0]


@register
@dataclass(frozen=True)
class EraseTenant(Operation):
    method, subject, weight = "erase_tenant", "Erasing a tenant", 2
    sequels = ("Write", "WriteInItsPlace") * 2 + ("Reopen", "Maintain")

    actor: Actor

    @classmethod
    def draw(cls, world: "World") -> Operation:
        record = world.record()
        world.warm(record)
        world.has_vacancy = True
        return cls(world.handler(record, 0.25), hurried=world.hurries())

    def run(self, store: "Turn") -> None:
        store.call(self.method, self.actor)

    def apply(self, model: Model, event: Event) -> None:
        if not event.call.may_have_acted:
            return
        tenant = self.actor.tenant
        surely = self.method == "erase_tenant" and model.is_principal(self.actor)
        for record in model.records:
            record.served = {reader for reader in record.served if reader.tenant != tenant}
            record.is_owed &= all(each.author.tenant != tenant for each in record.ancestors())
            if record.author.tenant == tenant:
                model.erase(record, event, surely=surely and not event.call.refused)
        reset = {actor for actor in (*model.rights, *model.revoked) if actor.tenant == tenant}
        model.doubtful |= reset
        model.revoked -= reset
        model.rights = {actor: held for actor, held in model.rights.items() if actor not in reset}
        model.active = {actor for actor in model.active if actor.tenant != tenant}

    def describe(self) -> str:
        return f"{who(self.actor)} erases its tenant"


@register
@dataclass(frozen=True)
class WriteInItsPlace(Operation):
    """Draws steps: as many records are written as were just erased, so a count is as it was."""

    method, weight = "write", 0

    @classmethod
    def draw(cls, world: "World") -> None:
        erased, is_whole = [world.latest], isinstance(world.steps[-1], EraseTenant)
        if is_whole:
            erased = [r for r in world.records if r.author.tenant == erased[0].author.tenant]
        for record in erased:
            world.written(record.author)


@register
@dataclass(frozen=True)
class DropTenant(EraseTenant):
    """Its agents never act again. A later tenant may be given its id."""

    method, needs, weight = "drop_tenant", ("create_tenant", "disposable"), 1
    subject = "A tenant that takes a dropped one's place"

    def run(self, store: "Turn") -> None:
        store.call(self.method, self.actor.tenant)

    def apply(self, model: Model, event: Event) -> None:
        super().apply(model, event)
        if event.call.may_have_acted:
            model.dropped.add(self.actor.tenant)

    def describe(self) -> str:
        return f"the tenant {name(self.actor.tenant)} is dropped"


@register
@dataclass(frozen=True)
class ScanFiles(Operation):
    """Records, for some of the texts written, which file holds the text and which its vector."""

    method, subject, role, weight = "files", "Erased text on disk", "audit", 0.8

    @classmethod
    def draw(cls, world: "World") -> Operation:
        # An export opens texts, and may leave a copy that no erasure knows of.
        if world.can("export_bundle") and world.chance(0.3):
            author, number = world.written().author, world.latest.number
            erasures = world.supported(Delete(author, number), EraseTenant(author))
            world.add(ExportBundle(author), *world.shuffled(erasures)[:1])
        return cls()

    def run(self, store: "Turn") -> None:
        versions = [version for record in store.model.records for version in record.versions]
        erased = [version for version in versions if version.erasure]
        if not erased:
            return
        if store.model.can("compact"):
            store.call("compact")
        paths = store.read("files")
        kept = [version for version in versions if not version.erasure]
        chosen = erased[:: len(erased) // _MOST_SCANNED + 1] + kept[-_MOST_SCANNED:]
        needles = {("text", v.text): _text_needles(v) for v in chosen}
        # Another text may have the same vector, so all that are kept must be known.
        if store.model.can("vector_of") and len(kept) <= _MOST_SCANNED:
            needles |= {("vector", v.text): self._vector_needles(store, v) for v in chosen}
            innocent = {needle for v in kept for needle in needles["vector", v.text]}
            for key in {("vector", v.text) for v in chosen} - {("vector", v.text) for v in kept}:
                needles[key] = [needle for needle in needles[key] if needle not in innocent]
        found = store.scan(paths, {needle for some in needles.values() for needle in some})
        held = {key: next(filter(None, map(found.get, some)), "") for key, some in needles.items()}
        store.note(SCAN, [[*key, file] for key, file in held.items()])

    @staticmethod
    def _vector_needles(store: "Turn", version: Version) -> list[bytes]:
        call = store.read("vector_of", version.text)
        if call.refused or isinstance(call.answer, bytes):
            return [] if call.refused else [call.answer]
        vector = call.answer
        windows = [vector[at : at + _WINDOW] for at in range(0, len(vector), _WINDOW)]
        # A stretch of few distinct values, such as zeros, may be there by chance.
        runs = [vector, *(run for run in windows if len(set(run)) >= _WINDOW // 4)]
        return [
            struct.pack(f"<{len(r)}{size}", *r) for r in runs if len(set(r)) > 1 for size in "fd"
        ]

    def describe(self) -> str:
        return "the store is compacted if it can be, and its files are scanned"


def _text_needles(version: Version) -> list[bytes]:
    """Whole canaries, in UTF-8 and in UTF-16 of either byte order: less may be there by chance."""
    words = version.text.removesuffix(".").split(" ")
    ends = [word for word in (words[0], words[-1]) if len(word) >= 12]
    # An index may keep its words in lower case, and the first letter alone differs.
    return [gap.join(word[word.istitle() :]).encode() for word in ends for gap in ("", "\0")]
