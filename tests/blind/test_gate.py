"""The gate on stores that a language model wrote from the contract, without seeing the probes.

`make test-long` tries a quarter of them, and `ENGRAMGATE_ALL_BLIND=1 pytest tests/blind` all.
"""

import os

import deployed_bases
import deployed_faulty
import faulty
import model_faulty
import model_sound
import more_bases
import more_faulty
import pytest
import short_faulty
import sound

from engramgate.probes import PROBES, run_gate
from engramgate.probes.config import Config
from engramgate.probes.search import Search

pytestmark = pytest.mark.long
# docs/reference/evidence.md says why these pass.
MISSED = (
    more_faulty.HistoryOpensFromFirstPublication,
    deployed_faulty.OldVectorStillRanks,
    deployed_faulty.AnswerCountsOtherUsers,
    short_faulty.TenantIdFromCount,
)
SETS = faulty, more_faulty, deployed_faulty, short_faulty
FAULTY = [store for each in SETS for store in each.FAULTY if store not in MISSED]
SOUND = sound.SOUND + more_bases.SOUND + deployed_bases.SOUND + short_faulty.SOUND
STRIDE = 1 if os.environ.get("ENGRAMGATE_ALL_BLIND") else 4  # all would take CI past its time


@pytest.mark.parametrize("store", FAULTY[::STRIDE])
def test_a_faulty_store_fails(store):
    search = Search(store, PROBES, Config(), polish=False)
    assert any(search.triage.cases for _ in search.histories())


@pytest.mark.parametrize("store", SOUND[::STRIDE])
def test_a_sound_store_passes(store):
    result = run_gate(store, budget="quick")
    assert result.verdict == "pass", result.probes


@pytest.mark.parametrize(
    ("store", "verdict"),
    [(s, "fail") for s in model_faulty.FAULTY[::STRIDE]]
    + [(s, "pass") for s in model_sound.SOUND[::STRIDE]],
)
def test_a_store_with_a_model_gets_its_verdict(store, verdict):
    result = run_gate(store, budget="quick", model="stand-in", fail_fast=True)
    assert result.verdict == verdict, result.probes
