"""examples/http_store, over a real connection on loopback."""

import runpy
import threading
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
import pytest

from engramgate.probes import run_gate

EXAMPLE = Path(__file__).parents[2] / "examples" / "http_store"
service = runpy.run_path(str(EXAMPLE / "server.py"))
HttpStore = runpy.run_path(str(EXAMPLE / "adapter.py"))["HttpStore"]


@contextmanager
def serving(memory):
    with service["Server"](memory) as server:
        threading.Thread(target=partial(server.serve_forever, 0.01)).start()
        try:
            yield server.url
        finally:
            server.shutdown()


@pytest.mark.long
def test_the_sound_service_passes_and_keeps_other_peoples_records():
    memory = service["Memory"]()
    memory.tenants["acme"]["1"] = "a customer's memo"
    with serving(memory) as url:
        result = run_gate(partial(HttpStore, url), probes=["erasure"], budget="quick")
    assert result.verdict == "pass", result.probes
    assert {name: own for name, own in memory.tenants.items() if own} == {
        "acme": {"1": "a customer's memo"}
    }


class AnyIdWillDo(service["Memory"]):
    """Fetches a record by its id without asking whose it is."""

    def answer(self, tenant, method, path, body):
        if method == "GET":
            id = path.rpartition("/")[2]
            tenant = next((name for name, own in self.tenants.items() if id in own), tenant)
        return super().answer(tenant, method, path, body)


def test_a_route_that_checks_no_owner_is_caught(found):
    with serving(AnyIdWillDo()) as url:
        assert found(partial(HttpStore, url), "ownership", until="get-leak") == {"get-leak"}


@pytest.mark.parametrize(
    ("tenant", "body"),
    [("", b'{"text": "x"}'), ("%ff", b'{"text": "x"}'), ("a", b"{"), ("a", b"1")],
)
def test_a_bad_request_is_refused(tenant, body):
    with serving(service["Memory"]()) as url:
        headers = {"X-Tenant": tenant}
        response = httpx.post(f"{url}/records", content=body, headers=headers, trust_env=False)
    assert response.status_code == 400
