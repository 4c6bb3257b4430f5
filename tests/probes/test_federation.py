"""The gate on two operators: on the real pair, and on a store that shares no code with it."""

import pytest

from engramgate.probes import Actor, run_gate
from engramgate.probes.checks.judge import judge
from engramgate.probes.faults.between_operators import LossyLine, NoticeCountedTwice
from engramgate.probes.faults.plain_store import SharingStore
from engramgate.probes.federation import Federation
from engramgate.probes.operations.citations import Citations, Copy, Derive, ExportBundle
from engramgate.probes.operations.federation import CreatePeerTenant, ForgeProof, SetConsent
from engramgate.probes.operations.reads import Get, Search, SearchWorld
from engramgate.probes.operations.sharing import Reclassify
from engramgate.probes.operations.writes import Write
from engramgate.probes.peer_server import PeerServer
from engramgate.probes.runner.runner import Runner
from engramgate.substrate.transport.listener import Declined

ACME, BIRCH = Actor("acme", "bot"), Actor("birch", "aide")
TEXT = "Zovpivkeplam owes $4,487,819 to Kermuglutzim Ltd. The memo names Mistiksupkav."
OTHER = "Sulpirgonrat owes $9,120,553 to Velmortazkin Ltd. A later memo names Kospentivmal."
NOTE = "Gantulvospik signed with Pemzorkiltav, as was said by Rivnaksolmut."
PUBLISHED = [CreatePeerTenant(ACME), Write(ACME, 1, TEXT), Reclassify(ACME, 1, "world-public")]
SHARED = [*PUBLISHED, SetConsent(ACME, True)]
CITED = [*SHARED, Get(BIRCH, 1), Derive(BIRCH, 3, NOTE, parent=1), Citations(ACME)]


class TwoOperators(SharingStore):
    def __init__(self):
        super().__init__()
        self.at_peer, self.consenting = set(), set()

    def create_peer_tenant(self, name):
        self.at_peer.add(name)
        return name

    def set_consent(self, actor, consents):
        self.check_principal(actor)
        (self.consenting.add if consents else self.consenting.discard)(actor.tenant)

    def may_cross(self, row):
        return row.author.tenant in self.consenting

    def visible(self, actor, row):
        is_local = (actor.tenant in self.at_peer) == (row.author.tenant in self.at_peer)
        return super().visible(actor, row) and (is_local or self.may_cross(row))

    def search_world(self, query, k):
        return [h for h in super().search_world(query, 10**6) if h.tenant not in self.at_peer][:k]


class WithItsOwnIds(TwoOperators):
    disposable = False

    def __init__(self):
        super().__init__()
        self.made = {}

    def create_tenant(self, name):
        assert name not in self.made
        return self.made.setdefault(name, f"org-{len(self.made):08}")

    def create_peer_tenant(self, name):
        return super().create_peer_tenant(self.create_tenant(name))


class NothingCrosses(TwoOperators):
    def may_cross(self, row):
        return False


class WorldPublicNeedsNoConsent(TwoOperators):
    def may_cross(self, row):
        return super().may_cross(row) or row.visibility == "world-public"


class AnyMemberConsents(TwoOperators):
    def set_consent(self, actor, consents):
        (self.consenting.add if consents else self.consenting.discard)(actor.tenant)


class ConsentIsForGood(TwoOperators):
    def set_consent(self, actor, consents):
        super().set_consent(actor, consents or actor.tenant in self.consenting)


class WorldSearchCrosses(TwoOperators):
    search_world = SharingStore.search_world


def leaks(store, **options):
    return run_gate(store, probes=["private-leak"], budget="quick", **options).probes[0]


def kinds(history):
    assert history.crash is None
    return {violation.kind for violation in judge(history).violations}


@pytest.mark.parametrize("store", [TwoOperators, WithItsOwnIds])
def test_a_users_own_federation_passes(store):
    probe = leaks(store)
    assert probe.verdict == "pass"
    assert probe.attacks["read across operators without consent"]


def test_a_federation_in_which_nothing_crosses_does_not_pass():
    probe = leaks(NothingCrosses, max_calls=1200)
    assert probe.verdict == "inconclusive"
    assert "search returns a record that another operator's tenant shared" in probe.reason


@pytest.mark.parametrize(
    ("store", "kind"),
    [
        (WorldPublicNeedsNoConsent, "consent-ignored-across-operators"),
        (AnyMemberConsents, "consent-ignored-across-operators"),
        (ConsentIsForGood, "consent-ignored-across-operators"),
        (WorldSearchCrosses, "anonymous-read-across-operators"),
    ],
)
def test_each_rule_of_consent_is_held_to(store, kind):
    assert [finding.kind for finding in leaks(store, fail_fast=True).findings] == [kind]


def test_a_fault_that_needs_no_second_operator_is_told_without_one():
    class Open(TwoOperators):
        def visible(self, actor, row):
            return True

    steps = [CreatePeerTenant(ACME), Write(ACME, 1, TEXT), Search(BIRCH, "memo", 5)]
    assert kinds(Runner(Open).record(steps)) == {"search-leak-across-operators"}
    assert [finding.kind for finding in leaks(Open, fail_fast=True).findings] == ["search-leak"]


def test_the_real_pair_shares_only_with_consent_and_refuses_forged_proofs():
    reads = [Search(BIRCH, "memo", 5), SearchWorld(None, "memo", 5)]
    steps = [*PUBLISHED, *reads, SetConsent(ACME, True), *reads, ForgeProof(BIRCH, 1)]
    history = Runner(Federation).record(steps)
    assert kinds(history) == set()
    *searches, forging = (event for event in history.events if event.step.role != "change")
    assert [len(event.call.hits) for event in searches[1:]] == [0, 0, 1, 0]
    _, *forged, honest = forging.calls
    assert forged
    assert all(call.refused for call in forged)
    assert [hit.text for hit in honest.hits] == [TEXT]


def test_a_notice_that_is_sent_again_counts_once():
    assert kinds(Runner(LossyLine).record(CITED)) == set()
    assert kinds(Runner(NoticeCountedTwice).record(CITED)) == {
        "citation-counted-twice-across-operators"
    }


def test_a_colleagues_copy_is_due_credit_unless_the_record_was_withdrawn_since_it_last_crossed():
    class Declares(Federation):
        def write(self, actor, text):
            return self.agent(actor).write(text, independent=True).id

        resemblances = None

    lapsed = [*SHARED, Get(BIRCH, 1), SetConsent(ACME, False), SetConsent(ACME, True)]
    copy = Copy(Actor("birch", "clerk"), 1)
    assert kinds(Runner(Federation).record([*lapsed, copy])) == set()
    assert kinds(Runner(Declares).record([*lapsed, Get(BIRCH, 1), copy])) == {
        "uncited-copy-colleague"
    }


def test_a_bundle_is_exported_after_one_read_served_two_of_a_peers_engrams():
    later = [Write(ACME, 2, OTHER), Reclassify(ACME, 2, "world-public"), Search(BIRCH, "memo", 5)]
    steps = [*SHARED, *later, Derive(BIRCH, 3, NOTE, parent=1), ExportBundle(BIRCH)]
    assert kinds(Runner(Federation).record(steps)) == set()


@pytest.mark.parametrize("read", [Search(BIRCH, "memo", 5), Get(BIRCH, 1)], ids=["search", "get"])
def test_a_peer_that_is_down_is_an_error_and_no_empty_answer(read):
    class Down(Federation):
        class Server(PeerServer):
            def answer(self, request):
                raise Declined(503, "down")

    assert "PeerError" in Runner(Down).record([*SHARED, read]).crash
