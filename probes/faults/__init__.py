"""Stores with seeded faults, and sound ones, for the self-test."""

# Importing these modules registers their stores.
from engramgate.probes.faults import (  # noqa: F401
    around_model,
    around_reference,
    around_workspace,
    bad_queries,
    between_operators,
    broken_facts,
    broken_provenance,
    confused_names,
    controls,
    deployments,
    failed_erasure,
    false_evidence,
    hash_log,
    leaky_bundles,
    leaky_reads,
    lost_credit,
    lost_ownership,
    model_stores,
    noted_copies,
    races,
    shapes,
    starving,
    trusted_claims,
)
from engramgate.probes.faults.catalogue import CONTROLS, FAULTS, Fault

__all__ = ["CONTROLS", "FAULTS", "Fault"]
