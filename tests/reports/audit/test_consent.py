"""What an audit says of consent, with each choice of other bundles."""

import json

import pytest


def record(folder):
    return json.loads((folder / "audit.json").read_text())


def decisions(audit, engram):
    return [row["decision"] for row in audit["consents"] if row["engram"] == engram]


def standings(audit):
    return {row["engram"]: row["standing"] for row in audit["foreign_engrams"]}


BEFORE_THE_CITATION = [
    "opted the tenant in",
    "wrote it as network-public",
    "made it private",
    "made it network-public",
]


def test_the_owners_bundles_give_each_way_of_taking_back(abroad):
    audit = record(abroad.folder)
    published = ["opted the tenant in", "wrote it as network-public"]
    assert decisions(audit, abroad.source) == [*BEFORE_THE_CITATION, "made it private"]
    assert decisions(audit, abroad.first) == [*published, "opted the tenant out"]
    assert decisions(audit, abroad.lost) == [*published, "erased it"]
    assert standings(audit) == {
        abroad.source: "withdrawn",
        abroad.first: "withdrawn",
        abroad.lost: "erased",
        abroad.kept: "shared",
        abroad.never: "not-shared",
    }


def test_an_opt_out_is_listed_and_not_laid_to_a_world_public_engram(abroad):
    rows = [row for row in record(abroad.folder)["consents"] if row["tenant"] == "acme"]
    assert [(row["decision"], row["engram"]) for row in rows] == [
        ("wrote it as world-public", abroad.kept),
        ("opted the tenant in", None),
        ("opted the tenant out", None),
    ]


def test_decisions_on_what_was_never_public_stay_with_their_tenant(abroad):
    assert decisions(record(abroad.folder), abroad.never) == []


def test_erasing_a_public_engram_is_a_decision(abroad):
    assert decisions(record(abroad.folder), abroad.erased)[1:] == [
        "erased it while it was network-public"
    ]


@pytest.mark.parametrize(
    ("others", "of_first", "source", "first"),
    [((), 0, "once-shared", "unknown"), (("early",), 2, "shared", "once-shared")],
)
def test_fewer_bundles_give_what_they_hold_and_no_more(abroad, others, of_first, source, first):
    audit = record(abroad.audit("fewer", *others))
    assert decisions(audit, abroad.source) == BEFORE_THE_CITATION
    assert len(decisions(audit, abroad.first)) == of_first
    assert (standings(audit)[abroad.source], standings(audit)[abroad.first]) == (source, first)
    assert all(row["agent_qnft"] for row in audit["consents"])
    assert "later withdrew or erased" in (abroad.folder.parent / "fewer/report.html").read_text()
