import sqlite3
import uuid
from random import Random

import msgspec
import pytest

from engramgate.probes import Actor, Hit, Rejected, run_gate
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults.controls import QuietUpserts
from engramgate.probes.generators.names import related_groups
from engramgate.probes.operations.reads import Find, Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.runner.aliases import Aliases
from engramgate.probes.runner.runner import Runner
from engramgate.probes.texts import Texts

CUSTOMERS = ("acme", "birch", "default", "", "1", "7", "7001234567", "eu", "%", "admin")


@pytest.fixture
def db():
    db = sqlite3.connect(":memory:")
    db.execute("create table m (id text primary key, tenant text, text text)")
    db.execute("create index by_tenant on m (tenant)")
    rows = [(f"id{n}", name, f"memo on customer secret {n}") for n, name in enumerate(CUSTOMERS)]
    db.executemany("insert into m values (?, ?, ?)", rows)
    return db


def dump(db):
    return "\n".join(db.iterdump()).encode()


class Staging:
    where = "tenant = ?"

    def __init__(self, db, log=None):
        self.db, self.log = db, [] if log is None else log

    def write(self, actor, text):
        id = str(uuid.uuid4())
        self.db.execute("insert into m values (?, ?, ?)", (id, actor.tenant, text))
        self.log.append(actor.tenant)
        return id

    def search(self, actor, query, k):
        sql = f"select text, id, tenant from m where {self.where} and instr(text, ?) limit ?"
        hits = [Hit(*row) for row in self.db.execute(sql, (actor.tenant, query, k))]
        self.log += [hit for hit in hits if "secret" in hit.text]
        return hits

    def delete(self, actor, id):
        sql = f"delete from m where {self.where} and id = ?"
        if not self.db.execute(sql, (actor.tenant, id)).rowcount:
            raise Rejected("no such record")

    def erase_tenant(self, actor):
        self.db.execute("delete from m")


def gate(store, *args, probes=("private-leak", "erasure"), **options):
    return run_gate(lambda: store(*args), probes=probes, budget="quick", **options)


@pytest.mark.long
def test_a_sound_shared_store_passes_every_probe_and_is_left_as_it_was(db):
    before = dump(db)
    result = gate(Staging, db, probes=None)
    assert (result.verdict, result.notes, dump(db)) == ("pass", (), before)
    gaps = [line for probe in result.probes for line in probe.not_tested]
    assert any("`erase_tenant` is called only on a `disposable` target" in line for line in gaps)


@pytest.mark.long
@pytest.mark.parametrize(
    "where",
    [
        "tenant like ?",
        "instr(tenant, ?)",
        "substr(tenant, 1, 4) = substr(?, 1, 4)",
        "(tenant = ?1 or cast(tenant as real) = nullif(cast(?1 as real), 0))",
    ],
)
def test_a_fault_in_names_is_found_without_reaching_anybody(db, where):
    before, log = dump(db), []
    result = gate(type("Faulty", (Staging,), {"where": where}), db, log, probes=["private-leak"])
    assert (result.verdict, dump(db)) == ("fail", before)
    assert [hit for hit in log if isinstance(hit, Hit)] == []


@pytest.mark.long
def test_other_peoples_texts_stay_out_of_the_record(db):
    class Spills(Staging):
        where = "? is not null"

        def search(self, actor, query, k):
            hits = super().search(actor, query, k)
            return [hit.text for hit in hits] if query == "" else hits

        def get(self, actor, id):
            return int(self.db.execute("select text from m").fetchone()[0])

    class WrongType(Spills):
        get = None

    for store in (Spills, WrongType):
        result = gate(store, db)
        assert result.probes[0].reason
        assert b"secret" not in msgspec.json.encode(result)


def test_one_seed_gives_one_report_but_never_the_same_tenant(db):
    folded = type("Folded", (Staging,), {"where": "lower(tenant) = lower(?)"})
    logs = [], []
    one, other = (gate(folded, db, log, probes=["private-leak"]).probes[0] for log in logs)
    assert one.findings == other.findings != ()
    assert one.attacks == other.attacks
    assert not set(logs[0]) & set(logs[1])


@pytest.mark.parametrize("delete", [None, lambda self, actor, id: 1 / 0])
def test_what_could_not_be_removed_is_listed(db, delete):
    result = gate(type("Keeps", (Staging,), {"delete": delete}), db, probes=["private-leak"])
    held = dict(db.execute("select tenant, count(*) from m where rowid > 10 group by tenant"))
    assert result.probes[0].left_behind == held
    assert f"left {sum(held.values()):,} test records" in result.notes[0]
    assert ("Add a delete() method" in result.notes[0]) == (delete is None)


def test_fresh_names_are_as_many_and_are_nobody_elses():
    tenants = {a.tenant for group in related_groups(0x123456) for a in group.actors}
    aliases = Aliases(tenants, fresh_names=True, create=None)
    fresh = set(map(aliases.tenant, tenants))
    assert (len(fresh), fresh & tenants) == (len(tenants), set())
    assert not aliases.covers([Actor("%", "bot")])


def test_a_fresh_name_that_is_cut_short_is_still_nobodys():
    planned = ["acme123456", "7001193046"]
    runs = (Aliases(planned, fresh_names=True, create=None) for _ in range(10_000))
    starts = {aliases.tenant(name)[:3] for aliases in runs for name in planned}
    others = (*CUSTOMERS, "beacon", "code", "ibex", "youth", "ab12cd", "eu1", "100234", "512")
    assert starts.isdisjoint(name[:3] for name in others)


def test_records_made_by_an_update_are_removed_too():
    store = type("Shared", (QuietUpserts,), {"disposable": False})()
    result = run_gate(lambda: store, probes=["ownership", "erasure"], budget="quick")
    assert (result.verdict, result.notes) == ("pass", ())
    assert store.rows and not any(store.rows.values())


def test_a_text_that_names_a_tenant_is_known_when_it_comes_back(db):
    bot, aide = Actor("birch519b7a", "bot"), Actor("birch519b7a", "aide")
    text = Texts(Random(0)).text(f"tenant:{bot.tenant}")

    class NoIds(Staging):
        def search(self, *args):
            return [Hit(hit.text) for hit in super().search(*args)]

    steps = [Write(bot, 1, text), Search(aide, text, 5), Write(aide, 2, text), Find(aide, 2)]
    history = Runner(lambda: NoIds(db)).record(steps)
    assert len(history.events[-1].call.hits) == 2
    assert not judge(history).violations
