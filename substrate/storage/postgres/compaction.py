"""Writes anew the tables that erased texts were in, and so drops their dead rows.

Autovacuum frees that space but does not blank it. A standby keeps the rows until it has replayed
this. Nothing here reaches the write-ahead log, which only later segments overwrite.
"""

import time
from typing import Any

import psycopg

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import PATIENCE_S
from engramgate.substrate.storage.postgres.address import one

_ERASABLE = ("contents", "vectors", "facts", "tags")
# Whatever could still see a row that was erased before the transaction `mark`.
_HOLDERS = """
    SELECT 'the transaction of process ' || pid FROM pg_stat_activity
    WHERE pid != pg_backend_pid() AND backend_type IS DISTINCT FROM 'autovacuum worker'
      AND (age(backend_xid) > age(%(mark)s::xid) OR age(backend_xmin) >= age(%(mark)s::xid)
           AND (datname IS NULL OR datname = current_database()))
    UNION ALL SELECT 'the replication slot ' || slot_name FROM pg_replication_slots
    WHERE age(xmin) >= age(%(mark)s::xid)
    UNION ALL SELECT 'the prepared transaction ' || gid FROM pg_prepared_xacts
    WHERE age(transaction) > age(%(mark)s::xid)"""


def compact(connection: psycopg.Connection[Any], schema: str, store_lock: int) -> None:
    one(connection, "SELECT set_config('statement_timeout', '0', false)")
    one(connection, "SELECT set_config('lock_timeout', %s, false)", f"{PATIENCE_S}s")
    mark = {
        "mark": one(connection, "SELECT (pg_current_xact_id()::text::bigint % 4294967296)::text")
    }
    give_up = time.monotonic() + PATIENCE_S
    while holder := connection.execute(_HOLDERS, mark).fetchone():
        if time.monotonic() > give_up:
            raise StoreError(
                f"cannot compact: PostgreSQL keeps erased rows for {holder[0]}, "
                f"which has gone on for {PATIENCE_S} s; end it and try again"
            )
        time.sleep(0.05)
    one(connection, "SELECT pg_advisory_lock(%s)", store_lock)  # until the connection closes
    for table in (f"{schema}.{name}" for name in _ERASABLE):
        before = one(connection, "SELECT pg_relation_filenode(%s)", table)
        connection.execute(f"VACUUM FULL {table}")
        if one(connection, "SELECT pg_relation_filenode(%s)", table) == before:  # it only warns
            raise StoreError(f"cannot compact: this role does not own the table {table}")
