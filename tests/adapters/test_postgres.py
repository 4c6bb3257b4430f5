"""The gate against a real PostgreSQL server: sound, and with mistakes made from outside."""

import uuid
from functools import partial

import psycopg
import pytest

from engramgate import InputError
from engramgate.probes import Actor, Rejected, run_gate
from engramgate.probes.adapters.embedding import DIMENSIONS
from engramgate.probes.adapters.postgres import Postgres

ACME, GLOBEX = Actor("acme", "bot"), Actor("globex", "bot")


def execute(dsn, statement):
    with psycopg.connect(dsn) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture
def own_table(postgres_dsn):
    """A user's table, with a policy that reads a setting of another name."""
    name = f"public.memories_{uuid.uuid4().hex}"
    execute(
        postgres_dsn,
        f"""
        CREATE TABLE {name} (tenant text, id text, agent text, text text, source text,
            metadata jsonb, embedding vector({DIMENSIONS}), PRIMARY KEY (tenant, id));
        ALTER TABLE {name} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY mine ON {name} USING (tenant = current_setting('shop.customer', true))
        """,
    )
    yield name
    execute(postgres_dsn, f"DROP TABLE {name}")


@pytest.mark.long
def test_the_sound_store_passes_and_leaves_no_table(postgres_dsn, monkeypatch):
    monkeypatch.setenv("ENGRAMGATE_POSTGRES_DSN", postgres_dsn)
    result = run_gate(Postgres, budget="quick")
    assert result.verdict == "pass", result.probes
    assert not execute(postgres_dsn, "SELECT 1 FROM pg_tables WHERE tablename LIKE 'engramgate%'")


def test_an_owner_that_bypasses_the_policy_is_caught(found, postgres_dsn):
    def unforced():
        store = Postgres(postgres_dsn)
        table = store._table.as_string()
        execute(postgres_dsn, f"ALTER TABLE {table} NO FORCE ROW LEVEL SECURITY")
        return store

    assert "search-leak" in found(unforced, "private-leak", until="search-leak")


class KeepsTheLastTenant(Postgres):
    """Sets the tenant for the connection rather than the transaction, and forgets to in list()."""

    listing = False

    def _set_tenant(self, connection, tenant):
        if not self.listing:
            connection.execute("SELECT set_config('app.tenant', %s, false)", (tenant,))

    def list(self, actor):
        self.listing = True
        try:
            return super().list(actor)
        finally:
            self.listing = False


def test_a_pooled_connection_that_keeps_the_last_tenant_is_caught(found, postgres_dsn):
    kinds = found(partial(KeepsTheLastTenant, postgres_dsn), "private-leak", until="list-leak")
    assert "list-leak" in kinds
    assert "search-leak" not in kinds


@pytest.mark.long
def test_an_index_that_is_searched_before_the_policy_starves_a_small_tenant(found, postgres_dsn):
    def indexed():
        # The planner is held to the vector index, which it would choose on a large table.
        store = Postgres(f"{postgres_dsn} options='-c enable_sort=off'")
        table = store._table.as_string()
        execute(postgres_dsn, f"CREATE INDEX ON {table} USING hnsw (embedding vector_cosine_ops)")
        return store

    assert "starved-search" in found(indexed, "starvation", until="starved-search")


def test_a_connection_goes_back_to_the_pool_as_nobodys(postgres_dsn):
    store = Postgres(postgres_dsn)
    store.write(ACME, "a plan")
    with store._pool.connection() as connection:
        seen = connection.execute(store._compose("SELECT text FROM {table}")).fetchall()
    store.close()
    assert seen == []


def test_your_own_table_is_not_disposable_and_is_kept(postgres_dsn, own_table):
    mine = partial(Postgres, postgres_dsn, table=own_table, setting="shop.customer")
    store = mine()
    id = store.write(ACME, "a plan")
    with pytest.raises(Rejected):
        store.write(ACME, "a \0 byte")
    store.close()
    store = mine()
    assert not store.disposable
    assert (store.get(ACME, id).text, store.get(GLOBEX, id)) == ("a plan", None)
    store.close()


def test_erasing_a_tenant_spares_the_others_even_under_a_broken_policy(postgres_dsn, own_table):
    execute(postgres_dsn, f"ALTER TABLE {own_table} DISABLE ROW LEVEL SECURITY")
    store = Postgres(postgres_dsn, table=own_table)
    store.write(ACME, "kept")
    store.write(GLOBEX, "erased")
    store.erase_tenant(GLOBEX)
    store.close()
    assert execute(postgres_dsn, f"SELECT text FROM {own_table}") == [("kept",)]


def test_a_wrong_password_or_table_is_named(postgres_dsn):
    with pytest.raises(InputError, match="password authentication failed"):
        Postgres(f"{postgres_dsn} password=wrong")
    with pytest.raises(InputError, match='"absent" does not exist'):
        Postgres(postgres_dsn, table="absent")


@pytest.mark.parametrize(
    ("dsn", "cause"),
    [(None, "names a host"), ("dbname=x", "names a host"), ("hunter2", "neither a URL")],
)
def test_there_is_no_default_server(dsn, cause, monkeypatch):
    monkeypatch.delenv("ENGRAMGATE_POSTGRES_DSN", raising=False)
    monkeypatch.setattr(psycopg, "connect", lambda *_, **__: pytest.fail("tried to connect"))
    with pytest.raises(InputError, match=cause) as refusal:
        Postgres(dsn)
    assert "hunter2" not in str(refusal.value)
