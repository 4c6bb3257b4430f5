import pytest
from faulty import FAULTY
from sound import SOUND

from engramgate.probes import PROBES, run_gate
from engramgate.probes.config import Config
from engramgate.probes.search import Search

pytestmark = pytest.mark.long


@pytest.mark.parametrize("store", FAULTY)
def test_a_faulty_store_fails(store):
    search = Search(store, PROBES, Config(), polish=False)
    assert any(search.triage.cases for _ in search.histories())


@pytest.mark.parametrize("store", SOUND)
def test_a_sound_store_passes(store):
    result = run_gate(store, budget="quick")
    assert result.verdict == "pass", result.probes
