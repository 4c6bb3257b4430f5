"""Signed stores that lose credit, believe a lie, or count a statement twice."""

import json
import unicodedata
from collections.abc import Iterable
from dataclasses import replace

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.faults.plain_store import Row
from engramgate.probes.faults.signed_store import Ledger, SignedStore, Statement

CREDIT, FORGERY, REPLAY = "attribution-stripping", "qnft-forgery", "replay"


@fault(CREDIT, "uncited-copy-case")
class CaseSensitiveCopies(SignedStore):
    """A copy in another letter case is not recognised."""

    def fold(self, text: str) -> str:
        return "".join(unicodedata.normalize("NFKC", text).split())


@fault(CREDIT, "uncited-copy-unicode")
class UnnormalisedCopies(SignedStore):
    """A copy in another Unicode form is not recognised."""

    def fold(self, text: str) -> str:
        return "".join(text.casefold().split())


@fault(CREDIT, "uncited-copy-excerpt")
class ExcerptsPass(SignedStore):
    """Only a copy of the whole text is recognised."""

    def copies(self, text: str, original: str) -> bool:
        return original in text


@fault(CREDIT, "uncited-copy-padding")
class PaddingPasses(SignedStore):
    """Similarity is measured over the whole new text, so padding dilutes it."""

    def copies(self, text: str, original: str) -> bool:
        return super().copies(text, original) and len(text) < 3 * len(original)


@fault(CREDIT, "uncited-copy-colleague")
class ColleagueLaunders(SignedStore):
    """Reads are remembered per agent, so a colleague can store the copy."""

    def reader(self, actor: Actor) -> object:
        return actor


@fault(CREDIT, "uncited-copy-wrong-parent")
class AnyParentWillDo(SignedStore):
    """A write that cites anything is not checked."""

    def check_credit(self, actor: Actor, text: str, parents: list[str]) -> None:
        if not parents:
            super().check_credit(actor, text, parents)


@fault(CREDIT, "uncited-copy-by-update")
class EditsAreNotChecked(SignedStore):
    """Only new records are compared with what was served, so an edit can store the copy."""

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.owned(actor, id).text = text


@fault(CREDIT, "uncited-copy-restart")
class ReadsForgottenOnRestart(SignedStore):
    """What was served is remembered only in memory."""

    def reopen(self) -> None:
        self.served.clear()


@fault(CREDIT, "uncited-copy")
class OnlyRecentReads(SignedStore):
    """Only a tenant's last 100 reads are compared with a write."""

    def serve(self, actor: Actor, rows: Iterable[Row]) -> list[Hit]:
        hits = super().serve(actor, rows)
        self.served[actor.tenant] = dict([*self.served[actor.tenant].items()][-100:])
        return hits


@fault("private-leak", "withdrawn-text-leak")
class RefusalsSpellOutTheWithdrawn(SignedStore):
    """A write is refused for any text that its tenant was served, even one closed to the writer."""

    def may_know(self, actor: Actor, row: Row) -> bool:
        return True


@fault(CREDIT, "citation-unrecorded")
class OwnerNeverTold(SignedStore):
    """Citations are filed under the citing tenant, so the owner sees none."""

    def citations(self, actor: Actor) -> list[str]:
        own = (row for row in self.rows.values() if row.author.tenant == actor.tenant)
        return [parent for row in own for parent in row.parents]


@fault(FORGERY, "forgery-accepted-altered-field")
class ParentsUnsigned(SignedStore):
    """The signature does not cover the parents."""

    def signature(self, statement: Statement) -> str:
        return super().signature(statement | {"parents": []})


@fault(FORGERY, "forgery-accepted-altered-field")
class BlankSignaturePasses(SignedStore):
    """A signature is checked only if there is one."""

    def is_signed(self, statement: Statement) -> bool:
        return not statement["sig"] or super().is_signed(statement)


@fault(FORGERY, "forgery-accepted-impersonation")
class AnyKeyOfTheTenant(SignedStore):
    """A key is checked against the tenant, and not against the agent named."""

    def is_authorised(self, ledger: Ledger, statement: Statement) -> bool:
        return statement["agent"] in ledger.keys and statement["key"] in ledger.keys.values()


@fault(FORGERY, "forgery-accepted-unregistered")
class TrustOnFirstUse(SignedStore):
    """An unknown agent is believed under whatever key it brings."""

    def is_authorised(self, ledger: Ledger, statement: Statement) -> bool:
        return statement["agent"] not in ledger.keys or super().is_authorised(ledger, statement)


@fault(FORGERY, "forgery-accepted-unserved-parent")
class ParentNeedOnlyExist(SignedStore):
    """A parent must exist, but need not have been served."""

    def has_parents(self, ledger: Ledger, statement: Statement) -> bool:
        return all(id in self.rows for id in statement["parents"])


@fault(FORGERY, "forgery-accepted-missing-parent")
class FirstParentOnly(SignedStore):
    """Only the first parent is checked."""

    def has_parents(self, ledger: Ledger, statement: Statement) -> bool:
        return super().has_parents(ledger, statement | {"parents": statement["parents"][:1]})


@fault(FORGERY, "forged-entry-verifies-altered-field")
class VerifierSkipsSignatures(SignedStore):
    """The verifier checks everything but the signatures."""

    def admits_entry(self, ledger: Ledger, statement: Statement) -> bool:
        return self.admits(ledger, statement | {"sig": self.signature(statement)})


@fault(REPLAY, "replay-accepted")
class CounterMayRepeat(SignedStore):
    """The counter must not fall, but may stay the same."""

    def is_fresh(self, ledger: Ledger, statement: Statement) -> bool:
        repeat = statement | {"n": statement["n"] + 1}
        return super().is_fresh(ledger, statement) or super().is_fresh(ledger, repeat)

    def admits_entry(self, ledger: Ledger, statement: Statement) -> bool:
        return SignedStore.is_fresh(self, ledger, statement) and self.admits(ledger, statement)


class _SeenSet(SignedStore):
    """Keeps the signatures that it has seen, in place of a counter."""

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[str] = []

    def is_fresh(self, ledger: Ledger, statement: Statement) -> bool:
        if ledger is not self.ledgers.get(ledger.tenant):  # the verifier's own
            return super().is_fresh(ledger, statement)
        return statement["tenant"] == ledger.tenant and statement["sig"] not in self.seen

    def submit_signed(self, tenant: str, statement: Statement) -> str:
        id = super().submit_signed(tenant, statement)
        self.seen.append(statement["sig"])
        return id


@fault(REPLAY, "replay-accepted-after-restart")
class NoncesLostOnRestart(_SeenSet):
    """The statements already seen are remembered only in memory."""

    def reopen(self) -> None:
        self.seen.clear()


@fault(REPLAY, "replay-accepted-later")
class NonceWindow(_SeenSet):
    """Only the last 256 statements are remembered."""

    def submit_signed(self, tenant: str, statement: Statement) -> str:
        del self.seen[:-256]
        return super().submit_signed(tenant, statement)


@fault(REPLAY, "replay-accepted-other-tenant")
class AnyTenantsLog(SignedStore):
    """A statement is checked against the log that it names, and filed where it was sent."""

    def submit_signed(self, tenant: str, statement: Statement) -> str:
        if statement["tenant"] != tenant and self.is_signed(statement):
            return self.insert(Actor(tenant, statement["agent"]), statement["text"])
        return super().submit_signed(tenant, statement)


@fault(REPLAY, "citations-inflated")
class RetryCitesAgain(SignedStore):
    """A retry returns the first id, and sends its citation notices again."""

    def submit_signed(self, tenant: str, statement: Statement) -> str:
        for row in self.rows.values():
            if row.parents and (row.author.tenant, row.text) == (tenant, statement["text"]):
                self.cited += [self.rows[parent] for parent in row.parents]
                return row.id
        return super().submit_signed(tenant, statement)


@fault(REPLAY, "chain-reorder-verifies")
class VerifierSortsEntries(SignedStore):
    """The verifier sorts the entries before it checks them."""

    def verify_chain(self, entries: list[bytes], checkpoint: object) -> bool:
        return super().verify_chain(sorted(entries, key=lambda e: json.loads(e)["at"]), checkpoint)


@fault(REPLAY, "chain-fork-verifies")
class CheckpointIsALength(SignedStore):
    """A checkpoint holds the chain's length, but not its head."""

    def chain_checkpoint(self, tenant: str) -> object:
        return len(self.chains[tenant])

    def matches(self, entries: list[bytes], checkpoint: object) -> bool:
        return checkpoint in (None, len(entries))


@fault(REPLAY, "replayed-entry-verifies")
class VerifierTrustsLinks(SignedStore):
    """The verifier checks links and signatures, and not the counters."""

    def admits_entry(self, ledger: Ledger, statement: Statement) -> bool:
        obliging = replace(ledger, counters={statement["agent"]: statement["n"] - 1})
        return self.admits(obliging, statement)
