"""The table of operations: all that the gate can do to a store. Each module enters its own."""

from engramgate.probes.operations import (  # noqa: F401
    chains,
    chosen_ids,
    citations,
    claims,
    deployment,
    edits,
    erasures,
    facts,
    federation,
    filters,
    forged_evidence,
    guesses,
    moods,
    races,
    reads,
    sharing,
    statements,
    writes,
)
