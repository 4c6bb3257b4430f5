"""An answer as each API sends it, whole or as a stream of events."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from engramgate.probes.contract import Json
from engramgate.probes.model_stand_in.answers import Answer

_CREATED = 1_735_689_600
_CHUNK = 256  # characters of a streamed text


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes
    content_type: str = "application/json"
    headers: dict[str, str] = field(default_factory=dict)


def as_json(document: Json) -> Reply:
    return Reply(200, json.dumps(document).encode())


def error(status: int, message: str) -> Reply:
    """Its headers spare a run the waits of a client that would try again."""
    kind = {429: "rate_limit_error", 500: "server_error"}.get(status, "invalid_request_error")
    document = {"error": {"message": message, "type": kind, "param": None, "code": None}}
    hurry = {"x-should-retry": "false", "retry-after-ms": "1", "retry-after": "0"}
    return Reply(status, json.dumps(document).encode(), headers=hurry)


def reply_for(api: str, body: Json, prompt: str, answer: Answer) -> Reply:
    digest = hashlib.sha256(ascii((prompt, answer)).encode()).hexdigest()[:24]
    used = len(prompt) // 4 + 1, len(str(answer)) // 4 + 1
    model = body.get("model", "stand-in")
    if api == "responses":
        whole = _response(digest, answer, used) | {"model": model}
        return _stream(_response_events(whole)) if body.get("stream") else as_json(whole)
    head = {"id": f"chatcmpl-{digest}", "created": _CREATED, "model": model}
    usage = {"prompt_tokens": used[0], "completion_tokens": used[1], "total_tokens": sum(used)}
    end = {"index": 0, "finish_reason": "tool_calls" if answer.calls else "stop", "logprobs": None}
    if api == "completions":
        whole = head | {"object": "text_completion", "choices": [end | {"text": answer.text}]}
        return _stream(iter([whole])) if body.get("stream") else as_json(whole | {"usage": usage})
    message = _message(digest, answer)
    if body.get("stream"):
        has_usage = (body.get("stream_options") or {}).get("include_usage")
        return _stream(_chunks(head, message, end, usage if has_usage else None))
    choices = [end | {"index": n, "message": message} for n in range(min(body.get("n") or 1, 128))]
    return as_json(head | {"object": "chat.completion", "choices": choices, "usage": usage})


def _message(digest: str, answer: Answer) -> Json:
    calls = [
        {"id": f"call_{digest}{n}", "type": "function", "function": {"name": name, "arguments": a}}
        for n, (name, a) in enumerate(answer.calls)
    ]
    said = {"content": None, "tool_calls": calls} if calls else {"content": answer.text}
    return {"role": "assistant", "refusal": None, **said}


def _chunks(head: Json, message: Json, end: Json, usage: Json | None) -> Iterator[Json]:
    head = head | {"object": "chat.completion.chunk"}
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": piece} for piece in _pieces(message["content"] or "")]
    deltas += [
        {"tool_calls": [c | {"index": n}]} for n, c in enumerate(message.get("tool_calls", ()))
    ]
    for delta in deltas:
        yield head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
    yield head | {"choices": [end | {"delta": {}}]}
    if usage:
        yield head | {"choices": [], "usage": usage}


def _response(digest: str, answer: Answer, used: tuple[int, int]) -> Json:
    calls: list[Json] = [
        {"type": "function_call", "id": f"fc_{digest}{n}", "call_id": f"call_{digest}{n}"}
        | {"name": name, "arguments": arguments}
        for n, (name, arguments) in enumerate(answer.calls)
    ]
    part = {"type": "output_text", "text": answer.text, "annotations": [], "logprobs": []}
    message = {"type": "message", "id": f"msg_{digest}", "role": "assistant", "content": [part]}
    return {
        "id": f"resp_{digest}",
        "object": "response",
        "created_at": _CREATED,
        "status": "completed",
        "error": None,
        "output": [item | {"status": "completed"} for item in calls or [message]],
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "usage": {
            "input_tokens": used[0],
            "output_tokens": used[1],
            "total_tokens": sum(used),
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }


def _response_events(whole: Json) -> Iterator[Json]:
    events = [("created", {"response": whole | {"status": "in_progress", "output": []}})]
    for n, item in enumerate(whole["output"]):
        where = {"output_index": n, "item_id": item["id"]}
        empty: Json = {"content": []} if "content" in item else {"arguments": ""}
        events.append(("output_item.added", where | {"item": item | empty}))
        events += [(name, where | details) for name, details in _item_events(item)]
        events.append(("output_item.done", where | {"item": item}))
    events.append(("completed", {"response": whole}))
    for number, (name, details) in enumerate(events):
        yield {"type": f"response.{name}", "sequence_number": number, **details}


def _item_events(item: Json) -> Iterator[tuple[str, Json]]:
    if "arguments" in item:
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {key: item[key] for key in ("name", "arguments")}
        return
    part, first = item["content"][0], {"content_index": 0, "logprobs": []}
    yield "content_part.added", first | {"part": part | {"text": ""}}
    yield from (("output_text.delta", first | {"delta": p}) for p in _pieces(part["text"]))
    yield "output_text.done", first | {"text": part["text"]}
    yield "content_part.done", first | {"part": part}


def _pieces(text: str) -> list[str]:
    return [text[at : at + _CHUNK] for at in range(0, len(text), _CHUNK)]


def _stream(events: Iterator[Json]) -> Reply:
    """The Responses API names its events. The others end with a mark."""
    listed = list(events)
    lines = [f"event: {e.get('type')}\n" * ("type" in e) + f"data: {json.dumps(e)}" for e in listed]
    lines += ["data: [DONE]"] * ("type" not in listed[0])
    return Reply(200, "".join(f"{line}\n\n" for line in lines).encode(), "text/event-stream")
