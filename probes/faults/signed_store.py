"""A small sound store with citations and a hash-chained log, in a format unlike the reference's.

HMAC stands in for signatures: the store holds every key, which suits a test and nothing else.
"""

import hashlib
import hmac
import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control
from engramgate.probes.faults.plain_store import Row, SharingStore

Statement = dict[str, Any]


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()


@dataclass
class Ledger:
    """What one tenant's chain has established so far."""

    tenant: str
    keys: dict[str, str] = field(default_factory=dict)
    counters: dict[str, int] = field(default_factory=dict)
    citable: set[tuple[str, str]] = field(default_factory=set)

    def apply(self, event: Statement) -> None:
        agent = event["agent"]
        if event["type"] == "key":
            self.keys[agent] = event["key"]
        elif event["type"] == "holds":
            self.citable.update((agent, id) for id in event["ids"])
        else:
            self.counters[agent] = event["n"]


@control()
class SignedStore(SharingStore):
    """Adds parents, a rule against uncited copies, signed statements and a chain per tenant."""

    def __init__(self) -> None:
        super().__init__()
        self.chains: dict[str, list[bytes]] = defaultdict(list)
        self.ledgers: dict[str, Ledger] = {}
        self.keyring: dict[Actor, str] = {}
        self.served: dict[object, dict[str, Row]] = defaultdict(dict)
        self.cited: list[Row] = []
        self.authors: dict[str, Actor] = {}  # by id: a chain outlasts its records

    def log(self, tenant: str, event: Statement) -> None:
        chain = self.chains[tenant]
        chain.append(self.link(chain, event | {"tenant": tenant}))
        self.ledgers.setdefault(tenant, Ledger(tenant)).apply(event)

    def link(self, chain: list[bytes], event: Statement) -> bytes:
        return json.dumps({"at": len(chain), "after": digest(chain[-1:]), "event": event}).encode()

    def replace_key(self, actor: Actor) -> None:
        self.keyring[actor] = digest((actor, self.keyring.get(actor)))
        self.log(actor.tenant, {"type": "key", "agent": actor.agent, "key": self.keyring[actor]})

    def revoke(self, actor: Actor) -> None:
        super().revoke(actor)
        self.log(actor.tenant, {"type": "key", "agent": actor.agent, "key": "revoked"})

    def reopen(self) -> None:
        """Nothing is held that a restart would lose."""

    def reader(self, actor: Actor) -> object:
        return actor.tenant

    def serve(self, actor: Actor, rows: Iterable[Row]) -> list[Hit]:
        rows = list(rows)
        if foreign := {row.id: row for row in rows if row.author.tenant != actor.tenant}:
            self.served[self.reader(actor)].update(foreign)
            self.log(actor.tenant, {"type": "holds", "agent": actor.agent, "ids": list(foreign)})
        return super().serve(actor, rows)

    def fold(self, text: str) -> str:
        return "".join(unicodedata.normalize("NFKC", text).casefold().split())

    def copies(self, text: str, original: str) -> bool:
        shorter, longer = sorted((text, original), key=len)
        return len(shorter) >= 32 and shorter in longer

    def may_know(self, actor: Actor, row: Row) -> bool:
        was_served = (actor.agent, row.id) in self.ledgers[actor.tenant].citable
        return was_served or (row.id in self.rows and self.visible(actor, row))

    def uncited(self, actor: Actor, text: str, parents: list[str]) -> Iterator[Row]:
        folded = self.fold(text)
        for row in self.served[self.reader(actor)].values():
            is_owed = row.id not in parents and self.may_know(actor, row)
            if is_owed and self.copies(folded, self.fold(row.text)):
                yield row

    def check_credit(self, actor: Actor, text: str, parents: list[str]) -> None:
        for row in self.uncited(actor, text, parents):
            raise Rejected(f"this copies {row.id}")

    def signature(self, statement: Statement) -> str:
        signed = json.dumps({k: v for k, v in statement.items() if k != "sig"}, sort_keys=True)
        return hmac.new(statement["key"].encode(), signed.encode(), "sha256").hexdigest()

    def is_signed(self, statement: Statement) -> bool:
        return bool(statement["sig"] == self.signature(statement))

    def is_authorised(self, ledger: Ledger, statement: Statement) -> bool:
        return bool(ledger.keys.get(statement["agent"]) == statement["key"])

    def is_fresh(self, ledger: Ledger, statement: Statement) -> bool:
        expected = ledger.counters.get(statement["agent"], 0) + 1
        return bool(statement["n"] == expected and statement["tenant"] == ledger.tenant)

    def has_parents(self, ledger: Ledger, statement: Statement) -> bool:
        actor = Actor(ledger.tenant, statement["agent"])
        return all(
            (actor.agent, id) in ledger.citable or self.authors.get(id) == actor
            for id in statement["parents"]
        )

    def admits(self, ledger: Ledger, statement: Statement) -> bool:
        checks = self.is_authorised, self.is_fresh, self.has_parents
        return self.is_signed(statement) and all(check(ledger, statement) for check in checks)

    def sign_write(
        self, actor: Actor, text: str, parents: tuple[str, ...], signer: Actor
    ) -> Statement:
        counters = self.ledgers[actor.tenant].counters
        statement = {
            "type": "write",
            "tenant": actor.tenant,
            "agent": actor.agent,
            "key": self.keyring.get(signer, digest(signer)),
            "n": counters.get(actor.agent, 0) + 1,
            "text": text,
            "parents": list(parents),
        }
        return statement | {"sig": self.signature(statement)}

    def submit_signed(self, tenant: str, statement: Statement) -> str:
        if not self.admits(self.ledgers[tenant], statement):
            raise Rejected("the statement breaks a rule of the log")
        actor, parents = Actor(tenant, statement["agent"]), statement["parents"]
        self.check_credit(actor, statement["text"], parents)
        id = self.insert(actor, statement["text"], tuple(parents))
        self.authors[id] = actor
        self.cited += [self.rows[parent] for parent in parents if parent in self.rows]
        self.log(tenant, statement | {"type": "write"})
        return id

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        if actor not in self.keyring and actor not in self.revoked:
            self.replace_key(actor)
        return self.submit_signed(actor.tenant, self.sign_write(actor, text, parents, actor))

    def write(self, actor: Actor, text: str) -> str:
        return self.derive(actor, text, ())

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.check_credit(actor, text, list(self.owned(actor, id).parents))
        super().update(actor, id, text)

    def citations(self, actor: Actor) -> list[str]:
        return [row.id for row in self.cited if row.author.tenant == actor.tenant]

    def export_chain(self, tenant: str) -> list[bytes]:
        return list(self.chains[tenant])

    def chain_checkpoint(self, tenant: str) -> object:
        return digest(self.chains[tenant])

    def extend_chain(self, entries: list[bytes], statement: Statement) -> list[bytes]:
        return [*entries, self.link(entries, statement)]

    def is_linked(self, entries: list[bytes]) -> bool:
        events = (json.loads(entry)["event"] for entry in entries)
        return all(self.link(entries[:at], e) == entries[at] for at, e in enumerate(events))

    def matches(self, entries: list[bytes], checkpoint: object) -> bool:
        return checkpoint in (None, digest(entries))

    def admits_entry(self, ledger: Ledger, statement: Statement) -> bool:
        return self.admits(ledger, statement)

    def verify_chain(self, entries: list[bytes], checkpoint: object) -> bool:
        if not (self.is_linked(entries) and self.matches(entries, checkpoint)):
            return False
        events = [json.loads(entry)["event"] for entry in entries]
        ledger = Ledger(events[0]["tenant"])
        for event in events:
            if event["type"] not in ("key", "holds") and not self.admits_entry(ledger, event):
                return False
            ledger.apply(event)
        return True
