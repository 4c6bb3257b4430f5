import pytest

from .commands import ask


@pytest.fixture(autouse=True)
def two_tenants(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ask("create", "--embedder", "hashing")
    for name in "ab":
        ask("add-tenant", name, "--new-key", f"{name}.key")
