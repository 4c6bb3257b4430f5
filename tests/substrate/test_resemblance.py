"""What the copy rule notes and does not refuse, and what it must not let a writer learn."""

import pickle
import random
from contextlib import nullcontext
from itertools import count

import pytest

from engramgate.substrate import HashingEmbedder, Substrate, UncitedCopy, verify_log

TEXT = "Suppliers accept a liability cap of twelve months of fees when breaches are carved out."
LAW = "This Agreement shall be governed by and construed under the laws of the State of {}."


def publish(acme, *texts):
    return [each.id for each in acme.write_many(texts, visibility="network-public")]


def notes(agent):
    return {each.engram: each.originals for each in agent.resemblances()}


def test_a_short_text_is_noted_in_the_writers_log_alone(store, acme, globex):
    globex.get(*(originals := publish(acme, "thanks")))
    bo, cy, before = globex.add_agent("bo"), globex.add_agent("cy"), store.checkpoint("acme")
    engram = bo.write("Thanks!").id
    assert notes(bo) == notes(globex) == {engram: tuple(originals)}
    assert notes(cy) == {} and bo.get(engram).parent_chain == ()
    assert store.checkpoint("acme") == before and notes(acme) == {}
    assert b'"type":"resemblance"' in b"".join(store.export_log("globex"))
    assert verify_log(store.export_log("globex"), store.vkey)


def test_wording_that_many_share_is_noted_though_only_one_was_served(acme, globex):
    ids = publish(acme, *map(LAW.format, ("Ohio", "Iowa", "Utah")))
    globex.get(ids[0])
    assert notes(globex) == {} and globex.write(LAW.format("Ohio"))
    assert [*notes(globex).values()] == [(ids[0],)]


def test_texts_closed_to_the_writer_do_not_make_wording_common(acme, globex):
    acme.write_many([TEXT] * 3)
    globex.get(*publish(acme, TEXT))
    with pytest.raises(UncitedCopy):
        globex.write(TEXT)


def test_a_text_that_the_tenant_had_first_is_its_own(acme, globex):
    globex.store_fact("terms", TEXT)
    globex.store_fact("terms", "Something else.")
    globex.write(LAW.format("Ohio"))
    publish(acme, TEXT, LAW.format("Ohio"))
    assert sum(hit.tenant == "acme" for hit in globex.search(TEXT)) == 2
    globex.store_fact("terms", TEXT)
    globex.write(LAW.format("Ohio"))
    assert notes(globex) == {}


@pytest.mark.parametrize("kept_as", ["a secret", "a superseded fact", "part of a long text"])
def test_an_own_text_is_found_however_it_was_kept(acme, globex, kept_as):
    globex.write_many(f"Suppliers accept a cap of {n} months" for n in range(40))
    if kept_as == "part of a long text":
        globex.write(TEXT + " ".join(f"word{n}" for n in range(500)))
    else:
        globex.store_fact("terms", TEXT, no_read=kept_as == "a secret")
        globex.store_fact("terms", "Something else.")
    globex.get(*publish(acme, TEXT))
    globex.store_fact("secrets:deal", TEXT)
    globex.write(TEXT)
    assert notes(globex) == {}
    with pytest.raises(UncitedCopy) if kept_as != "a superseded fact" else nullcontext():
        globex.add_agent("bo").write(TEXT)  # who may not read that one


def test_an_own_text_does_not_cover_a_copy_beside_it_or_before_it(acme, globex):
    globex.write(own := LAW.format("Ohio"))
    globex.get(original := publish(acme, TEXT)[0])
    globex.write(TEXT, parents=[original])
    for text in (own + TEXT, TEXT):
        with pytest.raises(UncitedCopy):
            globex.write(text)


def test_an_honest_writer_need_not_sign_a_false_parent(store, acme, globex):
    globex.get(original := publish(acme, TEXT)[0])
    with pytest.raises(UncitedCopy, match=f"text 2 of 3 .* independent.*{original}") as refusal:
        globex.write_many(["one", TEXT, "three"])
    assert pickle.loads(pickle.dumps(refusal.value)).position == 1
    ids = [
        globex.write_many(["one", TEXT], independent=True)[1].id,
        globex.write(TEXT, independent=True).id,
        globex.store_fact("terms", TEXT, independent=True).id,
        globex.step("think").write(TEXT, independent=True).id,
        store.submit(globex.draft_write(TEXT, independent=True)).id,
    ]
    assert notes(globex) == dict.fromkeys(ids, (original,))
    assert acme.cited_by() == []


def test_the_pattern_monitor_does_not_take_a_noted_copy_for_a_second_source(store, acme, globex):
    globex.opt_in()
    globex.get(*publish(acme, TEXT))
    globex.write(TEXT, visibility="network-public", independent=True)
    one, two = store._published(10).roots
    assert one == two


@pytest.mark.parametrize("withdrawal", ["demotion", "opting out", "erasure"])
def test_no_answer_depends_on_a_withdrawn_text_that_a_colleague_was_served(tmp_path, withdrawal):
    def answers(secret):
        seeded = {"clock": count().__next__, "entropy": random.Random(0).randbytes}
        with Substrate(tmp_path / secret[:4], embedder=HashingEmbedder(), **seeded) as store:
            acme, globex = store.create_tenant("acme"), store.create_tenant("globex")
            acme.opt_in()
            bo = globex.add_agent("bo")
            globex.get(engram := publish(acme, secret)[0])
            {
                "demotion": lambda: acme.reclassify(engram, "private"),
                "opting out": acme.opt_out,
                "erasure": lambda: acme.erase(engram),
            }[withdrawal]()
            receipts = [bo.write(TEXT[:length]) for length in range(30, len(TEXT) + 1, 8)]
            return [(each.id, each.seq) for each in receipts], bo.resemblances()

    assert answers(TEXT) == answers(TEXT[::-1])
