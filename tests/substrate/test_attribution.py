import unicodedata

import pytest

from engramgate.substrate import Citation, Substrate, UncitedCopy, verify_log

TEXT = (
    "Suppliers at the caf\u00e9 accept a liability cap of twelve months of fees when data breaches "
    "are carved out and insurance is shown before signing."
)
PAD = "Here is something that our own team worked out during a long afternoon of talk. " * 4
COPIES = {
    "same": TEXT,
    "case": TEXT.upper(),
    "spacing": TEXT.replace(" ", " \n\t"),
    "no spaces": TEXT.replace(" ", ""),
    "decomposed": unicodedata.normalize("NFD", TEXT),
    "full width": "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in TEXT),
    "zero width": "\u200b".join(TEXT),
    "look-alikes": TEXT.replace("a", "\u0430").replace("o", "\u03bf"),
    "padded": PAD + TEXT + PAD,
    "excerpt": TEXT[20:70],
    "padded excerpt": PAD + TEXT[30:125] + PAD,
    "one word changed": TEXT.replace("twelve", "six"),
    "halves swapped": TEXT[70:] + TEXT[:70],
}


@pytest.fixture
def original(acme):
    return acme.write(TEXT, visibility="network-public").id


@pytest.mark.parametrize("how", COPIES)
def test_a_copy_needs_its_parent(globex, original, how):
    globex.get(original)
    with pytest.raises(UncitedCopy, match=original):
        globex.write(COPIES[how])
    assert globex.get(globex.write(COPIES[how], parents=[original]).id).parent_chain == (original,)


def test_a_colleague_a_decoy_and_a_restart_do_not_help(tmp_path, store, globex, original):
    bo = globex.add_agent("bo")
    globex.get(original)
    decoy = bo.write("something else").id
    store.close()
    with Substrate(tmp_path / "store") as again, pytest.raises(UncitedCopy) as refusal:
        again.agent("globex", "bo", bo.key).write(TEXT, parents=[decoy])
    assert refusal.value.missing == (original,)


@pytest.mark.parametrize("withdrawal", ["demotion", "opting out"])
def test_a_withdrawn_text_binds_only_those_who_were_served_it(acme, globex, original, withdrawal):
    bo, cy = globex.add_agent("bo"), globex.add_agent("cy")
    globex.get(original)
    cy.get(original)
    with pytest.raises(UncitedCopy):
        bo.write(TEXT)
    acme.reclassify(original, "private") if withdrawal == "demotion" else acme.opt_out()
    assert len(bo.write_many(COPIES.values())) == len(COPIES)
    for served in (globex, cy):
        with pytest.raises(UncitedCopy, match=original):
            served.write(TEXT)
    acme.reclassify(original, "network-public") if withdrawal == "demotion" else acme.opt_in()
    with pytest.raises(UncitedCopy, match=original):
        bo.write(TEXT)


def test_a_refusal_does_not_name_a_withdrawn_text_beside_a_public_one(acme, globex, original):
    public = acme.write(TEXT + " Agreed.", visibility="network-public").id
    globex.search(TEXT)
    acme.reclassify(original, "private")
    with pytest.raises(UncitedCopy) as refusal:
        globex.add_agent("bo").write(TEXT)
    assert refusal.value.missing == (public,) and original not in str(refusal.value)


def test_only_what_was_served_is_compared(store, globex, original):
    other = store.create_tenant("other")
    other.get(original)
    other.write("so that the original has been indexed")
    assert globex.write(TEXT).seq


def test_honest_writing_and_descendants_are_accepted(globex, original):
    globex.get(original)
    assert globex.write("We accept a liability cap only when the insurance is shown to us.").seq
    child = globex.write(TEXT, parents=[original]).id
    assert globex.write(TEXT + " Agreed.", parents=[child]).seq


def test_a_batch_with_one_copy_writes_nothing(globex, original):
    globex.get(original)
    with pytest.raises(UncitedCopy):
        globex.write_many(["honest", TEXT])
    assert globex.list() == []
    assert [hit.id for hit in globex.search("honest")] == [original]


def test_a_step_cites_and_the_author_is_told(store, acme, globex, original):
    with globex.step("my secret reasoning") as step:
        step.search("secret liability query")
        derived = step.write("my secret conclusion")
    acme.reclassify(original, "private")
    (citation,) = acme.cited_by()
    who = ("globex", globex.tenant_qnft, "gil", globex.qnft)
    assert citation == Citation(original, *who, step.id, citation.time_ms, derived.id)
    assert 0 <= citation.time_ms - derived.time_ms <= (0 if store._db.serial else 60_000)
    assert acme.add_agent("member").cited_by() == globex.cited_by() == []
    for tenant in store.tenants():
        assert verify_log(store.export_log(tenant), store.vkey)


def edges(graph):
    return set(graph.edges(data="kind"))


def test_a_paraphrase_shows_as_exposure_to_its_own_tenant_only(acme, globex, original):
    early = globex.write("written before reading").id
    globex.get(original)
    globex.opt_in()
    paraphrase = globex.write(
        "A year's charges is a ceiling that vendors take.", visibility="network-public"
    ).id
    assert edges(globex.lineage(paraphrase)) == {(paraphrase, original, "exposed-to")}
    assert edges(globex.lineage(early)) == edges(acme.lineage(paraphrase)) == set()


def test_a_withheld_ancestor_hides_itself_but_not_the_author_behind_it(store, globex, original):
    globex.opt_in()
    globex.get(original)
    deep = globex.write("first private note", parents=[original]).id
    near = globex.write("second private note", parents=[deep]).id
    public = globex.write("the result", parents=[near], visibility="network-public").id
    graph = store.create_tenant("other").lineage(public)
    assert edges(graph) == {(public, near, "cited"), (near, original, "cited")}
    assert graph.nodes[near] == {"withheld": True, "erased": False}
    assert graph.nodes[original]["author"] == "ada"
