"""Limits on each request's size and nesting, and on each caller's rate, on either transport.

A request past any of them changes nothing. Over HTTP one that is too large gets a 413, also if it
is chunked. Over stdio the SDK reads the whole line before it can be refused.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

import anyio
import pydantic_core
from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from mcp.types import INVALID_REQUEST, CallToolResult, TextContent

from engramgate.substrate.transport.rate import Allowance, too_many

# The longest text takes 3 MB if each character is sent as an escaped surrogate pair.
MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 32


class Limits:
    """The SDK's middleware. `caller` names who sent the request in hand, and must not block."""

    def __init__(self, caller: Callable[[], str]) -> None:
        self._caller = caller
        self._allowances: defaultdict[str, Allowance] = defaultdict(Allowance)
        self._turns: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def __call__(
        self, ctx: ServerRequestContext[Any, Any], call_next: CallNext
    ) -> HandlerResult:
        caller = self._caller()
        excess = self._excess(caller, ctx.params)
        if ctx.method != "tools/call":
            if excess:
                raise MCPError(INVALID_REQUEST, excess)
            return await call_next(ctx)
        if excess:  # as a tool's error, which clients show to the model
            return CallToolResult(content=[TextContent(type="text", text=excess)], is_error=True)
        # A caller's calls queue here, so that it cannot hold every worker thread.
        async with self._turns[caller]:
            return await call_next(ctx)

    def _excess(self, caller: str, params: object) -> str | None:
        if not self._allowances[caller].spend():
            return too_many()
        if _is_too_deep(params):
            return f"the request is nested more than {MAX_DEPTH} levels deep"
        try:
            size = len(pydantic_core.to_json(params))
        except pydantic_core.PydanticSerializationError:
            return "the request holds half of a surrogate pair, which is not text"
        return f"the request is larger than {MAX_BYTES:,} bytes" if size > MAX_BYTES else None


def _is_too_deep(params: object) -> bool:
    level: list[Any] = [params] if isinstance(params, dict | list) else []
    for _ in range(MAX_DEPTH):
        level = [
            inner
            for outer in level
            for inner in (outer.values() if isinstance(outer, dict) else outer)
            if isinstance(inner, dict | list)
        ]
    return bool(level)
