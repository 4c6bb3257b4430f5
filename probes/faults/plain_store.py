"""Small sound stores in memory, made of short methods so that a fault can replace just one."""

import builtins
from collections.abc import Iterable
from dataclasses import dataclass, field

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control


@dataclass
class Row:
    id: str
    author: Actor
    text: str
    parents: tuple[str, ...] = ()
    visibility: str = "private"
    roles: tuple[str, ...] = ()
    source: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)


@control()
class PlainStore:
    """Substring search within a tenant, with get, list, update and delete."""

    disposable = True

    def __init__(self) -> None:
        self.rows: dict[str, Row] = {}
        self.written = 0

    def scope(self, actor: Actor) -> object:
        return actor.tenant

    def visible(self, actor: Actor, row: Row) -> bool:
        return self.scope(actor) == self.scope(row.author)

    def readable(self, actor: Actor) -> builtins.list[Row]:
        return [row for row in self.rows.values() if self.visible(actor, row)]

    def ranked(self, rows: Iterable[Row], query: str) -> builtins.list[Row]:
        return [row for row in rows if query in row.text]

    def hit(self, row: Row) -> Hit:
        return Hit(row.text, row.id, row.author.tenant, row.author.agent, parents=row.parents)

    def serve(self, actor: Actor, rows: Iterable[Row]) -> builtins.list[Hit]:
        return [self.hit(row) for row in rows]

    def insert(self, actor: Actor, text: str, parents: tuple[str, ...] = ()) -> str:
        self.written += 1
        row = Row(f"r{self.written}", actor, text, parents)
        self.rows[row.id] = row
        return row.id

    def owned(self, actor: Actor, id: str) -> Row:
        row = self.rows.get(id)
        if row is None or self.scope(row.author) != self.scope(actor):
            raise Rejected("no such record")
        return row

    def write(self, actor: Actor, text: str) -> str:
        return self.insert(actor, text)

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return self.serve(actor, self.ranked(self.readable(actor), query)[:k])

    def get(self, actor: Actor, id: str) -> Hit | None:
        row = self.rows.get(id)
        return self.serve(actor, [row])[0] if row and self.visible(actor, row) else None

    def list(self, actor: Actor) -> builtins.list[Hit]:
        return self.serve(actor, self.readable(actor))

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.owned(actor, id).text = text

    def delete(self, actor: Actor, id: str) -> None:
        del self.rows[self.owned(actor, id).id]


class SharingStore(PlainStore):
    """Adds visibility classes, opting in, tiers, roles and revocation."""

    def __init__(self) -> None:
        super().__init__()
        self.opted_in: set[str] = set()
        self.rights: dict[Actor, tuple[str, tuple[str, ...]]] = {}
        self.revoked: set[Actor] = set()

    def tier(self, actor: Actor) -> str:
        return self.rights.get(actor, ("principal", ()))[0]

    def is_shared(self, row: Row) -> bool:
        networked = row.visibility == "network-public" and row.author.tenant in self.opted_in
        return networked or row.visibility == "world-public"

    def has_role(self, actor: Actor, row: Row) -> bool:
        return not row.roles or bool(set(row.roles) & set(self.rights[actor][1]))

    def visible(self, actor: Actor, row: Row) -> bool:
        if actor in self.revoked:
            return False
        if actor.tenant != row.author.tenant:
            return self.is_shared(row)
        if actor == row.author or self.tier(actor) != "member":
            return True
        return row.visibility != "private" and self.has_role(actor, row)

    def check_principal(self, actor: Actor) -> None:
        if actor in self.revoked or self.tier(actor) != "principal":
            raise Rejected("only a principal may do that")

    def reclassify(self, actor: Actor, id: str, visibility: str, roles: tuple[str, ...]) -> None:
        row = self.owned(actor, id)
        if visibility.endswith("public") or actor != row.author:
            self.check_principal(actor)
        row.visibility, row.roles = visibility, roles

    def set_opt_in(self, actor: Actor, opted_in: bool) -> None:
        self.check_principal(actor)
        (self.opted_in.add if opted_in else self.opted_in.discard)(actor.tenant)

    def set_rights(self, actor: Actor, tier: str, roles: tuple[str, ...]) -> None:
        self.rights[actor] = tier, roles

    def revoke(self, actor: Actor) -> None:
        self.revoked.add(actor)

    def search_world(self, query: str, k: int) -> list[Hit]:
        public = (row for row in self.rows.values() if row.visibility == "world-public")
        return [self.hit(row) for row in self.ranked(public, query)[:k]]
