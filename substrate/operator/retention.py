"""Erases what has outlived its tenant's retention policy."""

from engramgate.substrate.log import statements as s
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.records import DAY_MS
from engramgate.substrate.storage import logs, upkeep
from engramgate.substrate.storage.database import Database


def due(db: Database, now_ms: int) -> dict[str, list[str]]:
    """By tenant's name."""
    found: dict[str, list[str]] = {}
    for log, name, visibility, days in upkeep.retention_policies(db):
        if ids := upkeep.expired(db, log, visibility, now_ms - days * DAY_MS):
            found.setdefault(name, []).extend(ids)
    return found


def apply_retention(parts: Parts) -> dict[str, list[str]]:
    db = parts.db
    with db.transaction(), Transaction(parts) as transaction:
        for name, ids in (erased := due(db, transaction.now_ms)).items():
            tenant = logs.tenant_named(db, name)
            assert tenant is not None
            for start in range(0, len(ids), s.MAX_IDS):
                page = s.ExpiryBody(tuple(ids[start : start + s.MAX_IDS]))
                transaction.say(tenant.qnft, s.Expiry, page)
    transaction.follow_up()
    return erased
