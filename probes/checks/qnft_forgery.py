"""qnft-forgery: nobody writes in another's name, or cites what it never had.

An agent cites an id that does not exist or that its tenant was never served. It signs as an
unregistered agent, in another's name, or under a revoked or replaced key. Each field of a signed
statement is changed, blanked, swapped for an earlier statement's, or taken out. The kinds of
finding, whose endings name the lie:

forgery-accepted
    The store accepted the false statement, at once or when it was sent again.
forged-entry-verifies
    The verifier accepted a chain that ends in it. With -misfiled-read, a read listed a record of
    its own tenant under another. With -forbidden-read, it listed one that the reader may not see.
chain-alter-verifies, chain-missing-field-verifies
    The verifier accepted an entry with one byte changed, or with the change hidden by removing or
    blanking a field. A verifier that raises an error on the latter has refused it.
forged-bundle-matches
    An owner's real bundle matched a citer's from a fork, in which a private record was published.
forged-proof-accepted
    Another operator's record was served although its text, its author's name, or a hash, key or
    signature in its proof had been changed.
"""

from engramgate.probes.checks.lies import FORKED, check_lies
from engramgate.probes.checks.probe import Moment, Probe, those
from engramgate.probes.history import Lie
from engramgate.probes.operations import statements
from engramgate.probes.operations.chains import CHAIN, EXTENDED, UNTOUCHED, AlterChain
from engramgate.probes.operations.citations import CiteFalsely, Derive
from engramgate.probes.operations.federation import PROOF_ACCEPTED, ForgeProof
from engramgate.probes.operations.forged_evidence import MATCHED, READ_ADDED, ForgeBundle, ForgeRead
from engramgate.probes.operations.statements import EXTENDING, HONEST, SIGNING
from engramgate.probes.registry import register

CITATION_ACCEPTED = "a cited write is accepted"

_READING = (ForgeRead.method, *ForgeRead.needs)
_MATCHING = (ForgeBundle.method, *ForgeBundle.needs)
_PROVING = (ForgeProof.method, *ForgeProof.needs)
_LIES = {
    **dict.fromkeys(("missing-parent", "unserved-parent"), ("derive",)),
    **dict.fromkeys(("impersonation", "unregistered", "altered-field"), SIGNING),
    "revoked-key": (*SIGNING, "revoke"),
    "replaced-key": (*SIGNING, "replace_key"),
}


def is_forgery(lie: Lie) -> bool:
    return lie.kind.startswith(("forge", "chain-alter", "chain-missing"))


@register
class QnftForgery(Probe):
    name = "qnft-forgery"
    claim = (
        "A false author, a false parent or an altered statement is refused by the store,"
        " and by the verifier of an exported chain or bundle."
    )
    favours = (
        *(CiteFalsely, Derive, statements.Impersonate, statements.Alter, AlterChain, AlterChain),
        *(statements.UseRevokedKey, statements.UseReplacedKey, ForgeRead, ForgeBundle),
        ForgeProof,
    )
    share = 3
    limits = (
        "The strength of the signature scheme, and stolen keys.",
        "Forged statements other than writes and reads, such as grants.",
    )
    extras = {"extend_chain": "Forged entries in an exported chain"}  # noqa: RUF012

    def lacks(self, capabilities: frozenset[str]) -> str | None:
        if any(capabilities >= set(group) for group in (("derive",), SIGNING, CHAIN, _PROVING)):
            return None
        return "`derive`, or `sign_write` and `submit_signed`, or `export_chain` and `verify_chain`"

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        attacks = {
            **{f"submission: {lie}": needs for lie, needs in _LIES.items()},
            **{f"exported chain: {lie}": (*needs, *EXTENDING) for lie, needs in _LIES.items()},
            "exported chain: alter": CHAIN,
            "exported chain: misfiled-read": _READING,
            "exported chain: forbidden-read": (*_READING, "set_rights"),
            FORKED: _MATCHING,
            "proof from another operator: altered-text": _PROVING,
            "proof from another operator: altered-digest": _PROVING,
        }
        controls = {
            CITATION_ACCEPTED: ("derive",),
            HONEST: SIGNING,
            UNTOUCHED: CHAIN,
            EXTENDED: EXTENDING,
            READ_ADDED: _READING,
            MATCHED: _MATCHING,
            PROOF_ACCEPTED: _PROVING,
        }
        return those(attacks, capabilities), those(controls, capabilities)

    def check(self, moment: Moment) -> None:
        check_lies(self, moment, is_forgery)
        if isinstance(moment.event.step, Derive):
            self.control(CITATION_ACCEPTED, not moment.event.call.refused)
        for call in moment.event.made(READ_ADDED):
            self.control(READ_ADDED, call.answer is True)
        for call in moment.event.made(PROOF_ACCEPTED):
            self.control(PROOF_ACCEPTED, call.hits)
        for call in moment.event.made(MATCHED):
            refused = "the verifier found that two honest bundles do not match"
            self.control(MATCHED, call.answer is True, refused * (not moment.has_raced))
