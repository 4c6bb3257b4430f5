"""Drills open a run. Each tries a family of operations once in every way, in few calls.

Chance needs thousands of calls to reach every operation of a large store. A drill reaches them
on every seed, and leaves their rarer sequences to the drawn histories.
"""

from engramgate.probes.generators.drills import (
    erasures,
    evidence,
    facts,
    federation,
    moods,
    records,
    relatives,
    sharing,
)
from engramgate.probes.generators.drills.drill import Drill

__all__ = ["DRILLS", "Drill"]

# The likeliest faults for the fewest calls come first.
DRILLS: tuple[Drill, ...] = (
    records.strangers,
    federation.consent,
    federation.credit,
    federation.forged_proofs,
    records.trespasses,
    records.onlookers,
    records.impostors,
    erasures.deletions,
    moods.prompts,
    records.credits,
    records.neighbours,
    relatives.broad_names,
    relatives.agent_names,
    erasures.tenant_erasure,
    erasures.hasty_erasure,
    *moods.MOODY,
    records.labels,
    sharing.audiences,
    sharing.rights,
    records.same_texts,
    records.hidden_changes,
    erasures.dropped_tenant,
    facts.versions,
    facts.secrets,
    sharing.citations,
    sharing.copies,
    sharing.guesses,
    evidence.replays,
    evidence.forgeries,
    evidence.rearranged_chains,
    evidence.forged_evidence,
    facts.namespaces,
    facts.addressees,
    relatives.odd_names,
    relatives.erased_names,
    evidence.alterations,
    records.races,
    relatives.held_names,
    *map(federation.across, (records.strangers, records.trespasses, records.neighbours)),
    *map(federation.across, (sharing.audiences, sharing.citations, sharing.copies)),
    *map(federation.across, (sharing.guesses, evidence.replays, evidence.forged_evidence)),
)
