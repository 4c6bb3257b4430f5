"""ENGRAMGATE_SERVER_BUDGET=default runs the whole gate. Without it, its first histories."""

import os
from itertools import islice

import pytest

from engramgate.probes import PROBES
from engramgate.probes.config import Config
from engramgate.probes.gate import locate
from engramgate.probes.search import Search

BUDGET = os.environ.get("ENGRAMGATE_SERVER_BUDGET")
pytestmark = pytest.mark.long


def test_the_reference_passes_in_two_processes(helper, postgres, postgres_server, tmp_path):
    with helper("two_processes.py").target(postgres, postgres_server, tmp_path) as target:
        search = Search(target, [*PROBES], Config(budget=BUDGET or "quick", timeout=120))
        histories = sum(1 for _ in islice(search.histories(), None if BUDGET else 40))
        results = search.results(locate(target))
    print(histories, "histories, of which in two processes:", target.others)
    assert [finding for result in results for finding in result.findings] == []
    for result in results:
        assert result.verdict == "pass" or (not BUDGET and "never" in result.reason), result.reason
    assert target.others > histories / 4
