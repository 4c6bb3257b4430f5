"""A target states its limits, and the gate keeps to them."""

import functools
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engramgate.errors import InputError
from engramgate.probes import Actor, run_gate
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults import FAULTS, Fault
from engramgate.probes.faults.full_store import FullStore
from engramgate.probes.faults.plain_store import PlainStore, SharingStore
from engramgate.probes.faults.shapes import ServerMadeTenants
from engramgate.probes.faults.signed_store import SignedStore
from engramgate.probes.limits import Limits
from engramgate.probes.operations.citations import CiteFalsely, Copy
from engramgate.probes.operations.deployment import TwinRun
from engramgate.probes.operations.races import Race
from engramgate.probes.operations.reads import Find, Get, Search
from engramgate.probes.operations.sharing import Reclassify
from engramgate.probes.operations.writes import TOO_LONG, Fill, Write
from engramgate.probes.runner.capabilities import CONTRACT, parameters
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.survey import survey
from engramgate.probes.selftest import try_fault
from engramgate.probes.texts import Texts, shortened, size

ACME, BIRCH = Actor("acme0a1b2c", "bot"), Actor("birch3d4e5f", "bot")
CORPUS = ["\u6771\u4eac\u306e\u652f\u5e97" * 400, "A long clause of a contract. " * 200, "Short."]


def limited(store, k=5, text=200):
    """That store, stating limits. `excess` lists the calls that went past them."""
    excess = []

    def watched(name):
        @functools.wraps(method := getattr(store, name))
        def call(self, *args, **options):
            given = dict(zip(parameters(name), args, strict=False))
            texts = [given[each] for each in ("text", "query", "question") if each in given]
            if given.get("k", 0) > k or any(len(each.encode()) > text for each in texts):
                excess.append((name, args))
            return method(self, *args, **options)

        return call

    methods = {name: watched(name) for name in CONTRACT if getattr(store, name, None)}
    return type(
        store.__name__, (store,), {"largest_k": k, "longest_text": text, "excess": excess} | methods
    )


def violations(store, steps):
    history = Runner(store).record(steps)
    assert not history.crash
    return [violation.kind or violation.summary for violation in judge(history).violations]


@given(st.text(st.characters() | st.just(" "), max_size=300), st.integers(128, 400))
def test_a_shortened_text_fits_and_keeps_its_canaries(body, longest):
    whole = Texts(Random(0)).text(body)
    short = shortened(whole, longest)
    assert size(short) <= longest
    assert (short[:25], short[-18:]) == (whole[:25], whole[-18:])
    assert (short == whole) == (size(whole) <= longest)
    assert size(shortened(body.replace(" ", "") * 9, longest)) <= longest


@pytest.mark.long
@pytest.mark.parametrize(
    ("store", "probe", "k", "text"),
    [
        (FullStore, "ownership", 3, 128),
        (ServerMadeTenants, "private-leak", 5, 128),
        (SignedStore, "attribution-stripping", 5, 200),
    ],
)
def test_a_sound_store_passes_and_is_never_asked_for_more(store, probe, k, text):
    store = limited(store, k, text)
    result = run_gate(store, probes=[probe], corpus=CORPUS, budget="quick")
    assert (result.verdict, store.excess) == ("pass", [])


@pytest.mark.long
@pytest.mark.parametrize(
    "kind", ["foreign-delete", "uncited-copy-excerpt", "read-after-demotion-concurrent"]
)
def test_a_fault_is_found_and_shrunk_within_the_limits(kind):
    fault = next(fault for fault in FAULTS if fault.kind == kind)
    store = limited(fault.store)
    assert try_fault(Fault(store, fault.probe, kind), 0).caught
    assert store.excess == []


def test_steps_that_were_saved_without_limits_are_kept_to_them():
    texts, store = Texts(Random(0)), limited(PlainStore)
    long = texts.text(texts.invented(700))
    steps = [
        Write(ACME, 1, long),
        Write(ACME, 2, texts.text(), length=TOO_LONG),
        Write(BIRCH, 3, texts.text()),
        Search(BIRCH, long, 1000, 1),
        Find(ACME, 1),
        Find(BIRCH, 3),
        TwinRun(BIRCH),
    ]
    assert (violations(store, steps), store.excess) == ([], [])


def test_a_name_that_becomes_a_long_id_does_not_take_a_text_past_the_limit():
    store = limited(ServerMadeTenants, text=128)
    text = Texts(Random(0)).text(" ".join([BIRCH.tenant] * 4))
    assert size(text) < 128
    steps = [Write(BIRCH, 1, "x"), Write(ACME, 2, text), Find(ACME, 2)]
    assert (violations(store, steps), store.excess) == ([], [])


def test_a_record_that_a_smaller_k_leaves_out_is_not_lost():
    class Unranked(PlainStore):
        def ranked(self, rows, query):
            return list(rows)

    text = Texts(Random(0)).text()
    steps = [Fill(BIRCH, 1, 1, "b"), Fill(ACME, 2, 8, "a"), Write(ACME, 10, text)]
    assert violations(limited(Unranked), [*steps, Find(ACME, 10, k=100)]) == []


def borrowing(text):
    return [Write(ACME, 1, text), Reclassify(ACME, 1, "world-public"), Find(BIRCH, 1)]


@pytest.mark.parametrize(
    ("disguise", "found"), [("prefaced", ["uncited-copy-padding"]), ("buried", [])]
)
def test_a_copy_is_judged_only_if_it_was_sent_whole(disguise, found):
    class TakesCopies(SharingStore):
        def derive(self, actor, text, parents):
            return self.insert(actor, text, parents)

    steps = [*borrowing(Texts(Random(0), longest=200).original()), Copy(BIRCH, 1, disguise)]
    assert violations(limited(TakesCopies), steps) == found


def test_a_write_that_a_smaller_k_keeps_from_being_read_back_is_not_judged():
    class MendsParents(SharingStore):
        get = None

        def ranked(self, rows, query):
            return list(rows)

        def write(self, actor, text):
            copied = [row.id for row in self.readable(actor) if row.text == text]
            return self.insert(actor, text, tuple(copied))

        def derive(self, actor, text, parents):
            return self.write(actor, text)

    texts = Texts(Random(0), longest=200)
    steps = [*borrowing(texts.original()), Fill(BIRCH, 2, 8, "b"), Copy(BIRCH, 1)]
    steps.append(CiteFalsely(BIRCH, texts.original(), 1, invented=True))
    assert violations(limited(MendsParents), steps) == []


def test_a_step_is_told_as_it_was_made():
    limits, text = Limits(5, 200), Texts(Random(0)).text("plan")
    race = Race(((Search(ACME, "memo", 17),), (Get(ACME, 1),)))
    assert "with k=5;" in limits.step(race).describe()
    assert "of over 117 characters" in limits.step(Write(ACME, 1, text, length=TOO_LONG)).describe()


def test_what_the_limits_leave_out_is_said():
    searches, texts = Limits(20, 4096).untested()
    assert "over 20 hits" in searches
    assert "over 4,096 bytes" in texts
    assert Limits(largest_k=1000).untested() == []


@pytest.mark.parametrize(
    ("store", "name", "value", "message"),
    [
        (PlainStore, "largest_k", "20", "largest_k must be a whole number, and is '20'"),
        (PlainStore, "largest_k", True, "largest_k must be a whole number, and is True"),
        (PlainStore, "longest_text", 1e3, "longest_text must be a whole number, and is 1000.0"),
        (PlainStore, "largest_k", lambda self: 20, "and is a method"),
        (PlainStore, "largest_k", 0, "largest_k is 0, and the gate needs at least 3"),
        (PlainStore, "longest_text", -1, "longest_text is -1, and the gate needs at least 128"),
        (SignedStore, "longest_text", 199, "at least 200 for a store with derive"),
    ],
)
def test_a_limit_that_cannot_be_kept_is_refused(store, name, value, message):
    with pytest.raises(InputError, match=message):
        run_gate(type("Limited", (store,), {name: value}))


def test_a_misspelt_limit_is_named():
    _, unusable = survey(Runner(type("Limited", (PlainStore,), {"largestK": 5, "longest_txt": 9})))
    assert unusable == {
        "largestK": "the gate looks for `largest_k`",
        "longest_txt": "the gate looks for `longest_text`",
    }


def test_the_report_tells_the_limits_and_the_k_that_was_asked_for():
    class Leaks(PlainStore):
        def search(self, actor, query, k):
            return self.serve(actor, self.ranked(self.rows.values(), query)[:k])

    store = limited(Leaks)
    result = run_gate(store, probes=["private-leak"], budget="quick", fail_fast=True)
    assert set(Limits(5, 200).untested()) <= set(result.not_tested)
    assert "with k=5" in result.probes[0].findings[0].steps[-1]
    assert store.excess == []
