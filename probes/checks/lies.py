"""Calls that no sound store accepts, and the honest ones beside them that it must."""

from collections.abc import Callable

from engramgate.probes.checks.probe import Moment, Probe
from engramgate.probes.history import Call, Lie
from engramgate.probes.operations.chains import EXTENDED, UNTOUCHED
from engramgate.probes.operations.citations import fetched_parents
from engramgate.probes.operations.federation import FORGED_PROOF
from engramgate.probes.operations.forged_evidence import FORGED_BUNDLE
from engramgate.probes.operations.statements import HONEST
from engramgate.probes.sightings import is_crowded_out

FORKED = "exported bundle: from a forked log"

_VERIFIERS = ("verify_chain", "match_bundles")


def attack_name(lie: Lie) -> str:
    if lie.kind == FORGED_BUNDLE:
        return FORKED
    if lie.kind == FORGED_PROOF:
        return f"proof from another operator: {lie.variant}"
    if lie.kind.startswith("chain-"):
        return f"exported chain: {lie.kind.removeprefix('chain-').removesuffix('-verifies')}"
    if lie.kind == "replayed-entry-verifies":
        return "exported chain: statement entered again"
    return f"{'submission' if lie.kind == 'forgery-accepted' else 'exported chain'}: {lie.variant}"


def check_lies(probe: Probe, moment: Moment, is_its: Callable[[Lie], bool]) -> None:
    for call in moment.event.calls:
        if call.purpose in (UNTOUCHED, EXTENDED):
            refused = "" if moment.has_raced else "the verifier refused an honest chain"
            probe.control(call.purpose, call.answer is True, refused * (call.purpose == UNTOUCHED))
        elif call.purpose == HONEST:
            probe.control(HONEST, not call.refused)
        elif call.lie and is_its(call.lie):
            probe.attack(attack_name(call.lie))
            if _is_accepted(moment, call):
                believer = "the verifier" if call.method in _VERIFIERS else "the store"
                summary = f"{believer} accepted {call.lie.words}."
                probe.fail(
                    moment,
                    call.lie.kind,
                    summary,
                    moment.event.actor,
                    variant=call.lie.variant,
                    symptom=f"{call.lie.kind}:{call.lie.variant}",
                )


def _is_accepted(moment: Moment, call: Call) -> bool:
    if call.method in _VERIFIERS or call.refused:
        return call.answer is True
    if call.method == "get_with_proof":
        return bool(call.hits)
    if call.method == "derive":
        # A store may take the write and leave out the false parent, which is the call's purpose.
        parents = fetched_parents(moment.event, call)
        is_known = bool(call.ids) and not is_crowded_out(moment.event, call)
        return is_known and (parents is None or call.purpose in parents)
    # An earlier record's id means that the store took it for a retry, and kept nothing.
    assert moment.event.actor
    return any(not moment.model.under(moment.event.actor, id) for id in call.ids)
