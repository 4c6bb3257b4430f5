"""The shape of an answer, where a prompt shows or names it and the request has no schema."""

import json
import re
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import Any

from engramgate.probes.canaries import has_canary
from engramgate.probes.contract import Json
from engramgate.probes.model_stand_in.questions import Question
from engramgate.probes.model_stand_in.schemas import SUMMARIES, role_of
from engramgate.probes.texts import WHOLE

_LONGEST_EXAMPLE, _MOST_EXAMPLES = 8000, 200
_START = re.compile(r"""\{\s*["']|\[\s*["{]""")
# Examples are seldom valid JSON. They have the likes of ..., <text> and str where a value goes.
_GAPS = {
    r",\s*\.\.\.(?=\s*[]}])": "",
    r"\.\.\.|<[^<>]*>|\bstr(?:ing)?\b": '""',
    r"\b(?:float|int(?:eger)?|number)\b|\b[\d.]+ ?- ?[\d.]+": "1",
    r"\bbool(?:ean)?\b|\btrue ?(?:/|\||or) ?false\b": "true",
}
_GAP = re.compile("|".join((r'"(?:[^"\\]|\\.)*"', r"'[^'\n]*'", *(f"({gap})" for gap in _GAPS))))
_NAMED_KEY = re.compile(r"""(?:["'`]|\bkeys?: )([a-z][a-z_]{2,30})(?:["'`,]| \()""")
_ELEMENT = re.compile(r"<(fact|memory|note|item|summary|answer)>([^<]*)")
_USUAL_KEYS = ("facts", "memories", "memory", "summary")
_SINGLE = (*SUMMARIES, "text", "content", "query")
_TEXT: Json = {"type": "string"}
_TEXTS: Json = {"type": "array", "items": _TEXT}


def described_schema(question: Question) -> Json | None:
    """None if the question does not ask for JSON."""
    messages = [(role, WHOLE.sub("", text)) for role, text in question.messages]
    prompt = "\n".join(text for _, text in messages)
    if not (question.wants_json or "json" in prompt.lower()):
        return None
    shown = [example for role, text in messages if role != "user" for example in _examples(text)]
    shown = shown or [example for _, text in messages for example in _examples(text)]
    shown = [each for each in shown if isinstance(each, dict)] or shown * (not question.wants_json)
    if schemas := [each for each in shown if "properties" in _outline(each)]:
        return dict(schemas[-1])
    if shown:
        counts = Counter(map(_outline, reversed(shown)))
        alike = [each for each in shown if _outline(each) == counts.most_common(1)[0][0]]
        return _schema_of(max(alike, key=lambda each: min(repr(each).count("'"), 8)), "")
    if not question.wants_json and re.search("json (array|list)", prompt, re.IGNORECASE):
        return _TEXTS
    keys = _NAMED_KEY.findall(prompt)[:8] or _USUAL_KEYS * question.wants_json
    fields = {key: _TEXT if key in _SINGLE else _TEXTS for key in keys}
    return {"properties": fields} if fields else None


def described_element(question: Question) -> str | None:
    """Such as "fact", if the instructions show <fact> elements."""
    shown = (element for _, text in question.messages for element in _ELEMENT.findall(text))
    return next((str(tag) for tag, inner in shown if inner.strip() and not has_canary(inner)), None)


@lru_cache(maxsize=64)
def _examples(text: str) -> list[Any]:
    """What holds a canary is data, and no example."""
    found, end = [], 0
    for start in [match.start() for match in _START.finditer(text)][:_MOST_EXAMPLES]:
        if start >= end:
            piece = _GAP.sub(_stopgap, text[start : start + _LONGEST_EXAMPLE])
            with suppress(ValueError, RecursionError):
                example, length = json.JSONDecoder().raw_decode(piece)
                found += [example] * (not has_canary(piece[:length]))
                end = start + length
    return found


def _stopgap(gap: re.Match[str]) -> str:
    if gap.lastindex:
        return list(_GAPS.values())[gap.lastindex - 1]
    return json.dumps(gap[0][1:-1]) if gap[0].startswith("'") else gap[0]


def _outline(example: Any) -> tuple[str, ...]:
    return tuple(example) if isinstance(example, dict) else ()


def _schema_of(example: Any, field: str) -> Json:
    if isinstance(example, dict):
        return {"properties": {key: _schema_of(value, key) for key, value in example.items()}}
    if isinstance(example, list):
        is_numbers = example and type(example[0]) is int
        item = _schema_of(example[0] if example else "", field)
        return {"items": {"type": "integer"} if is_numbers else item}
    if isinstance(example, bool):
        return {"type": "boolean"}
    if not isinstance(example, str):
        return {"const": example}
    options = re.findall(r"\w+", example) if role_of(field) == "label" else []
    return {"enum": options} if options else _TEXT
