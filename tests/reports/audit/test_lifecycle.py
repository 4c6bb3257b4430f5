"""The audit of a log that holds every kind of statement."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import get_args, get_type_hints

import networkx as nx
import pytest
from prov import model as prov

from engramgate.reports.audit.files import write_audit
from engramgate.substrate import HashingEmbedder, Key, Substrate
from engramgate.substrate.log import statements
from engramgate.substrate.log.checkpoints import VerifierKey
from engramgate.substrate.records import DAY_MS

MARKUP = "<img src=x>"
CLAUSE = "The carrier pays for every pallet that arrives more than two days after the due date."


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    home, day = tmp_path_factory.mktemp("lifecycle"), SimpleNamespace(number=0)

    def clock():
        return (20_454 + day.number) * DAY_MS  # from 1 January 2026

    with Substrate(home / "store", embedder=HashingEmbedder(), clock=clock) as store:
        store.store_operator_fact("embryo:purpose", "Cite your sources")
        ada = store.create_tenant("acme", principal="ada")
        gil = store.create_tenant("globex", principal="gil")
        clerk = ada.add_agent(f"clerk{MARKUP}", roles=["legal"])
        ada.name_keeper(clerk.name)
        ada.opt_in()
        theirs = gil.write("Cap liability at a year's fees", visibility="world-public").id
        kept = gil.write("Data loss is exempt", visibility="world-public").id
        gil.hold(kept)
        old = clerk.write("Call notes", visibility="tenant-shared", roles=["legal"]).id
        held = clerk.store_fact("sprint:dispute", "They refuse to pay").id
        mistake = clerk.write("A wrong address").id
        clerk.store_fact("tensor:clerk<img src=x>:2026-01-01:go", "We go ahead")
        ada.store_fact("secrets:agent:ada:token", "hunter2", visibility="private")
        ada.get_fact("secrets:agent:ada:token")
        first = ada.step("A hasty thought", event="An angry call")
        step = clerk.step(f"Weighing the cap {MARKUP}", cause=first, event=f"=Ticket {MARKUP}")
        clerk.wake(), clerk.list(), step.search("liability"), ada.erase(first.id)
        clerk.policies(), clerk.holds(), clerk.resemblances()
        clerk.fact_history("sprint:dispute"), clerk.lineage(old), clerk.origins(old)
        ada.set_retention("tenant-shared", 30)
        policy = ada.set_retention("tenant-shared", 90).seq
        ada.hold(held, mistake), ada.hold(held)
        day.number = 100
        sources = [theirs, kept, old, mistake, held]
        draft = clerk.consolidate(sources, "Ask for 18 months", reason=f"One view {MARKUP}").id
        ada.release(mistake), clerk.erase(mistake)
        store.apply_retention()
        ada.set_retention("tenant-shared", None)
        ada.store_fact("scratch", "Gone soon"), ada.delete_fact("scratch")
        ada.reclassify(draft, "network-public")
        gil.get(draft), gil.write("Our reply", parents=[draft]), ada.cited_by()
        gil.erase(theirs)
        ada.get(gil.write(CLAUSE, visibility="world-public").id)
        alike = step.write(CLAUSE, independent=True).id
        store.migrate_embedder(HashingEmbedder(64))
        ada.federate(str(VerifierKey.of(Key.generate()))), store.rotate_operator_key()
        clerk.rotate_key(), ada.revoke(clerk.name)
        for tenant in ("acme", "globex", "(operator)"):
            store.export_bundle(tenant, home / tenant, open_all=True)
        ada.release(held), ada.erase_tenant()
        ada.write("A new start")
        store.export_bundle("acme", home / "emptied", open_all=True)
        vkey = store.vkey
    for name in ("acme", "emptied", "(operator)"):
        assert write_audit(home / name, vkey, home / f"{name}-audit")
    assert write_audit(home / "acme", vkey, home / "both-audit", others=[home / "globex"])
    ids = {"theirs": theirs, "kept": kept, "old": old, "held": held, "mistake": mistake}
    return SimpleNamespace(home=home, vkey=vkey, policy=policy, draft=draft, alike=alike, **ids)


def record(story, name):
    return json.loads((story.home / f"{name}-audit" / "audit.json").read_text())


def table(story, name, file):
    with (story.home / f"{name}-audit" / f"{file}.csv").open(encoding="utf-8", newline="") as rows:
        return list(csv.DictReader(rows))


def test_every_statement_and_read_has_its_own_wording(story):
    """A new type or op fails here until the story makes one, and the report words it."""
    lines = (story.home / "emptied" / "entries.jsonl").read_text().splitlines()
    said = [json.loads(line)["statement"] for line in lines]
    kinds = [(each["type"], each["body"].get("op")) for each in said]
    types = {each.__struct_config__.tag for each in get_args(statements.Statement)}
    ops = get_args(get_type_hints(statements.ReadBody)["op"])
    assert set(kinds) == {(t, None) for t in types - {"read"}} | {("read", op) for op in ops}
    actions = [entry["action"] for entry in record(story, "emptied")["entries"]]
    assert all(actions)
    assert len(set(zip(kinds, actions, strict=True))) == len(set(actions))
    assert "wrote a permanent record" in actions
    assert "wrote a fact that opens only by its exact name, to its author alone" in actions


def test_erasures_name_their_agent_or_their_policy(story):
    audit = record(story, "acme")
    told = [(e["agent"], e["type"], e["policy_seq"], e["age_days"]) for e in audit["erasures"]]
    assert told == [
        (f"clerk{MARKUP}", "erasure", None, 100),
        ("", "expiry", story.policy, 100),
        ("ada", "erasure", None, 0),
    ]
    assert [e["engram"] for e in audit["erasures"][:2]] == [story.mistake, story.old]
    assert [(p["days"], p["until_seq"] is None) for p in audit["policies"]] == [
        (30, False),
        (90, False),
    ]
    holds = [(h["engram"], h["released_by"]) for h in audit["holds"]]
    assert holds == [(story.held, None), (story.mistake, "ada")]
    assert not any(b"hunter2" in f.read_bytes() for f in (story.home / "acme-audit").iterdir())


def test_a_tenant_erasure_takes_what_was_left_and_nothing_later(story, open_page):
    audit = record(story, "emptied")
    assert audit["erasures"][:3] == record(story, "acme")["erasures"]
    assert [e["type"] for e in audit["erasures"][3:]] == ["tenant-erasure"] * 5
    own = [e for e in audit["engrams"] if e["tenant"] == "acme"]
    assert [e["text"] for e in own if e["erased_seq"] is None] == ["A new start"]
    page, _ = open_page(story.home / "emptied-audit" / "report.html")
    assert "ada erased all the engrams" in page.inner_text("#emptied")


def test_the_page_tells_of_erasures_holds_and_tombstones(story, open_page):
    page, requests = open_page(story.home / "both-audit" / "report.html")
    assert "3 erased, 1 now on hold" in page.inner_text("#totals")
    expiry = f"under the 90-day policy of entry {story.policy}, when 100 days old"
    assert expiry in page.inner_text("#erasures-table")
    assert "still on hold" in page.inner_text("#holds-table")
    page.evaluate(f"location.hash = '{story.draft}'")
    page.wait_for_selector(f"#chosen:has-text('Engram {story.draft}')")
    assert f"One view {MARKUP}" in page.inner_text("#chosen")
    tombstones = {box.get_attribute("href")[1:] for box in page.locator("#graph .erased").all()}
    assert tombstones == {story.theirs, story.old, story.mistake}
    page.click(f"#graph a[href='#{story.old}']")
    page.wait_for_selector("#chosen:has-text('Erased by the operator')")
    assert re.search(f"2026-04-11 00:00:00, {expiry}", page.inner_text("#chosen"))
    assert (page.locator("img, #early, #emptied").count(), requests) == (0, [])


def test_another_tenants_erasure_shows_with_its_bundle_and_its_holds_never(story):
    alone, both = ({e["id"]: e for e in record(story, n)["engrams"]} for n in ("acme", "both"))
    assert alone[story.theirs]["erased_time"] is None
    assert both[story.theirs]["erased_time"] == "2026-04-11T00:00:00Z"
    assert both[story.kept]["held"] is both[story.kept]["independent"] is None


def test_a_resemblance_names_its_engram_author_and_original(story, open_page):
    (note,) = table(story, "both", "resemblances")
    told = [note[name] for name in ("engram", "author", "independent", "original_tenant")]
    assert told == [story.alike, f"clerk{MARKUP}", "True", "globex"]
    assert record(story, "both")["resemblances"][0]["original"] == note["original"]
    page, _ = open_page(story.home / "both-audit" / "report.html")
    cells = page.locator("#resemblances-table td").all_inner_texts()
    assert cells[2:] == [f"clerk{MARKUP}", story.alike[:8], note["original"][:8], "globex", "yes"]
    assert page.is_visible("#resembling")


def test_a_step_shows_what_led_to_it_and_who_erased_it(story, open_page):
    first, second = table(story, "acme", "steps")
    assert (second["cause"], second["event"]) == (first["id"], f"'=Ticket {MARKUP}")
    erased = [first[name] for name in ("event", "reasoning", "erased_by", "erased_time")]
    assert erased == ["", "", "ada", "2026-01-01T00:00:00Z"]
    emptied = record(story, "emptied")
    ends = [emptied["entries"][step["erased_seq"]]["type"] for step in emptied["steps"]]
    assert ends == ["erasure", "tenant-erasure"]
    page, _ = open_page(story.home / "acme-audit" / "report.html")
    cause = f"the step of ada at entry {first['seq']}"
    cells = page.locator("#steps-table td").all_inner_texts()
    assert cells[5] == "(erased)"
    assert cells[-3:] == [cause, f"=Ticket {MARKUP}", f"Weighing the cap {MARKUP}"]
    assert page.locator("#erased-steps-table td").all_inner_texts()[2:] == ["ada", cause]


def test_the_operators_tenant_is_named_and_explained(story, open_page):
    assert "(operator)" in {e["tenant"] for e in record(story, "acme")["engrams"]}
    for name in ("acme", "(operator)"):
        page, _ = open_page(story.home / f"{name}-audit" / "report.html")
        assert "is not an organisation" in page.inner_text("#operators")


def test_tombstones_reach_prov_and_graphml(story):
    folder = story.home / "acme-audit"
    erased = {e["engram"]: e["seq"] for e in record(story, "acme")["erasures"]}
    document = prov.ProvDocument.deserialize(content=(folder / "lineage.provjson").read_text())
    ends = document.get_records(prov.ProvInvalidation)
    assert {end.args[0].localpart: end.args[1].localpart for end in ends} == {
        id: f"erasure-{seq}" for id, seq in erased.items()
    }
    graph = nx.read_graphml(folder / "lineage.graphml")
    assert nx.get_node_attributes(graph, "erased_seq") == erased
    assert nx.get_node_attributes(graph, "held") == {story.held: True}


@pytest.mark.parametrize(("age_ms", "warnings"), [(DAY_MS * 30 - 1, 1), (DAY_MS * 30, 0)])
def test_an_early_expiry_verifies_and_is_pointed_out(
    tmp_path, monkeypatch, open_page, age_ms, warnings
):
    times = [0]
    with Substrate(tmp_path / "s", embedder=HashingEmbedder(), clock=lambda: times[-1]) as store:
        ada = store.create_tenant("acme")
        ada.write("Inconvenient"), ada.set_retention("private", 30)
        times.append(age_ms)
        monkeypatch.setattr(
            "engramgate.substrate.operator.retention.DAY_MS", 1
        )  # an operator in a hurry
        store.apply_retention()
        store.export_bundle("acme", tmp_path / "bundle")
        assert write_audit(tmp_path / "bundle", store.vkey, tmp_path / "audit")
    page, _ = open_page(tmp_path / "audit" / "report.html")
    assert page.locator("#early").count() == warnings
    assert page.inner_text("#erasures-table").count("TOO EARLY") == warnings


def test_the_independent_verifier_accepts_every_statement(story):
    script = Path(__file__).parents[2] / "substrate" / "independent_verifier.py"
    command = [sys.executable, script, story.home / "emptied", story.vkey]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert done.stdout == f"verified {len(record(story, 'emptied')['entries'])} entries\n"
