"""The MCP server. Its public surface is `engramgate serve` and its tools: docs/reference/mcp.md."""

__all__: list[str] = []
