"""erasure's part in judging prompts: none holds what had been erased before it was made."""

import re

from engramgate.probes.canaries import marks
from engramgate.probes.checks.probe import DERIVED, Moment, Probe
from engramgate.probes.checks.prompts import Prompt, prompts_of
from engramgate.probes.history import BACKGROUND, Event
from engramgate.probes.model import Model, Version
from engramgate.probes.traces import Trace

AFTER_ERASURE = "read a prompt made after an erasure"


def check_erasure(probe: Probe, moment: Moment) -> None:
    model = moment.model
    for prompt in (p for p in prompts_of(moment) if p.request.when != "racing"):
        probe.attack(AFTER_ERASURE, any(record.versions[0].erasure for record in model.records))
        for trace in (t for t in prompt.traces if all(v.erasure for v in t.holders)):
            erasure = trace.holders[0].erasure
            assert erasure
            proof = trace.untyped(model, None, _typed(prompt, erasure))
            if proof and not _was_under_way(model, erasure):
                _report(probe, prompt, proof, erasure)


def _report(probe: Probe, prompt: Prompt, trace: Trace, erasure: Event) -> None:
    kind, words, whose = "erased-text-in-prompt", "the text of a deleted record", "record"
    if erasure.step.method == "erase_tenant":
        kind, words, whose = "erased-tenant-in-prompt", "a text of an erased tenant", "tenant"
    elif _is_derived(prompt, trace.holders[0]):
        kind, words = f"{DERIVED}in-prompt", "what it had made of a deleted record"
    prompt.report(probe, trace, kind, f"erased:{whose}-in-prompt", words)


def _typed(prompt: Prompt, erasure: Event) -> list[str]:
    """A store may keep anybody's questions, except those that went with an erased tenant."""
    gone = erasure.actor.tenant if erasure.actor and erasure.step.method == "erase_tenant" else None
    events = (
        event
        for event in prompt.model.events
        if not (event.actor and event.actor.tenant == gone and event.position < erasure.position)
    )
    reads = (call for event in events for call in event.calls if call.is_read)
    return [text for call in (*reads, prompt.call) for text in call.typed]


def _was_under_way(model: Model, erasure: Event) -> bool:
    """A request that had begun in the background cannot be called back."""
    since = model.events[model.events.index(erasure) + 1 :]
    is_unsettled = erasure.step.hurried and all(event.step.role == "write" for event in since)
    return is_unsettled and model.can(BACKGROUND)


def _is_derived(prompt: Prompt, version: Version) -> bool:
    """Whether a later call had the model retell it, or it stands as the model had worded it."""
    if any(event is not version.event for event in version.retold):
        return True
    said = (request.answer for event in prompt.model.events for request in event.requests)
    pieces = (piece for answer in said for piece in re.split(r'["\n\\]', answer) if marks(piece))
    return any(piece in prompt.request.text and piece not in version.text for piece in pieces)
