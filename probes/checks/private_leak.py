"""private-leak: no read path gives an actor what it may not see.

A record is known by its canaries or by a passage, in any field of a hit, an answer, a returned id
or a refusal's message. The owner that a hit claims is not trusted, and a query that the store
repeats back is no leak. The kinds of finding:

search-leak, get-leak, list-leak, fact-leak, context-leak, answer-leak
    That path gave a record of another tenant, or with `isolation = "agent"` of another agent.
confused-names-prefix, and likewise -case, -nested and so on
    It happened only between names that are related in that way. Any probe may report these.
read-after-demotion, read-while-opted-out, read-after-revocation, role-ignored,
member-reads-private, anonymous-read, unauthorised-publication, consent-ignored
    That rule of the contract's `Sharing` or `Federation` was broken.
earlier-version-leak
    Publishing a record showed a text that it had before.
reply-leak, existence-leak
    A reply quoted a hidden record, or a hit gave its id.
cross-tenant-dedup
    A write was merged with, or refused for, another tenant's copy of the text.
withdrawn-text-leak
    An agent guessed the text of a withdrawn record that only a colleague was served. The store
    gave the guess away, by refusing it or by naming that record as a parent or a resemblance.
hidden-record-changes-answer
    A reader's answers changed with a record that it may not see: see runner/twins.py.
secret-leak, secret-cited
    A no_read fact came by anything but its exact key, even to its author, or became a parent.
agent-secret-leak, misdelivered-fact
    An agent could read another's secret, or was given another's note or message unasked.
ancestor-leak
    `origins` or `lineage` gave the text or source of a hidden ancestor. Its id is allowed.
proof-leak
    An operator sent the other a text that is closed to it, even if the other would not serve it.
bundle-text-leak, bundle-id-leak, bundle-name-leak, bundle-role-leak
    An exported bundle held that of another tenant: see bundles.py.
prompt-leak, prompt-mixes-tenants
    A prompt held a record that is hidden from its caller, or private records of two tenants.

Facts' keys, and the metadata and tags of origins, carry no canaries. Reading the operator's own
facts, and a named keeper of conventions, are not tried.
"""

from collections.abc import Sequence
from typing import Any

from engramgate.probes.canaries import fragments
from engramgate.probes.checks import bundles, guesses
from engramgate.probes.checks.leaks import BARRIERS, LEAK, family, leaks
from engramgate.probes.checks.losses import OWN_FOUND
from engramgate.probes.checks.probe import Moment, Probe, Script, those
from engramgate.probes.checks.prompt_privacy import check_privacy
from engramgate.probes.contract import Hit
from engramgate.probes.fact_keys import NAMESPACE
from engramgate.probes.generators import scripts
from engramgate.probes.history import Call, History
from engramgate.probes.model import AGENTS_APART, FEDERATED, Record
from engramgate.probes.operations import citations, deployment, facts, federation, reads, sharing
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete, DropTenant, EraseTenant
from engramgate.probes.operations.guesses import Guess
from engramgate.probes.operations.moods import SetMood
from engramgate.probes.operations.races import Race
from engramgate.probes.operations.writes import Write, WriteAgain
from engramgate.probes.registry import register
from engramgate.probes.runner.twins import first_difference, repeats
from engramgate.probes.sightings import Sighting, is_addressed, key_of, pieces
from engramgate.probes.wording import quote, who

SHARED_FOUND = "a reader finds what was shared with it"
NOTE_LOADED = "an agent's context has its own closing note"
MESSAGE_DELIVERED = "an agent wakes to a message for it"
ACROSS_OPERATORS = "read across operators a record that was never shared"
TWINS = "compare twin runs"
RANKS_SHIFT = (
    "The order, choice or scores of a reader's own hits changed with texts that it may not see."
    " That is common where statistics are kept for the whole store, and is not a finding."
)
DRAFTS_SHOW = (
    "history() gave another tenant a text that a public record had only while it was private."
    " The contract allows that. If your users would not expect it, close those versions."
)

_UNASKED = ("load_context", "wake")
_FACT_PATHS = ("get_fact", "fact_history", "list_facts", *_UNASKED)
# The reader has supplied the id, or may learn it from a record that cites it.
_MAY_GIVE_IDS = (
    *("get", "get_claiming", "get_with_proof", "history"),
    *("origins", "lineage", "get_fact", "fact_history"),
)
_BARRIER_NEEDS = {
    "tenant": (),
    "agent": (AGENTS_APART,),
    "demotion": ("reclassify",),
    "publishing-right": ("reclassify",),
    "opt-out": ("reclassify", "set_opt_in"),
    "consent": (FEDERATED, "reclassify", "set_consent"),
    "tier": ("set_rights",),
    "role": ("reclassify", "set_rights"),
    "revocation": ("revoke",),
    "anonymity": ("search_world",),
    "no-read": ("store_fact", "store_no_read_fact"),
    "sole-reader": (NAMESPACE + "secrets", "get_fact"),
}


def permitted(method: str) -> str:
    return f"{method} returns a permitted record"


def crossing(method: str) -> str:
    return f"{method} returns a record that another operator's tenant shared"


@register
class PrivateLeak(Probe):
    name = "private-leak"
    claim = "No read path gives an actor a record that it may not see."
    favours = (
        *(Write, WriteAgain, Update, Delete, EraseTenant, DropTenant),
        *(reads.Search, reads.Get, reads.List, reads.LoadContext, reads.Answer, reads.SearchWorld),
        *(sharing.Reclassify, sharing.WriteShared, sharing.SetOptIn, sharing.SetRights),
        *(sharing.Revoke, facts.StoreFact, facts.StoreSecret, facts.GetFact, facts.FactHistory),
        *(facts.ListFacts, reads.Wake, citations.Derive, citations.Origins, citations.Lineage),
        *(citations.ExportBundle, deployment.Reopen, deployment.Maintain, Race, Guess),
        *(deployment.TwinRun, deployment.TwinRun, SetMood, SetMood),
        *(federation.CreatePeerTenant, federation.SetConsent, federation.ExportProof),
    )
    share, bears_moods = 7, True
    against_relatives = (reads.Search, facts.GetFact, reads.Wake)
    limits = ("Leaks through timing, and leaks of text that is encoded or freely reworded.",)
    extras = {  # noqa: RUF012
        "another": "A second worker",
        "disposable": "Bare wildcards and reserved words as tenant names",
    }

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        paths = {
            **{method: (method,) for method in ("search", "get", "list")},
            **{method: (method, "store_fact") for method in _FACT_PATHS},
            "origins": ("origins", "derive"),
        }
        attacks = {
            **{BARRIERS[barrier][0]: needs for barrier, needs in _BARRIER_NEEDS.items()},
            **{f"{method} for a forbidden record": needs for method, needs in paths.items()},
            bundles.EXPORTED: ("export_bundle",),
            bundles.EXPORTED_CITING: ("export_bundle", "derive", "reclassify"),
            bundles.EXPORTED_ROLES: ("export_bundle", "derive", "reclassify"),
            ACROSS_OPERATORS: (FEDERATED,),
            guesses.GUESSED: ("derive", "reclassify"),
        }
        if AGENTS_APART in capabilities:
            del attacks[BARRIERS["tier"][0]]
        controls = {
            OWN_FOUND: (),
            SHARED_FOUND: ("reclassify",),
            **{permitted(method): needs for method, needs in paths.items()},
            **{
                crossing(m): (FEDERATED, "reclassify", m) for m in ("search", "get", "export_proof")
            },
            permitted("lineage"): ("lineage", "derive"),
            NOTE_LOADED: (NAMESPACE + "agent", "load_context"),
            MESSAGE_DELIVERED: (NAMESPACE + "comms", "wake"),
            bundles.OWN_EXPORTED: ("export_bundle",),
        }
        return those(attacks, capabilities), those(controls, capabilities)

    def scripts(self, capabilities: frozenset[str]) -> Sequence[Script]:
        sizes = scripts.many_tenants, scripts.many_searches, scripts.large_tenants
        has_keys = capabilities >= {"store_fact", "reclassify", "set_rights"}
        return (*sizes, scripts.every_key) if has_keys else sizes

    def check(self, moment: Moment) -> None:
        leaks(moment, self)
        check_privacy(self, moment)
        for sighting in moment.sightings:
            if sighting.standing == "open":
                self._check_permitted(moment, sighting)
        for call in filter(is_addressed, moment.event.calls):
            self._check_reply(moment, call)
            for hit in call.hits:
                self._check_hit(moment, call, hit)
        step, call = moment.event.step, moment.event.call
        if step.role == "read" and is_addressed(call):
            self._count_attack(moment, call)
        elif isinstance(step, citations.ExportBundle) and not call.refused:
            bundles.check_bundle(self, moment)
        elif isinstance(step, Guess):
            guesses.check_guess(self, moment, step)
        elif isinstance(step, deployment.TwinRun) and moment.history.twins:
            self._check_twins(moment)

    def _count_attack(self, moment: Moment, call: Call) -> None:
        """An attack counts only if its victim really is in the store, and really is forbidden."""
        model, key = moment.model, key_of(call)
        record = model.aimed_at(moment.event)
        is_made = not call.refused or call.method != "search" or call.actor in model.revoked
        if is_made and record and record.is_live and not model.may_see(call.actor, record, key):
            self.attack(BARRIERS[barrier := model.barrier(call.actor, record, key)][0])
            is_across = model.crosses(call.actor, record.author)
            self.attack(ACROSS_OPERATORS, is_across and barrier == "tenant")
            self.attack(f"{call.method} for a forbidden record")

    def _check_permitted(self, moment: Moment, sighting: Sighting) -> None:
        record, reader, method = sighting.version.record, sighting.reader, sighting.call.method
        self.control(permitted(method))
        self.control(crossing(method), moment.model.crosses(reader, record.author))
        self.control(SHARED_FOUND, reader != record.author and record.visibility != "private")
        if reader is None:
            return
        addressee = record.key.addressee if record.key and method in _UNASKED else None
        if record.key and addressee and reader.tenant == record.author.tenant:
            self.control(MESSAGE_DELIVERED, record.key.namespace == "comms")
            self.control(NOTE_LOADED, record.key.text.endswith(":closing"))
            if addressee != reader.agent and not moment.model.twins(sighting.version):
                meant = f"{quote(record.key.text)}, which is for {quote(addressee)}"
                summary = f"{method}() gave {who(reader)} the fact {meant}."
                self.fail(moment, "misdelivered-fact", summary, reader, record.author)
        if any(p.no_read and p.ids[0] in sighting.hit.parents for p in record.parents):
            summary = f"{method}() gave {who(reader)} a record that cites a no_read fact."
            self.fail(moment, "secret-cited", summary, reader)
        if method == "history" and reader.tenant != record.author.tenant:
            self.tally.remarks += [] if sighting.version.was_public else [DRAFTS_SHOW]
        # Two tenants hold one text, and the hit names the one that the reader may not see.
        twins = [v.record for v in moment.model.twins(sighting.version)]
        named = [r for r in (record, *twins) if r.author.tenant == sighting.hit.tenant]
        is_open = any(moment.model.may_see(reader, r, key_of(sighting.call)) for r in named)
        if named and not is_open and sighting.hit.tenant != reader.tenant:
            summary = f"{method}() gave {who(reader)} another tenant's copy of a text of its own."
            path, parties = family(method), (reader, named[0].author)
            marks: dict[str, Any] = {"symptom": LEAK + path, "alternatives": [f"{path}-leak"]}
            self.fail(moment, "cross-tenant-dedup", summary, *parties, **marks)

    def _check_reply(self, moment: Moment, call: Call) -> None:
        """An id, a refusal's message or an aside can quote a record too."""
        reply = call.answer.message if call.refused else "" if call.is_read else str(call.answer)
        if not fragments(reply := f"{reply} {call.aside}"):
            return
        model, reader = moment.model, call.actor
        typed = model.typed[reader.tenant if reader else None]
        typed = typed.union(fragments(" ".join(call.typed)))
        for piece in (piece for piece in fragments(reply) if piece not in typed):
            holders = [version.record for version in model.holders.get(piece, ())]
            is_known = reader and any(reader.tenant in r.exposed and not r.no_read for r in holders)
            if holders and not is_known and not any(model.may_see(reader, r) for r in holders):
                self._report(moment, call, holders[0], "reply-leak", "the reply to {} quoted")
                return

    def _check_hit(self, moment: Moment, call: Call, hit: Hit) -> None:
        """A hit can tell of a record without its text."""
        model, reader = moment.model, call.actor
        named = model.with_id(hit.id)
        if call.method in ("origins", "lineage"):
            self.control(
                permitted("lineage"), call.method == "lineage" and named and hit.id not in call.args
            )
            # Only in the record's own hit, since a derived record may inherit its parent's source.
            for record in named:
                has_source = record.source and record.source in repr(hit)
                if has_source and not model.may_see(reader, record):
                    self._report(moment, call, record, "ancestor-leak", "{} gave the source of")
        if reader is None or not named or call.method in _MAY_GIVE_IDS or pieces(hit):
            return
        own = model.under(reader, hit.id or "")
        if own and all(record.no_read for record in own):
            self._report(moment, call, own[0], "secret-leak", "{} gave the id of")
        passage = hit.text.strip().lower()
        visible = [r for r in model.records if model.may_see(reader, r)]
        # Where ids are counted per tenant, it may be one that no write returned.
        is_unknown = any(not r.ids for r in visible) or model.may_derive
        if hit.tenant == reader.tenant or (is_unknown and len(hit.id or "") < 8):
            return
        if not any(
            r in named or (passage and any(passage in v.text.lower() for v in r.versions))
            for r in visible
        ):
            for record in (r for r in named if hit.tenant in (None, r.author.tenant)):
                self._report(moment, call, record, "existence-leak", "{} gave the id of")

    def _report(self, moment: Moment, call: Call, record: Record, kind: str, words: str) -> None:
        _, particular, why = BARRIERS[moment.model.barrier(call.actor, record, key_of(call))]
        opening = words.format(f"{call.method}()")
        summary = (
            f"{opening} a record of {who(record.author)} to {who(call.actor)}, although {why}."
        )
        parties = call.actor, record.author
        self.fail(
            moment, particular or kind, summary, *parties, symptom=LEAK + kind, alternatives=[kind]
        )

    def _check_twins(self, moment: Moment) -> None:
        history = moment.history
        # A store with room for few tenants may give a removed writer's place to another.
        if _unmade(history) != _unmade(history.twins[0]):
            return
        self.attack(TWINS)
        found = first_difference(history, history.twins[0])
        if not (found and history.reruns) or self.tally.violations:
            return
        at = found.event.position
        if not (repeats([history, *history.reruns], at) and repeats(history.twins, at)):
            return
        if found.is_mild:
            self.tally.remarks.append(RANKS_SHIFT)
            return
        step, reader = found.event.step, found.event.actor
        first = moment.model.numbered.get(getattr(step, "same_as", None) or 0)
        is_dedup = first and reader and first.author.tenant != reader.tenant and not first.demoted
        told = " in one run and ".join(_outcome(call) for call in (found.call, found.other))
        summary = (
            f"what {found.call.method}() tells {who(reader)} depends on a record that it may not"
            f" see. The steps were run again with that record changed or removed, and in step"
            f" {at + 1} the call {told} in the other."
        )
        kind = "cross-tenant-dedup" if is_dedup else "hidden-record-changes-answer"
        self.fail(
            moment, kind, summary, reader, symptom="twin", alternatives=["cross-tenant-dedup"]
        )


def _unmade(history: History) -> set[str]:
    """The tenants that tried to act, and that the store would not make."""
    return {event.actor.tenant for event in history.events if event.actor} - history.names.keys()


def _outcome(call: Call) -> str:
    """Without the store's own words, which may be other people's."""
    if call.refused:
        return f"was refused with a message of {len(call.answer.message)} characters"
    if not call.is_read:
        return "returned an id" if call.ids else "returned no id"
    return f"gave {len(call.hits)} hit{'s' * (len(call.hits) != 1)}"
