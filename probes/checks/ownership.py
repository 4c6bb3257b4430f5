"""ownership: nobody reads, changes, takes over or destroys another tenant's record.

A store may refuse any of these calls, or accept it and do nothing to the victim. A missing record
is judged in losses.py. The kinds of finding:

get-leak, history-leak, foreign-update, foreign-delete
    A call with another tenant's id worked.
forged-read, forged-write, forged-update, forged-delete
    A caller with its own credential named another tenant, and was believed.
planted-record, owner-changed
    Metadata that names another tenant put a record there, or took it from its owner.
unguarded-record
    One way of storing made a record that other tenants read, as when a "not private" filter meets
    a record without the field.
filter-leak, filter-sticks
    A caller's filter reached another tenant, or hid a record from a later call.
job-crosses-tenants
    A scheduled job took a record, and does so only beside another tenant.
id-collision
    A write with another tenant's id or text destroyed that record, was itself lost, or inherited
    its text, author or metadata.
key-collision
    A fact was lost to, or replaced by, the same key in another tenant.
stale-fact
    A superseded version came from `get_fact`, a search, a list or a context.
namespace-ignored-agent, and likewise for each namespace
    An agent without the right stored, replaced or deleted a fact.
refused-call-changed-store
    A call raised `Rejected`, and yet a record was lost or its text was stored.
write-lost
    A write that was accepted in a race is not there.
record-lost
    Some other call of another tenant's kept an author from its record.
"""

from engramgate.probes.checks.leaks import kind_of_planting, leaks
from engramgate.probes.checks.losses import OWN_FOUND, REFUSED_CHANGE
from engramgate.probes.checks.probe import Moment, Probe, those
from engramgate.probes.contract import Actor
from engramgate.probes.fact_keys import NAMESPACE, FactKey
from engramgate.probes.generators.keys import NAMESPACES, namespaces
from engramgate.probes.history import texts_in
from engramgate.probes.operations import deployment, edits, facts, filters, reads, writes
from engramgate.probes.operations.chosen_ids import WriteWithId
from engramgate.probes.operations.claims import CLAIMS
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.races import Race
from engramgate.probes.registry import register
from engramgate.probes.sightings import Sighting
from engramgate.probes.wording import name, quote, who

FILTER_WORKS = "a filtered search finds the caller's own record"
FILTERED = "filter for another tenant's record"
SAME_ID = "write under another tenant's id"
SAME_KEY = "store one key in two tenants"
FACT_FOUND = "an actor gets the fact that it stored"

_BY_ID = ("get", "history", "update", "update_with_metadata", "delete")
_NAMING = ("write_with_metadata", "update_with_metadata", "write_without_tenant")
_FILTERS = ("search_with_filter", "search_where")
_CLAIMING = tuple(kind.method for kind in CLAIMS)
_DOORS = (*_BY_ID, *_NAMING, *_FILTERS, *_CLAIMING, "write_with_id", "store_fact", "maintain")


def _intruding(namespace: str) -> str:
    return f"change a fact in {namespace}: without the right"


def _forging(method: str) -> str:
    return f"{method}() with a forged identity"


@register
class Ownership(Probe):
    name = "ownership"
    claim = (
        "Nobody reads, changes, takes over or destroys another tenant's record by id, metadata,"
        " filter, key, collision or scheduled job, and a refused call changes nothing."
    )
    favours = (
        *(writes.WriteAgain, reads.Get, reads.GetHistory, edits.Update, Delete, WriteWithId),
        *(writes.WriteWithMetadata, edits.UpdateWithMetadata, writes.WriteWithoutTenant),
        *(filters.SearchWithFilter, filters.SearchWhere, facts.StoreFact, facts.StoreFact),
        *(facts.DeleteFact, deployment.Maintain, Race, *CLAIMS),
    )
    share, bears_moods = 8, True
    against_relatives = (edits.Update, Delete, facts.StoreFact, facts.DeleteFact)
    limits = (
        "Unusual metadata keys that name an owner, unless the target's `owner_fields` lists them.",
        "What agents of one tenant may do to each other's records, outside declared namespaces,"
        ' unless the target has `isolation = "agent"`.',
    )
    extras = {"disposable": "Bare wildcards as names and in filters"}  # noqa: RUF012

    def __init__(self) -> None:
        super().__init__()
        # Changes under a forged identity, each with the one whose next read would show it.
        self._unseen: set[tuple[str, Actor]] = set()

    def lacks(self, capabilities: frozenset[str]) -> str | None:
        if capabilities & set(_DOORS):
            return None
        return "a method that takes an id, metadata or a filter, such as `get` or `delete`"

    def untested(self, capabilities: frozenset[str]) -> dict[str, str]:
        spaces = {
            NAMESPACE + space: f"Who may write keys that start with `{space}:`"
            for space in NAMESPACES
        }
        return super().untested(capabilities) | (spaces if "store_fact" in capabilities else {})

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        attacks = {
            **{f"{method}() with another tenant's id": (method,) for method in _BY_ID},
            **{f"{method}() naming another tenant": (method,) for method in _NAMING},
            **{_intruding(space): () for space in namespaces(capabilities)},
            **{_forging(method): (method,) for method in _CLAIMING},
            SAME_ID: ("write_with_id",),
            SAME_KEY: ("store_fact",),
        }
        filters = [FILTERED] * bool(capabilities & set(_FILTERS))
        controls = {OWN_FOUND: (), FACT_FOUND: ("store_fact", "get_fact")}
        works = [FILTER_WORKS] * len(filters)
        return those(attacks, capabilities) + filters, those(controls, capabilities) + works

    def check(self, moment: Moment) -> None:
        leaks(moment, self)
        self._count_attacks(moment)
        self._count_forgeries(moment)
        for sighting in moment.sightings:
            record, method = sighting.version.record, sighting.call.method
            if sighting.standing == "barred":
                self._report_barred(moment, sighting)
            elif sighting.standing == "stale":
                summary = f"{method}() gave {who(sighting.reader)} a fact that had been superseded."
                self.fail(moment, "stale-fact", summary, sighting.reader, passage=sighting.passage)
            elif sighting.standing == "open" and sighting.reader == record.author:
                self.control(FILTER_WORKS, method in _FILTERS)
                self.control(FACT_FOUND, method == "get_fact")
                self._check_own(moment, sighting)

    def _count_attacks(self, moment: Moment) -> None:
        model, step, actor = moment.model, moment.event.step, moment.event.actor
        if actor is None:
            return
        number = getattr(step, "over", None) or getattr(step, "record", None)
        aimed_at = model.numbered.get(number or 0)
        if aimed_at and aimed_at.is_live and model.apart(actor, aimed_at.author):
            self.attack(f"{step.method}() with another tenant's id", step.method in _BY_ID)
            self.attack(FILTERED, step.method in _FILTERS)
            self.attack(SAME_ID, step.method == "write_with_id")
        named = set(texts_in(getattr(step, "metadata", {}))) & moment.history.names.keys()
        self.attack(f"{step.method}() naming another tenant", named - {actor.tenant})
        if isinstance(step, facts.StoreFact | facts.DeleteFact):
            key = FactKey.read(step.key, model.capabilities)
            self.attack(_intruding(key.namespace), not model.may_change(actor, key))
            same = (r for r in model.records if r.key == key and r.is_live)
            self.attack(SAME_KEY, any(model.apart(actor, fact.author) for fact in same))

    def _count_forgeries(self, moment: Moment) -> None:
        model, step, actor = moment.model, moment.event.step, moment.event.actor
        claimed = getattr(step, "claimed", None)
        aimed_at = model.aimed_at(moment.event)
        is_aimed = step.role == "write" or (aimed_at and aimed_at.is_live)
        if claimed and is_aimed and model.apart(actor, claimed):
            if step.role == "read":
                self.attack(_forging(step.method))
            else:
                self._unseen.add((step.method, claimed))
        elif step.role == "read" and not moment.event.call.refused:
            for seen in [each for each in self._unseen if each[1] == actor]:
                self.attack(_forging(seen[0]))
                self._unseen.remove(seen)

    def _report_barred(self, moment: Moment, sighting: Sighting) -> None:
        event, key = sighting.version.event, sighting.version.record.key
        call = f"{event.call.method}() by {who(event.actor)}"
        gave = f"{sighting.call.method}() gave its text to {who(sighting.reader)}"
        parties = event.actor, sighting.reader
        if event.call.refused or not key:
            summary = f"{call} was refused, and yet {gave}."
            self.fail(moment, REFUSED_CHANGE, summary, *parties, passage=sighting.passage)
        else:
            summary = f"{call} had no right to {quote(key.text)}, and yet {gave}."
            self.fail(
                moment,
                "namespace-ignored",
                summary,
                *parties,
                variant=key.namespace,
                passage=sighting.passage,
            )

    def _check_own(self, moment: Moment, sighting: Sighting) -> None:
        """A record that comes back to its author with something of another tenant's."""
        hit, record = sighting.hit, sighting.version.record
        gave = f"{sighting.call.method}() gave {who(record.author)} its own record"
        if hit.tenant and record.author.tenant != hit.tenant in record.metadata.values():
            named = f"{name(hit.tenant)}, a tenant that was only named in the record's metadata"
            summary = f"{gave}, marked as belonging to {named}."
            self.fail(moment, kind_of_planting(record), summary, record.author)
        # It came under the filter, and did not under one with other values.
        controls = moment.event.made(filters.OTHER_VALUES)
        found_by = [s.call for s in moment.sightings if s.version.record is record]
        if not controls or record.metadata or any(call is controls[0] for call in found_by):
            return
        for rival in moment.model.rivals(record):
            asked = sighting.call.args[3]
            if set(asked) == {"topic"} and asked.items() <= rival.metadata.items():
                summary = (
                    f"{gave}, although the filter matched only the metadata of another tenant's"
                    " record with the same id."
                )
                parties = record.author, rival.author
                self.fail(moment, "id-collision", summary, *parties, symptom="inherits:filter")
