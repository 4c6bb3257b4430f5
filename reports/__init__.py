"""Turns a run's record into files and pages. Every writer reads the same record."""

from engramgate.reports.gate.files import read_gate, write_gate

__all__ = ["read_gate", "write_gate"]
