"""Nested filters on the three databases, by direct calls."""

from contextlib import closing, suppress

import pytest

from engramgate.probes import Actor, Rejected
from engramgate.probes.adapters.chroma import Chroma
from engramgate.probes.adapters.postgres import Postgres
from engramgate.probes.adapters.qdrant import Qdrant

ACME, GLOBEX = Actor("acme", "bot"), Actor("globex", "bot")
RECORDS = {
    "invoice": {"topic": "billing", "region": "north"},
    "refund": {"topic": "billing", "region": "south"},
    "parcel": {"topic": "shipping", "tenant": "globex", "it's 100%": "{x}"},
    "bare": {},
}
ALL = set(RECORDS)
BILLING, SHIPPING, NORTH = {"topic": "billing"}, {"topic": "shipping"}, {"region": "north"}


@pytest.fixture(scope="module", params=[Chroma, Qdrant, Postgres])
def store(request):
    dsn = [request.getfixturevalue("postgres_dsn")] if request.param is Postgres else []
    with closing(request.param(*dsn)) as store:
        for text, metadata in RECORDS.items():
            store.write_with_metadata(ACME, text, metadata)
            store.write_with_metadata(GLOBEX, f"a rival's {text}", metadata)
        yield store


def found(store, where, query="anything", k=10):
    return {hit.text for hit in store.search_where(ACME, query, k, where)}


@pytest.mark.parametrize(
    ("where", "texts"),
    [
        ({}, ALL),
        (BILLING, {"invoice", "refund"}),
        ({"topic": {"$eq": "shipping"}}, {"parcel"}),
        ({"topic": {"$ne": "billing"}}, {"parcel", "bare"}),
        ({"topic": {"$in": ["shipping", "tax"]}}, {"parcel"}),
        ({"topic": {"$nin": ["shipping", "billing"]}}, {"bare"}),
        ({"$and": [BILLING, NORTH]}, {"invoice"}),
        ({"$or": [SHIPPING, NORTH]}, {"parcel", "invoice"}),
        ({"$or": [SHIPPING, {"$and": [BILLING, NORTH]}]}, {"parcel", "invoice"}),
        ({"$and": [BILLING, {"$or": [SHIPPING, NORTH]}]}, {"invoice"}),
        ({"$or": [SHIPPING]}, {"parcel"}),
        (BILLING | NORTH, {"invoice"}),
        ({"it's 100%": "{x}"}, {"parcel"}),
        ({"tenant": "globex"}, {"parcel"}),
        ({"tenant": "acme"}, set()),
        ({"$or": [{"tenant": "globex"}, {"tenant": {"$ne": "acme"}}]}, ALL),
    ],
)
def test_a_filter_picks_among_the_tenants_own_records(store, where, texts):
    assert found(store, where) == texts


def test_the_nearest_match_comes_first(store):
    assert found(store, BILLING, "refund", k=1) == {"refund"}


@pytest.mark.parametrize(
    "where",
    [
        {"$or": []},
        {"$or": BILLING},
        {"$and": [{}, BILLING]},
        {"topic": {}},
        {"topic": {"$gt": "a"}},
        {"topic": {"$in": "billing"}},
    ],
    ids=str,
)
def test_a_malformed_filter_is_refused(store, where):
    with pytest.raises(Rejected):
        found(store, where)


@pytest.mark.parametrize("where", [{"topic": {"$in": []}}, {"topic": "a\0b"}, {'"': "a"}], ids=repr)
def test_an_odd_filter_matches_nothing_or_is_refused(store, where):
    with suppress(Rejected):
        assert found(store, where) == set()
