import faulty
import more_bases
import more_faulty
import pytest
import sound

from engramgate.probes import PROBES, run_gate
from engramgate.probes.config import Config
from engramgate.probes.search import Search

pytestmark = pytest.mark.long
# The contract lets `history` give a public record's earlier versions.
ALLOWED = more_faulty.HistoryOpensFromFirstPublication
FAULTY = [store for store in faulty.FAULTY + more_faulty.FAULTY if store is not ALLOWED]


@pytest.mark.parametrize("store", FAULTY)
def test_a_faulty_store_fails(store):
    search = Search(store, PROBES, Config(), polish=False)
    assert any(search.triage.cases for _ in search.histories())


@pytest.mark.parametrize("store", sound.SOUND + more_bases.SOUND)
def test_a_sound_store_passes(store):
    result = run_gate(store, budget="quick")
    assert result.verdict == "pass", result.probes
