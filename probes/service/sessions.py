"""A client for the tools of an MCP server, over stdio or Streamable HTTP.

It does not use the MCP SDK, so that the gate installs beside either of its versions, or neither.
It opens each session with `initialize`, and has neither OAuth nor the transport with a separate SSE
endpoint.
"""

import json
import re
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import count
from typing import Any

import httpx

import engramgate
from engramgate.probes.service.programs import Program
from engramgate.probes.service.reply import (
    LARGEST_REPLY,
    Reply,
    ServiceError,
    check_size,
    parsed,
)
from engramgate.probes.service.web import Web, reply_of

Message = dict[str, Any]

_VERSION = "2025-06-18"
_MOST_PAGES_OF_TOOLS = 100
_EVENT_END = re.compile(rb"\r?\n\r?\n")


class Session:
    """Each method gives a Reply, whose failure may be the handshake's."""

    def __init__(self) -> None:
        self._ids = count(1)
        self._version = ""  # once agreed
        self._greeting = threading.Lock()

    def call(self, tool: str, arguments: Message, meta: Message) -> Reply:
        params = {"name": tool, "arguments": arguments} | ({"_meta": meta} if meta else {})
        reply = self._ask("tools/call", params)
        if reply.failure:
            return reply
        content = _content(reply.document)
        answer = _answer(reply.document.get("structuredContent"), content)
        if reply.document.get("isError"):
            return Reply(content or answer, "a tool error")
        return Reply(answer, headers=reply.headers, content=content)

    def tools(self) -> Reply:
        names: list[str] = []
        cursor: Message = {}
        for _ in range(_MOST_PAGES_OF_TOOLS):
            if (reply := self._ask("tools/list", cursor)).failure:
                return reply
            names += (tool["name"] for tool in reply.document.get("tools", ()))
            if not (cursor := {"cursor": reply.document.get("nextCursor")})["cursor"]:
                break
        return Reply(names)

    @property
    def has_begun(self) -> bool:
        return bool(self._version)

    def close(self) -> None:
        raise NotImplementedError

    def _send(self, message: Message) -> Reply:
        """Its document is the message that answers, unless it is a failure."""
        raise NotImplementedError

    def _ask(self, method: str, params: Message) -> Reply:
        with self._greeting:
            if not self._version:
                client = {"name": "engramgate", "version": engramgate.__version__}
                hello = {"protocolVersion": _VERSION, "capabilities": {}, "clientInfo": client}
                if (reply := self._request("initialize", hello)).failure:
                    return reply
                self._version = str(reply.document.get("protocolVersion") or _VERSION)
                self._send({"jsonrpc": "2.0", "method": "notifications/initialized"})
        return self._request(method, params)

    def _request(self, method: str, params: Message) -> Reply:
        message = {"jsonrpc": "2.0", "id": next(self._ids), "method": method, "params": params}
        if (reply := self._send(message)).failure:
            return reply
        if isinstance(error := reply.document.get("error"), dict):
            said = (
                [error.get("message"), error["data"]] if "data" in error else error.get("message")
            )
            return Reply(said, f"JSON-RPC error {error.get('code')}", error.get("code"))
        if not isinstance(result := reply.document.get("result"), dict):
            raise ServiceError(f"the reply to {method} has no result")
        return Reply(result, headers=reply.headers)


class HttpSession(Session):
    """`request` has the address and the caller's headers."""

    def __init__(self, web: Web, request: httpx.Request) -> None:
        super().__init__()
        self._web, self._url = web, request.url
        self._headers = {k: v for k, v in request.headers.items() if k != "content-length"}
        self._headers["accept"] = "application/json, text/event-stream"

    def close(self) -> None:
        if "mcp-session-id" in self._headers:
            with suppress(ServiceError):
                request = httpx.Request("DELETE", self._url, headers=self._headers)
                self._web.send(request, waits=False)

    def _send(self, message: Message) -> Reply:
        def answer(body: bytes | bytearray) -> Message | None:
            return next((m for m in _messages(bytes(body)) if _answers(m, message.get("id"))), None)

        if self._version:
            self._headers["mcp-protocol-version"] = self._version
        headers = self._headers | {"content-type": "application/json"}
        request = httpx.Request("POST", self._url, headers=headers, content=json.dumps(message))
        response, body = self._web.send(
            request, is_whole=lambda body: bool(_EVENT_END.search(body[-4:]) and answer(body))
        )
        if response.status_code == 404 and "mcp-session-id" in self._headers:
            raise ServiceError("the server has ended its MCP session")
        if not response.is_success or "id" not in message:
            return reply_of(response, body)
        if session := response.headers.get("mcp-session-id"):
            self._headers["mcp-session-id"] = session
        if (found := answer(body)) is None:
            raise ServiceError("the reply is not an MCP server's: check the url")
        return Reply(found, headers=response.headers)


class StdioSession(Session):
    def __init__(self, program: Program) -> None:
        super().__init__()
        self._program = program
        self._waiting: dict[object, Future[Message | None]] = {}
        self._writing = threading.Lock()
        self._ending = ""  # why nothing more will come
        threading.Thread(target=self._listen, daemon=True).start()

    def close(self) -> None:
        self._program.stop()

    def _send(self, message: Message) -> Reply:
        future: Future[Message | None] = Future()
        if "id" in message:
            self._waiting[message["id"]] = future
        self._write(message)
        if "id" not in message:
            return Reply(None)
        if self._ending or (answer := future.result()) is None:
            status = self._program.stop()
            ending = f"{self._ending}, with exit status {status}"
            if not self._version:  # which may be how it refuses the caller that it was started for
                return Reply(self._program.complaint, ending, status)
            raise ServiceError(f"{ending}: {self._program.complaint}".removesuffix(": "))
        return Reply(answer)

    def _write(self, message: Message) -> None:
        """If the server has gone, the listener says so."""
        rest = memoryview(f"{json.dumps(message)}\n".encode())
        with self._writing, suppress(OSError, ValueError):
            while rest:
                rest = rest[self._program.input.write(rest) :]

    def _listen(self) -> None:
        ending = "the command of [mcp] ended"
        try:
            with open(self._program.output.fileno(), "rb", closefd=False) as lines:
                while line := lines.readline(LARGEST_REPLY + 1):
                    check_size(len(line))
                    for message in _messages(line):  # anything else is a log line gone astray
                        self._hear(message)
        except (ServiceError, RecursionError) as error:
            ending = f"{error}, so {ending}"
        finally:
            self._program.output.close()
            self._ending = ending
            while self._waiting:
                self._waiting.popitem()[1].set_result(None)

    def _hear(self, message: Message) -> None:
        if "method" not in message:
            if future := self._waiting.pop(message.get("id"), None):
                future.set_result(message)
        elif "id" in message:
            refusal = {"error": {"code": -32601, "message": "Method not found"}}
            outcome: Message = {"result": {}} if message["method"] == "ping" else refusal
            self._write({"jsonrpc": "2.0", "id": message["id"], **outcome})


def _answers(message: Message, id: object) -> bool:
    return "jsonrpc" in message and "method" not in message and message.get("id") in (id, None)


def _messages(body: bytes) -> Iterator[Message]:
    """Those in a JSON document, or in a stream of server-sent events."""
    events = [
        b"\n".join(line[5:] for line in event.splitlines() if line.startswith(b"data:"))
        for event in _EVENT_END.split(body)
    ]
    for text in events if any(events) else [body]:
        if isinstance(message := parsed(text.decode(errors="replace")), dict):
            yield message


def _answer(structured: Any, content: Any) -> Any:
    if isinstance(structured, dict) and list(structured) == ["result"]:
        # The Python SDK wraps a tool's text, which is often JSON.
        inner = structured["result"]
        return {"result": parsed(inner) if isinstance(inner, str) else inner}
    return content if structured is None else structured


def _content(result: Message) -> Any:
    blocks = [block.get("resource", block).get("text") for block in result.get("content") or ()]
    texts = [parsed(text) for text in blocks if isinstance(text, str)]
    return texts[0] if len(texts) == 1 else texts or None
