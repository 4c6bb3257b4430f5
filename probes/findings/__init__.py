"""From violations to findings and verdicts."""
