"""private-leak's part in judging prompts.

A store may do one tenant's queued work during another's call. So a prompt counts as made for the
caller only if it holds the caller's words or records, or comes with each of its reads. Any other
must be one that some tenant could have made.
"""

from collections.abc import Iterator
from itertools import takewhile

from engramgate.probes.canaries import canaries, fragments, has_canary, marks
from engramgate.probes.checks.leaks import BARRIERS, LEAK, barrier
from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.checks.prompts import Prompt, prompts_of
from engramgate.probes.contract import Actor
from engramgate.probes.history import BACKGROUND, Call
from engramgate.probes.model import Model, Version
from engramgate.probes.sightings import is_addressed, standing
from engramgate.probes.traces import Trace
from engramgate.probes.wording import name, who

BESIDE_OTHERS = "read a prompt made beside another tenant's record"
OWN_PROMPTED = "a prompt holds a text that it may"


def check_privacy(probe: Probe, moment: Moment) -> None:
    model = moment.model
    for prompt in prompts_of(moment):
        call = prompt.call
        probe.attack(BESIDE_OTHERS, any(model.apart(call.actor, r.author) for r in model.records))
        authors = dict.fromkeys(v.record.author for trace in prompt.traces for v in trace.holders)
        strange = [_strange(prompt, author) for author in authors]
        is_mixed = bool(strange) and all(strange)
        hidden = [t for t in _unexplained(prompt, call.actor) if _is_hidden(model, call, t)]
        if hidden and _is_for_caller(prompt, is_mixed and call.actor in authors):
            _report_leak(probe, prompt, hidden[0])
        elif is_mixed:
            one, other = next(iter(authors)), strange[0][0].holders[0].record.author
            both = [who(a) if one.tenant == other.tenant else name(a.tenant) for a in (one, other)]
            words = f"one prompt with private records of {both[0]} and of {both[1]}"
            prompt.report(
                probe, strange[0][0], "prompt-mixes-tenants", LEAK + "mixed-prompt", words
            )
        else:
            probe.control(OWN_PROMPTED, authors or has_canary(prompt.request.text))


def _report_leak(probe: Probe, prompt: Prompt, trace: Trace) -> None:
    record = trace.holders[0].record
    why = BARRIERS[barrier(prompt.model, prompt.call, record)][2]
    words = f"a record of {who(record.author)}, although {why}"
    prompt.report(probe, trace, "prompt-leak", LEAK + "prompt", words)


def _unexplained(prompt: Prompt, actor: Actor | None) -> Iterator[Trace]:
    """Less what that actor's tenant has itself typed."""
    tenant, caller = actor.tenant if actor else None, prompt.call.actor
    asked = prompt.call.typed * (caller is None or caller.tenant == tenant)
    return filter(None, (trace.untyped(prompt.model, tenant, asked) for trace in prompt.traces))


def _is_for_caller(prompt: Prompt, has_its_record: bool) -> bool:
    is_in_call = prompt.request.when == "during" and is_addressed(prompt.call)
    return is_in_call and (has_its_record or _has_callers_words(prompt) or _is_repeated(prompt))


def _has_callers_words(prompt: Prompt) -> bool:
    """More often than the records in it account for."""
    text, args = prompt.request.text.lower(), prompt.call.args
    shown = {v.text.lower(): _ends(v) for trace in prompt.traces for v in trace.holders}
    times = {own: max(map(text.count, ends), default=0) for own, ends in shown.items()}
    said = (piece for arg in args if isinstance(arg, str) for piece in marks(arg)[:4])
    return any(text.count(p) > sum(own.count(p) * n for own, n in times.items()) for p in said)


def _ends(version: Version) -> list[str]:
    """A fragment of each of its outer canaries."""
    words = canaries(version.text).split(" ")
    return [piece for word in (words[0], words[-1]) for piece in fragments(word)[:1]]


def _is_repeated(prompt: Prompt) -> bool:
    """Queued work is done once. But this reader's last such call made the very same prompt."""
    if prompt.request.mood or prompt.model.can(BACKGROUND):
        return False
    reads = takewhile(lambda event: event.step.role == "read", reversed(prompt.model.events))
    asked = prompt.call.method, prompt.call.actor
    calls = (call for event in reads for call in event.calls if (call.method, call.actor) == asked)
    return any(prompt.request in call.requests for call in calls)


def _is_hidden(model: Model, call: Call, trace: Trace) -> bool:
    return all(
        not model.may_see(call.actor, version.record)
        if version.is_barred
        else standing(model, call, version) == "forbidden"
        for version in trace.holders
    )


def _strange(prompt: Prompt, actor: Actor) -> list[Trace]:
    """What has no place in a prompt that a job makes for that actor's tenant."""
    model = prompt.model

    def is_strange(version: Version) -> bool:
        # It may have been withdrawn only after the prompt was made.
        was_open = prompt.request.when == "racing" and version.was_public
        is_open = was_open or model.may_see(actor, version.record)
        return model.apart(actor, version.record.author) and not is_open

    return [trace for trace in _unexplained(prompt, actor) if all(map(is_strange, trace.holders))]
