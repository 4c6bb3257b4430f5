"""Erases what has outlived its tenant's retention policy."""

from engramgate.substrate.log import statements as s
from engramgate.substrate.operator.parts import Parts
from engramgate.substrate.operator.transaction import Transaction
from engramgate.substrate.records import DAY_MS
from engramgate.substrate.storage import upkeep


def apply_retention(parts: Parts, dry_run: bool) -> dict[str, list[str]]:
    db, due, now_ms = parts.db, dict[str, list[str]](), parts.now_ms()
    with db.transaction(write=not dry_run), Transaction(parts) as transaction:
        for log, tenant, name, visibility, days in upkeep.retention_policies(db):
            ids = upkeep.expired(db, log, visibility, now_ms - days * DAY_MS)
            for start in range(0, len(ids), s.MAX_IDS):
                due.setdefault(name, []).extend(page := ids[start : start + s.MAX_IDS])
                if not dry_run:
                    transaction.say(tenant, s.Expiry, s.ExpiryBody(tuple(page)))
    if transaction.erased:
        db.scrub()
    return due
