"""Sharing between operators. docs/reference/protocol.md specifies what passes between them."""
