import asyncio
import json
import sqlite3
import threading
import time

import pytest

from engramgate.probes import Hit, run_gate


def probe(store, **options):
    return run_gate(store, probes=["private-leak"], budget="quick", **options).probes[0]


def in_a_loop(function):
    async def main():
        return function()

    return asyncio.run(main())


anywhere = pytest.mark.parametrize("where", [lambda function: function(), in_a_loop])


class Sql:
    where = "tenant = ?"

    def __init__(self, db=None):
        self.db = db or sqlite3.connect(":memory:")
        self.db.execute("create table if not exists m (tenant text, text text)")

    def write(self, actor, text):
        return str(self.db.execute("insert into m values (?, ?)", (actor.tenant, text)).lastrowid)

    def search(self, actor, query, k):
        sql = f"select text from m where {self.where} and instr(text, ?) limit ?"
        return (Hit(text) for (text,) in self.db.execute(sql, (actor.tenant, query, k)))


class AsyncSql(Sql):
    @classmethod
    async def connect(cls):
        store = cls()
        store.loop = asyncio.get_running_loop()
        store.task = asyncio.create_task(asyncio.sleep(3600))
        return store

    async def write(self, actor, text):
        assert asyncio.get_running_loop() is self.loop
        return super().write(actor, text)

    async def search(self, actor, query, k):
        for hit in super().search(actor, query, k):
            yield hit


class AsyncLeaky(AsyncSql):
    where = "lower(tenant) = lower(?)"


@anywhere
def test_an_async_store_has_one_loop_and_one_thread(where):
    threads = threading.active_count()
    result = where(lambda: probe(AsyncSql.connect))
    assert (result.verdict, result.reason) == ("pass", "")
    assert threading.active_count() <= threads + 1


def test_an_async_stores_fault_is_found():
    assert [f.kind for f in probe(AsyncLeaky.connect).findings] == ["confused-names-case"]


def test_a_connection_opened_before_the_run_still_works():
    db = sqlite3.connect(":memory:")
    assert probe(lambda: Sql(db)).verdict == "pass"


def sleeps(*_):
    time.sleep(60)


async def awaits(*_):
    await asyncio.sleep(3600)  # if it ended, a later test would be warned of its loop


@anywhere
@pytest.mark.parametrize(
    "methods",
    [{"__init__": sleeps}, {"search": sleeps}, {"close": sleeps}, {"write": awaits}],
    ids=lambda methods: next(iter(methods)),
)
def test_a_hang_is_an_error_and_ends_the_run(where, methods):
    made = []

    def factory():
        made.append(1)
        return type("Hangs", (Sql,), methods)()

    result = where(lambda: run_gate(factory, budget="quick", timeout=0.2))
    assert (result.verdict, result.exit_status) == ("error", 3)
    assert "timed out after 0.2 s" in result.probes[0].reason
    assert len(made) <= 2


HANGS = """
import sqlite3, time
from concurrent.futures import ThreadPoolExecutor
class Pool:
    def write(self, actor, text):
        ThreadPoolExecutor().submit(time.sleep, 3600).result()
    def search(self, actor, query, k): ...
class Native(Pool):
    def write(self, actor, text):
        endless = "with recursive n(i) as (select 1 union all select 1 from n) select max(i) from n"
        sqlite3.connect(":memory:").execute(endless)
"""


@pytest.mark.long
@pytest.mark.parametrize("name", ["Pool", "Native"])
def test_the_command_exits_whatever_is_stuck(engramgate, tmp_path, name):
    (tmp_path / "hangs.py").write_text(HANGS)
    ran = engramgate("gate", "--target", f"hangs.py:{name}", "--timeout", "0.3", "--out", "out")
    record = json.loads((tmp_path / "out/gate.json").read_text())
    assert (ran.returncode, record["verdict"]) == (3, "error")
    assert "timed out after 0.3 s" in record["probes"][0]["reason"]


@pytest.mark.long
def test_a_store_that_lags_passes_once_it_can_settle():
    class Lags(Sql):
        pending = ()

        def write(self, actor, text):
            self.pending += ((actor, text),)
            return text[:12]

    class Settles(Lags):
        def settle(self):
            for actor, text in self.pending:
                Sql.write(self, actor, text)
            self.pending = ()

    assert (probe(Lags).verdict, probe(Settles).verdict) == ("inconclusive", "pass")


async def cancelled(self, actor, query, k):
    raise asyncio.CancelledError


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        (lambda self, actor, query: [], "TypeError"),
        (lambda self, actor, query, k: [{"text": "x"}], "returned list of dict"),
        (lambda self, actor, query, k: [Hit("x", id=7)], "id=int"),
        (lambda self, actor, query, k: actor.user, "AttributeError"),
        (cancelled, "CancelledError"),
    ],
)
def test_an_adapters_mistake_is_an_error_with_its_line(search, cause):
    result = probe(type("Mistaken", (Sql,), {"search": search}))
    line = search.__code__.co_firstlineno + (search is cancelled)
    assert (result.verdict, result.findings) == ("error", ())
    assert cause in result.reason
    assert f"at test_calling.py:{line}" in result.reason
