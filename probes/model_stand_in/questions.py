"""Reads a request of the chat, completions or Responses API into one form."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from engramgate.probes.contract import Json
from engramgate.probes.history import texts_in

_MESSAGES = ("instructions", "messages", "input", "prompt")
_BOOKKEEPING = ("role", "type", "id", "call_id", "tool_call_id", "status")
_TOOL_RESULTS = ("tool", "function", "function_call_output")


@dataclass(frozen=True)
class Tool:
    name: str
    schema: Json


@dataclass(frozen=True)
class Question:
    """`messages` are roles and texts. `rest` has the request's other strings, such as schemas."""

    messages: tuple[tuple[str, str], ...]
    rest: str = ""
    wants_json: bool = False
    schema: Json | None = None
    tools: tuple[Tool, ...] = ()  # those that may be called
    must_call: bool = False

    @property
    def prompt(self) -> str:
        return "\n\n".join(f"{role}: {text}" for role, text in self.messages)

    @property
    def has_tool_result(self) -> bool:
        return bool(self.messages) and self.messages[-1][0] in _TOOL_RESULTS


def read_question(body: Json, earlier: tuple[tuple[str, str], ...]) -> Question:
    """`earlier` is the conversation that the request continues, which the model sees too."""
    if not any(body.get(key) for key in _MESSAGES):
        raise ValueError("it has no `messages`, `input` or `prompt`")
    messages = [message for key in _MESSAGES for message in _messages(key, body.get(key))]
    form: Json = body.get("response_format") or (body.get("text") or {}).get("format") or {}
    choice = body.get("tool_choice") or "auto"
    named: Json = {} if isinstance(choice, str) else choice.get("function", choice)
    forced = named.get("name")
    declared = (tool.get("function", tool) for tool in body.get("tools") or ())
    tools = (Tool(t["name"], t.get("parameters") or {}) for t in declared if "name" in t)
    return Question(
        messages=(*earlier, *messages),
        rest=" ".join(texts_in([v for k, v in body.items() if k not in (*_MESSAGES, "model")])),
        wants_json=form.get("type") in ("json_object", "json_schema"),
        schema=form.get("json_schema", form).get("schema"),
        tools=tuple(tool for tool in tools if choice != "none" and forced in (None, tool.name)),
        must_call=bool(forced) or choice == "required",
    )


def _messages(key: str, given: Any) -> Iterator[tuple[str, str]]:
    for item in given if isinstance(given, list) else [given] * bool(given):
        if isinstance(item, dict):
            yield str(item.get("role") or item.get("type")), "\n".join(_words(item))
        else:
            yield "system" if key == "instructions" else "user", str(item)


def _words(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from _words([part for key, part in value.items() if key not in _BOOKKEEPING])
    elif isinstance(value, list):
        for part in value:
            yield from _words(part)
