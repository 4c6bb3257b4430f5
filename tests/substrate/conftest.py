"""Each test here runs on SQLite and, in `make test-long`, on PostgreSQL."""

from pathlib import Path

import pytest

from engramgate.substrate import HashingEmbedder, Substrate
from engramgate.substrate.storage.homes import home_of


def pytest_generate_tests(metafunc):
    is_of_bundles = "story" in metafunc.fixturenames  # which are made once for a whole module
    if not (is_of_bundles or metafunc.definition.get_closest_marker("once")):
        both = ["sqlite", pytest.param("postgres", marks=pytest.mark.long)]
        metafunc.parametrize("database", both, indirect=True)


@pytest.fixture(autouse=True)
def database(request, monkeypatch):
    """On PostgreSQL, a folder with no SQLite file stands for a schema, and holds just the key."""
    if getattr(request, "param", "sqlite") == "sqlite":
        return "sqlite"
    new_url = request.getfixturevalue("new_url")

    def on_postgres(place, operator_key):
        if operator_key or Path(place, "store.sqlite3").exists():
            return home_of(place, operator_key)
        Path(place).mkdir(parents=True, exist_ok=True)
        return home_of(new_url(Path(place).resolve()), Path(place, "operator.key"))

    monkeypatch.setattr("engramgate.substrate.store.home_of", on_postgres)
    return "postgres"


@pytest.fixture
def signatory():
    """A store's operator with its secret key, to forge with."""

    def of(store):
        with store._db.transaction(write=False):
            return store._keys.current()

    return of


@pytest.fixture
def kept(request):
    """The bytes of a store's folder, or of its tables' files."""

    def of(store):
        if folder := store._home.folder:
            files = (path for path in folder.rglob("*") if path.is_file())
        else:
            files = request.getfixturevalue("postgres_server").files_of(store._db._schema)
        return b"".join(map(Path.read_bytes, files))

    return of


@pytest.fixture
def store(tmp_path):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder()) as opened:
        yield opened


@pytest.fixture
def acme(store):
    principal = store.create_tenant("acme", principal="ada")
    principal.opt_in()
    return principal


@pytest.fixture
def globex(store):
    return store.create_tenant("globex", principal="gil")
