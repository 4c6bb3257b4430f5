"""Sharing between operators. docs/peer-protocol.md specifies what passes between them."""
