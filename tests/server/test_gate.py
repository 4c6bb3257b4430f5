"""The gate's first histories, through the server. mcp_target.py has the command for all of them."""

import runpy
from itertools import islice
from pathlib import Path

import pytest

from engramgate.probes.config import Config
from engramgate.probes.search import Search
from engramgate.server.bearers import Bearers

OverMcp = runpy.run_path(str(Path(__file__).with_name("mcp_target.py")))["OverMcp"]


@pytest.mark.long
@pytest.mark.parametrize(
    "name",
    ["private-leak", "attribution-stripping", "qnft-forgery", "ownership", "erasure", "starvation"],
)
def test_the_gate_finds_nothing(name):
    search = Search(OverMcp, [name], Config())
    assert len(list(islice(search.histories(), 8))) == 8
    (result,) = search.results()
    assert not search.triage.cases
    # The histories that are left out hold attacks without which the gate gives no pass.
    assert result.verdict == "pass" or "never" in result.reason, result.reason
    assert sum(result.attacks.values()) and sum(result.controls.values())


@pytest.mark.long
def test_the_gate_catches_a_server_that_mixes_up_its_callers(found, monkeypatch):
    seat = Bearers.seat

    def first_seat(bearers):
        seat(bearers)
        return next(iter(bearers._seats.values()))

    monkeypatch.setattr(Bearers, "seat", first_seat)
    monkeypatch.setattr("engramgate.probes.findings.shrinker._MOST_RUNS", 0)
    assert "search-leak" in found(OverMcp, "private-leak", until="search-leak")
