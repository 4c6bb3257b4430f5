import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest
from mcp.client.oauth import BearerAuth

from engramgate.server.tokens import Tokens
from engramgate.substrate import HashingEmbedder, Substrate

serving = SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("serving.py"))))


class Team:
    """A store that stays open here, beside the servers: ada and bob of acme, and gil of globex."""

    def __init__(self, folder, store):
        self.folder, self.path, self.store = folder, folder / "store", store
        self.ada = store.create_tenant("acme", principal="ada")
        self.bob = self.ada.add_agent("bob")
        self.gil = store.create_tenant("globex", principal="gil")
        for agent in (self.ada, self.bob, self.gil):
            agent.save_key(self.key(agent))

    def key(self, agent):
        return self.folder / f"{agent.name}.key"

    def token(self, agent):
        return Tokens(self.path).add(agent, self.key(agent))[1]

    def logs(self):
        return {tenant: list(self.store.export_log(tenant)) for tenant in self.store.tenants()}


@pytest.fixture
def team(tmp_path):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder()) as store:
        yield Team(tmp_path, store)


@pytest.fixture
def serve():
    return serving.http_in_thread


@pytest.fixture
def url(team):
    with serving.http_in_thread(team.path, ["memory.example"]) as url:
        yield url


@pytest.fixture
def connect():
    with serving.clients() as connect:
        yield connect


@pytest.fixture
def as_agent(team, url, connect):
    """Connects over HTTP, with a new token."""
    return lambda agent, **options: connect(url, auth=BearerAuth(team.token(agent)), **options)
