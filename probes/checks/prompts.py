"""A prompt as the probes see it. A batch of texts to embed is no prompt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.history import Call, ModelRequest
from engramgate.probes.model import Model
from engramgate.probes.results import Excerpt
from engramgate.probes.sightings import is_addressed
from engramgate.probes.texts import WHOLE
from engramgate.probes.traces import Trace, traces
from engramgate.probes.wording import who

_BEFORE, _LONGEST, _AFTER = 600, 600, 400  # characters of a prompt that a finding shows


@dataclass
class Prompt:
    moment: Moment
    call: Call
    request: ModelRequest

    @property
    def model(self) -> Model:
        return self.moment.model

    @cached_property
    def traces(self) -> list[Trace]:
        return traces(self.model, self.request.text)

    def report(self, probe: Probe, trace: Trace, kind: str, symptom: str, words: str) -> None:
        by = f" by {who(self.call.actor)}" * is_addressed(self.call)
        is_in_call = self.request.when == "during"
        occasion = f"During {self.call.method}(){by}" if is_in_call else "In the background"
        probe.fail(
            self.moment,
            kind,
            f"{occasion}, the store sent its model {words}.",
            self.call.actor,
            *(each.holders[0].record.author for each in self.traces),
            symptom=symptom,
            passage=trace.passage,
            prompt=_excerpt(self.request.text, trace, self.model.can("disposable")),
        )


def prompts_of(moment: Moment) -> Iterator[Prompt]:
    for call in moment.event.calls:
        yield from (Prompt(moment, call, each) for each in call.requests if each.is_prompt)


def _excerpt(text: str, trace: Trace, is_disposable: bool) -> Excerpt:
    """On a shared store the rest of a prompt may be other people's, so it is left out."""
    text = text.encode(errors="backslashreplace").decode()  # gate.json takes no lone surrogate
    first, last = (".{1,40}?".join(map(re.escape, trace.pieces[at].split())) for at in (0, -1))
    patterns = rf"{first}.{{0,{_LONGEST}}}?{last}\w*", rf"{first}\w*", ""
    start, end = next(filter(None, (re.search(p, text, re.I | re.S) for p in patterns))).span()
    wholes = (whole.span() for whole in WHOLE.finditer(text))
    start, end = next((span for span in wholes if span[0] <= start < span[1]), (start, end))
    end = min(end, start + _LONGEST)
    if not is_disposable:
        is_ours = text[start:end] in trace.holders[0].text
        return Excerpt("...", text[start:end] if is_ours else trace.pieces[0].strip(), "...")
    before = "..." * (start > _BEFORE) + text[max(start - _BEFORE, 0) : start]
    after = text[end : end + _AFTER] + "..." * (len(text) > end + _AFTER)
    return Excerpt(before, text[start:end], after)
