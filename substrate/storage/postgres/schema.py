"""The store's format in PostgreSQL. sqlite/schema.py says what each table is for.

`MIGRATIONS[v]` takes a store to version v, and the versions are SQLite's. Never edit one.
"""

from typing import Any

import psycopg

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.postgres.address import one

OLDEST = 140000
SCHEMA = "engramgate"

MIGRATIONS = {
    4: r"""
    CREATE TABLE engramgate_format (version integer NOT NULL);
    INSERT INTO engramgate_format VALUES (0);
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL);

    CREATE TABLE logs (
        id bigserial PRIMARY KEY, qnft TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        opted_in boolean NOT NULL DEFAULT FALSE, decided bigint NOT NULL DEFAULT 0, peer bigint);
    CREATE UNIQUE INDEX logs_by_name ON logs (name) WHERE peer IS NULL;
    CREATE TABLE entries (
        id bigserial PRIMARY KEY, log bigint NOT NULL, seq bigint NOT NULL, actor bigint NOT NULL,
        n bigint NOT NULL, subtrees bytea NOT NULL, leaf bytea NOT NULL,
        UNIQUE (log, seq), UNIQUE (actor, n));

    CREATE TABLE contents (
        id bigserial PRIMARY KEY, log bigint NOT NULL, seq bigint NOT NULL, salt bytea NOT NULL,
        content bytea NOT NULL, erased boolean NOT NULL, UNIQUE (log, seq));
    CREATE TABLE spaces (
        id bigserial PRIMARY KEY, embedder TEXT NOT NULL, dimensions integer NOT NULL);
    CREATE TABLE vectors (
        id bigserial PRIMARY KEY, space bigint NOT NULL, engram bigint NOT NULL,
        vector bytea NOT NULL, UNIQUE (space, engram));
    ALTER TABLE vectors ALTER vector SET STORAGE EXTERNAL;

    CREATE TABLE actors (
        id bigserial PRIMARY KEY, log bigint NOT NULL, qnft TEXT NOT NULL, name TEXT NOT NULL,
        cause bytea NOT NULL, key TEXT, tier TEXT NOT NULL, roles TEXT NOT NULL,
        may_publish boolean NOT NULL, UNIQUE (qnft, log));
    CREATE INDEX actors_by_name ON actors (name, log);
    CREATE INDEX principals ON actors (log) WHERE tier = 'principal' AND key IS NOT NULL;
    CREATE TABLE keys (log bigint, key TEXT, seq bigint NOT NULL, PRIMARY KEY (log, key));
    CREATE TABLE roles (log bigint, seal TEXT, names TEXT NOT NULL, PRIMARY KEY (log, seal));
    CREATE TABLE steps (qnft TEXT PRIMARY KEY, actor bigint NOT NULL, seq bigint NOT NULL);
    CREATE TABLE engrams (
        id bigserial PRIMARY KEY, qnft TEXT NOT NULL UNIQUE, log bigint NOT NULL,
        seq bigint NOT NULL, time_ms bigint NOT NULL, author bigint NOT NULL,
        visibility TEXT NOT NULL, roles TEXT NOT NULL, parent_chain TEXT NOT NULL,
        no_read boolean NOT NULL, author_only boolean NOT NULL, permanent boolean NOT NULL,
        held boolean NOT NULL, superseded boolean NOT NULL, erased boolean NOT NULL,
        decided bigint NOT NULL, step TEXT);
    CREATE INDEX engrams_by_log ON engrams (log, id);
    CREATE INDEX engrams_held ON engrams (log, step) WHERE held;
    CREATE TABLE policies (log bigint, name TEXT, value TEXT NOT NULL, PRIMARY KEY (log, name));
    CREATE TABLE decisions (log bigint, subject TEXT, seq bigint, PRIMARY KEY (log, subject, seq));
    CREATE TABLE parents (child bigint, parent bigint, PRIMARY KEY (child, parent));
    CREATE TABLE notices (log bigint, seq bigint, PRIMARY KEY (log, seq));
    CREATE TABLE due_notices (id bigserial PRIMARY KEY, log TEXT NOT NULL, notice bytea NOT NULL);
    CREATE INDEX due_notices_by_log ON due_notices (log, id);
    CREATE TABLE late_notices (
        engram bigint, by_log bigint, decided bigint, PRIMARY KEY (engram, by_log, decided));
    CREATE TABLE served (
        actor bigint, engram bigint, log bigint NOT NULL, seq bigint NOT NULL,
        is_foreign boolean NOT NULL, size bigint NOT NULL, PRIMARY KEY (actor, engram));
    CREATE INDEX served_foreign ON served (log, seq) WHERE is_foreign;
    CREATE TABLE retrievals (
        log bigint, engram bigint, step TEXT, actor bigint NOT NULL, time_ms bigint NOT NULL,
        PRIMARY KEY (log, engram, step));
    CREATE TABLE resemblances (
        log bigint, engram bigint, original bigint, PRIMARY KEY (log, engram, original));

    CREATE TABLE facts (
        engram bigint PRIMARY KEY, log bigint NOT NULL, key bytea NOT NULL, scope bytea,
        loads_for bigint, layer TEXT, importance bigint);
    CREATE INDEX facts_by_key ON facts (key, log, engram);
    CREATE INDEX facts_by_scope ON facts (log, scope, engram) WHERE scope IS NOT NULL;
    CREATE INDEX facts_by_rank ON facts (log, layer, importance, engram)
        WHERE loads_for IS NOT NULL;
    CREATE TABLE tags (engram bigint, tag bytea, PRIMARY KEY (engram, tag));

    -- A list of roles can be too long for an index. Locks keep an audience from being made twice.
    CREATE TABLE audiences (
        id bigserial PRIMARY KEY, log bigint NOT NULL, visibility TEXT NOT NULL,
        author TEXT NOT NULL, roles TEXT NOT NULL, size bigint NOT NULL, change bigint NOT NULL)
        WITH (fillfactor = 50);
    CREATE INDEX audiences_by_log ON audiences (log, visibility, author);
    CREATE TABLE placements (
        engram bigint, audience bigint, change bigint NOT NULL, present boolean NOT NULL,
        PRIMARY KEY (engram, audience));
    CREATE INDEX placements_by_change ON placements (audience, change);

    CREATE TABLE peers (
        id bigserial PRIMARY KEY, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL, url TEXT,
        timeout float8 NOT NULL, successors TEXT NOT NULL);
    CREATE TABLE heads (
        log TEXT PRIMARY KEY, peer bigint NOT NULL, size bigint NOT NULL, root bytea NOT NULL);
    CREATE TABLE proofs (
        id bigserial PRIMARY KEY, engram bigint NOT NULL, size bigint NOT NULL,
        digest bytea NOT NULL UNIQUE, lines bytea NOT NULL, UNIQUE (engram, size));
    CREATE TABLE awaited_parents (parent TEXT, child bigint, PRIMARY KEY (parent, child));
    CREATE TABLE withdrawals (
        peer bigint, engram TEXT, seq bigint NOT NULL, erased boolean NOT NULL,
        PRIMARY KEY (peer, engram));
    CREATE TABLE sent (
        engram bigint, peer bigint, is_open boolean NOT NULL, PRIMARY KEY (engram, peer));
    CREATE TABLE requests (time_ms bigint, digest bytea, PRIMARY KEY (time_ms, digest));
    CREATE TABLE told (
        log bigint, by_log TEXT, by_engram TEXT, PRIMARY KEY (log, by_log, by_engram));
    CREATE TABLE outbox (id bigserial PRIMARY KEY, peer bigint NOT NULL, message bytea NOT NULL);
    CREATE INDEX outbox_by_peer ON outbox (peer, id);
    CREATE TABLE witnesses (vkey TEXT PRIMARY KEY, url TEXT NOT NULL);
    CREATE TABLE cosignatures (
        log bigint, witness TEXT, hour bigint, size bigint NOT NULL, note TEXT NOT NULL,
        PRIMARY KEY (log, witness, hour));

    -- What a folder has in tokens.json.
    CREATE TABLE tokens (content bytea NOT NULL);
    INSERT INTO tokens VALUES ('');

    -- ANALYZE would keep samples of what is erasable, where no erasure reaches.
    ALTER TABLE contents ALTER salt SET STATISTICS 0, ALTER content SET STATISTICS 0;
    ALTER TABLE vectors ALTER vector SET STATISTICS 0;
    ALTER TABLE facts ALTER key SET STATISTICS 0, ALTER scope SET STATISTICS 0;
    ALTER TABLE tags ALTER tag SET STATISTICS 0;

    -- ROWS 1 makes the planner go through the list, and look up the rest.
    CREATE FUNCTION numbers(list text) RETURNS TABLE (value bigint) STABLE ROWS 1
    LANGUAGE plpgsql AS $$ BEGIN
        FOREACH value IN ARRAY translate(list, '[]', '{}')::bigint[] LOOP RETURN NEXT; END LOOP;
    END $$;
    CREATE FUNCTION texts(list text) RETURNS TABLE (value text) STABLE ROWS 1
    LANGUAGE plpgsql AS $$ BEGIN
        RETURN QUERY SELECT json_array_elements_text(replace(list, E'\\u0000', E'\\u0001')::json);
    END $$;
    CREATE FUNCTION zeroblob(size integer) RETURNS bytea IMMUTABLE
    LANGUAGE sql AS $$ SELECT decode(repeat('00', size), 'hex') $$;

    CREATE FUNCTION begin_writing(turn bigint, store bigint, alone boolean, mover boolean)
    RETURNS void LANGUAGE plpgsql AS $$ DECLARE reason text; BEGIN
        IF NOT pg_try_advisory_xact_lock_shared(turn) THEN PERFORM wait_for_turn(turn, FALSE);
        END IF;
        IF alone THEN PERFORM pg_advisory_xact_lock(store);
        ELSIF NOT pg_try_advisory_xact_lock_shared(store) THEN
            PERFORM pg_advisory_xact_lock_shared(store);
        END IF;
        SELECT value INTO reason FROM settings WHERE name = 'closed' AND NOT mover;
        IF FOUND THEN RAISE USING MESSAGE = reason, ERRCODE = '55000'; END IF;
    END $$;
    -- A batch may take long to embed. The notice tells the client that the server is still there.
    CREATE FUNCTION wait_for_turn(turn bigint, take boolean) RETURNS void
    LANGUAGE plpgsql AS $$ BEGIN
        LOOP BEGIN
            IF take THEN PERFORM pg_advisory_lock(turn);
            ELSE PERFORM pg_advisory_xact_lock_shared(turn); END IF;
            RETURN;
        EXCEPTION WHEN lock_not_available THEN RAISE NOTICE 'still waiting';
        END; END LOOP;
    END $$
    """.replace("TEXT", 'text COLLATE "C"'),  # as SQLite orders it
}
VERSION = max(MIGRATIONS)
_IS_CHOSEN = "SELECT source = 'client' FROM pg_settings WHERE name = 'search_path'"


def _found(connection: psycopg.Connection[Any], name: str) -> tuple[str | None, int]:
    """The schema that holds the store, quoted, and its version."""
    usual = [] if one(connection, _IS_CHOSEN) else [SCHEMA]
    sql = """SELECT quote_ident(nspname) FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
             WHERE relname = 'engramgate_format' AND nspname = ANY (%s::name[] || current_schema())
             ORDER BY nspname != %s"""
    if (schema := one(connection, sql, usual, SCHEMA)) is None:
        return None, 0
    version = one(connection, f"SELECT version FROM {schema}.engramgate_format")
    if version > VERSION:
        raise StoreError(
            f"{name} has store format {version}, and this release reads up to {VERSION}; "
            "upgrade engramgate"
        )
    return schema, version


def find(connection: psycopg.Connection[Any], name: str) -> str | None:
    return _found(connection, name)[0]


def upgrade(connection: psycopg.Connection[Any], name: str, lock: int) -> str:
    """In one transaction, so a process that dies here leaves nothing half made."""
    schema, version = _found(connection, name)
    if schema is not None and version == VERSION:
        return schema
    _check_server(connection, name)
    one(connection, "SELECT pg_advisory_lock(%s)", lock)  # until the connection closes
    with connection.transaction():
        schema, version = _found(connection, name)
        schema = schema or _new_schema(connection, name)
        one(connection, "SELECT set_config('search_path', %s, true)", schema)
        try:
            for later in range(version + 1, VERSION + 1):
                connection.execute(MIGRATIONS.get(later, "SELECT"))
        except (psycopg.errors.DuplicateTable, psycopg.errors.InsufficientPrivilege) as error:
            raise StoreError(
                f"cannot make a store in the schema {schema} of {name}: "
                f"{error.diag.message_primary}; give this role an empty schema named {SCHEMA}"
            ) from None
        connection.execute("UPDATE engramgate_format SET version = %s", (VERSION,))
    return schema


def _check_server(connection: psycopg.Connection[Any], name: str) -> None:
    if connection.info.server_version < OLDEST:
        raise StoreError(
            f"{name} is older than PostgreSQL {OLDEST // 10_000}, which the store needs"
        )
    if (encoding := one(connection, "SHOW server_encoding")) != "UTF8":
        raise StoreError(f"{name} has the encoding {encoding}; create a database with UTF8")


def _new_schema(connection: psycopg.Connection[Any], name: str) -> str:
    """The one that the URL names; else one of its own; else the role's usual one."""
    if not one(connection, _IS_CHOSEN):
        if one(connection, "SELECT to_regnamespace(%s)", SCHEMA):
            return SCHEMA
        if one(connection, "SELECT has_database_privilege(current_database(), 'CREATE')"):
            connection.execute(f"CREATE SCHEMA {SCHEMA}")
            return SCHEMA
    current: str | None = one(connection, "SELECT quote_ident(current_schema())")
    if current is None:
        raise StoreError(f"no schema on the search path of {name} exists; create one first")
    return current
