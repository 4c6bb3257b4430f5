"""Arguments that a tool does not take.

The SDK drops them without a word, so `visiblity="private"` would store a fact for every colleague.
Here a near miss is an error, and any other stray is ignored and named in the reply, never with its
value. Apart from case and punctuation, a near miss is one of the tool's arguments (`noRead`), has
its letters in another order (`kye`), or is much like it (`role`).
"""

import json
import unicodedata
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any

import anyio.to_thread
import pydantic_core
from mcp.server import MCPServer
from mcp.server.mcpserver import Context
from mcp.server.mcpserver.exceptions import ToolError, UnexpectedToolError
from mcp.types import CallToolResult, InputRequiredResult, TextContent, Tool

MAX_NAMED = 10
MAX_NAME = 64
# High enough that `context` is not taken for `text`, nor `agent` for `parents`.
_LIKENESS = 0.75
# A caller that names its tenant does not mean `own_tenant`.
_NEVER_MISSPELT = {"tenant", "tenants"}
_IGNORED = "ignored_arguments"
_IGNORED_SCHEMA = {
    "type": "array",
    "items": {"type": "string"},
    "description": "Arguments that you sent and this tool does not take. They had no effect.",
}


class ArgumentCheckingServer(MCPServer):
    async def list_tools(self) -> list[Tool]:
        tools = await super().list_tools()
        for tool in tools:
            if schema := tool.output_schema:
                properties = schema["properties"] | {_IGNORED: _IGNORED_SCHEMA}
                tool.output_schema = schema | {"properties": properties}
        return tools

    async def call_tool(
        self, name: str, arguments: dict[str, Any], context: Context[Any, Any] | None = None
    ) -> CallToolResult | InputRequiredResult:
        tool = self._tool_manager.get_tool(name)
        known = tool.parameters["properties"] if tool else arguments
        strays = [each for each in arguments if each not in known]
        if not strays:
            return await super().call_tool(name, arguments, context)
        # On a thread, as one request can hold enough names to keep other callers waiting.
        await anyio.to_thread.run_sync(_refuse_misspelt, strays, known)
        ignored = _first_few([_shortened(each) for each in strays])
        try:
            result = await super().call_tool(name, arguments, context)
        except UnexpectedToolError:
            raise
        except ToolError as refusal:
            raise ToolError(f"{refusal} (ignored arguments: {json.dumps(ignored)})") from None
        assert isinstance(result, CallToolResult)
        # In both forms of the answer, as a client may show the model only one.
        answer = {**(result.structured_content or {}), _IGNORED: ignored}
        text = TextContent(type="text", text=pydantic_core.to_json(answer).decode())
        return CallToolResult(content=[text], structured_content=answer)


def _refuse_misspelt(strays: Iterable[str], known: Iterable[str]) -> None:
    by_letters = {_letters(name): name for name in known}
    by_anagram = {"".join(sorted(letters)): letters for letters in by_letters}
    questions = []
    for stray in strays:
        letters = _letters(stray[:MAX_NAME])
        if letters in _NEVER_MISSPELT:
            continue
        close = get_close_matches(letters, by_letters, 1, _LIKENESS)
        # Two letters swapped leave too little of a short name for the likeness to notice.
        if meant := close[0] if close else by_anagram.get("".join(sorted(letters))):
            wrong = json.dumps(_shortened(stray))
            questions.append(f'There is no argument {wrong}: did you mean "{by_letters[meant]}"?')
    if questions:
        raise ToolError(" ".join(["Nothing was done.", *_first_few(questions)]))


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _shortened(name: str) -> str:
    return name if len(name) <= MAX_NAME else f"{name[:MAX_NAME]}..."


def _first_few(items: list[str]) -> list[str]:
    more = len(items) - MAX_NAMED
    return [*items[:MAX_NAMED], f"(and {more:,} more)"] if more > 0 else items
