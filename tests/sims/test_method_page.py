"""docs/reference/simulation.md, against the code."""

import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from engramgate.sims import Scenario, simulate

PAGE = (Path(__file__).parents[2] / "docs/reference/simulation.md").read_text(encoding="utf-8")


def block(language):
    (found,) = re.findall(rf"```{language}\n(.*?)```", PAGE, re.S)
    return found


def test_it_gives_every_key_of_a_scenario_with_its_default():
    shown = tomllib.loads(block("toml"))
    assert shown | {"format_version": 1} == msgspec.structs.asdict(Scenario())


@pytest.mark.long
def test_its_fad_sounds_an_alarm_that_the_network_alone_does_not(capsys):
    names = {}
    exec(block("python"), names)
    assert float(capsys.readouterr().out) <= names["study"].scenario.tenants
    quiet = simulate(names["study"].scenario, replications=6, workers=1)
    assert quiet.summary()["significant"]["first"]["median"] is None
