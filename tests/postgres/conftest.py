"""What only PostgreSQL has. The substrate's own tests run on it too."""

import runpy
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from engramgate.substrate import HashingEmbedder, Substrate


@pytest.fixture
def helper():
    return lambda name: SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name(name))))


@pytest.fixture
def url(new_url):
    return new_url("store")


@pytest.fixture
def host(tmp_path, request):
    """Opens the store once more, as another host would."""
    with ExitStack() as stack:

        def open_store(url=None, **options):
            options = {
                "operator_key": tmp_path / "op.key",
                "embedder": HashingEmbedder(32),
            } | options
            return stack.enter_context(Substrate(url or request.getfixturevalue("url"), **options))

        yield open_store


@pytest.fixture
def world(host):
    """Two tenants that share, each on a host of its own. Each has read the other's `insight`."""
    here, there = host(), host()
    acme, globex = here.create_tenant("acme"), there.create_tenant("globex")
    insight = {}
    for agent in (acme, globex):
        agent.opt_in()
        insight[agent] = agent.write(f"what {agent.tenant} knows", visibility="network-public").id
    acme.get(insight[globex]), globex.get(insight[acme])
    return SimpleNamespace(here=here, there=there, acme=acme, globex=globex, insight=insight)
