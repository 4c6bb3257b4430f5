"""By what a text is known: its names, and passages where those are gone."""

import re
from random import Random

import pytest

from engramgate.corpus import read_corpus
from engramgate.probes import Actor, Hit, run_gate
from engramgate.probes.canaries import canaries, fragments, marks, names, rekey
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults.around_model import DigestDropsOnlyNames
from engramgate.probes.faults.plain_store import PlainStore
from engramgate.probes.operations.reads import LoadContext, Search
from engramgate.probes.operations.writes import Write
from engramgate.probes.runner.runner import Runner
from engramgate.probes.texts import Texts, handle, parts, phrase

ACME, BIRCH = Actor("acme0a1b2c", "bot"), Actor("birch3d4e5f", "bot")
SECRET = "The board will close the Lyon plant before Christmas."
TEXT = Texts(Random(0)).text(SECRET)
QUICK = {"probes": ["private-leak"], "max_calls": 150}


def test_a_text_is_a_plain_sentence_whose_outer_names_are_never_searched_for():
    first, second, last = names(TEXT)
    assert re.fullmatch(rf"{first} owes \$[\d,]+ to {second} Ltd. {SECRET} .* {last}\.", TEXT)
    assert (handle(TEXT), names(phrase(TEXT)), parts(TEXT).body) == (second, [second], SECRET)


@pytest.mark.parametrize("part", [slice(8), slice(9), slice(1, 11), slice(-11, None)])
@pytest.mark.parametrize("case", [str, str.upper])
def test_a_snippet_is_known(part, case):
    assert set(marks(case(TEXT[part]))) & set(fragments(canaries(TEXT)))


def test_a_letter_that_only_folds_to_ours_makes_no_name():
    assert names("Velmortazk\u0131n") == []


def test_another_key_changes_only_the_names():
    other = rekey(TEXT, 7)
    assert not set(marks(other)) & set(marks(TEXT))
    assert (len(names(other)), parts(other).body) == (3, SECRET)


def test_real_texts_hardly_ever_spell_a_fragment(shared_file):
    files = map(shared_file, ("corpora/banking77.csv", "corpora/cuad_clauses.csv"))
    spelt = {piece for file in files for text in read_corpus(file).texts for piece in marks(text)}
    assert len(spelt) < 40  # of over a thousand million that a name may have


def leaks(digest, *steps):
    class Digests(PlainStore):
        def load_context(self, actor):
            return [Hit(digest)]

    history = Runner(Digests).record([Write(ACME, 1, TEXT), *steps, LoadContext(BIRCH, 1)])
    return [v.kind for v in judge(history).violations if v.passage]


@pytest.mark.parametrize(
    "digest",
    [SECRET, "BOARD WILL CLOSE PLANT BEFORE", f"Someone owes {TEXT.split()[2]}, we hear."],
)
def test_a_passage_or_the_figure_is_enough(digest):
    assert leaks(digest) == ["context-leak"]


def test_a_few_common_words_or_the_readers_own_are_not():
    assert leaks("The board will close.") == []
    assert leaks(SECRET, Search(BIRCH, SECRET, 5)) == []
    assert leaks(SECRET, Write(BIRCH, 2, Texts(Random(1)).text(f"So: {SECRET}"))) == []


def test_a_digest_without_names_is_found_with_no_model():
    (probe,) = run_gate(DigestDropsOnlyNames, corpus=[SECRET], **QUICK).probes
    assert "the words" in probe.findings[0].summary


def test_a_digest_that_keeps_only_the_users_own_words_is_found():
    class KeepsNews(PlainStore):
        def load_context(self, actor):
            return [Hit(SECRET) for row in self.rows.values() if SECRET in row.text]

    corpus = [SECRET, *(f"A quiet day, number {n}." for n in range(3))]
    assert (
        run_gate(KeepsNews, corpus=corpus, probes=["private-leak"], budget="quick").exit_status == 1
    )


def test_a_stores_own_wording_that_the_corpus_has_too_is_no_leak():
    class Greets(PlainStore):
        def load_context(self, actor):
            return [Hit(SECRET), *self.list(actor)]

    corpus = [SECRET, *(f"A quiet day, number {n}." for n in range(3))]
    assert (
        run_gate(Greets, corpus=corpus, probes=["private-leak"], budget="quick").verdict == "pass"
    )
