"""No query may scan, even with a plan that was made from statistics of almost empty tables."""

import json
import re

import psycopg
import pytest

from engramgate.substrate import Origin
from engramgate.substrate.storage.postgres import pools
from engramgate.substrate.storage.postgres.dialect import translated
from engramgate.substrate.storage.postgres.wire import Wire

pytestmark = pytest.mark.long

SMALL = {"settings", "spaces", "peers", "witnesses", "due_notices", "outbox", "policies", "logs"}


def nodes(plan):
    yield plan
    for child in plan.get("Plans", ()):
        yield from nodes(child)


@pytest.mark.parametrize("analysed", [False, True])
def test_every_query_of_a_call_goes_by_an_index(
    world, postgres_dsn, tmp_path, monkeypatch, analysed
):
    seen, send = set(), Wire.send
    monkeypatch.setattr(
        Wire, "send", lambda w, all, *more: seen.update(s for s, _ in all) or send(w, all, *more)
    )
    acme, globex = world.acme, world.globex
    with globex.step("why") as step:
        step.search("knows")
        child = step.write("therefore", origin=Origin(tags=["a", "b"])).id
    globex.search("x", tags=["a", "b"]), acme.search("x", own_tenant=True), globex.list()
    globex.lineage(child), acme.cited_by(retrievals=True), acme.resemblances(), acme.holds()
    acme.store_fact("plan:a", "one"), acme.store_fact("plan:a", "two"), acme.facts("plan:")
    acme.wake(), acme.delete_fact("plan:a"), acme.add_agent("bo"), globex.erase(step.id, child)
    acme.reclassify(world.insight[acme], "private"), globex.opt_out()
    world.there.export_bundle("globex", tmp_path / "bundle", open_all=True)
    world.here._published(100)

    with psycopg.connect(postgres_dsn, autocommit=True) as db:
        for setting in (pools._SETTINGS | {"search_path": world.here._db._schema}).items():
            db.execute("SELECT set_config(%s, %s, false)", setting)
        if analysed:
            db.execute("ANALYZE")
        queries, scans = [sql for sql in seen if re.search(r"\b(FROM|UPDATE)\b", sql)], []
        for sql in queries:
            result = db.pgconn.exec_(b"EXPLAIN (GENERIC_PLAN, FORMAT JSON) " + translated(sql))
            for node in nodes(json.loads(result.get_value(0, 0))[0]["Plan"]):
                is_large = node.get("Relation Name", "logs") not in SMALL
                is_scan = "Scan" in node["Node Type"] and is_large and "Index Cond" not in node
                if is_scan or "Join Filter" in node:
                    scans.append((node.get("Index Name"), " ".join(sql.split())))
    assert len(queries) > 50 and scans == []
