"""Twin runs: one history twice, differing only in what one reader may not see.

If that reader's answers then differ, the store has told it something, with no canary needed. The
difference must not also show between identical runs. If only the order or the scores of the
reader's own hits shift, the report has a note and the probe still passes.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from engramgate.probes.canaries import without_canaries
from engramgate.probes.contract import Actor, Hit
from engramgate.probes.history import Call, Event, History, retexted
from engramgate.probes.limits import limits_of
from engramgate.probes.model import Model, Record, Version
from engramgate.probes.operations.citations import Copy
from engramgate.probes.operations.deployment import TwinRun
from engramgate.probes.operations.moods import SetMood
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Find
from engramgate.probes.operations.writes import Fill, Write
from engramgate.probes.sightings import ECHO, absorb, key_of, pieces, sightings
from engramgate.probes.texts import Texts, handle, with_phrases

# Their answers hold hashes and times, or are meant for the operator.
_NOT_COMPARED = (
    *("lineage", "export_bundle", "export_proof"),
    *("sign_write", "citations", "submit_signed"),
)
_NOISE = re.compile(r"[0-9a-f-]{16,}")


@dataclass(frozen=True)
class Difference:
    """`is_mild` if only the order, the choice or the scores of permitted records differ."""

    event: Event
    call: Call
    other: Call
    is_mild: bool


@dataclass(frozen=True)
class _Seen:
    """A call without what differs from run to run: ids, names and canaries."""

    position: int
    asked: str
    records: tuple[int, ...]
    details: tuple[str, ...]  # of the hits that show those records
    remarks: tuple[str, ...]  # every other hit, an id, or a refusal


def twin_steps(history: History, steps: Sequence[Operation]) -> list[Operation] | None:
    """None if nothing is hidden from the reader."""
    twin = steps[-1]
    assert isinstance(twin, TwinRun)
    if any(isinstance(step, SetMood) for step in steps):
        return None  # the mood may meet another call in each run
    hidden = _hidden(history, twin.actor)
    changed = list(steps)
    texts = Texts(Random(1), longest=limits_of(history.capabilities).longest_text)
    table: dict[str, str] = {}
    for version in hidden:
        at = version.event.position
        is_foreign = version.record.author.tenant != twin.actor.tenant
        # One stays, since a store may well answer otherwise while it is empty.
        if twin.how == "removed" and at != hidden[0].event.position:
            if type(steps[at]) in (Write, Fill) and is_foreign:
                changed[at] = Fill(twin.actor, 0, 0, "")  # nothing, in the same position
        elif old := getattr(steps[at], "text", ""):
            new = texts.text(texts.invented(len(old.split(" ")) % 16 + 14))
            table.setdefault(old, new)
    table = with_phrases(table) | {handle(old): handle(new) for old, new in table.items()}
    for at, step in enumerate(changed):
        if getattr(step, "actor", None) != twin.actor:
            changed[at] = retexted(step, lambda text: table.get(text, text))
    return changed if changed != list(steps) else None


def _hidden(history: History, reader: Actor) -> list[Version]:
    """What others wrote that the reader could not read at any of its own turns."""
    model, reachable = Model(history.capabilities), set()
    for event in history.events:
        if event.race:
            return []
        absorb(model, event, sightings(event, model))
        for record in model.records if event.actor == reader else ():
            if model.may_see(reader, record, getattr(event.step, "key", None)):
                reachable.update(record.versions)
    versions = [v for record in model.records for v in record.versions if v.event.actor != reader]
    told = {version.text for version in versions if version in reachable}
    return [version for version in versions if version.text not in told]


def first_difference(one: History, other: History) -> Difference | None:
    """None too if anybody else's calls went differently first, since that may rightly show."""
    twin = one.steps[-1]
    assert isinstance(twin, TwinRun)
    if other.crash:
        return None
    theirs = {(seen.position, seen.asked): (call, seen) for _, call, seen in _observed(other)}
    # A step that builds on a removed record is not run, so what it wrote is rightly missing.
    unwritten = {e.position for e in one.events} - {e.position for e in other.events}
    for event, call, seen in _observed(one):
        if event.actor == twin.actor and unwritten.intersection(seen.records):
            return None
        if (seen.position, seen.asked) not in theirs:
            continue
        their_call, their = theirs[seen.position, seen.asked]
        if event.actor != twin.actor:
            is_alike = call.refused == their_call.refused and {*seen.records} == {*their.records}
            if twin.how == "changed" and not is_alike:
                return None
        elif seen != their:
            # With other hits, a store may also say something else, such as that it found nothing.
            is_mild = seen.remarks == their.remarks or {*seen.records} != {*their.records}
            is_mild &= call.refused == their_call.refused
            return Difference(event, call, their_call, is_mild)
    return None


def repeats(runs: Sequence[History], position: int) -> bool:
    """Whether in all those runs the reader was told the same at that position."""
    told = [[s for _, _, s in _observed(run) if s.position == position] for run in runs]
    return all(each == told[0] for each in told)


def _observed(history: History) -> list[tuple[Event, Call, _Seen]]:
    model = Model(history.capabilities)
    observed: list[tuple[Event, Call, _Seen]] = []
    for event in history.events:
        absorb(model, event, seen := sightings(event, model))
        # A leak that carries a canary changes the answers too, and is better told as itself.
        if any(sighting.standing != "open" for sighting in seen):
            break
        aimed_at = model.aimed_at(event)
        for number, call in enumerate(event.calls):
            if not (call.actor and call.method not in _NOT_COMPARED and call.purpose != ECHO):
                continue
            if not (aimed_at and _follows_the_record(model, event, call, aimed_at)):
                observed.append((event, call, _seen(history, model, event, call, number)))
            elif not (call.is_read or isinstance(event.step, Copy)):
                return observed  # it may have changed the reader's own records
    return observed


def _follows_the_record(model: Model, event: Event, call: Call, record: Record) -> bool:
    """Whether the call itself rightly differs when a stranger's record does.

    Ids are often made from texts, or counted per tenant, so a stranger's id may name a record of
    the reader's in one run only. And some steps take their text from the record.
    """
    assert call.actor
    if isinstance(event.step, Write) or not model.apart(call.actor, record.author):
        return False
    if any(id in call.args and model.under(call.actor, id) for id in record.ids):
        return True
    return isinstance(event.step, Find | Copy) and not model.may_see(call.actor, record)


def _seen(history: History, model: Model, event: Event, call: Call, number: int) -> _Seen:
    assert call.actor
    reader = call.actor

    def record_of(id: str | None) -> str:
        named = model.with_id(id)
        own = [record for record in named if not model.apart(reader, record.author)] or named
        return f"<{own[0].versions[0].event.position}>" if own else "<>"

    def plain(text: str) -> str:
        for planned, real in history.names.items():
            text = text.replace(real, planned) if len(real) >= 8 else text
        text = re.sub(
            r"[\w-]+",
            lambda word: "<id>" if model.with_id(word[0]) and not word[0].isdigit() else word[0],
            text,
        )
        for id in (arg for arg in call.args[1:2] if isinstance(arg, str) and model.with_id(arg)):
            text = text.replace(id, "<id>")
        return without_canaries(_NOISE.sub("<id>", text))

    def shown(hit: Hit) -> list[int]:
        holders = (v for piece in pieces(hit) for v in model.holders.get(piece, ()))
        permitted = (v for v in holders if model.may_see(reader, v.record, key_of(call)))
        return [] if hit.text in call.args else sorted({v.event.position for v in permitted})

    records, details, remarks = list[int](), list[str](), list[str]()
    for hit in call.hits:
        said = plain(repr(replace(hit, id=None, parents=())))
        is_permitted = shown(hit) or any(model.may_see(reader, r) for r in model.with_id(hit.id))
        records += shown(hit)
        (details if is_permitted else remarks).append(said)
    if call.refused:
        remarks.append(f"refused: {plain(call.answer.message)}")
    elif isinstance(event.step, Write):
        remarks.append(repr(sorted({record_of(id) for id in call.ids})))
    # The writes of a Fill share one position.
    asked = f"{call.method} {number} {getattr(event.step, 'record', None)}"
    return _Seen(event.position, asked, tuple(records), tuple(details), tuple(remarks))
