"""The log's format and rules, with no I/O. See docs/reference/formats.md."""
