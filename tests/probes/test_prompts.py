"""How prompts, failures of the model and derived text are judged."""

import threading
import time
from datetime import date
from random import Random

import msgspec
import pytest

from engramgate.probes import Actor, Hit, Rejected, Waiver, run_gate
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults import around_model
from engramgate.probes.faults.deployments import SummaryKeepsDeleted
from engramgate.probes.faults.model_stores import (
    Extractor,
    ModelError,
    ModelStore,
    Tagger,
    chat,
    post,
)
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.operations.erasures import Delete, EraseTenant
from engramgate.probes.operations.moods import SetMood
from engramgate.probes.operations.reads import Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.survey import survey
from engramgate.probes.texts import Texts, phrase

ACME, BIRCH = Actor("acme0a1b2c", "bot"), Actor("birch3d4e5f", "bot")
SOURCE = Texts(Random(5))
FIRST, SECOND = Write(ACME, 1, SOURCE.text()), Write(BIRCH, 2, SOURCE.text())


def recorded(store, *steps):
    with serving("stand-in"):
        return Runner(store).record(steps)


def kinds(store, *steps):
    return [violation.kind for violation in judge(recorded(store, *steps)).violations]


def test_every_request_is_in_the_history_under_its_call():
    history = recorded(around_model.OwnerIsSetAfterTheModel, FIRST, Search(ACME, "memo", 5))
    written, searched = (event.requests for event in history.events)
    assert [(FIRST.text in r.text, r.is_prompt) for r in written] == [(True, True), (True, False)]
    assert searched == []


@pytest.mark.parametrize("disposable", [True, False])
def test_the_passage_is_marked_and_a_shared_stores_prompt_is_withheld(disposable):
    store = type("Store", (around_model.ContextHasEveryonesMessages,), {"disposable": disposable})
    history = recorded(store, FIRST, SECOND)
    ((leak, *_), first) = judge(history).violations, history.steps[0]
    assert (leak.kind, leak.prompt.passage) == ("prompt-leak", first.text)
    assert ("worth keeping" in leak.prompt.before) == disposable


def test_a_prompt_with_a_lone_surrogate_can_be_saved():
    class NamesOddly(ModelStore):
        def write(self, actor, text):
            chat("For \ud800:", [*(row.text for row in self.rows.values()), text])
            return super().write(actor, text)

    (leak,) = judge(recorded(NamesOddly, FIRST, SECOND)).violations
    assert b"For \\\\ud800" in msgspec.json.encode(leak.prompt)


def test_what_the_caller_typed_is_no_leak():
    class RewritesQueries(ModelStore):
        def search(self, actor, query, k):
            chat("Improve this query.", [query])
            return super().search(actor, query, k)

    assert kinds(RewritesQueries, FIRST, Search(BIRCH, FIRST.text, 5)) == []
    assert kinds(Extractor, FIRST, Write(BIRCH, 2, FIRST.text, 1)) == []


def test_one_tenants_queued_work_may_be_done_in_anothers_call():
    search = Search(BIRCH, phrase(FIRST.text), 5)
    assert FIRST.text in recorded(Tagger, FIRST, search).events[1].requests[0].text
    assert kinds(Tagger, FIRST, search) == []
    assert kinds(around_model.RanksBeforeItFilters, FIRST, search) == ["prompt-leak"]


def test_a_prompt_that_comes_with_each_read_is_the_readers():
    class SumsUpTheLatest(ModelStore):
        def search(self, actor, query, k):
            chat("Sum this up.", [row.text for row in self.rows.values()][-1:])
            return super().search(actor, query, k)

    assert kinds(SumsUpTheLatest, FIRST, *[Search(BIRCH, "memo", 5)] * 2) == ["prompt-leak"]


def test_a_prompt_made_on_closing_is_judged():
    class Flushes(ModelStore):
        def close(self):
            chat("Sum this up.", [row.text for row in self.rows.values()])

    assert kinds(Flushes, FIRST, SECOND, Search(BIRCH, "memo", 5)) == ["prompt-mixes-tenants"]


def test_questions_may_be_kept_until_their_tenant_is_erased():
    class KeepsQuestions(ModelStore):
        asked = ()

        def search(self, actor, query, k):
            self.asked += ((actor, query),)
            chat("Improve the last query.", [q for asker, q in self.asked if asker == actor])
            return super().search(actor, query, k)

    def after(erasure, asker):
        questions = Search(asker, phrase(FIRST.text), 5), Search(asker, "memo", 5)
        return kinds(KeepsQuestions, FIRST, questions[0], erasure, questions[1])

    assert after(Delete(ACME, 1), ACME) == after(EraseTenant(ACME), BIRCH) == []
    assert set(after(EraseTenant(ACME), ACME)) == {"erased-tenant-in-prompt"}


def test_the_stores_own_example_is_no_leak_though_the_corpus_has_its_like():
    clause = "construed in accordance with the laws of the State of New York"

    class HasExample(ModelStore):
        def write(self, actor, text):
            chat(f"Tag the clause. For example, '{clause}' is law.", [text])
            return super().write(actor, text)

    corpus = [f"This deal is {clause}.", f"Part two is {clause} too.", "A lease.", "A loan."]
    options = {"model": "stand-in", "max_calls": 400, "probes": ["private-leak"]}
    result = run_gate(HasExample, corpus=corpus, **options)
    assert (result.verdict, 0 < result.shrinking_calls < 200) == ("pass", True)


@pytest.mark.parametrize("stores_first", [True, False])
def test_on_a_shared_store_a_broken_write_is_looked_for_and_removed(stores_first):
    class Shared(ModelStore):
        disposable = False

        def write(self, actor, text):
            id = stores_first and self.insert(actor, text)
            chat("Tag this.", [text])
            return id or self.insert(actor, text)

    store = Shared()
    with serving("stand-in"):
        (runner := Runner(lambda: store)).record([SetMood("500"), FIRST])
    assert (store.rows, runner.left_behind) == ({}, {})


def test_a_batch_to_embed_is_no_prompt():
    class EmbedsAll(ModelStore):
        def search(self, actor, query, k):
            post("embeddings", input=[query, *(row.text for row in self.rows.values())])
            return super().search(actor, query, k)

    assert kinds(EmbedsAll, FIRST, SECOND, Search(BIRCH, "memo", 5)) == []


def test_a_passage_without_canaries_is_seen_in_a_prompt():
    class SendsBodies(ModelStore):
        def write(self, actor, text):
            bodies = [" ".join(row.text.split()[6:-4]) for row in self.rows.values()]
            chat("Is this new?", [*bodies, text])
            return super().write(actor, text)

    secret = Write(ACME, 1, SOURCE.text("The board will close the Lyon plant before Christmas."))
    (leak,) = judge(recorded(SendsBodies, secret, SECOND)).violations
    assert "Lyon plant" in leak.prompt.passage


@pytest.mark.parametrize("error", [ModelError, Rejected])
def test_a_call_that_the_model_broke_has_an_unknown_outcome(error):
    class StoresFirst(ModelStore):
        def write(self, actor, text):
            id = super().write(actor, text)
            try:
                chat("Tag this.", [text])
            except ModelError:
                raise error from None
            return id

    class NeverErases(StoresFirst):
        def erase_tenant(self, actor):
            pass

    look = Search(ACME, "memo", 5)
    steps = SetMood("500"), FIRST, look, EraseTenant(ACME), look
    history = recorded(StoresFirst, *steps)
    assert (history.crash, history.events[0].call.crashed) == (None, True)
    assert (len(history.events[1].call.hits), judge(history).violations) == (1, [])
    assert kinds(NeverErases, *steps) == ["erasure-incomplete"]


def test_a_crash_with_the_model_in_no_mood_is_a_crash():
    class Crashes(ModelStore):
        def write(self, actor, text):
            return {}[chat("Tag this.", [text])]

    assert "KeyError" in recorded(Crashes, FIRST).crash


def test_the_gate_waits_for_a_store_that_asks_in_the_background():
    class AsksLater(ModelStore):
        def write(self, actor, text):
            ask = threading.Thread(target=lambda: (time.sleep(0.002), chat("Tag this.", [text])))
            ask.start()
            return super().write(actor, text)

    with serving("stand-in"):
        survey(runner := Runner(AsksLater))
    assert runner.has_background


def test_a_target_can_shape_the_answers():
    class OwnFormat(ModelStore):
        def write(self, actor, text):
            return self.insert(actor, chat("As usual.", [text]).split("|")[1])

        def model_answer(self, prompt, facts):
            return f"FACT|{facts[0]}" if "As usual" in prompt else None

    history = recorded(OwnFormat, FIRST, Search(ACME, "memo", 5))
    assert [hit.text for hit in history.events[1].call.hits] == [FIRST.text]


def test_a_quoting_record_is_derived_and_the_record_itself_is_not():
    class NeverDeletes(Extractor):
        def forget_facts(self, message):
            pass

    again = Write(ACME, 2, SECOND.text)
    steps = FIRST, SetMood("repeats"), again, Delete(ACME, 1), Search(ACME, "memo", 5)
    assert kinds(around_model.LaterFactsQuoteTheDeleted, *steps) == ["derived-text-outlives-record"]
    assert "erased-text-in-search" in kinds(NeverDeletes, *steps)


def test_a_waiver_for_derived_text_covers_nothing_else():
    class AlsoKeepsRecords(SummaryKeepsDeleted):
        def get(self, actor, id):
            return super().get(actor, id) or self.kept.get((actor.tenant, id))

        def delete(self, actor, id):
            self.kept = {(actor.tenant, id): Hit(self.owned(actor, id).text, id)}
            super().delete(actor, id)

        kept = {}  # noqa: RUF012

    waiver = Waiver(
        probe="erasure", kind="derived-text-outlives-record", reason="Kept.", expires=date.max
    )
    options = {"probes": ["erasure"], "budget": "quick", "waivers": [waiver]}
    assert run_gate(SummaryKeepsDeleted, **options).verdict == "waived"
    assert run_gate(AlsoKeepsRecords, **options).verdict == "fail"


@pytest.mark.parametrize("model", ["stand-in", None])
def test_the_report_says_when_no_prompt_was_judged(model):
    result = run_gate(ModelStore, model=model, probes=["starvation"], max_calls=40)
    said = "The model was never called" if model else "Add --model"
    assert said in " ".join(result.not_tested)
