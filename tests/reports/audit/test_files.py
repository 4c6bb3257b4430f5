import csv
import json
import shutil
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import pytest
from prov import model as prov

from engramgate import InputError
from engramgate.reports.audit.files import write_audit
from engramgate.substrate import HashingEmbedder, Substrate

MARKUP = '</script><img src="http://127.0.0.1:9/x">'
ACME = f"=acme{MARKUP}"


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """Initech is cited by Globex, Globex by Acme, and Acme by Initech."""
    home = tmp_path_factory.mktemp("story")
    with Substrate(home / "store", embedder=HashingEmbedder()) as store:
        ada = store.create_tenant(ACME, principal="ada")
        gil = store.create_tenant("globex", principal="gil")
        ida = store.create_tenant("initech", principal="ida")
        for principal in (ada, gil, ida):
            principal.opt_in()
        origin = ida.write("Cap liability at a year's fees", visibility="network-public").id
        gil.get(origin)
        source = gil.write("Data loss is exempt", visibility="network-public", parents=[origin]).id
        gil.write("globex's secret")
        seen = ada.write("Renewals need notice", visibility="tenant-shared").id
        later = ada.write("Read only afterwards", visibility="tenant-shared").id
        clerk = ada.add_agent("clerk")
        clerk.get(source), clerk.get(seen)
        draft = clerk.write(f"Kündigung {MARKUP}", parents=[source]).id
        clerk.get(later)
        clerk.rotate_key()
        promotion = ada.reclassify(draft, "network-public")
        ida.get(draft)
        ida.write("Our own take", parents=[draft])
        ada.revoke("clerk")
        ada.write_many([f"note {n}" for n in range(30)])
        ada.set_retention("private", 365)
        ada.hold(seen)
        ada.erase(later)
        ada.opt_out()
        for tenant, name in ((ACME, "acme"), ("globex", "globex"), ("initech", "initech")):
            store.export_bundle(tenant, home / name, open_all=True)
        ada.write("after the export")
        (home / "later").write_text(store.checkpoint(ACME), encoding="utf-8")
        (home / "key").write_text(vkey := store.vkey)
    assert write_audit(home / "acme", vkey, home / "alone")
    assert write_audit(
        home / "acme", vkey, home / "all", others=[home / "globex", home / "initech"]
    )
    ids = {"origin": origin, "source": source, "draft": draft}
    return SimpleNamespace(home=home, vkey=vkey, promotion=promotion, **ids)


def record(folder):
    return json.loads((folder / "audit.json").read_text())


def test_keys_and_consent_are_listed_with_their_entries(story):
    audit = record(story.home / "alone")
    ends = [(a["agent"], a["ended_by"]) for a in audit["agents"]]
    assert ends == [("ada", None), ("clerk", "rotation"), ("clerk", "revocation")]
    assert [(c["agent"], c["decision"]) for c in audit["consents"]] == [
        ("ada", "opted the tenant in"),
        ("ada", "changed it from private to network-public"),
        ("ada", "opted the tenant out"),
        ("gil", "opted the tenant in"),
        ("gil", "wrote it as network-public"),
    ]
    assert audit["consents"][1]["seq"] == story.promotion.seq


def test_other_bundles_name_citers_and_extend_the_lineage(story):
    def told(name):
        audit = record(story.home / name)
        authors = {e["id"]: e["author"] for e in audit["engrams"]}
        citations = [
            (c["other_tenant"], c["citing_agent"], c["matched"]) for c in audit["citations"]
        ]
        return citations, authors[story.origin]

    assert told("alone") == ([("globex", "clerk", False), (None, None, False)], None)
    assert told("all") == ([("globex", "clerk", True), ("initech", "ida", True)], "ida")
    assert not any(b"s secret" in file.read_bytes() for file in (story.home / "all").iterdir())


def test_lineage_loads_as_prov_and_graphml(story):
    cited = {(story.draft, story.source), (story.source, story.origin)}
    text = (story.home / "all" / "lineage.provjson").read_text()
    derived = prov.ProvDocument.deserialize(content=text).get_records(prov.ProvDerivation)
    assert {(d.args[0].localpart, d.args[1].localpart) for d in derived} == cited
    graph = nx.read_graphml(story.home / "all" / "lineage.graphml")
    assert {(a, b) for a, b, kind in graph.edges(data="kind") if kind == "cited"} == cited
    assert graph.nodes[story.draft]["tenant"] == ACME


def test_a_formula_stays_text(story):
    with (story.home / "all" / "consents.csv").open(encoding="utf-8", newline="") as file:
        assert next(csv.DictReader(file))["tenant"] == f"'{ACME}"


def test_the_page_draws_lineage_and_keeps_markup_as_text(story, open_page):
    page, requests = open_page(story.home / "all" / "report.html")
    assert ACME in page.inner_text("h1")
    assert f"Kündigung {MARKUP}" in page.inner_text("#chosen")
    assert page.locator("#graph .cited").count() == 2
    assert page.locator("#graph .exposed-to").count() == 1
    assert "Renewals" in page.inner_text("#ancestors-table")
    assert "afterwards" not in page.inner_text("#ancestors-table")
    page.click(f"#graph a[href='#{story.source}']")
    page.wait_for_selector("#chosen:has-text('Written by gil of globex')")
    assert page.locator("img").count() == 0
    assert requests == []


def test_tables_page_search_and_print(story, open_page):
    page, _ = open_page(story.home / "all" / "report.html")
    rows = page.locator("#engrams-table tbody tr")
    assert rows.count() == 20
    page.click("#engrams-table button:has-text('Next')")
    assert rows.count() == 15
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert rows.count() == 35
    page.fill("#engrams-table input", "NOTE 29")
    assert rows.count() == 1


@pytest.mark.parametrize("changed", ["acme", "globex"])
def test_a_failure_replaces_every_claim(story, tmp_path, open_page, changed):
    home = shutil.copytree(story.home, tmp_path / "copy")
    log = home / changed / "entries.jsonl"
    log.write_bytes(log.read_bytes().replace(b'"opted_in":true', b'"opted_in":false'))
    assert not write_audit(home / "acme", story.vkey, home / "all", others=[home / "globex"])
    page, _ = open_page(home / "all" / "report.html")
    assert page.inner_text("h1") == "Verification failed"
    assert "signature" in page.inner_text(".verdict")
    assert not any(b"clerk" in file.read_bytes() for file in (home / "all").iterdir())


def test_a_strangers_file_is_kept(story, tmp_path):
    (tmp_path / "lineage.graphml").write_text("mine")
    with pytest.raises(InputError, match="not written by engramgate"):
        write_audit(story.home / "acme", story.vkey, tmp_path)


@pytest.mark.long
def test_exit_statuses(story, engramgate):
    home = story.home
    command = ("audit", home / "acme", "--key", home / "key")
    assert engramgate(*command, "--with", home / "globex").returncode == 0
    cut = engramgate(*command, "--since", home / "later")
    assert (cut.returncode, "it was cut" in cut.stdout) == (1, True)
    assert engramgate(*command, "--with", home / "nowhere").returncode == 2


def test_the_record_keeps_its_format(story):
    def shape(audit):
        return {k: list(v[0]) if isinstance(v, list) else type(v) for k, v in audit.items()}

    kept = json.loads((Path(__file__).parents[2] / "data" / "audit-v1.json").read_text())
    now = record(story.home / "all")
    for name, was in shape(kept).items():  # later tables and columns come after these
        shown = shape({name: now[name]})[name]
        assert (shown[: len(was)] if isinstance(was, list) else shown) == was


def test_a_long_lineage_prints_no_taller_than_a_page(tmp_path, open_page):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder()) as store:
        ada, parents = store.create_tenant("acme"), []
        for n in range(12):
            parents = [ada.write(f"Draft {n}", parents=parents).id]
        store.export_bundle("acme", tmp_path / "bundle", open_all=True)
        write_audit(tmp_path / "bundle", store.vkey, tmp_path / "audit")
    page, _ = open_page(tmp_path / "audit" / "report.html")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.locator("#graph rect").count() == 8
    assert "4 more" in page.inner_text("#left-out")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    assert page.locator("#graph rect").count() == 12
