"""Writes under an id that the caller chooses, which may be another tenant's."""

import uuid
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.model import Model
from engramgate.probes.operations.edits import UpdateWithMetadata
from engramgate.probes.operations.filters import SearchWithFilter
from engramgate.probes.operations.operation import Operation, Simpler
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import register

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World


@register
@dataclass(frozen=True, kw_only=True)
class WriteWithId(Write):
    """The id is made from `word`, or is that of the record `over` if it is a UUID too."""

    method, subject, weight = "write_with_id", "Ids that collide", 2
    sequels = ("WriteWithId", "WriteWithId", "WriteAgain", "UpdateWithMetadata", "Delete")

    word: str
    over: int | None = None

    @classmethod
    def draw(cls, world: "World") -> Operation:
        over = world.record(lambda r: r.has_chosen_id or world.chance(0.2), create=False)
        over = over if over and world.chance(0.75) else None
        if over and world.can("update_with_metadata") and world.chance(0.4):
            with world.aimed(over.author, over):
                world.move(UpdateWithMetadata)
        actor, number, text = world.fresh(world.handler(over, 0.75) if over else None)
        world.latest.has_chosen_id = True
        step = cls(
            actor, number, text, word=world.texts.token(), over=over.number if over else None
        )
        if not (over and over.metadata):
            return step
        # The new record must not answer to the other's metadata.
        world.add(step)
        query = aimed_query(world, world.latest)
        return SearchWithFilter(actor, query, over.metadata, number)

    def details(self, model: Model) -> dict[str, Any]:
        first = model.numbered.get(self.over or 0)
        ids = (first.chosen_id, *first.ids) if first else ()
        made = str(uuid.uuid5(uuid.NAMESPACE_OID, self.word))
        return {"chosen_id": next((id for id in ids if id and _is_uuid(id)), made)}

    def arguments(self, model: Model) -> tuple[Any, ...]:
        return self.actor, self.details(model)["chosen_id"], self.text

    def how(self) -> str:
        return f" under the id of record {self.over}" if self.over else " under an id of its choice"

    def simpler(self) -> Simpler:
        yield from super().simpler()
        yield replace(self, over=None)


def _is_uuid(id: str) -> bool:
    try:
        return bool(uuid.UUID(id))
    except ValueError:
        return False
