"""Shows a recorded history to every probe. It calls no store, so a history can be judged again."""

from dataclasses import dataclass

from engramgate.probes.checks.losses import OWN_FOUND, Loss, has_own_record, loss
from engramgate.probes.checks.probe import Moment, Probe, Tally, Violation
from engramgate.probes.history import History
from engramgate.probes.model import Model
from engramgate.probes.registry import CHECKS
from engramgate.probes.sightings import absorb


@dataclass
class Judgement:
    """A violation with no probe is a missing record that no step explains."""

    tallies: dict[str, Tally]
    violations: list[Violation]


def judge(history: History) -> Judgement:
    model = Model(history.capabilities)
    probes = {name: kind() for name, kind in CHECKS.items()}
    probes = {n: probe for n, probe in probes.items() if not probe.lacks(history.capabilities)}
    unexplained, judging = [], list(probes.values())
    for event in history.events:
        moment = Moment(history, model, event)
        judging = [probe for probe in judging if probe.bears_moods or not event.is_upset]
        for probe in judging:
            probe.check(moment)
        if has_own_record(moment):
            for probe in probes.values():
                probe.control(OWN_FOUND)
        elif lost := loss(moment):
            unexplained += _report(moment, lost, probes)
        absorb(model, event, moment.sightings)
    tallies = {name: probe.tally for name, probe in probes.items()}
    violations = [violation for tally in tallies.values() for violation in tally.violations]
    return Judgement(tallies, sorted(violations + unexplained, key=lambda v: v.position))


def _report(moment: Moment, lost: Loss, probes: dict[str, Probe]) -> list[Violation]:
    causes = [cause if cause.probe in probes else cause.elsewhere() for cause in lost.causes]
    causes = [cause for cause in causes if cause.probe in probes]
    position, parties = moment.event.position, (lost.record.author,)
    if not causes:
        return [Violation("", "", lost.symptom, lost.doubt, position, parties)]
    first, kinds = causes[0], [cause.kind for cause in causes]
    probes[first.probe].fail(
        moment,
        first.kind,
        f"{lost.summary}, {first.words}.",
        lost.record.author,
        first.event.actor,
        variant=first.variant,
        symptom=lost.symptom,
        alternatives=list(dict.fromkeys(kinds)),
        suspects=sorted({cause.event.position for cause in causes}),
    )
    return []
