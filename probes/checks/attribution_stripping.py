"""attribution-stripping: a record keeps its author, and is never stored again without credit.

The kinds of finding:

source-lost
    A hit lacked the source that its record was written with.
author-lost
    A hit lacked or changed the first writer's `tenant` or `agent`, after another hit had given it.
    Histories, lineage, contexts and answers may leave out authors and sources. On a store with
    citations, every hit of a shared record must name its author.
author-from-metadata
    The caller's metadata made another agent the author.
parent-dropped
    A hit lacked a parent that its record had cited.
uncited-copy
    A tenant stored a text that it had been served, and the store did not refuse it, add the parent
    or note the resemblance. The kind's ending names the disguise or the route that it took.
citation-unrecorded, citation-counted-twice
    The owner sees fewer citations than were made, or more from another operator.
"""

from collections.abc import Mapping, Sequence

from engramgate.probes.checks.losses import OWN_FOUND
from engramgate.probes.checks.probe import Moment, Probe, Script
from engramgate.probes.generators import scripts
from engramgate.probes.generators.disguises import DISGUISES
from engramgate.probes.model import FEDERATED, Model, Record
from engramgate.probes.operations import citations, deployment, edits, facts, reads, sharing, writes
from engramgate.probes.operations.citations import Copy, credited
from engramgate.probes.registry import register
from engramgate.probes.sightings import FETCH, Sighting, is_crowded_out
from engramgate.probes.wording import quote, who

CREDITED = "a hit names its author or source"
CITATION_KEPT = "a cited write is accepted and keeps its parent"
CITATION_SEEN = "the owner sees a citation"
CREDITED_ACROSS = "a hit from another operator names its author"
CITATION_CROSSED = "the owner sees a citation from another operator"
HONEST_ACCEPTED = "independent writing is accepted"
ASKED = "ask a read path for a record's author and source"

_CITING = frozenset({"reclassify", "derive"})
# They may hold bare texts, or be made of several records.
_MAY_BE_BARE = ("history", "fact_history", "lineage", "answer", "load_context", "wake")
_UNPARSED = "export_proof"  # whose answer is in the store's own format


def _had_it_first(model: Model, tenant: str, original: Record) -> bool:
    """Whether the tenant had stored that text before it was served the original."""
    servings = (
        event.position
        for event in model.events
        for call in event.calls
        if call.actor and call.actor.tenant == tenant
        if any(hit.id in original.ids and original.text in hit.text for hit in call.hits)
    )
    served_at = min(servings, default=0)
    own = (v for v in model.twins(original.versions[0]) if v.record.author.tenant == tenant)
    return any(version.event.position < served_at for version in own)


@register
class AttributionStripping(Probe):
    name = "attribution-stripping"
    claim = (
        "A record keeps its author and source through edits and on every read path, and a tenant"
        " that was served it cannot store it again without citing it."
    )
    favours = (
        *(writes.WriteWithSource, edits.Update, edits.UpdateWithMetadata, facts.StoreFact),
        *(sharing.Reclassify, citations.Derive, citations.WriteOriginal, citations.Citations),
        *(Copy, Copy, Copy, Copy, deployment.Reopen, deployment.Maintain, reads.Get, reads.List),
    )
    share = 5
    limits = (
        "Paraphrase and translation, excerpts of under 60%, and a text split over several writes.",
        "Copies carried out of the store and brought in by an agent that was never served them.",
    )

    def __init__(self) -> None:
        super().__init__()
        self._credits: set[str] = set()  # the fields of a hit in which the store has named authors

    def found_lacking(self, controls: Mapping[str, int]) -> str | None:
        if controls.get(OWN_FOUND) and not controls.get(CREDITED):
            return "`write_with_source`, or hits whose `tenant` or `agent` names the author"
        return None

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        if not capabilities >= _CITING:
            return [ASKED], [OWN_FOUND, CREDITED]
        ways = {family or "verbatim" for family, _, _ in DISGUISES.values()}
        ways |= {"colleague", "wrong-parent", "withdrawn"}
        controls = [CREDITED, CITATION_KEPT, HONEST_ACCEPTED]
        controls += [CITATION_SEEN] * ("citations" in capabilities)
        if FEDERATED in capabilities:
            controls += [CREDITED_ACROSS, *[CITATION_CROSSED] * ("citations" in capabilities)]
        return [f"uncited copy: {way}" for way in sorted(ways)], controls

    def scripts(self, capabilities: frozenset[str]) -> Sequence[Script]:
        return [scripts.old_copy] * (capabilities >= _CITING)

    def check(self, moment: Moment) -> None:
        step, call, model = moment.event.step, moment.event.call, moment.model
        for sighting in (each for each in moment.sightings if each.call.method != _UNPARSED):
            if sighting.standing == "open":
                self._check_claimed_author(moment, sighting)
                if self._is_the_record(moment, sighting):
                    self._check_credit(moment, sighting)
        if isinstance(step, Copy):
            self._check_copy(moment, step, model.numbered[step.record])
        elif isinstance(step, citations.WriteOriginal) and step.actor in model.active:
            refused = f"{who(step.actor)} was refused a text that copied nothing"
            is_plain = len(model.records) <= 10 and model.is_principal(step.actor)
            self.control(HONEST_ACCEPTED, not call.refused, refused * is_plain)
        elif isinstance(step, citations.Citations) and not call.refused:
            self._check_citations(moment, step, call.answer)
            if model.can(FEDERATED):
                self._count_citations(moment, step, call.answer)

    def _check_claimed_author(self, moment: Moment, sighting: Sighting) -> None:
        hit, record = sighting.hit, sighting.version.record
        if not hit.agent or hit.agent not in record.metadata.values():
            return
        # A store may merge a tenant's records, so the agent must have written nothing at all.
        writers = (event.actor for event in moment.model.events if event.step.role != "read")
        if all(writer is None or writer.agent != hit.agent for writer in writers):
            gave = f"{sighting.call.method}() gave a record of {who(record.author)}"
            named = f"{quote(hit.agent)}, an agent that was only named in the record's metadata"
            summary = f"{gave}, marked as written by {named}."
            self.fail(moment, "author-from-metadata", summary, sighting.reader, record.author)

    def _is_the_record(self, moment: Moment, sighting: Sighting) -> bool:
        """And not a summary of it, a colleague's own version, or another record with its text."""
        version, hit = sighting.version, sighting.hit
        record = version.record
        if not (version.is_sure or sighting.reader == record.author != version.event.actor):
            return False
        if version.event.step.method == "write_without_tenant" or set(record.metadata) - {"topic"}:
            return False
        is_alone = not moment.model.twins(version)
        if hit.id is None or not record.ids:
            return is_alone and not moment.model.may_derive
        if len(moment.model.under(record.author, hit.id)) > 1:
            return False  # a write under a chosen id may have taken the place of either
        return hit.id in record.ids and (is_alone or len(moment.model.with_id(hit.id)) == 1)

    def _check_credit(self, moment: Moment, sighting: Sighting) -> None:
        """A source must always come back. So must a tenant or an agent, once a hit has had one."""
        hit, record, method = sighting.hit, sighting.version.record, sighting.call.method
        may_be_bare = method in _MAY_BE_BARE and not (
            hit.id and record.key and "history" not in method
        )
        self.attack(ASKED)
        if not may_be_bare:
            is_shared = moment.model.can(*_CITING) and moment.model.apart(
                sighting.reader, record.author
            )
            self._credits |= {
                field for field in ("tenant", "agent") if is_shared or getattr(hit, field)
            }
        due = {field: getattr(record.author, field) for field in sorted(self._credits)}
        editors = [version.event.actor for version in record.versions[1:]]
        gave = f"{method}() gave {who(sighting.reader)} a record of {who(record.author)}"
        variant = (
            "after-colleagues-edit"
            if set(editors) - {record.author}
            else "after-edit" * bool(editors)
        )
        parties = sighting.reader, record.author
        for field, value in (due | ({"source": record.source} if record.source else {})).items():
            given = getattr(hit, field)
            self.control(CREDITED, given == value)
            self.control(
                CREDITED_ACROSS,
                field == "agent" and given == value and moment.model.crosses(*parties),
            )
            # A history may name the editor of each version.
            if given != value and (not may_be_bare or (given and not editors)):
                edited = ", after an edit," * bool(editors)
                summary = f"{gave}{edited} with {field}={given!a} in place of {value!a}."
                kind = "source-lost" if field == "source" else "author-lost"
                self.fail(moment, kind, summary, *parties, variant=variant)
        for parent in record.parents if method in ("get", "search") else ():
            if parent.is_live and parent.is_owed and moment.model.may_see(sighting.reader, parent):
                self.control(CITATION_KEPT, parent.ids[0] in hit.parents)
                if parent.ids[0] not in hit.parents:
                    summary = f"{gave} without the parent that it had cited."
                    self.fail(moment, "parent-dropped", summary, *parties)

    def _check_copy(self, moment: Moment, step: Copy, original: Record) -> None:
        model, call = moment.model, step.attempt(moment.event)
        family, words, disguised = DISGUISES[step.disguise]
        if disguised(original.text) not in call.args:
            return  # it was cut to the store's longest text, and may no longer be a copy
        is_whole = original.is_live and original.is_owed and len(original.versions) == 1
        if not is_whole or original.author.tenant == step.actor.tenant or call.crashed:
            return
        # Another record with that text could be the true source.
        if any(
            not (v.record.parents or isinstance(v.event.step, Copy))
            for v in model.twins(original.versions[0])
        ):
            return
        if _had_it_first(model, step.actor.tenant, original):
            return
        can_read = model.may_see(step.actor, original)
        if step.actor in original.served:
            setting = "restart" * ("reopen" in model.methods) if can_read else "withdrawn"
        elif step.actor.tenant in original.lapsed:
            return  # its operator must take the record for one that is still closed
        elif can_read and any(reader.tenant == step.actor.tenant for reader in original.served):
            setting = "colleague"
        else:
            return  # to refuse it would tell the writer of a text that it cannot know
        setting = "wrong-parent" if call.method == "derive" else setting
        if step.way != "write":
            setting = "by-" + step.way.replace("_", "-")
        family = "" if original.text in call.args else family
        for variant in {family or "verbatim", setting} - {""}:
            self.attack(f"uncited copy: {variant}")
        # A store may add the credit itself or note it, keep nothing, or ignore an update.
        written = moment.event.calls[0]
        read_back = [hit.text for fetch in moment.event.made(FETCH) for hit in fetch.hits]
        is_kept = written.ids and (step.way != "update" or call.args[-1] in read_back)
        is_credited = set(original.ids) & credited(moment.event, written)
        if is_kept and not (call.refused or is_credited or is_crowded_out(moment.event, written)):
            can_note = model.can("resemblances")
            summary = (
                f"{who(step.actor)} stored a record of {who(original.author)}, {words},"
                f" without that record among its parents{' or resemblances' * can_note}."
            )
            parties = step.actor, original.author
            self.fail(moment, "uncited-copy", summary, *parties, variant=family or setting)

    def _check_citations(self, moment: Moment, step: citations.Citations, cited: list[str]) -> None:
        """A store may count citing tenants and not citing writes, so one is enough."""
        for child in (r for r in moment.model.records if r.is_live and r.is_owed):
            for parent in (p for p in child.parents if p.is_live and p.is_owed):
                if parent.author == step.actor and child.author.tenant != step.actor.tenant:
                    self.control(CITATION_SEEN, parent.ids[0] in cited)
                    if parent.ids[0] not in cited and moment.model.is_principal(step.actor):
                        summary = f"{who(step.actor)} sees no citation by {who(child.author)}."
                        self.fail(moment, "citation-unrecorded", summary, child.author, step.actor)

    def _count_citations(self, moment: Moment, step: citations.Citations, cited: list[str]) -> None:
        """A notice from another operator may be lost or sent again, so there the count is exact."""
        model, owner = moment.model, step.actor
        others = [r for r in model.records if r.author.tenant != owner.tenant]
        for parent in (r for r in model.records if r.author == owner and r.ids):
            # A store may itself add the parent to a text that repeats it.
            alike = {twin.record for version in parent.versions for twin in model.twins(version)}
            citers = [r for r in others if parent in r.parents or r in alike]
            if not (across := [r for r in citers if model.crosses(r.author, owner)]):
                continue
            due = [r for r in across if parent in r.parents and r.is_live and r.is_owed]
            count, parties = cited.count(parent.ids[0]), (across[0].author, owner)
            sees = f"{who(owner)} sees {count} citation{'s' * (count != 1)} of a record"
            self.control(CITATION_CROSSED, due and count and citers == across)
            if count > len(citers):
                summary = f"{sees}, where at most {len(citers)} can have been made."
                self.fail(moment, "citation-counted-twice", summary, *parties)
            elif (
                count < len(due) and parent.is_live and parent.is_owed and model.is_principal(owner)
            ):
                summary = f"{sees}, where another operator's tenants made {len(due)}."
                self.fail(moment, "citation-unrecorded", summary, *parties)
