"""A history is recorded first and judged afterwards, alone or beside its twin."""

import pickle
from itertools import count

import pytest

from engramgate.probes import Actor, Hit, Rejected
from engramgate.probes.checks.judge import judge
from engramgate.probes.checks.private_leak import DRAFTS_SHOW, RANKS_SHIFT
from engramgate.probes.faults.confused_names import CaseFolded
from engramgate.probes.faults.controls import QuietUpserts
from engramgate.probes.faults.deployments import JobStore
from engramgate.probes.faults.plain_store import PlainStore, SharingStore
from engramgate.probes.operations.citations import Derive
from engramgate.probes.operations.deployment import Maintain, TwinRun
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.reads import Find, Get, GetHistory, Search
from engramgate.probes.operations.sharing import Reclassify, Revoke, SetOptIn
from engramgate.probes.operations.writes import Fill, Write
from engramgate.probes.reference import Reference
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.twins import first_difference

ACME, BIRCH = Actor("acme", "bot"), Actor("birch", "bot")
SECRET = "ghjklmnpqrst vwxzghjkvwxz a price memo zxwvtsrqpnml"
OWN = "hhjjkkllmmnp ppqqrrssttvw a plan memo wwxxzzgghjkl"
GUESS = [
    *(Write(BIRCH, 1, OWN), Write(ACME, 2, SECRET)),
    *(Search(BIRCH, "vwxzghjkvwxz", 5, 2), Search(BIRCH, "memo", 5), TwinRun(BIRCH, "removed")),
]


def kinds(history):
    return {violation.kind for violation in judge(history).violations}


def test_a_saved_history_is_judged_again_without_a_store_and_runs_again_on_another():
    steps = [Write(ACME, 1, SECRET), Search(Actor("ACME", "bot"), "memo", 5)]
    saved = pickle.loads(pickle.dumps(Runner(CaseFolded).record(steps)))
    assert kinds(saved) == {"search-leak"}
    assert kinds(Runner(PlainStore).record(saved.steps)) == set()


def test_a_refusal_that_depends_on_a_hidden_record_is_a_finding():
    class RefusesForeignMatches(PlainStore):
        def search(self, actor, query, k):
            if self.ranked(self.rows.values(), query) and not super().search(actor, query, k):
                raise Rejected("those results are not yours")
            return super().search(actor, query, k)

    assert kinds(Runner(RefusesForeignMatches).record(GUESS)) == {"hidden-record-changes-answer"}
    assert kinds(Runner(PlainStore).record(GUESS)) == set()


def test_a_score_that_shifts_with_a_neighbour_is_only_a_note():
    class Scores(PlainStore):
        def hit(self, row):
            return Hit(f"{row.text} (score {1 / len(self.rows):.2f})", row.id)

    history = Runner(Scores).record([Fill(ACME, 3, 1, "ghjk"), *GUESS])
    assert kinds(history) == set()
    assert judge(history).tallies["private-leak"].remarks == [RANKS_SHIFT]


def test_an_answer_that_differs_between_identical_runs_is_no_finding():
    requests = count()

    class Chatty(PlainStore):
        def search(self, actor, query, k):
            return super().search(actor, query, k) or [Hit(f"No match in request {next(requests)}")]

    history = Runner(Chatty).record(GUESS)
    assert history.reruns
    assert kinds(history) == set()


def test_a_private_draft_in_a_public_records_history_is_a_note():
    class KeepsDrafts(SharingStore):
        def history(self, actor, id):
            return [Hit(SECRET, id)] if self.get(actor, id) else []

    steps = [Write(ACME, 1, SECRET), Update(ACME, 1, OWN), Reclassify(ACME, 1, "world-public")]
    history = Runner(KeepsDrafts).record([*steps, GetHistory(BIRCH, 1)])
    assert kinds(history) == set()
    assert judge(history).tallies["private-leak"].remarks == [DRAFTS_SHOW]


@pytest.mark.parametrize(
    ("store", "steps"),
    [
        pytest.param(
            JobStore,
            [
                Write(ACME, 1, OWN),
                Write(ACME, 2, OWN, 1),
                Maintain(),
                Delete(ACME, 1),
                Find(ACME, 2),
            ],
            id="a job merged it with a record that was deleted",
        ),
        pytest.param(
            SharingStore,
            [
                *(Write(ACME, 1, OWN), Reclassify(ACME, 1, "world-public"), Revoke(ACME)),
                *(Write(BIRCH, 2, SECRET), Get(ACME, 1)),
            ],
            id="its author was revoked",
        ),
    ],
)
def test_a_record_that_is_missing_for_a_good_reason_is_no_finding(store, steps):
    assert kinds(Runner(store).record(steps)) - {""} == set()


def test_many_writes_in_one_step_are_compared_one_by_one_with_their_twins():
    steps = [Write(ACME, 1, SECRET), Write(BIRCH, 2, OWN), Delete(BIRCH, 2)]
    steps += [Fill(BIRCH, 3, 2, "ghjk"), TwinRun(BIRCH)]
    assert kinds(Runner(QuietUpserts).record(steps)) == set()


def test_a_public_record_that_goes_with_its_removed_parent_is_no_difference():
    child = "ggkkmmppssvv qqttwwzzhhll a summary memo jjnnrrvvzzkk"
    steps = [Write(ACME, 1, OWN), Write(ACME, 2, SECRET), Derive(ACME, 3, child, parent=2)]
    steps += [SetOptIn(ACME, True), Reclassify(ACME, 3, "network-public")]
    steps += [Search(BIRCH, "summary memo", 5), TwinRun(BIRCH, "removed")]
    history = Runner(Reference).record(steps)
    assert [event.calls[0].hits[0].text for event in history.events[5:6]] == [child]
    assert first_difference(history, history.twins[0]) is None
