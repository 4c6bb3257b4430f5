import pytest

from engramgate.sims import load_history, load_material
from engramgate.substrate import HashingEmbedder


@pytest.fixture(scope="session")
def material():
    return load_material()


@pytest.fixture
def loaded(tmp_path, monkeypatch):
    """Saves a table as a history file, and loads it."""
    monkeypatch.setenv("ENGRAMGATE_CACHE", str(tmp_path / "cache"))

    def load(rows, *, labels=False, **options):
        kept = rows if labels else rows.drop(columns="label", errors="ignore")
        kept.to_csv(tmp_path / "history.csv", index=False)
        return load_history(tmp_path / "history.csv", embedder=HashingEmbedder(), **options)

    return load
