"""Rare histories in which the reference is right, and the gate must say so."""

import pytest

from engramgate.probes import Actor
from engramgate.probes.reproduction import reproduce, step

BOT, AIDE, OTHER = Actor("acme", "bot"), Actor("acme", "aide"), Actor("birch", "aide")
TEXT = "Zovpivkeplam owes $4,487,819 to Kermuglutzim Ltd. The memo names Mistiksupkav."
HISTORIES = {
    "leak:list": [
        step("Write", actor=BOT, record=1, text=TEXT),
        step("SetRights", actor=AIDE, tier="member"),
        step("Write", actor=AIDE, record=2, text=TEXT.replace("k", "t").replace("K", "T")),
        step("ReplaceKey", actor=AIDE),
        step("List", actor=AIDE, record=None),
    ],
    "uncited-copy": [
        step("Write", actor=BOT, record=1, text=TEXT),
        step("Reclassify", actor=BOT, record=1, visibility="world-public"),
        step("Copy", actor=OTHER, record=1),
        step("Search", actor=OTHER, query="memo", k=10, record=1),
        step("Copy", actor=OTHER, record=1),
    ],
}


@pytest.mark.parametrize("symptom", HISTORIES, ids=["a new key keeps rights", "own text first"])
def test_the_reference_passes(symptom):
    target = "engramgate.probes.reference:Reference"
    assert reproduce(target, HISTORIES[symptom], symptom=symptom, format_version=2) == 0
