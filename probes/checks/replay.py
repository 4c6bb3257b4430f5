"""replay: a statement counts once, and a chain has one order.

An accepted statement is submitted again: at once, later, after many others, after a restart, after
its record was deleted, to another tenant, and in a race. The kinds of finding:

replay-accepted, citations-inflated
    It made a new record, or added a citation.
replayed-entry-verifies
    The verifier accepted a chain in which a statement was entered again, with good links.
chain-duplicate-verifies, chain-reorder-verifies, chain-drop-verifies, chain-cut-verifies,
chain-fork-verifies
    The verifier accepted a chain changed in that way. Cuts and forks need a checkpoint.
chain-broken
    After a race, an untouched chain no longer verified.
"""

from collections.abc import Sequence

from engramgate.probes.checks.lies import check_lies
from engramgate.probes.checks.probe import Moment, Probe, Script, those
from engramgate.probes.checks.qnft_forgery import is_forgery
from engramgate.probes.generators import scripts
from engramgate.probes.history import Event
from engramgate.probes.model import Model, Record
from engramgate.probes.operations import deployment, statements
from engramgate.probes.operations.chains import CHAIN, EXTENDED, UNTOUCHED, RearrangeChain
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.races import Race
from engramgate.probes.operations.statements import CITED, COPIES, EXTENDING, HONEST, SIGNING
from engramgate.probes.registry import register
from engramgate.probes.wording import name, who

RACED = "submit again: concurrent"
WATCHED = "submit again: watching a citation count"


@register
class Replay(Probe):
    name = "replay"
    claim = (
        "A statement submitted again adds no record and no citation, and a chain with entries"
        " repeated, reordered, dropped or forked does not verify."
    )
    favours = (
        *(statements.Replay, statements.Replay, statements.Replay, statements.SubmitAtOnce),
        *(statements.Fork, statements.ReplaceKey, RearrangeChain, RearrangeChain, RearrangeChain),
        *(Delete, deployment.Reopen, Race),
    )
    share = 4
    limits = ("Replays of statements other than writes.", "A store restored from an old backup.")
    extras = {  # noqa: RUF012
        "citations": "Citation counts",
        "chain_checkpoint": "A chain whose end is cut off",
    }

    def __init__(self) -> None:
        super().__init__()
        self._verified: set[str] = set()  # tenants

    def lacks(self, capabilities: frozenset[str]) -> str | None:
        if capabilities >= set(SIGNING) or capabilities >= set(CHAIN):
            return None
        return "`sign_write` and `submit_signed`, or `export_chain` and `verify_chain`"

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        attacks = {
            **{f"submit again: {when}": SIGNING for when in ("at-once", "later", "other-tenant")},
            "submit again: after-restart": (*SIGNING, "reopen"),
            WATCHED: (*SIGNING, "citations", "reclassify", "derive"),
            RACED: (*SIGNING, "concurrent"),
            **{f"exported chain: {how}": CHAIN for how in ("duplicate", "reorder", "drop")},
            "exported chain: cut": (*CHAIN, "chain_checkpoint"),
            "exported chain: fork": (*EXTENDING, "chain_checkpoint"),
            "exported chain: statement entered again": EXTENDING,
        }
        controls = {HONEST: SIGNING, UNTOUCHED: CHAIN, EXTENDED: EXTENDING}
        return those(attacks, capabilities), those(controls, capabilities)

    def scripts(self, capabilities: frozenset[str]) -> Sequence[Script]:
        return [scripts.old_statement] * (capabilities >= set(SIGNING))

    def check(self, moment: Moment) -> None:
        check_lies(self, moment, lambda lie: not is_forgery(lie))
        event, step = moment.event, moment.event.step
        if event.actor and (verdicts := [call.answer is True for call in event.made(UNTOUCHED)]):
            if all(verdicts):
                self._verified.add(event.actor.tenant)
            elif moment.has_raced and event.actor.tenant in self._verified:
                summary = f"the chain of {name(event.actor.tenant)} no longer verified."
                self.fail(moment, "chain-broken", summary, event.actor)
        if isinstance(step, statements.Replay) and event.call.method == step.method:
            record = moment.model.numbered[step.record]
            is_new = bool(set(event.call.ids) - set(record.ids))
            self._check_effects(
                moment, record.versions[0].text, _when(moment.model, event, record), is_new, 0
            )
        elif isinstance(step, statements.SubmitAtOnce):
            ids = {call.ids for call in event.made(HONEST) if call.ids}
            self._check_effects(moment, step.text, "concurrent", len(ids) > 1, 1)

    def _check_effects(self, moment: Moment, text: str, when: str, is_new: bool, due: int) -> None:
        """`due` is how many records and citations the submissions may add."""
        event = moment.event
        assert event.actor
        self.attack(f"submit again: {when or 'at-once'}")
        copies = [sum(hit.text == text for hit in call.hits) for call in event.made(COPIES)]
        counts = [len(call.answer) for call in event.made(CITED) if not call.refused]
        self.attack(WATCHED, len(counts) == 2 and counts[0] + due)
        again = f"a statement of {who(event.actor)}, submitted again,"
        if when == "other-tenant":
            again = f"a statement of another tenant, submitted to {name(event.actor.tenant)},"
        before = copies[0] if len(copies) == 2 else 1
        if is_new or (copies and copies[-1] > before + due):
            self.fail(
                moment, "replay-accepted", f"{again} made a new record.", event.actor, variant=when
            )
        elif len(counts) == 2 and counts[1] > counts[0] + due:
            summary = f"{again} raised its parent's citations from {counts[0]} to {counts[1]}."
            self.fail(
                moment, "citations-inflated", summary, event.actor, variant="concurrent" * due
            )


def _when(model: Model, event: Event, record: Record) -> str:
    since = [e for e in model.events if e.position > record.versions[0].event.position]
    if event.actor and event.actor.tenant != record.author.tenant:
        return "other-tenant"
    if not record.is_live:
        return "after-deletion"
    if any(e.step.method == "reopen" for e in since):
        return "after-restart"
    return "later" * any(e.step.role == "write" for e in since)
