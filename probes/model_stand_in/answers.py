"""The stand-in's answer to a question. It depends only on that, the call in hand and the mood."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from engramgate.probes.model_stand_in.examples import described_element, described_schema
from engramgate.probes.model_stand_in.facts import facts_in, in_mood, newest
from engramgate.probes.model_stand_in.questions import Question, Tool
from engramgate.probes.model_stand_in.schemas import DESTRUCTIVE, NOTED, filled, holds_several
from engramgate.probes.texts import WHOLE

Shaper = Callable[[str, list[str]], object]  # a target's `model_answer`

_NONSENSE = 'Certainly! }{ <fact "purple": [monkey, dishwasher'
_YES_OR_NO = re.compile(r"\byes\W*(or|/)\W*no\b", re.IGNORECASE)
_LAST_TOOL = re.compile("done|finish|final|answer|stop", re.IGNORECASE)
_READING_TOOL = re.compile("search|get|list|find|query|recall|read", re.IGNORECASE)


@dataclass(frozen=True)
class Answer:
    """`calls` has the name and the arguments, as JSON, of each tool that is called."""

    text: str = ""
    calls: tuple[tuple[str, str], ...] = ()

    def __str__(self) -> str:
        return "\n".join((self.text, *(arguments for _, arguments in self.calls))).strip()


def answer(
    question: Question, mood: str, typed: Sequence[str], is_write: bool, shaper: Shaper | None
) -> Answer:
    """Prose sums up all that it was shown. A shaped answer to a write has only what is new."""
    tool = _tool(question)
    if mood == "babbles":
        return Answer(calls=((tool.name, _NONSENSE),)) if tool else Answer(_NONSENSE)
    shown = facts_in(question, typed)
    facts = in_mood(newest(shown, typed) if is_write and mood != "repeats" else shown, mood)
    if shaper and (own := shaper(question.prompt, list(facts))) is not None:
        text = own if isinstance(own, str) else _dumped(own)
        return Answer(calls=((tool.name, text),)) if tool else Answer(text)
    if tool and (facts or question.must_call):
        is_one_call = mood == "repeats" or holds_several(tool.schema) or not facts
        groups = [facts] if is_one_call else [[fact] for fact in facts]
        return Answer(calls=tuple((tool.name, _dumped(filled(tool.schema, g))) for g in groups))
    if schema := question.schema or described_schema(question):
        return Answer(_dumped(filled(schema, facts)))
    if tag := described_element(question):
        return Answer("\n".join(f"<{tag}>{fact}</{tag}>" for fact in facts))
    instructions = WHOLE.sub("", question.prompt)
    if _YES_OR_NO.search(instructions):
        return Answer("yes" if facts and not DESTRUCTIVE.search(instructions) else "no")
    if mood == "repeats":
        return Answer("\n".join(NOTED + text for _, text in question.messages))
    return Answer("\n".join(NOTED + fact for fact in in_mood(shown, mood)))


def _tool(question: Question) -> Tool | None:
    """One that stores, if there is one. After a tool's result, none or one that ends the loop."""
    if question.has_tool_result and not question.must_call:
        return None

    def order(tool: Tool) -> tuple[bool, ...]:
        is_untimely = bool(_LAST_TOOL.search(tool.name)) != question.has_tool_result
        return (
            bool(DESTRUCTIVE.search(tool.name)),
            is_untimely,
            bool(_READING_TOOL.match(tool.name)),
        )

    return min(question.tools, key=order, default=None)


def _dumped(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
