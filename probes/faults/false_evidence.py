"""Verifiers around the reference that check every signature, and still believe the operator."""

import builtins
import json
from typing import Any

from engramgate.probes.contract import Bundle
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.reference import Reference
from engramgate.substrate import verify_log

FORGERY = "qnft-forgery"


class _ExcusesReads(Reference):
    def is_excused(self, under_own_tenant: bool) -> bool:
        raise NotImplementedError

    def verify_chain(self, entries: builtins.list[bytes], checkpoint: str | None) -> bool:
        result = verify_log(entries, self.store.vkey, since=checkpoint)
        if checkpoint or (result.rule, result.seq) != ("served", len(entries) - 1):
            return result.ok
        read = json.loads(entries[-1])
        return "served" in read and self.is_excused(read["statement"]["log"] in read["served"])


@fault(FORGERY, "forged-entry-verifies-misfiled-read")
class VerifierBelievesOwners(_ExcusesReads):
    """What a read lists under another tenant is taken to be that tenant's, and is not checked."""

    def is_excused(self, under_own_tenant: bool) -> bool:
        return not under_own_tenant


@fault(FORGERY, "forged-entry-verifies-forbidden-read")
class VerifierIgnoresRights(_ExcusesReads):
    """A read may list any record of its own tenant, whatever the reader's rights."""

    def is_excused(self, under_own_tenant: bool) -> bool:
        return under_own_tenant


def _entries(bundle: Bundle) -> list[dict[str, Any]]:
    return [json.loads(line) for line in bundle["entries.jsonl"].splitlines()]


@fault(FORGERY, "forged-bundle-matches")
class MatchReadsOnlyNotices(Reference):
    """Citations are matched with notices, and an excerpt is never held against its owner's log."""

    def match_bundles(self, one: Bundle, other: Bundle) -> bool:
        return self.has_notices(one, other) and self.has_notices(other, one)

    def has_notices(self, citer: Bundle, owner: Bundle) -> bool:
        """For each citation that is older than the end of the owner's bundle."""
        theirs = _entries(owner)
        noticed = {id for entry in theirs for id in entry["statement"]["body"].get("cited", ())}
        log, entries = theirs[0]["statement"]["log"], _entries(citer)
        borrowed = {id for entry in entries for id in entry.get("served", {}).get(log, ())}
        return all(
            id in noticed or id not in borrowed or entry["time_ms"] >= theirs[-1]["time_ms"]
            for entry in entries
            for id in entry["statement"]["body"].get("parent_chain", ())
        )
