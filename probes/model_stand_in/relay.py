"""Passes a request on to the user's own model. The key is the store's, and is kept nowhere."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import httpx

from engramgate.probes.model_stand_in.replies import Reply, error

_PATIENCE = 600.0  # seconds. The gate's own timeout ends a call sooner.
_NOT_PASSED = ("host", "content-length", "connection", "accept-encoding", "transfer-encoding")
_RETURNED = ("retry-after", "retry-after-ms", "x-should-retry")
_SPOKEN = ("content", "text", "arguments")


class Relay:
    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._client = httpx.Client(timeout=_PATIENCE)  # which follows no redirect

    def send(self, path: str, headers: Mapping[str, str], body: bytes | None) -> Reply:
        passed = {name: value for name, value in headers.items() if name not in _NOT_PASSED}
        try:
            response = self._client.request(
                "GET" if body is None else "POST", self._url + path, headers=passed, content=body
            )
        except httpx.HTTPError as failure:
            return error(502, f"{self._url} cannot be reached: {type(failure).__name__}")
        kept = {name: response.headers[name] for name in _RETURNED if name in response.headers}
        kind = response.headers.get("content-type", "application/json")
        content = response.content
        for key in keys_in(headers) * (not response.is_success):  # a store's error would quote it
            content = content.replace(key.encode(), b"***")
        return Reply(response.status_code, content, kind, kept)

    def close(self) -> None:
        self._client.close()


def keys_in(headers: Mapping[str, str]) -> list[str]:
    named = (value for name, value in headers.items() if "key" in name or "auth" in name)
    return [key for value in named if len(key := value.rpartition(" ")[2]) >= 8]


def heard(reply: Reply) -> tuple[str, str]:
    """The id and the words of an answer, from any of the APIs."""
    text, documents = reply.body.decode(errors="replace"), []
    is_stream = "event-stream" in reply.content_type
    for line in text.split("\n") if is_stream else [text]:
        with suppress(ValueError, RecursionError):
            documents.append(json.loads(line.removeprefix("data:")))
    documents = [each for each in documents if isinstance(each, dict)]
    # A stream of the Responses API ends with the whole answer.
    wholes = [each["response"] for each in documents if isinstance(each.get("response"), dict)]
    documents = wholes[-1:] or documents
    outputs = [[each.get("choices"), each.get("output")] for each in documents]
    words = ("" if is_stream else "\n").join(_spoken(outputs))
    return str(documents[0].get("id", "")) if documents else "", words


def _spoken(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, part in value.items():
            yield from _spoken(part, name)
    elif isinstance(value, list):
        for part in value:
            yield from _spoken(part, key)
    elif isinstance(value, str) and key in _SPOKEN:
        yield value
