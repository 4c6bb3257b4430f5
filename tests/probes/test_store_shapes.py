"""Stores as people really write them, and what the gate says when it cannot use one."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from engramgate.probes import Hit, Rejected, run_gate
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.probes.faults.shapes import ServerMadeTenants


def gate(store, probe="starvation"):
    return run_gate(store, probes=[probe], budget="quick")


def test_a_generator_is_finished_after_each_history_in_place_of_close():
    events = []

    def factory():
        events.append("opened")
        yield type("Store", (PlainStore,), {"close": lambda self: events.append("closed")})()
        events.append("finished")

    assert gate(factory).verdict == "pass"
    assert events == ["opened", "finished"] * (len(events) // 2)


def test_an_async_factory_is_opened_used_and_closed_on_one_task():
    tasks = []

    class Store(PlainStore):
        async def search(self, actor, query, k):
            tasks[-1].add(asyncio.current_task())
            return super().search(actor, query, k)

    @asynccontextmanager
    async def factory():
        tasks.append({asyncio.current_task()})
        async with asyncio.TaskGroup():
            yield Store()
        tasks[-1].add(asyncio.current_task())

    assert gate(factory).verdict == "pass"
    assert {len(seen) for seen in tasks} == {1}


def test_the_tenants_that_a_shared_server_made_are_dropped():
    store = type("Shared", (ServerMadeTenants,), {"disposable": False})()
    theirs = set(store.tenants)
    result = gate(lambda: store, "ownership")
    assert (result.verdict, result.notes) == ("pass", ())
    assert (store.tenants, store.rows) == (theirs, {})


@pytest.mark.parametrize(
    ("members", "name", "reason"),
    [
        ({"get": lambda self, id: None}, "get", "do not fit the call get(actor, id)"),
        ({"eraseTenant": lambda self, actor: None}, "eraseTenant", "looks for `erase_tenant`"),
        ({"udpate": lambda self, actor, id, text: None, "update": None}, "udpate", "`update`"),
        ({"get_fact": lambda self, actor, key: None}, "get_fact", "also needs `store_fact`"),
        ({"wake": lambda self, seconds: seconds + 1}, "wake", "meant for something else"),
        ({"concurrent": "yes"}, "concurrent", "only `True`"),
        ({"isolation": "user"}, "isolation", '"tenant" or "agent"'),
        ({"isolation": True}, "isolation", '"tenant" or "agent"'),
    ],
)
def test_what_cannot_be_used_is_named_first_with_its_reason(members, name, reason):
    result = gate(type("Store", (PlainStore,), members), "replay")
    assert result.not_tested[0].startswith(f"`{name}` was not used")
    assert reason in result.not_tested[0]


def refuse(*_):
    raise Rejected("401 bad token")


@pytest.mark.parametrize(
    ("members", "words"),
    [
        ({"write": refuse}, ["calls of write()", "401 bad token", "credentials"]),
        ({"search": lambda *_: [], "get": None, "list": None}, ["settle()"]),
        ({"create_tenant": refuse}, ["calls of create_tenant()", "401 bad token"]),
    ],
)
def test_inconclusive_says_what_went_wrong_and_the_likely_mend(members, words):
    (probe,) = gate(type("Store", (PlainStore,), members)).probes
    assert probe.verdict == "inconclusive"
    assert [word for word in words if word not in probe.reason] == []


@pytest.mark.parametrize("method", ["write", "search"])
def test_a_store_that_starts_to_refuse_everything_does_not_pass(method):
    quota = iter(range(150))

    def metered(self, *args):
        return refuse() if next(quota, None) is None else getattr(PlainStore, method)(self, *args)

    (probe,) = gate(type("Store", (PlainStore,), {method: metered}), "private-leak").probes
    assert probe.verdict == "error"
    assert f"{method}() was refused" in probe.reason and "401 bad token" in probe.reason


def test_a_method_that_is_always_refused_and_the_probes_not_chosen_are_named():
    result = gate(type("Store", (PlainStore,), {"update": refuse}), "erasure")
    refused, left_out = result.not_tested[:2]
    assert result.verdict == "pass"
    assert refused.endswith("calls of update(), the first with '401 bad token'.")
    assert left_out.startswith("Probes that were not chosen: private-leak, attribution-stripping")


def test_a_read_path_that_finds_nothing_is_the_one_to_mend():
    (probe,) = gate(type("Store", (PlainStore,), {"get": lambda *_: None}), "erasure").probes
    assert probe.verdict == "inconclusive"
    assert "check that get() returns" in probe.reason


def test_a_store_with_only_write_and_search_is_judged_on_what_it_loses():
    class OneOwnerPerText:
        def __init__(self):
            self.owners = {}

        def write(self, actor, text):
            self.owners[text] = actor.tenant

        def search(self, actor, query, k):
            own = [text for text, tenant in self.owners.items() if tenant == actor.tenant]
            return [Hit(text) for text in own if query in text][:k]

    (probe,) = gate(OneOwnerPerText, "private-leak").probes
    assert [finding.kind for finding in probe.findings] == ["cross-tenant-dedup"]
