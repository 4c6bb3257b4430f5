"""The log's format and rules, with no I/O. See docs/log-format.md."""
