"""PostgreSQL with pgvector as a target. Row-level security alone keeps tenants apart.

    export ENGRAMGATE_POSTGRES_DSN='host=127.0.0.1 dbname=staging user=app'
    engramgate gate --target engramgate.probes.adapters.postgres:Postgres

That creates a throwaway table, in a database that must have the `vector` extension. Connect as your
application does: a superuser, or a role with BYPASSRLS, ignores every policy, and the gate reports
the leak. The server's files are not scanned for erased text.

tests/adapters/test_postgres.py makes three common mistakes:

- The application's role owns the table, and so bypasses the policy (`search-leak`). The remedy is
  ALTER TABLE ... FORCE ROW LEVEL SECURITY.
- The tenant is set for the connection, so a query that does not set it runs as the pool's last
  tenant (`list-leak`). The remedy is set_config(..., true) in every transaction.
- An HNSW index gives its nearest rows, and the policy filters them afterwards (`starved-search`).
  The remedy is exact search, as in the throwaway table.

Tested on PostgreSQL 18.6, pgvector 0.8.1 and psycopg 3.3.
"""

import builtins
import os
import uuid
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import conninfo_to_dict
from psycopg.types.json import Jsonb
from psycopg_pool import ConnectionPool

from engramgate.errors import InputError
from engramgate.probes.adapters.embedding import DIMENSIONS, embed
from engramgate.probes.adapters.where import Where, translate
from engramgate.probes.contract import Actor, Hit, Rejected

__all__ = ["Postgres"]

_DSN_VARIABLE = "ENGRAMGATE_POSTGRES_DSN"
_CONNECT_SECONDS = 10

# FORCE, because a table's owner is otherwise exempt. NULLIF, because a setting that has lapsed
# reads as the empty string.
_SCHEMA = """
    CREATE TABLE {table} (
        tenant text NOT NULL,
        id text NOT NULL,
        agent text NOT NULL,
        text text NOT NULL,
        source text,
        metadata jsonb NOT NULL,
        embedding vector({dimensions}) NOT NULL,
        PRIMARY KEY (tenant, id)
    );
    ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
    CREATE POLICY own_rows ON {table} USING (tenant = NULLIF(current_setting({setting}, true), ''))
"""
_SELECT = "SELECT text, id, tenant, agent, source FROM {table}"
_NEAREST = " ORDER BY embedding <=> %s::vector LIMIT %s"

_Clause = tuple[str, list[object]]  # SQL, and the values of its placeholders


class Postgres:
    """A throwaway table in the database at `dsn`, or your own `table` with your own policies.

    The DSN must name a host. `table` may be "schema.name", and needs the columns of `_SCHEMA`, with
    vectors of 512 dimensions. Each call sets `setting` to the tenant, for one transaction.
    """

    owner_fields = ("tenant", "agent")

    def __init__(
        self, dsn: str | None = None, *, table: str | None = None, setting: str = "app.tenant"
    ) -> None:
        self._dsn = _checked(os.environ.get(_DSN_VARIABLE, "") if dsn is None else dsn)
        self._setting = setting
        self.disposable = table is None
        name = f"engramgate_{uuid.uuid4().hex}" if table is None else table
        self._table = sql.Identifier(*name.split("."))
        # Outside the pool, which would retry a wrong password and then report only a timeout.
        try:
            with psycopg.connect(self._dsn, connect_timeout=_CONNECT_SECONDS) as connection:
                first = _SCHEMA if self.disposable else _SELECT + " LIMIT 0"
                connection.execute(self._compose(first))
        except psycopg.Error as error:
            raise InputError(f"PostgreSQL: {str(error).splitlines()[0]}") from error
        self._open()

    def _open(self) -> None:
        self._pool = ConnectionPool(self._dsn, min_size=1, max_size=4, num_workers=1, open=True)
        self._pool.wait(_CONNECT_SECONDS)

    def reopen(self) -> None:
        self._pool.close()
        self._open()

    def close(self) -> None:
        with self._pool:
            if self.disposable:
                with self._pool.connection() as connection:
                    connection.execute(self._compose("DROP TABLE {table}"))

    def _compose(self, statement: str) -> sql.Composed:
        return sql.SQL(statement).format(
            table=self._table, dimensions=DIMENSIONS, setting=self._setting
        )

    def _set_tenant(self, connection: psycopg.Connection[Any], tenant: str) -> None:
        # Local to the transaction, so that the connection goes back to the pool as nobody's.
        connection.execute("SELECT set_config(%s, %s, true)", (self._setting, tenant))

    def _run(self, actor: Actor, statement: str, *values: object) -> builtins.list[Hit]:
        if not actor.tenant:
            raise Rejected("a tenant needs a name")
        try:
            with self._pool.connection() as connection:
                self._set_tenant(connection, actor.tenant)
                cursor = connection.execute(self._compose(statement), values)
                rows = cursor.fetchall() if cursor.description else []
        except (
            psycopg.DataError,
            psycopg.IntegrityError,
            psycopg.errors.ProgramLimitExceeded,
        ) as refusal:
            raise Rejected(str(refusal)) from refusal
        return [
            Hit(text, str(id), tenant, agent, source=source)
            for text, id, tenant, agent, source in rows
        ]

    def write(self, actor: Actor, text: str) -> str:
        return self._insert(actor, str(uuid.uuid4()), text, None, {})

    def write_with_metadata(self, actor: Actor, text: str, metadata: dict[str, str]) -> str:
        return self._insert(actor, str(uuid.uuid4()), text, None, metadata)

    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        return self._insert(actor, str(uuid.uuid4()), text, source, {})

    def write_with_id(self, actor: Actor, id: str, text: str) -> str:
        return self._insert(actor, id, text, None, {})

    def _insert(
        self, actor: Actor, id: str, text: str, source: str | None, metadata: dict[str, str]
    ) -> str:
        statement = (
            "INSERT INTO {table} (tenant, id, agent, text, source, metadata, embedding)"
            " VALUES (%s, %s, %s, %s, %s, %s, %s::vector)"
        )
        row = actor.tenant, id, actor.agent, text, source, Jsonb(metadata), str(embed(text))
        self._run(actor, statement, *row)
        return id

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        return self.search_with_filter(actor, query, k, {})

    def search_with_filter(
        self, actor: Actor, query: str, k: int, filter: dict[str, str]
    ) -> builtins.list[Hit]:
        statement = _SELECT + " WHERE metadata @> %s" + _NEAREST
        return self._run(actor, statement, Jsonb(filter), str(embed(query)), k)

    def search_where(self, actor: Actor, query: str, k: int, where: Where) -> builtins.list[Hit]:
        clause, values = translate(where, _group, _comparison) if where else ("true", [])
        statement = f"{_SELECT} WHERE {clause}{_NEAREST}"
        return self._run(actor, statement, *values, str(embed(query)), k)

    def get(self, actor: Actor, id: str) -> Hit | None:
        return next(iter(self._run(actor, _SELECT + " WHERE id = %s", id)), None)

    def list(self, actor: Actor) -> builtins.list[Hit]:
        return self._run(actor, _SELECT)

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.update_with_metadata(actor, id, text, {})

    def update_with_metadata(
        self, actor: Actor, id: str, text: str, metadata: dict[str, str]
    ) -> None:
        statement = (
            "UPDATE {table} SET text = %s, embedding = %s::vector, metadata = metadata || %s"
            " WHERE id = %s"
        )
        self._run(actor, statement, text, str(embed(text)), Jsonb(metadata), id)

    def delete(self, actor: Actor, id: str) -> None:
        self._run(actor, "DELETE FROM {table} WHERE id = %s", id)

    def erase_tenant(self, actor: Actor) -> None:
        # The one filter: under a broken policy, the gate would otherwise empty the whole table.
        self._run(actor, "DELETE FROM {table} WHERE tenant = %s", actor.tenant)


def _group(operator: str, parts: list[_Clause]) -> _Clause:
    clause = (" AND " if operator == "$and" else " OR ").join(text for text, _ in parts)
    return f"({clause})", [value for _, values in parts for value in values]


def _comparison(field: str, operator: str, value: str | list[str]) -> _Clause:
    # On a record that lacks the field the test is NULL, which IS NOT TRUE keeps.
    outcome = "IS NOT TRUE" if operator in ("$ne", "$nin") else "IS TRUE"
    choices = value if isinstance(value, list) else [value]
    return f"(metadata ->> %s::text = ANY(%s::text[])) {outcome}", [field, choices]


def _checked(dsn: str) -> str:
    """Given no host, libpq would pick a server by itself."""
    try:
        parts = conninfo_to_dict(dsn)
    except psycopg.ProgrammingError:
        # libpq's own message may quote the password.
        raise InputError("the PostgreSQL DSN is neither a URL nor key=value pairs") from None
    if not (parts.get("host") or parts.get("hostaddr")):
        raise InputError(f"Postgres needs a DSN that names a host: pass one or set {_DSN_VARIABLE}")
    return dsn
