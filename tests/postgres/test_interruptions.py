import pytest

from engramgate.substrate import InDoubt, StoreError, verify_log
from engramgate.substrate.storage.postgres import connection, pools

pytestmark = pytest.mark.long


@pytest.fixture
def relay(helper, postgres_server):
    with helper("relay.py").relay_to(postgres_server) as running:
        yield running


@pytest.fixture
def store(host, url, relay, postgres_server, monkeypatch):
    monkeypatch.setattr(pools, "RECONNECT_S", 1)
    return host(url.replace(f":{postgres_server.port}/", f":{relay.port}/"))


@pytest.mark.parametrize("fault", ["before", "after"])
def test_a_commit_that_breaks_off_is_entered_once(store, relay, fault):
    acme = store.create_tenant("acme")
    calls = {
        b'"type":"write"': lambda: acme.write("one").seq,
        b'"type":"policy"': lambda: acme.opt_in().seq,
        b'"type":"read"': lambda: acme.search("one")[0].text,
        b'"n":6': lambda: [each.seq for each in acme.write_many(["two", "three"])],
    }
    answers = []
    for sign, call in calls.items():
        relay.cut(fault, sign)
        answers.append(call())
        assert relay.fault is None
    assert answers == [1, 2, "one", [4, 5]]
    assert verify_log(store.export_log("acme"), store.vkey).entries == 6


def test_so_is_one_that_gets_no_answer(store, relay, monkeypatch):
    acme = store.create_tenant("acme")
    monkeypatch.setattr(connection, "SILENCE_S", 2)
    relay.cut("silence", b'"type":"write"')
    acme.write("one")
    assert relay.fault is None and len(acme.list()) == 1


@pytest.mark.parametrize("fault", ["before", "after"])
def test_a_doubt_that_cannot_be_settled_is_told(store, relay, postgres_server, fault):
    acme = store.create_tenant("acme")
    relay.cut(fault, b'"type":"write"', stays_down=True)
    with pytest.raises(InDoubt, match=r"may or may not be in the log.*cannot connect") as doubt:
        acme.write("one")
    with pytest.raises(StoreError, match="cannot connect") as error:
        acme.write("two")
    assert not isinstance(error.value, InDoubt)
    assert postgres_server.password not in f"{doubt.value!r} {doubt.value} {error.value}"
    relay.is_down = False
    assert bool(acme.get(*doubt.value.ids)) == (fault == "after")
    assert len(acme.list()) == (fault == "after")


def test_connections_that_were_ended_are_replaced_unseen(world, postgres_server):
    for call in (world.here.tenants, lambda: world.acme.write_many(["a", "b"]), world.acme.list):
        with postgres_server.admin() as admin:
            admin.execute(
                """SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity
                   WHERE application_name = 'engramgate'"""
            )
        assert len(call()) >= 2


def test_a_cache_is_not_trusted_once_the_database_has_gone_back(postgres, host):
    with postgres.start() as primary, postgres.Server(postgres.programs) as old:
        store = host(postgres.url_of(primary.dsn, port=f"{primary.port},{old.port}"))
        acme = store.create_tenant("acme")
        old.run("pg_basebackup", "-d", f"{primary.dsn} user=postgres", "-c", "fast", "-N")
        acme.write_many([f"lost {n}" for n in range(5)])
        assert len(acme.search("lost")) == 5
        primary.kill()
        old.start()
        acme.write_many(["zebra", "yak"])
        assert [(hit.text, round(hit.score)) for hit in acme.search("zebra", 1)] == [("zebra", 1)]
        assert len(acme.search("yak")) == 2
