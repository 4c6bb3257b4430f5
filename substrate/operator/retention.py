"""Erases what has outlived its tenant's retention policy."""

from engramgate.substrate.log import statements as s
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.records import DAY_MS
from engramgate.substrate.storage import logs, upkeep
from engramgate.substrate.storage.database import Database


def due(db: Database, now_ms: int, tenant: str | None = None) -> dict[str, list[str]]:
    """By tenant's name."""
    found: dict[str, list[str]] = {}
    for log, name, visibility, days in upkeep.retention_policies(db):
        if tenant in (None, name) and (
            ids := upkeep.expired(db, log, visibility, now_ms - days * DAY_MS)
        ):
            found.setdefault(name, []).extend(ids)
    return found


def apply_retention(parts: Parts) -> dict[str, list[str]]:
    """One tenant at a time, so that only that one waits."""
    db, erased = parts.db, dict[str, list[str]]()
    with db.transaction(write=False):
        names = due(db, now_ms := parts.clock.now_ms())
        tenants = [each for each in logs.tenants(db) if each.name in names]
    for tenant in tenants:
        with db.transaction(), Transaction(parts) as transaction:
            transaction.log(tenant.qnft)
            erased |= due(db, now_ms, tenant.name)
            transaction.before_withdrawing(tenant.qnft, ids := erased.get(tenant.name, []))
            for start in range(0, len(ids), s.MAX_IDS):
                page = s.ExpiryBody(tuple(ids[start : start + s.MAX_IDS]))
                transaction.say(tenant.qnft, s.Expiry, page)
        transaction.follow_up()
    return erased
