"""The table of operations: all that the gate can do to a store. Each module enters its own."""

from engramgate.probes.operations import (  # noqa: F401
    chains,
    citations,
    deployment,
    edits,
    erasures,
    facts,
    filters,
    reads,
    sharing,
    statements,
    writes,
)
