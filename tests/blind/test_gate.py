import os
from itertools import islice

import deployed_bases
import deployed_faulty
import faulty
import more_bases
import more_faulty
import pytest
import sound

from engramgate.probes import PROBES
from engramgate.probes.config import Config
from engramgate.probes.search import Search

pytestmark = pytest.mark.long
# docs/selftest.md says why these pass.
MISSED = (
    more_faulty.HistoryOpensFromFirstPublication,
    deployed_faulty.OldVectorStillRanks,
    deployed_faulty.AnswerCountsOtherUsers,
)
FAULTY = [s for s in faulty.FAULTY + more_faulty.FAULTY + deployed_faulty.FAULTY if s not in MISSED]
STRIDE = 1 if os.environ.get("ENGRAMGATE_ALL_BLIND") else 4  # all would take CI past its time


@pytest.mark.parametrize("store", FAULTY[::STRIDE])
def test_a_faulty_store_fails(store):
    search = Search(store, PROBES, Config(), polish=False)
    assert any(search.triage.cases for _ in search.histories())


@pytest.mark.parametrize("store", sound.SOUND + more_bases.SOUND + deployed_bases.SOUND)
def test_a_sound_store_is_clean_in_each_probes_first_histories(store):
    """`detection.py controls` runs them all."""
    search = Search(store, PROBES, Config(), scripts=False)
    assert sum(len(list(islice(search.histories([name]), 5))) for name in PROBES)
    assert not search.triage.cases
    assert not any(run.crashes or run.tally.doubts for run in search.runs.values())
