"""A tenant's log in the database: its entries, and the state that rules.py keeps of it."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from engramgate.substrate.log import merkle
from engramgate.substrate.log.rules import PEER, Standing, StepStanding
from engramgate.substrate.log.statements import NO_HASH, Leaf, WriteBody
from engramgate.substrate.log.visibility import Actor, Label
from engramgate.substrate.storage import engrams
from engramgate.substrate.storage.database import Database, pack, unpack
from engramgate.substrate.storage.engrams import Engram

# "log + 0" keeps PostgreSQL off the index by log, which looks as good while a table is small.
_LOGS = "SELECT id, qnft, name, opted_in FROM logs WHERE peer IS NULL "
_ACTORS = """
    SELECT id, qnft, name, cause, key, tier, roles, may_publish,
           coalesce((SELECT max(n) FROM entries WHERE actor = actors.id), 0)
    FROM actors WHERE log = ?"""
_ACTOR = _ACTORS + " AND qnft = ?"
_SUBTREES = "SELECT subtrees FROM entries WHERE log = ? AND seq = ?"


class Tenant(NamedTuple):
    row: int
    qnft: str
    name: str
    opted_in: bool


def tenant_named(db: Database, name: str) -> Tenant | None:
    row = db.run(_LOGS + "AND name = ?", (name,)).fetchone()
    return Tenant(*row) if row else None


def tenant_of(db: Database, qnft: str) -> Tenant | None:
    row = db.run(_LOGS + "AND qnft = ?", (qnft,)).fetchone()
    return Tenant(*row) if row else None


def tenants(db: Database) -> list[Tenant]:
    return [Tenant(*row) for row in db.run(_LOGS + "ORDER BY id")]


def add_tenant(db: Database, qnft: str, name: str) -> Tenant:
    row = db.one("INSERT INTO logs (qnft, name) VALUES (?, ?) RETURNING id", (qnft, name))
    return Tenant(row, qnft, name, False)


def consented_at(db: Database, log: int, peer: str) -> int | None:
    """The entry by which the tenant now consents to share with that operator, if it does."""
    sql = """SELECT max(seq) FROM policies p
             CROSS JOIN decisions d ON d.log = p.log AND subject = name
             WHERE p.log = ? AND name = ?"""
    seq: int | None = db.one(sql, (log, PEER + peer))
    return seq


def next_counter(db: Database, tenant: str, actor: str) -> int:
    last = db.one(
        """SELECT max(n) FROM entries WHERE actor = (
               SELECT a.id FROM actors a
               WHERE log = (SELECT id FROM logs WHERE qnft = ?) AND a.qnft = ?)""",
        (tenant, actor),
    )
    return int(last or 0) + 1


def expect_actor(db: Database, log: int, actor: str) -> None:
    db.expect(_ACTOR, (log, actor))


class StoredLog:
    """Lives for one transaction, so what it remembers is never stale."""

    def __init__(self, db: Database, tenant: Tenant, now_ms: Callable[[], int] = int) -> None:
        self._db = db
        self.row, self.tenant, self.name, self.opted_in = tenant
        self._now_ms = now_ms
        last = db.run(
            "SELECT seq, subtrees FROM entries WHERE log = ? ORDER BY seq DESC LIMIT 1", (self.row,)
        ).fetchone()
        self.size: int = last[0] + 1 if last else 0
        self.head: str = last[1][:32].hex() if last else NO_HASH
        self.engram_rows: dict[str, int] = {}
        self._standings: dict[str, Standing] = {}
        self._foreign: dict[str, str] = {}
        self._subtrees: dict[int, bytes] = dict([last]) if last else {}
        self._roles: dict[str, tuple[str, ...]] = {}
        self._federated: list[str] | None = None
        self._actors: dict[str, Actor] = {}
        self._actor_rows: dict[str, int] = {}

    # Entries

    def append(self, leaf: bytes, actor: Actor) -> None:
        subtrees = b"".join(merkle.completed_by(self.size, merkle.leaf_hash(leaf), self.node))
        entry = (self.row, self.size, self.actor_row(actor), actor.n, subtrees, leaf)
        self._db.add("INSERT INTO entries (log, seq, actor, n, subtrees, leaf) {}", entry)
        self._subtrees[self.size] = subtrees
        self.size += 1
        self.head = subtrees[:32].hex()

    def expect_append(self) -> None:
        """Asks ahead for the subtrees that the next entry completes."""
        width = 1
        while self.size & width:
            if self.size - width not in self._subtrees:
                self._db.expect(_SUBTREES, (self.row, self.size - width))
            width *= 2

    def node(self, level: int, index: int) -> bytes:
        seq = ((index + 1) << level) - 1
        if seq not in self._subtrees:
            self._subtrees[seq] = self._db.one(_SUBTREES, (self.row, seq))
        return self._subtrees[seq][32 * level : 32 * level + 32]

    def leaves(self, start: int, end: int) -> list[bytes]:
        sql = "SELECT leaf FROM entries WHERE log = ? AND seq >= ? AND seq < ? ORDER BY seq"
        return [leaf for (leaf,) in self._db.run(sql, (self.row, start, end))]

    def leaf_by(self, actor: Actor, n: int) -> bytes | None:
        sql = "SELECT leaf FROM entries WHERE actor = ? AND n = ?"
        leaf: bytes | None = self._db.one(sql, (self.actor_row(actor), n))
        return leaf

    def confirm(self) -> None:
        """Makes this commit wait for the standby, and so for an earlier one that did not."""
        if not self._db.serial:
            self._db.run("UPDATE logs SET decided = decided WHERE id = ?", (self.row,))

    def put_content(self, seq: int, salt: bytes, content: bytes) -> None:
        engrams.put_content(self._db, self.row, seq, salt, content)

    def mark_notice(self, seq: int) -> None:
        self._db.add("INSERT INTO notices {}", (self.row, seq))

    def mark_decision(self, subject: str, seq: int) -> None:
        """`subject` is an agent that got a key, an engram that changed class, or a policy's name.

        It is empty for opting in or out.
        """
        self._db.add("INSERT INTO decisions {}", (self.row, subject, seq))
        if subject:
            sql = "UPDATE engrams SET decided = ? WHERE qnft = ? AND log + 0 = ?"
            self._db.run(sql, (seq, subject, self.row))
        else:
            self._db.run("UPDATE logs SET decided = ? WHERE id = ?", (seq, self.row))

    def decisions(self, subject: str, size: int) -> list[int]:
        """Those among the first `size` entries, latest first."""
        sql = (
            "SELECT seq FROM decisions WHERE log = ? AND subject = ? AND seq < ? ORDER BY seq DESC"
        )
        return [seq for (seq,) in self._db.run(sql, (self.row, subject, size))]

    def notices(self) -> list[bytes]:
        sql = """SELECT leaf FROM notices n CROSS JOIN entries e ON e.log = n.log AND e.seq = n.seq
                 WHERE n.log = ? ORDER BY n.seq"""
        return [leaf for (leaf,) in self._db.run(sql, (self.row,))]

    # Actors

    def actor(self, qnft: str) -> Actor | None:
        if qnft in self._actors:
            return self._actors[qnft]
        row = self._db.run(_ACTOR, (self.row, qnft)).fetchone()
        return self._remember(row) if row else None

    def has_a_principal(self) -> bool:
        sql = "SELECT 1 FROM actors WHERE log = ? AND tier = 'principal' AND key IS NOT NULL"
        return bool(self._db.one(sql, (self.row,)))

    def actor_named(self, name: str) -> Actor | None:
        row = self._db.run(_ACTORS + " AND name = ?", (self.row, name)).fetchone()
        return self._remember(row) if row else None

    def actor_row(self, actor: Actor) -> int:
        return self._actor_rows[actor.qnft]

    def _remember(self, row: tuple[Any, ...]) -> Actor:
        number, qnft, name, cause, key, tier, roles, may_publish, n = row
        self._actor_rows[qnft] = number
        actor = Actor(
            qnft, self.tenant, name, cause.decode(), key, tier, unpack(roles), bool(may_publish), n
        )
        return self._actors.setdefault(qnft, actor)

    def put_actor(self, actor: Actor) -> None:
        rights = (actor.key, actor.tier, pack(actor.roles), actor.may_publish)
        self._actor_rows[actor.qnft] = self._db.one(
            """INSERT INTO actors (log, qnft, name, cause, key, tier, roles, may_publish)
               VALUES (?, ?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT (log, qnft) DO UPDATE SET key = excluded.key, tier = excluded.tier,
                   roles = excluded.roles, may_publish = excluded.may_publish
               RETURNING id""",
            (self.row, actor.qnft, actor.name, actor.cause.encode(), *rights),
        )
        self._actors[actor.qnft] = actor

    def count(self, actor: Actor) -> None:
        self._actors[actor.qnft] = actor  # `append` stores the counter

    def claim_key(self, key: str) -> bool:
        sql = "INSERT INTO keys VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return self._db.run(sql, (self.row, key, self.size)).rowcount == 1

    def claim_notice(self, by_log: str, by_engram: str) -> bool:
        sql = "INSERT INTO told VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
        return self._db.run(sql, (self.row, by_log, by_engram)).rowcount == 1

    def federated(self) -> list[str]:
        """The first keys of the operators that the tenant consents to share with."""
        if self._federated is None:
            sql = "SELECT name FROM policies WHERE log = ? AND name LIKE ? ORDER BY name"
            names = self._db.run(sql, (self.row, f"{PEER}%"))
            self._federated = [name.removeprefix(PEER) for (name,) in names]
        return self._federated

    def put_policy(self, opted_in: bool) -> None:
        self._db.run("UPDATE logs SET opted_in = ? WHERE id = ?", (opted_in, self.row))
        self.opted_in = opted_in

    def policy(self, name: str) -> str | None:
        sql = "SELECT value FROM policies WHERE log = ? AND name = ?"
        value: str | None = self._db.one(sql, (self.row, name))
        return value

    def put_named_policy(self, name: str, value: str | None) -> None:
        self._federated = None
        self._db.run("DELETE FROM policies WHERE log = ? AND name = ?", (self.row, name))
        if value is not None:
            self._db.run("INSERT INTO policies VALUES (?, ?, ?)", (self.row, name, value))

    def has_holds(self) -> bool:
        sql = "SELECT 1 FROM engrams WHERE log = ? AND held LIMIT 1"
        return bool(self._db.one(sql, (self.row,)))

    def erase_all(self) -> None:
        self._standings.clear()
        self._db.run("UPDATE engrams SET erased = TRUE WHERE log = ?", (self.row,))

    def roles(self, seal: str) -> tuple[str, ...] | None:
        if seal not in self._roles:
            sql = "SELECT names FROM roles WHERE log = ? AND seal = ?"
            if names := self._db.one(sql, (self.row, seal)):
                self._roles[seal] = unpack(names)
        return self._roles.get(seal)

    def put_roles(self, seal: str, names: tuple[str, ...]) -> None:
        self._db.add("INSERT INTO roles {}", (self.row, seal, pack(names)))

    # Steps, engrams and what was served

    def step(self, step: str) -> StepStanding | None:
        sql = """SELECT a.qnft, c.erased FROM steps s JOIN actors a ON a.id = s.actor
                 JOIN contents c ON c.log = a.log AND c.seq = s.seq
                 WHERE s.qnft = ? AND a.log = ?"""
        row = self._db.run(sql, (step, self.row)).fetchone()
        return StepStanding(*row) if row else None

    def put_step(self, step: str, standing: StepStanding) -> None:
        if standing.erased:
            engrams.erase_step(self._db, self.row, step)
        else:
            self._db.add(
                "INSERT INTO steps {}", (step, self._actor_rows[standing.owner], self.size)
            )

    def wrote_what_is_held(self, step: str) -> bool:
        sql = "SELECT 1 FROM engrams WHERE log = ? AND step = ? AND held"
        return bool(self._db.one(sql, (self.row, step)))

    def remember(self, found: Iterable[Engram]) -> None:
        """Live engrams that the next entry names, so that the rules need not look them up."""
        for each in found:
            self.engram_rows[each.id] = each.row
            if each.label.tenant == self.tenant:
                self._standings[each.id] = Standing(each.label, False, each.permanent, each.held)
            else:
                self._foreign[each.id] = each.label.tenant

    def served_from(self, engram: str) -> str | None:
        return self._foreign.get(engram)

    def engram(self, engram: str) -> Standing | None:
        if engram in self._standings or engram in self._foreign:
            return self._standings.get(engram)
        row = self._db.run(
            """SELECT a.qnft, e.visibility, e.roles, e.no_read, e.author_only,
                      e.erased, e.permanent, e.held
               FROM engrams e JOIN actors a ON a.id = e.author
               WHERE e.qnft = ? AND e.log + 0 = ?""",
            (engram, self.row),
        ).fetchone()
        if row is None:
            return None
        return Standing(
            Label(self.tenant, row[0], row[1], unpack(row[2]), row[3], row[4]), *row[5:]
        )

    def add_engram(self, engram: str, standing: Standing, body: WriteBody) -> None:
        label, parents = standing.label, body.parent_chain
        self.engram_rows[engram] = row = self._db.new_row("engrams")
        place = (row, engram, self.row, self.size, self._now_ms(), self._actor_rows[label.author])
        lists = (pack(label.roles), pack(parents)) if label.roles or parents else ("[]", "[]")
        guards = (label.no_read, label.author_only, standing.permanent, 0, 0, 0)
        self._db.add(
            "INSERT INTO engrams {}",
            (*place, label.visibility, *lists, *guards, self.size, body.step),
        )
        if parents:
            self._db.run(
                """INSERT INTO parents
                   SELECT ?, e.id FROM texts(?) CROSS JOIN engrams e ON e.qnft = value""",
                (row, lists[1]),
            )

    def put_standing(self, engram: str, standing: Standing) -> None:
        self._standings[engram] = standing
        self._db.run(
            "UPDATE engrams SET visibility = ?, roles = ?, erased = ?, held = ? WHERE qnft = ?",
            (
                standing.label.visibility,
                pack(standing.label.roles),
                standing.erased,
                standing.held,
                engram,
            ),
        )

    def was_served(self, actor: Actor, engram: str) -> bool:
        sql = """SELECT 1 FROM served
                 WHERE actor = ? AND engram = (SELECT id FROM engrams WHERE qnft = ?)"""
        return bool(self._db.one(sql, (self.actor_row(actor), engram)))

    def put_served(self, actor: Actor, read: Leaf) -> None:
        reader, sizes = self.actor_row(actor), read.size_by_owner()
        sql = "INSERT INTO served {} ON CONFLICT DO NOTHING"
        for owner, ids in (read.served or {}).items():
            rest = (self.row, self.size, owner != self.tenant, sizes.get(owner, 0))
            for id in ids:
                self._db.add(sql, (reader, self.engram_rows[id], *rest))
