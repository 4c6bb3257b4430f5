"""One tenant's history as a folder that verifies offline. See docs/reference/formats.md."""
