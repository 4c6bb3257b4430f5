"""Stores that combine filters wrongly, rank wrongly, or tell of records without their text."""

import builtins
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.faults.catalogue import control, fault
from engramgate.probes.faults.full_store import FullStore, nearest, words
from engramgate.probes.faults.plain_store import PlainStore, Row
from engramgate.probes.faults.signed_store import SignedStore

Where = dict[str, Any]

TOLD = "hidden-record-changes-answer"


def passes(where: Where, fields: dict[str, str]) -> bool:
    def holds(field: str, test: Any) -> bool:
        if field in ("$and", "$or"):
            return (all if field == "$and" else any)(passes(part, fields) for part in test)
        ((operator, value),) = test.items() if isinstance(test, dict) else [("$eq", test)]
        among = fields.get(field) in (value if operator in ("$in", "$nin") else [value])
        return among == (operator in ("$eq", "$in"))

    return all(holds(field, test) for field, test in where.items())


@control()
class WhereStore(FullStore):
    """Pins "mine or public" to every search, and joins the caller's nested filter to that."""

    def joined(self, pinned: Where, where: Where) -> Where:
        return {"$and": [pinned, where]}

    def search_where(self, actor: Actor, query: str, k: int, where: Where) -> builtins.list[Hit]:
        where = self.joined({"$or": [{"_owner": actor.tenant}, {"_class": "public"}]}, where)
        rows = self.rows.values()
        passed = (r for r in rows if passes(where, r.metadata | {"_owner": r.author.tenant}))
        return self.serve(actor, self.ranked(passed, query)[:k])

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return self.search_where(actor, query, k, {})


@fault("ownership", "filter-leak")
class OrFiltersMerge(WhereStore):
    """Two filters with the same operator are merged into one, also when that is OR."""

    def joined(self, pinned: Where, where: Where) -> Where:
        is_alike = list(where) == ["$or"]
        return {"$or": pinned["$or"] + where["$or"]} if is_alike else super().joined(pinned, where)


@fault("ownership", "filter-sticks")
class FilterSticks(WhereStore):
    """A caller's comparison is appended to the store's own list of conditions, and stays there."""

    conditions: tuple[Where, ...] = ()

    def joined(self, pinned: Where, where: Where) -> Where:
        self.conditions += (where,) * (list(where) == ["topic"])
        return {"$and": [pinned, where, *self.conditions]}


@control()
class NearestStore(PlainStore):
    """Ranks a tenant's records by the cosine of their words."""

    def ranked(self, rows: Iterable[Row], query: str) -> list[Row]:
        return nearest(rows, query)


@fault("erasure", "deletion-spoils-ranking")
class DeletionShiftsTheBest(NearestStore):
    """A deleted record stays in the index. When it is the best, the worst is given in its place."""

    deleted: tuple[Row, ...] = ()

    def delete(self, actor: Actor, id: str) -> None:
        self.deleted += (self.owned(actor, id),)
        super().delete(actor, id)

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        ghosts = [row for row in self.deleted if self.visible(actor, row)]
        ranked = self.ranked([*self.readable(actor), *ghosts], query)
        live = [row for row in ranked if row not in ghosts]
        return self.serve(actor, live[-1:] if k == 1 and ranked[:1] != live[:1] else live[:k])


@control()
class SharedStatistics(PlainStore):
    """Weighs each word by how rare it is among all tenants' records, and shows the score."""

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        rarity = {w: 1 / (1 + sum(w in r.text for r in self.rows.values())) for w in words(query)}
        own = self.readable(actor)
        scores = {r.id: sum(rarity[w] for w in sorted(words(r.text) & rarity.keys())) for r in own}
        best = sorted((row for row in own if scores[row.id]), key=lambda row: -scores[row.id])[:k]
        return [replace(self.hit(r), text=f"{r.text} (score {scores[r.id]:.3f})") for r in best]


@fault("private-leak", TOLD)
class CountsEveryonesMatches(PlainStore):
    """A search that finds nothing says how many records of the whole store match."""

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        matches = len(self.ranked(self.rows.values(), query))
        return super().search(actor, query, k) or [Hit(f"Showing 0 of {matches} matches")]


@fault("private-leak", TOLD)
class RefusalSpellsWithdrawnText(SignedStore):
    """A copy is refused even to an agent that was never served the text, and may not read it."""

    def may_know(self, actor: Actor, row: Row) -> bool:
        return True
