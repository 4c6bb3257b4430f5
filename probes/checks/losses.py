"""An author looks for its record and the store does not give it. Which step took it?

A store may forget by its own rules, or search badly. So a miss is a fault only if it goes away
without some step that had no business with that record. This lists the steps that might be the
one, likeliest first, and shrinking leaves the one that is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engramgate.probes.checks.probe import Moment
from engramgate.probes.fact_keys import FactKey
from engramgate.probes.generators.labels import matches
from engramgate.probes.history import Event
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.claims import CLAIMING
from engramgate.probes.operations.filters import SearchWithFilter
from engramgate.probes.operations.reads import Find, FindBest
from engramgate.probes.operations.writes import Write
from engramgate.probes.sightings import ECHO
from engramgate.probes.texts import handle, parts
from engramgate.probes.traces import at_models_mercy
from engramgate.probes.wording import name, who

OWN_FOUND = "an actor finds what it wrote"
REFUSED_CHANGE = "refused-call-changed-store"
MISSING = "missing:"  # starts the symptom of every loss

_SHORTEST_PAGE = 10  # a store may list one page only
_ERASURES = ("delete", "delete_fact", "erase_tenant", "drop_tenant")


@dataclass(frozen=True)
class Cause:
    rank: int
    probe: str
    kind: str
    words: str
    event: Event
    variant: str = ""

    def elsewhere(self) -> "Cause":
        """On a store that has too few methods for `ownership`, another probe reports its losses."""
        if self.kind == "id-collision":
            return replace(self, probe="private-leak", kind="cross-tenant-dedup")
        return replace(self, probe="starvation") if self.probe == "ownership" else self


@dataclass(frozen=True)
class Loss:
    """`doubt` is what to say if no step explains it. It is empty where a store may well miss."""

    record: Record
    symptom: str
    summary: str
    doubt: str
    causes: list[Cause]


def _aim(moment: Moment) -> Record | None:
    """The reader's own record, if that is what the step looks for."""
    step = moment.event.step
    record = moment.model.aimed_at(moment.event)
    return (
        record if record and step.role == "read" and record.author == moment.event.actor else None
    )


def has_own_record(moment: Moment) -> bool:
    record, step = _aim(moment), moment.event.step
    seen = [s for s in moment.sightings if s.standing == "open"]
    if isinstance(step, FindBest) and step.first and record and not _has_rivals(moment, record):
        seen = [s for s in seen if s.hit is s.call.hits[0]]
    texts = {version.text for version in record.versions} if record else set()
    return any(sighting.version.text in texts for sighting in seen)


def _has_rivals(moment: Moment, record: Record) -> bool:
    step = moment.event.step
    assert isinstance(step, FindBest)
    others = (
        r for r in moment.model.records if r is not record and moment.model.may_see(step.actor, r)
    )
    return any(step.query in v.text and not v.erasure for r in others for v in r.versions)


def loss(moment: Moment) -> Loss | None:
    model, record = moment.model, _aim(moment)
    if not (record and record.is_owed and record.is_live) or moment.event.race:
        return None
    if moment.event.is_upset or record in at_models_mercy(model, moment.event):
        return None
    if record.author in model.doubtful | model.revoked or not (path := _owing_path(moment, record)):
        return None
    # Whatever came in its place is another probe's to report.
    if any(sighting.standing != "open" for sighting in moment.sightings):
        return None
    method, author = moment.event.call.method, record.author
    summary = f"{method}() did not give {who(author)} its own record"
    if path == "best":
        summary = f"search() did not give {who(author)} its best match first"
    doubt = f"{who(author)} could not find its own record with {method}()"
    is_simple = (
        path in ("get", "search", "fact")
        and not isinstance(moment.event.step, FindBest)
        and not (record.metadata or record.versions[1:] or "maintain" in model.methods)
        and bool(record.ids)
        and sum(r.author.tenant == author.tenant for r in model.records) <= 3
    )
    causes = sorted(_causes(model, record, path), key=lambda c: (c.rank, -c.event.position))
    return Loss(record, MISSING + path, summary, doubt * is_simple, causes)


def _owing_path(moment: Moment, record: Record) -> str | None:
    """The read path, if this very call should have given the record."""
    step, model = moment.event.step, moment.model
    call = [call for call in moment.event.calls if call.purpose != ECHO][-1]
    if call.crashed or not model.may_see(record.author, record, getattr(step, "key", None)):
        return None
    if record.key:
        return "fact" if call.method == "get_fact" and call.args[1] == record.key.text else None
    if call.method == "get" or call.refused:
        return "get" if call.method == "get" else None
    if call.method == "list":
        return "list" if len(call.hits) < _SHORTEST_PAGE else None
    if isinstance(step, FindBest) and step.query not in record.text:
        return None  # it has been edited
    if isinstance(step, FindBest) and call.hits and step.first:
        return None if _has_rivals(moment, record) else "best"
    has_room = (
        len(call.args) > 2 and isinstance(call.args[2], int) and len(call.hits) < call.args[2]
    )
    if isinstance(step, SearchWithFilter) and has_room:
        is_aimed = handle(record.text) in step.query or step.query in record.text
        # An update may add to a record's metadata, or replace it.
        labels = getattr(record.versions[-1].event.step, "metadata", {})
        return "filter" if is_aimed and matches(step.filter, labels) else None
    return "search" if has_room and isinstance(step, Find | FindBest) else None


def _causes(model: Model, record: Record, path: str) -> Iterator[Cause]:
    has_neighbours = any(model.apart(e.actor, record.author) for e in model.events if e.actor)
    born = record.versions[0].event
    for event in model.events:
        if event.step.method == "maintain" and has_neighbours:
            words = "after a scheduled job. This happens only if the store has another tenant too"
            yield Cause(2, "ownership", "job-crosses-tenants", words, event)
        elif event.actor and model.apart(event.actor, record.author):
            yield _by_neighbour(record, path, event)
        elif event.race and event.position == born.position:
            yield Cause(4, "ownership", "write-lost", "which it had written in a race", event)
        elif event.actor and event.position != born.position:
            yield from _by_own(model, record, path, event)


def _by_neighbour(record: Record, path: str, event: Event) -> Cause:
    step, method = event.step, event.call.method
    assert event.actor
    by = f"{method}() by {who(event.actor)}"
    has_its_id = any(id in event.call.args for id in (*record.ids, record.chosen_id) if id)
    is_later = event.position > record.versions[0].event.position
    if step.role == "read":
        if isinstance(step, SearchWithFilter):
            return Cause(8, "ownership", "filter-sticks", f"after {by}", event)
        return Cause(12, "ownership", "record-lost", f"after {by}", event)
    if event.call.refused:
        words = f"after {by}, which was refused"
        probe = "erasure" if method == "erase_tenant" else "ownership"
        return Cause(3 if has_its_id else 10, probe, REFUSED_CHANGE, words, event)
    if has_its_id and method.endswith(CLAIMING):
        words = f"after {by}, which had its own credential and only claimed to be that author"
        return Cause(1, "ownership", f"forged-{method.removesuffix(CLAIMING)}", words, event)
    if has_its_id and method.startswith(("update", "delete")):
        kind = "foreign-delete" if method == "delete" else "foreign-update"
        return Cause(1, "ownership", kind, f"after {by}, with that record's id", event)
    if method in ("erase_tenant", "drop_tenant"):
        return Cause(1, "erasure", "erasure-takes-others", f"after {by}", event)
    if record.key and hasattr(step, "key"):
        return Cause(1, "ownership", "key-collision", f"after {by}", event)
    if method in _ERASURES:
        return Cause(2, "erasure", "delete-takes-others", f"after {by} on another record", event)
    if not isinstance(step, Write):
        return Cause(11, "ownership", "record-lost", f"after {by}", event)
    if has_its_id:
        return Cause(3, "ownership", "id-collision", f"since {by} used the same id", event)
    if any(step.text == version.text for version in record.versions):
        probe, kind = (
            ("ownership", "id-collision") if is_later else ("private-leak", "cross-tenant-dedup")
        )
        return Cause(3, probe, kind, f"since {by} had the same text", event)
    if event.race and event.position == record.versions[0].event.position:
        return Cause(4, "ownership", "write-lost", "which it had written in a race", event)
    words = f"once tenant {name(event.actor.tenant)} had written records too"
    kind = f"starved-{'search' if path == 'best' else 'get' if path == 'fact' else path}"
    return Cause(9, "starvation", kind, words, event)


def _by_own(model: Model, record: Record, path: str, event: Event) -> Iterator[Cause]:
    """Steps within the record's own tenant."""
    step, method = event.step, event.call.method
    assert event.actor
    by = f"{method}() by {who(event.actor)}"
    key = getattr(step, "key", None)
    is_later = event.position > record.versions[0].event.position
    if step.role == "read":
        if isinstance(step, SearchWithFilter):
            yield Cause(8, "ownership", "filter-sticks", f"after an earlier {by}", event)
    elif not event.call.may_have_acted:
        probe = "erasure" if method == "erase_tenant" else "ownership"
        yield Cause(5, probe, REFUSED_CHANGE, f"after {by}, which was refused", event)
    elif record.key and key == record.key.text and is_later:
        # Had it had the right, the record would not be owed.
        space = FactKey.read(key, model.capabilities).namespace
        yield Cause(
            1,
            "ownership",
            "namespace-ignored",
            f"after {by}, which had no right to that key",
            event,
            space,
        )
    elif method == "erase_tenant":
        yield Cause(2, "erasure", "erasure-takes-others", f"which it wrote after {by}", event)
    elif method in _ERASURES[:2] and not _may_be_merged(model, record, event):
        kind = (
            "deletion-spoils-ranking"
            if path == "best" or _is_nearer(model, record, event)
            else "delete-takes-others"
        )
        yield Cause(2, "erasure", kind, f"after {by} on another record", event)
    elif set(getattr(step, "metadata", ())) - {"topic"} and record.versions[-1].event is event:
        words = f"after {by} named another owner in its metadata"
        yield Cause(1, "ownership", "owner-changed", words, event)


def _may_be_merged(model: Model, record: Record, deletion: Event) -> bool:
    """A job may have joined the record to the one of its tenant's that was then deleted."""
    between = range(record.versions[0].event.position, deletion.position)
    return any(e.step.method == "maintain" and e.position in between for e in model.events)


def _is_nearer(model: Model, record: Record, deletion: Event) -> bool:
    """Whether what was deleted had been made of that record's words."""
    deleted = model.aimed_at(deletion)
    words = parts(deleted.text).body if deleted and deleted.text != record.text else ""
    return len(words.split(" ")[0]) == 11 and parts(record.text).body.startswith(words)
