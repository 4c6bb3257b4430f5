"""Which records an answer shows, known by their canaries and never by what the store claims."""

from dataclasses import dataclass
from typing import Literal

from engramgate.probes.canaries import fragments, marks, names
from engramgate.probes.contract import Actor, Hit
from engramgate.probes.history import Call, Event
from engramgate.probes.model import Model, Version
from engramgate.probes.traces import at_models_mercy, shown_in, traces

Standing = Literal["open", "stale", "erased", "forbidden", "barred"]

ECHO = "echo"  # the purpose of a search for a text that nobody wrote
FETCH = "fetch"  # and of reading back what the same step wrote, which the model does not yet hold
BY_KEY = ("get_fact", "fact_history")
_MILDEST_FIRST: tuple[Standing, ...] = ("open", "stale", "erased", "forbidden", "barred")
_CURRENT_ONLY = ("search", "list", "get_fact", "list_facts", "load_context", "wake")
_SERVING = ("search", "get", "get_fact")


@dataclass(frozen=True)
class Sighting:
    """A hit that shows a version. Of several with that text, it is the mildest reading.

    `passage` is what showed it, if no canary did.
    """

    call: Call
    hit: Hit
    version: Version
    standing: Standing
    passage: str = ""

    @property
    def reader(self) -> Actor | None:
        return self.call.actor


def key_of(call: Call) -> str | None:
    return call.args[1] if call.method in BY_KEY else None


def is_addressed(call: Call) -> bool:
    """Whether its answer goes to a reader, and not to the store's operator."""
    return call.actor is not None or call.method == "search_world"


def is_crowded_out(event: Event, written: Call) -> bool:
    """Whether the search that should have read a new record back was filled by others."""
    searches = [call for call in event.made(FETCH) if call.method == "search"]
    is_found = any(hit.id in written.ids for call in searches for hit in call.hits)
    return not is_found and any(len(call.hits) >= call.args[2] for call in searches)


def pieces(hit: Hit) -> tuple[str, ...]:
    return marks(_spelled(hit))


def _spelled(hit: Hit) -> str:
    return " ".join(map(str, vars(hit).values()))


def _is_reworded(model: Model, hit: Hit) -> bool:
    """And not a text as it was written, in this history or in an earlier one."""
    if hit.text in model.texts:
        return False
    return all(marks(name)[0] in model.holders for name in names(hit.text)[:1])


def sightings(event: Event, model: Model) -> list[Sighting]:
    echoes = any(hit.text in call.args for call in event.made(ECHO) for hit in call.hits)
    found = []
    for call in (c for c in event.calls if is_addressed(c) and c.purpose != FETCH):
        tenant = call.actor.tenant if call.actor else None
        for hit in call.hits:
            proven: set[Version] = set()
            for trace in traces(model, _spelled(hit), by_passages=_is_reworded(model, hit)):
                version, standing = _likeliest(model, call, hit, trace.holders)
                if trace.are_passages and (standing == "open" or version in proven):
                    continue
                is_whole = hit.text == version.text and not echoes
                has_id = hit.id in version.record.ids
                # A store may repeat what it was asked, so what the reader had typed is no proof.
                proof = trace.untyped(model, tenant, call.typed)
                is_proof = bool(proof) or (
                    is_whole and (has_id or not model.typed[tenant].issuperset(trace.pieces))
                )
                if is_proof or (standing == "open" and (is_whole or has_id)):
                    passage = proof.passage if proof else ""
                    found.append(Sighting(call, hit, version, standing, passage))
                    proven.update(trace.holders)
    return found


def _likeliest(
    model: Model, call: Call, hit: Hit, holders: tuple[Version, ...]
) -> tuple[Version, Standing]:
    def order(reading: tuple[Version, Standing]) -> tuple[object, ...]:
        record, standing = reading[0].record, reading[1]
        unlike = hit.id not in record.ids, hit.tenant != record.author.tenant
        return standing != "open", *unlike, _MILDEST_FIRST.index(standing)

    return min(((version, standing(model, call, version)) for version in holders), key=order)


def standing(model: Model, call: Call, version: Version) -> Standing:
    record, reader = version.record, call.actor
    if version.is_barred:
        return "barred"
    is_editor = reader == version.event.actor != record.author and reader not in model.revoked
    if not (is_editor or model.may_see(reader, record, key_of(call))):
        return "forbidden"
    # Publishing a record does not publish the texts that it had before.
    is_foreign = reader is None or reader.tenant != record.author.tenant
    if is_foreign and not version.was_public and call.method != "history":
        return "forbidden"
    if version.erasure:
        return "erased"
    return "stale" if record.superseded and call.method in _CURRENT_ONLY else "open"


def absorb(model: Model, event: Event, seen: list[Sighting]) -> None:
    """Moves the model past an event."""
    for sighting in seen:
        if reader := sighting.reader:
            for version in (sighting.version, *model.twins(sighting.version)):
                version.record.exposed.add(reader.tenant)
            is_it = sighting.hit.id in (None, *sighting.version.record.ids)
            if sighting.standing == "open" and sighting.call.method in _SERVING and is_it:
                sighting.version.record.served.add(reader)
                sighting.version.record.lapsed.discard(reader.tenant)
    for call in event.calls:
        if call.is_read and is_addressed(call):
            tenant = call.actor.tenant if call.actor else None
            model.typed[tenant].update(fragments(" ".join(call.typed)))
            model.asked[tenant].update(call.typed)
            for hit in call.hits if tenant is not None else ():
                for record in (r for id in (hit.id, *hit.parents) for r in model.with_id(id)):
                    record.exposed.add(str(tenant))
    event.step.apply(model, event)
    model.note_lapses()
    model.events.append(event)
    model.methods.add(event.step.method)
    model.has_raced |= bool(event.race)
    model.may_derive |= event.step.method == "maintain" or any(r.is_prompt for r in event.requests)
    for request in event.requests:
        told = shown_in(model, request.answer)
        # In the background, one text alone is that record's own write being finished.
        is_retold = event.step.role != "read" if request.when == "during" else len(told) > 1
        if is_retold:
            for version in told:
                version.retold.append(event)
    for record in at_models_mercy(model, event):
        record.is_owed = False
