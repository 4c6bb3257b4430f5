import json

import numpy as np
import pytest

from engramgate import InputError
from engramgate.sims.patterns import find_patterns
from engramgate.substrate import HashingEmbedder, Substrate

PUBLIC = "network-public"
OUTAGE = "card reader rejects contactless payments after the firmware update"


def chatter(seed, count):
    words = np.random.default_rng(seed).integers(5000, size=(count, 8))
    return [" ".join(f"w{word}" for word in text) for text in words]


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENGRAMGATE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def home(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def tenants(home):
    """Eight opted-in tenants, of a store that its writer keeps open."""
    with Substrate(home, embedder=HashingEmbedder()) as store:
        agents = [store.create_tenant(f"shop{n}", principal=f"agent{n}") for n in range(8)]
        for agent in agents:
            agent.opt_in()
        yield agents


def publish(tenants, text=lambda n: f"{OUTAGE} till{n}", **options):
    ids = []
    for n, agent in enumerate(tenants):
        agent.write_many(chatter(n, 10), visibility=PUBLIC)
        ids.append(agent.write(text(n), **{"visibility": PUBLIC} | options).id)
    return ids


@pytest.mark.long
def test_a_pattern_names_its_authors_and_is_significant_only_with_a_reference(
    engramgate, tenants, home, tmp_path
):
    ids = publish(tenants, lambda n: f"{OUTAGE} till{n} [red]\x1b[2J")
    shown = engramgate("patterns", home)
    assert shown.returncode == 0, shown.stderr
    assert "1. corroborated: 8 tenants" in shown.stdout
    assert "shop7 (agent7)" in " ".join(shown.stdout.split())
    assert "[red]<U+001B>" in shown.stdout
    assert "significant" not in shown.stdout.lower()

    (tmp_path / "usual.txt").write_text("\n".join(chatter(99, 1000)))
    record = json.loads(engramgate("patterns", home, "--reference", "usual.txt", "--json").stdout)
    first, *others = record["patterns"]
    assert (record["format_version"], record["engrams"], record["tenants"]) == (1, 88, 8)
    assert first["status"] == "significant" and first["evidence"] >= 1
    assert {id for each in first["contributors"] for id in each["engrams"]} >= set(ids)
    assert all(OUTAGE in each["text"] for each in first["examples"])
    assert all(each["status"] == "corroborated" for each in others)


def test_what_is_not_public_changes_nothing(tenants, home):
    publish(tenants[:6])
    before = find_patterns(home)
    assert before.patterns
    for n, agent in enumerate(tenants):
        agent.write(f"{OUTAGE} secret{n}")
        agent.write(f"{OUTAGE} internal{n}", visibility="tenant-shared")
    tenants[0].erase(tenants[0].write(f"{OUTAGE} erased", visibility=PUBLIC).id)
    tenants[1].reclassify(tenants[1].write(f"{OUTAGE} demoted", visibility=PUBLIC).id, "private")
    tenants[7].write(f"{OUTAGE} withdrawn", visibility=PUBLIC)
    tenants[7].opt_out()
    assert find_patterns(home) == before


@pytest.mark.parametrize("kind", ["independent", "four tenants", "same words", "served", "derived"])
def test_only_five_independent_voices_corroborate(tenants, home, kind):
    if kind == "derived":
        (root,) = publish(tenants[:1])
        for agent in tenants[1:]:
            agent.get(root)
        publish(tenants[1:], lambda n: f"{OUTAGE} again{n}", parents=[root])
    elif kind == "served":
        (root,) = publish(tenants[:1], lambda n: OUTAGE)
        for agent in tenants[1:]:
            agent.get(root)
        publish(tenants[1:], lambda n: OUTAGE, independent=True)
    elif kind == "same words":
        publish(tenants, lambda n: OUTAGE)
    else:
        publish(tenants[: 4 if kind == "four tenants" else 5])
    found = find_patterns(home).patterns
    outages = [each for each in found if OUTAGE in each.examples[0].text]
    assert len(outages) == (kind in ("independent", "same words"))


def test_the_same_words_are_a_pattern_even_in_a_store_with_nothing_else(tenants, home):
    for agent in tenants:
        agent.write("Login fails with error 503", visibility=PUBLIC)
    (pattern,) = find_patterns(home).patterns
    assert (pattern.status, pattern.tenants) == ("corroborated", 8)
    (pattern,) = find_patterns(home, reference=chatter(99, 200)).patterns
    assert (pattern.status, pattern.tenants) == ("significant", 8)


def test_a_pattern_is_significant_however_late_each_tenant_published_it(tenants, home):
    for n, agent in enumerate(tenants):
        agent.write_many(chatter(n, 30), visibility=PUBLIC)
    for agent in tenants:
        agent.write(OUTAGE, visibility=PUBLIC)
    first = find_patterns(home, reference=chatter(99, 1000)).patterns[0]
    assert (first.status, first.examples[0].text) == ("significant", OUTAGE)


def test_a_wrong_path_is_refused_and_not_created(engramgate, home):
    refused = engramgate("patterns", home)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
    assert "is not a store" in refused.stderr
    assert not home.exists()


def test_an_empty_store_has_no_pattern_and_a_reference_must_fit(home):
    class Custom(HashingEmbedder):
        name = "custom"

    Substrate(home, embedder=Custom()).close()
    assert (find_patterns(home).patterns, find_patterns(home).tau) == ((), None)
    with pytest.raises(InputError, match="at least 20 distinct texts, and has 1"):
        find_patterns(home, reference=["same"] * 50)
    with pytest.raises(InputError, match="'custom', is not built in"):
        find_patterns(home, reference=chatter(0, 50))
