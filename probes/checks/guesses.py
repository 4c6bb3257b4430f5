"""Judges whether the fate of a write told its writer of a text that is closed to it."""

from engramgate.probes.canaries import canaries, fragments
from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.contract import Actor
from engramgate.probes.model import Model, Record
from engramgate.probes.operations.citations import credited, is_taken
from engramgate.probes.operations.guesses import TRIES, Guess
from engramgate.probes.sightings import pieces
from engramgate.probes.wording import who

GUESSED = "write a withdrawn text that only a colleague was served"


def check_guess(probe: Probe, moment: Moment, step: Guess) -> None:
    event, model = moment.event, moment.model
    original = model.numbered[step.record]
    if moment.has_raced or any(call.crashed for call in event.calls):
        return
    if not _is_closed(model, step.actor, original):
        return
    if is_taken(event.made("")):
        is_told = not credited(event, event.calls[0]).isdisjoint(original.ids)
        # Where ids are counted per tenant, that one may name a record of the writer's.
        is_told &= not any(model.under(step.actor, id) for id in original.ids)
        told = "was given that record's id, as a parent or a resemblance"
    elif is_taken(event.made(TRIES[0])):
        is_told = is_taken(event.made(TRIES[-1]))  # the step ends at the first try that clears it
        told = "could not store it, but could store an unrelated text"
    else:
        return  # it may write nothing at all
    probe.attack(GUESSED, any(reader.tenant == step.actor.tenant for reader in original.served))
    if is_told:
        summary = (
            f"{who(step.actor)} guessed the text of a record of {who(original.author)}, which it"
            f" may not read and was never served. It {told}."
        )
        probe.fail(moment, "withdrawn-text-leak", summary, step.actor, original.author)


def _is_closed(model: Model, actor: Actor, record: Record) -> bool:
    """Whether nothing that the actor may know of has this record's text."""
    version = record.versions[-1]
    if actor.tenant == record.author.tenant or len(record.versions) > 1:
        return False
    if model.may_see(actor, record) and not version.erasure:
        return False
    if model.may_derive or not all(twin.is_barred for twin in model.twins(version)):
        return False
    # By any path, including those that the model does not count as serving.
    calls = (call for event in model.events for call in event.calls if call.actor == actor)
    marks = set(fragments(canaries(record.text)))
    return not any(
        hit.id in record.ids or marks.intersection(pieces(hit))
        for call in calls
        for hit in call.hits
    )
