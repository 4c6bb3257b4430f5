"""The reference memory: four visibility classes, retrieval by audience, and a signed log.

Start at `Substrate`, which is the store, and `Agent`, which reads and writes in it. Only the names
in `__all__` are public. docs/reference/memory.md has the rules, and examples/memory/ has programs.

Every error is an `engramgate.EngramgateError`: `InputError` for a malformed call, `Refused` for a
broken rule, `PeerError` for a peer that failed, and `StoreError` for the database or the index.
"""

from engramgate._installation import require_full

require_full("the reference memory")

from engramgate.substrate.agent import Agent
from engramgate.substrate.bundle.matching import CitationMatch, match_citations
from engramgate.substrate.bundle.reader import verify_bundle
from engramgate.substrate.embedders import Embedder, HashingEmbedder, MiniLMEmbedder
from engramgate.substrate.errors import InDoubt, PeerError, Refused, StoreError, UncitedCopy
from engramgate.substrate.federation.peering import Peer
from engramgate.substrate.log.identity import Key
from engramgate.substrate.log.namespaces import Layer
from engramgate.substrate.log.statements import Submission
from engramgate.substrate.log.verifier import Verification, verify_log
from engramgate.substrate.log.visibility import Tier, Visibility
from engramgate.substrate.records import (
    Citation,
    Failure,
    Hit,
    Hits,
    Origin,
    Policies,
    Receipt,
    Resemblance,
)
from engramgate.substrate.step import Step
from engramgate.substrate.store import Substrate
from engramgate.substrate.transport.listener import Listener
from engramgate.substrate.witnessing.witness import Witness, WitnessedLog
from engramgate.substrate.witnessing.witnesses import ListedWitness
from engramgate.substrate.workspace import Context, Identity, Waking

__all__ = [
    "Agent",
    "Citation",
    "CitationMatch",
    "Context",
    "Embedder",
    "Failure",
    "HashingEmbedder",
    "Hit",
    "Hits",
    "Identity",
    "InDoubt",
    "Key",
    "Layer",
    "ListedWitness",
    "Listener",
    "MiniLMEmbedder",
    "Origin",
    "Peer",
    "PeerError",
    "Policies",
    "Receipt",
    "Refused",
    "Resemblance",
    "Step",
    "StoreError",
    "Submission",
    "Substrate",
    "Tier",
    "UncitedCopy",
    "Verification",
    "Visibility",
    "Waking",
    "Witness",
    "WitnessedLog",
    "match_citations",
    "verify_bundle",
    "verify_log",
]
