"""The store's format. `MIGRATIONS[v]` takes a store from version v to v + 1; never edit one."""

import sqlite3
from pathlib import Path

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import hashed

APPLICATION_ID = 0x454E4752  # "ENGR"

MIGRATIONS = [
    """
    CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

    -- The logs. `subtrees` holds the hashes of the Merkle subtrees that end at an entry.
    CREATE TABLE logs (
        id INTEGER PRIMARY KEY, qnft TEXT NOT NULL UNIQUE, name TEXT NOT NULL UNIQUE,
        opted_in INTEGER NOT NULL DEFAULT 0);
    CREATE TABLE entries (
        id INTEGER PRIMARY KEY, log INTEGER NOT NULL, seq INTEGER NOT NULL,
        actor INTEGER NOT NULL, n INTEGER NOT NULL, subtrees BLOB NOT NULL, leaf BLOB NOT NULL,
        UNIQUE (log, seq), UNIQUE (actor, n));

    -- Beside the logs, and erasable: what a commitment hides, and the vectors made from it.
    CREATE TABLE contents (
        id INTEGER PRIMARY KEY, log INTEGER NOT NULL, seq INTEGER NOT NULL,
        salt BLOB NOT NULL, content BLOB NOT NULL, erased INTEGER NOT NULL, UNIQUE (log, seq));
    CREATE TABLE spaces (
        id INTEGER PRIMARY KEY, embedder TEXT NOT NULL, dimensions INTEGER NOT NULL);
    CREATE TABLE vectors (
        id INTEGER PRIMARY KEY, space INTEGER NOT NULL, engram INTEGER NOT NULL,
        vector BLOB NOT NULL, UNIQUE (space, engram));

    -- The rules' state, which follows from the logs. Lists are JSON arrays.
    CREATE TABLE actors (
        id INTEGER PRIMARY KEY, log INTEGER NOT NULL, qnft TEXT NOT NULL, name TEXT NOT NULL,
        cause TEXT NOT NULL, key TEXT, tier TEXT NOT NULL, roles TEXT NOT NULL,
        may_publish INTEGER NOT NULL, UNIQUE (log, qnft));
    CREATE TABLE keys (
        log INTEGER NOT NULL, key TEXT NOT NULL, seq INTEGER NOT NULL,
        PRIMARY KEY (log, key)) WITHOUT ROWID;
    CREATE TABLE steps (
        qnft TEXT PRIMARY KEY, actor INTEGER NOT NULL, seq INTEGER NOT NULL) WITHOUT ROWID;
    CREATE TABLE engrams (
        id INTEGER PRIMARY KEY, qnft TEXT NOT NULL UNIQUE, log INTEGER NOT NULL,
        seq INTEGER NOT NULL, time_ms INTEGER NOT NULL, author INTEGER NOT NULL,
        visibility TEXT NOT NULL, roles TEXT NOT NULL, parent_chain TEXT NOT NULL,
        no_read INTEGER NOT NULL, author_only INTEGER NOT NULL, permanent INTEGER NOT NULL,
        held INTEGER NOT NULL DEFAULT 0, superseded INTEGER NOT NULL DEFAULT 0,
        erased INTEGER NOT NULL DEFAULT 0);
    CREATE INDEX engrams_by_log ON engrams (log);
    CREATE TABLE policies (
        log INTEGER NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,
        PRIMARY KEY (log, name)) WITHOUT ROWID;
    CREATE TABLE parents (
        child INTEGER NOT NULL, parent INTEGER NOT NULL,
        PRIMARY KEY (child, parent)) WITHOUT ROWID;
    CREATE TABLE notices (
        log INTEGER NOT NULL, seq INTEGER NOT NULL, PRIMARY KEY (log, seq)) WITHOUT ROWID;
    -- `seq` is the first read that served the engram to the actor.
    CREATE TABLE served (
        actor INTEGER NOT NULL, engram INTEGER NOT NULL, log INTEGER NOT NULL,
        seq INTEGER NOT NULL, is_foreign INTEGER NOT NULL,
        PRIMARY KEY (actor, engram)) WITHOUT ROWID;
    CREATE INDEX served_foreign ON served (log, seq) WHERE is_foreign;

    -- Engrams under keys. `scope` and `loads_for` are null for what is no_read or superseded.
    CREATE TABLE facts (
        engram INTEGER PRIMARY KEY, log INTEGER NOT NULL, key BLOB NOT NULL,
        scope BLOB, loads_for INTEGER, layer TEXT, importance INTEGER);
    CREATE INDEX facts_by_key ON facts (log, key);
    CREATE INDEX facts_by_scope ON facts (log, scope) WHERE scope IS NOT NULL;
    CREATE INDEX facts_by_rank ON facts (log, layer, importance) WHERE loads_for IS NOT NULL;

    -- Which partition of the index holds which engram. A row is replaced when it changes, so the
    -- rows above a `change` are all that a cached partition has missed. `log` is 0 for public ones.
    CREATE TABLE audiences (
        id INTEGER PRIMARY KEY, log INTEGER NOT NULL, visibility TEXT NOT NULL,
        author TEXT NOT NULL, roles TEXT NOT NULL,
        size INTEGER NOT NULL DEFAULT 0, change INTEGER NOT NULL DEFAULT 0,
        UNIQUE (log, visibility, author, roles));
    CREATE TABLE placements (
        engram INTEGER NOT NULL, audience INTEGER NOT NULL, change INTEGER NOT NULL,
        present INTEGER NOT NULL, PRIMARY KEY (engram, audience)) WITHOUT ROWID;
    CREATE INDEX placements_by_change ON placements (audience, change, present);
    """,
    """
    CREATE INDEX actors_by_name ON actors (log, name);
    CREATE INDEX principals ON actors (log) WHERE tier = 'principal' AND key IS NOT NULL;
    CREATE TABLE roles (
        log INTEGER NOT NULL, seal TEXT NOT NULL, names TEXT NOT NULL,
        PRIMARY KEY (log, seal)) WITHOUT ROWID;
    CREATE TABLE tags (
        engram INTEGER NOT NULL, tag BLOB NOT NULL, PRIMARY KEY (engram, tag)) WITHOUT ROWID;
    CREATE TABLE resemblances (
        log INTEGER NOT NULL, engram INTEGER NOT NULL, original INTEGER NOT NULL,
        PRIMARY KEY (log, engram, original)) WITHOUT ROWID;
    -- Other tenants' steps that were served an engram of `log`.
    CREATE TABLE retrievals (
        log INTEGER NOT NULL, engram INTEGER NOT NULL, step TEXT NOT NULL,
        actor INTEGER NOT NULL, time_ms INTEGER NOT NULL,
        PRIMARY KEY (log, engram, step)) WITHOUT ROWID;
    -- Who has had a notice given for a withdrawn engram, since the decision `decided`.
    CREATE TABLE late_notices (
        engram INTEGER NOT NULL, by_log INTEGER NOT NULL, decided INTEGER NOT NULL,
        PRIMARY KEY (engram, by_log, decided)) WITHOUT ROWID;

    -- The entries that an excerpt may need. `subject` is an agent that got a key, an engram that
    -- changed class, or empty for opting in and out. `decided` is the last of these, or the write.
    CREATE TABLE decisions (
        log INTEGER NOT NULL, subject TEXT NOT NULL, seq INTEGER NOT NULL,
        PRIMARY KEY (log, subject, seq)) WITHOUT ROWID;
    ALTER TABLE logs ADD COLUMN decided INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE engrams ADD COLUMN decided INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE engrams ADD COLUMN step TEXT;
    CREATE INDEX engrams_held ON engrams (log, step) WHERE held;
    -- How much of the owner's log showed its consent, at that read.
    ALTER TABLE served ADD COLUMN size INTEGER NOT NULL DEFAULT 0;

    INSERT INTO decisions
    SELECT log, CASE json_extract(said, '$.type')
        WHEN 'policy' THEN ''
        WHEN 'reclassification' THEN json_extract(said, '$.body.engram')
        WHEN 'rotation' THEN json_extract(said, '$.actor_qnft_seed_hex')
        ELSE (SELECT qnft FROM actors a
              WHERE a.log = e.log AND a.name = json_extract(said, '$.body.name')) END, seq
    FROM (SELECT log, seq, json_extract(CAST(leaf AS TEXT), '$.statement') AS said FROM entries) e
    WHERE json_extract(said, '$.type') IN ('policy', 'reclassification', 'rotation', 'grant');
    UPDATE logs SET decided = (
        SELECT coalesce(max(seq), 0) FROM decisions WHERE log = logs.id AND subject = '');
    UPDATE engrams SET
        decided = (SELECT coalesce(max(d.seq), engrams.seq) FROM decisions d
                   WHERE d.log = engrams.log AND d.subject = engrams.qnft),
        step = (SELECT json_extract(CAST(leaf AS TEXT), '$.statement.body.step') FROM entries e
                WHERE e.log = engrams.log AND e.seq = engrams.seq);
    -- In format 1, rows of `entries` stand in the order of time across all logs.
    UPDATE served SET size = 1 + (
        SELECT max(p.seq, coalesce((
            SELECT max(d.seq) FROM decisions d CROSS JOIN entries e USING (log, seq)
            WHERE d.log = p.log AND d.subject IN ('', p.qnft) AND e.id < r.id), 0))
        FROM engrams p, entries r
        WHERE p.id = served.engram AND r.log = served.log AND r.seq = served.seq)
    WHERE is_foreign;
    INSERT OR IGNORE INTO tags
    SELECT e.id, hashed(tag.value) FROM engrams e CROSS JOIN contents c USING (log, seq)
    CROSS JOIN json_each(iif(c.erased, '{}', CAST(c.content AS TEXT)), '$.tags') tag
    WHERE tag.type = 'text'
    """,
    """
    -- Other operators, by their first keys. `url` is null for one that is no longer listed.
    CREATE TABLE peers (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, name TEXT NOT NULL, url TEXT,
        timeout REAL NOT NULL, successors TEXT NOT NULL);
    -- A log with a `peer` has no entries here. It names the owner of copies, or a citing tenant.
    ALTER TABLE logs RENAME TO own_logs;
    CREATE TABLE logs (
        id INTEGER PRIMARY KEY, qnft TEXT NOT NULL UNIQUE, name TEXT NOT NULL,
        opted_in INTEGER NOT NULL DEFAULT 0, decided INTEGER NOT NULL DEFAULT 0, peer INTEGER);
    INSERT INTO logs SELECT *, NULL FROM own_logs;
    DROP TABLE own_logs;
    CREATE UNIQUE INDEX logs_by_name ON logs (name) WHERE peer IS NULL;

    -- What peers have shown: each log's longest checkpoint, the proof of each copy as lines of a
    -- bundle, its parents that have not come, and withdrawals, which may overtake their answer.
    CREATE TABLE heads (
        log TEXT PRIMARY KEY, peer INTEGER NOT NULL, size INTEGER NOT NULL,
        root BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE proofs (
        id INTEGER PRIMARY KEY, engram INTEGER NOT NULL, size INTEGER NOT NULL,
        digest BLOB NOT NULL UNIQUE, lines BLOB NOT NULL, UNIQUE (engram, size));
    CREATE TABLE awaited_parents (
        parent TEXT NOT NULL, child INTEGER NOT NULL, PRIMARY KEY (parent, child)) WITHOUT ROWID;
    CREATE TABLE withdrawals (
        peer INTEGER NOT NULL, engram TEXT NOT NULL, seq INTEGER NOT NULL, erased INTEGER NOT NULL,
        PRIMARY KEY (peer, engram)) WITHOUT ROWID;

    -- What peers have had from here, and have asked and told.
    CREATE TABLE sent (
        engram INTEGER NOT NULL, peer INTEGER NOT NULL, is_open INTEGER NOT NULL,
        PRIMARY KEY (engram, peer)) WITHOUT ROWID;
    CREATE TABLE requests (
        time_ms INTEGER NOT NULL, digest BLOB NOT NULL,
        PRIMARY KEY (time_ms, digest)) WITHOUT ROWID;
    CREATE TABLE told (
        log INTEGER NOT NULL, by_log TEXT NOT NULL, by_engram TEXT NOT NULL,
        PRIMARY KEY (log, by_log, by_engram)) WITHOUT ROWID;
    CREATE TABLE outbox (
        id INTEGER PRIMARY KEY AUTOINCREMENT, peer INTEGER NOT NULL, message BLOB NOT NULL);
    CREATE INDEX outbox_by_peer ON outbox (peer, id);

    -- Of each witness's cosignatures on a log, the last of each hour is kept.
    CREATE TABLE witnesses (vkey TEXT PRIMARY KEY, url TEXT NOT NULL) WITHOUT ROWID;
    CREATE TABLE cosignatures (
        log INTEGER NOT NULL, witness TEXT NOT NULL, hour INTEGER NOT NULL, size INTEGER NOT NULL,
        note TEXT NOT NULL, PRIMARY KEY (log, witness, hour))
    """,
    """
    -- Citations that are logged, and whose notices the owner's log does not have yet.
    CREATE TABLE due_notices (id INTEGER PRIMARY KEY, log TEXT NOT NULL, notice BLOB NOT NULL);
    -- A cause may hold any character, and PostgreSQL's text may not.
    UPDATE actors SET cause = CAST(cause AS BLOB)
    """,
]
VERSION = len(MIGRATIONS)


def version_of(connection: sqlite3.Connection, path: Path) -> int:
    """0 for an empty database. Refuses one that this release cannot read."""
    sql = """SELECT user_version, application_id, (SELECT count(*) FROM sqlite_master)
             FROM pragma_user_version, pragma_application_id"""
    version, application, tables = connection.execute(sql).fetchall()[0]
    if tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is another program's database")
    if version > VERSION:
        raise StoreError(
            f"{path.parent} has store format {version}, and this release reads up to "
            f"{VERSION}; upgrade engramgate"
        )
    return int(version)


def upgrade(connection: sqlite3.Connection, path: Path) -> None:
    """In one transaction, so a process that dies here leaves the old format whole."""
    if scripts := MIGRATIONS[version_of(connection, path) :]:
        connection.create_function("hashed", 1, hashed)
        connection.executescript(
            f"BEGIN IMMEDIATE; {';'.join(scripts)}; PRAGMA application_id = {APPLICATION_ID};"
            f"PRAGMA user_version = {VERSION}; COMMIT"
        )
