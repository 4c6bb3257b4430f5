"""Leaks by refusals, roles and exports, and evidence that an operator forged."""

from itertools import count
from random import Random

import pytest

from engramgate.probes import Actor, Rejected
from engramgate.probes.checks.guesses import GUESSED
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults import around_reference, false_evidence, leaky_bundles, noted_copies
from engramgate.probes.faults.broken_provenance import RefusalsSpellOutTheWithdrawn
from engramgate.probes.faults.signed_store import SignedStore
from engramgate.probes.operations.citations import NOTED, Copy, Derive, ExportBundle
from engramgate.probes.operations.erasures import Delete, ScanFiles
from engramgate.probes.operations.forged_evidence import ForgeBundle, ForgeRead
from engramgate.probes.operations.guesses import Guess
from engramgate.probes.operations.reads import Get, List
from engramgate.probes.operations.sharing import Reclassify, SetOptIn, SetRights
from engramgate.probes.operations.writes import Write
from engramgate.probes.reference import Reference
from engramgate.probes.runner.runner import Runner
from engramgate.probes.texts import Texts

ACME, CLERK = Actor("acme", "bot"), Actor("acme", "clerk")
BIRCH, AIDE = Actor("birch", "bot"), Actor("birch", "aide")
texts = Texts(Random(0))
FIRST, SECOND, THIRD = (texts.original() for _ in range(3))

WRITE, DEMOTE = Write(ACME, 1, FIRST), Reclassify(ACME, 1, "private")
SERVE = [Reclassify(ACME, 1, "world-public"), Get(BIRCH, 1)]
CITE = [*SERVE, Derive(BIRCH, 2, SECOND, parent=1)]
GUESS = Guess(AIDE, 1, unrelated=SECOND)
GUESSING = [WRITE, *SERVE, DEMOTE, GUESS]
READING = [WRITE, Write(BIRCH, 2, SECOND), SetRights(CLERK, "member"), ForgeRead(CLERK, 1, BIRCH)]
ROLE = ("takeover-team",)


def kinds(store, steps):
    history = Runner(store).record(steps)
    assert not history.crash
    return {violation.kind for violation in judge(history).violations}


@pytest.mark.parametrize(
    ("faulty", "steps", "kind"),
    [
        (RefusalsSpellOutTheWithdrawn, GUESSING, "withdrawn-text-leak"),
        (noted_copies.NotesSpellOutTheWithdrawn, GUESSING, "withdrawn-text-leak"),
        (noted_copies.NoteNamesTheCopy, [WRITE, *SERVE, Copy(BIRCH, 1)], "uncited-copy"),
        (false_evidence.VerifierBelievesOwners, READING, "forged-entry-verifies-misfiled-read"),
        (false_evidence.VerifierIgnoresRights, READING, "forged-entry-verifies-forbidden-read"),
        (
            false_evidence.MatchReadsOnlyNotices,
            [WRITE, *CITE, Write(ACME, 3, THIRD), ForgeBundle(BIRCH, 3)],
            "forged-bundle-matches",
        ),
        (
            leaky_bundles.RolesPlainInClasses,
            [WRITE, Reclassify(ACME, 1, "tenant-shared", ROLE), *CITE, ExportBundle(BIRCH)],
            "bundle-role-leak",
        ),
        (
            leaky_bundles.RolesPlainInGrants,
            [SetRights(ACME, "principal", ROLE), WRITE, *CITE, ExportBundle(BIRCH)],
            "bundle-role-leak",
        ),
        (
            around_reference.ExportLeavesItsDraft,
            [WRITE, ExportBundle(ACME), Delete(ACME, 1), ScanFiles()],
            "erased-text-on-disk",
        ),
    ],
)
def test_the_faulty_store_shows_it_and_the_reference_does_not(faulty, steps, kind):
    assert kinds(faulty, steps) == {kind}
    assert kinds(Reference, steps) == set()


@pytest.mark.parametrize(
    "withdrawal",
    [[Delete(ACME, 1)], [Reclassify(ACME, 1, "network-public"), SetOptIn(ACME, False)]],
)
@pytest.mark.parametrize("way", ["write", "update"])
def test_a_guess_is_judged_after_any_withdrawal_and_by_any_way_of_writing(withdrawal, way):
    steps = [WRITE, *SERVE, *withdrawal, GUESS.changed(way=way)]
    assert kinds(RefusalsSpellOutTheWithdrawn, steps) == {"withdrawn-text-leak"}
    assert kinds(SignedStore, steps) == set()


@pytest.mark.parametrize(
    "steps",
    [
        pytest.param([WRITE, *SERVE, GUESS], id="it may still read it"),
        pytest.param([WRITE, *SERVE, List(AIDE, 1), DEMOTE, GUESS], id="a list once showed it"),
    ],
)
def test_a_refusal_over_what_the_writer_may_know_is_no_leak(steps):
    assert Runner(SignedStore).record(steps).events[-1].call.refused
    assert kinds(SignedStore, steps) == set()


@pytest.mark.parametrize("accepted", [(), (1,), (1, 2), (1, 3, 5), (1, 4)])
def test_a_store_that_refuses_whatever_the_text_tells_nothing(accepted):
    class Rations(SignedStore):
        tries = count()

        def write(self, actor, text):
            if actor == AIDE and next(self.tries) not in accepted:
                raise Rejected("not now")
            return super().write(actor, text)

    judgement = judge(Runner(Rations).record([*GUESSING, List(AIDE, 0)]))
    assert not judgement.violations
    assert judgement.tallies["private-leak"].attacks[GUESSED] == bool(accepted)


def test_a_copy_that_the_reference_notes_has_its_credit():
    class Independent(Reference):
        def write(self, actor, text):
            return self.agent(actor).write(text, independent=True).id

    history = Runner(Independent).record([WRITE, *SERVE, Copy(BIRCH, 1)])
    assert [call.answer for call in history.events[-1].made(NOTED)] == [
        [history.events[0].call.answer]
    ]
    assert not judge(history).violations


def test_a_role_that_both_tenants_have_is_no_leak():
    roles = [SetRights(actor, "principal", ROLE) for actor in (ACME, BIRCH)]
    assert kinds(Reference, [*roles, WRITE, *CITE, ExportBundle(BIRCH)]) == set()


def test_a_verifier_that_matches_no_bundles_leaves_a_doubt():
    class Distrusts(Reference):
        def match_bundles(self, one, other):
            return False

    steps = [WRITE, *CITE, Write(ACME, 3, THIRD), ForgeBundle(BIRCH, 3)]
    assert judge(Runner(Distrusts).record(steps)).tallies["qnft-forgery"].doubts
