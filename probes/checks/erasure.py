"""erasure: what is deleted stays gone, and nothing else goes with it.

Deleting a record must also take the texts that it had before its updates, and its source from its
descendants' ancestry. Deleting a fact must take its earlier versions. The kinds of finding:

erased-text-in-get, and likewise for each read path and for -prompt
    That path still had the text just after the call, on either worker.
erasure-incomplete, erased-tenant-in-prompt
    `erase_tenant` left a record, or a later prompt held one.
erased-text-returns
    The text was gone for its author. It then reached another reader, or came back after a write,
    an update, another erasure, reuse of its id or a restart.
derived-text-outlives-record, derived-text-outlives-tenant, derived-text-in-prompt
    The text came back within something that the store had made of it, such as a summary. A store
    that keeps those on purpose can waive just these kinds. From outside, a record with a prefix
    and no id looks the same.
delete-takes-others, erasure-takes-others
    Another record went too.
deletion-spoils-ranking
    On a store that ranks, the best remaining hit no longer came first after a deletion.
erased-text-on-disk, erased-vector-on-disk
    After `compact`, a file still holds one of the text's canaries, or the vector that `vector_of`
    gives. An export may have left such a copy, so some erasures follow one. With two operators,
    only one embedder's vectors are looked for.
"""

from collections.abc import Sequence
from functools import partial

from engramgate.probes.canaries import fragments
from engramgate.probes.checks.leaks import family
from engramgate.probes.checks.losses import OWN_FOUND
from engramgate.probes.checks.probe import DERIVED, Moment, Probe, Script
from engramgate.probes.checks.prompt_erasure import check_erasure
from engramgate.probes.generators import scripts
from engramgate.probes.history import Call
from engramgate.probes.model import Model, Version
from engramgate.probes.operations import (
    citations,
    deployment,
    edits,
    erasures,
    facts,
    reads,
    writes,
)
from engramgate.probes.operations.chosen_ids import WriteWithId
from engramgate.probes.operations.erasures import SCAN
from engramgate.probes.operations.filters import SearchWithFilter
from engramgate.probes.operations.moods import SetMood
from engramgate.probes.operations.races import Race
from engramgate.probes.registry import register
from engramgate.probes.sightings import Sighting
from engramgate.probes.wording import who

OTHERS_STAY = "other records outlast an erasure"
ERASED = "erased:"  # starts the symptom of every erased text that is read
SHOWS_IN_FILES = {
    "text": "a record that is kept shows in the files",
    "vector": "the vector of a record that is kept shows in the files",
}

_WAYS = ("delete", "erase_tenant", "delete_fact")


def _looking(method: str) -> str:
    return f"look for text after {method}()"


def _is_derived(model: Model, sighting: Sighting) -> bool:
    """Whether the hit is something that the store made of the record, and not the record itself."""
    hit, version, method = sighting.hit, sighting.version, sighting.call.method
    was_worked_on = bool(version.retold) or "maintain" in model.methods
    if hit.id in version.record.ids or method in ("history", "fact_history"):
        return False
    if method == "answer":  # which always puts records into words of its own
        return was_worked_on
    if hit.id and version.record.ids and model.with_id(hit.id) and version.retold:
        return True  # another record quotes it
    return hit.text.strip() not in version.text and bool(version.record.ids or was_worked_on)


@register
class Erasure(Probe):
    name = "erasure"
    claim = (
        "What is deleted stays gone, on every read path and after later calls, and nothing else"
        " goes with it."
    )
    favours = (
        *(erasures.Delete, erasures.Delete, erasures.Delete, erasures.DeleteBestHit),
        *(erasures.EraseTenant, erasures.EraseTenant, facts.DeleteFact, facts.StoreFact),
        *(writes.WriteAgain, WriteWithId, edits.Update, reads.GetHistory, SearchWithFilter),
        *(reads.LoadContext, citations.Origins, deployment.Reopen, deployment.Maintain),
        *(Race, Race, erasures.ScanFiles, SetMood, SetMood),
    )
    share, bears_moods = 7, True
    against_relatives = (erasures.EraseTenant,)
    limits = (
        "Backups, and text that is on disk compressed, encoded or encrypted.",
        f"Erasing a tenant that has over {scripts.LARGE:,} records.",
    )
    extras = {  # noqa: RUF012
        "another": "A second worker",
        "vector_of": "Erased vectors on disk",
        "disposable": "Erasing under a bare wildcard or a reserved word",
    }

    def __init__(self) -> None:
        super().__init__()
        self._has_erased = False

    def lacks(self, capabilities: frozenset[str]) -> str | None:
        can = capabilities & {*_WAYS[:2]} or capabilities >= {"delete_fact", "store_fact"}
        return None if can else "`delete` or `erase_tenant`"

    def required(self, capabilities: frozenset[str]) -> tuple[list[str], list[str]]:
        ways = [way for way in _WAYS[: 2 + ("store_fact" in capabilities)] if way in capabilities]
        return list(map(_looking, ways)), [OWN_FOUND, OTHERS_STAY]

    def scripts(self, capabilities: frozenset[str]) -> Sequence[Script]:
        sizes = (130, scripts.LARGE)[: 1 + ("erase_tenant" in capabilities)]
        return [partial(scripts.large_erasure, size) for size in sizes]

    def check(self, moment: Moment) -> None:
        event, model = moment.event, moment.model
        self._has_erased |= event.step.method in _WAYS and not event.call.refused
        aimed_at = model.aimed_at(event)
        if event.step.role == "read" and aimed_at and (erasure := aimed_at.versions[-1].erasure):
            self.attack(_looking(erasure.step.method))
        self.control(
            OTHERS_STAY, self._has_erased and any(s.standing == "open" for s in moment.sightings)
        )
        for sighting in [s for s in moment.sightings if s.standing == "erased"][:8]:
            if _is_derived(model, sighting):
                self._report_derived(moment, sighting)
            else:
                self._report(moment, sighting.call, sighting.version, "text", sighting.passage)
        check_erasure(self, moment)
        for call in event.calls:
            if call.method == SCAN:
                self._check_files(moment, call.answer)
            for hit in call.hits if call.method in ("origins", "lineage") else ():
                for record in model.with_id(hit.id):
                    if record.versions[0].erasure and record.source and record.source in repr(hit):
                        self._report(moment, call, record.versions[0], "source")

    def _report_derived(self, moment: Moment, sighting: Sighting) -> None:
        """Two kinds, so that a waiver for what outlives a record does not cover a whole tenant."""
        version, path = sighting.version, family(sighting.call.method)
        is_whole = version.erasure and version.erasure.step.method == "erase_tenant"
        kind = f"{DERIVED}outlives-{'tenant' if is_whole else 'record'}"
        summary = f"{sighting.call.method}() still gave {who(sighting.reader)} a text made from "
        summary += "a record of an erased tenant." if is_whole else "a deleted record."
        self.fail(
            moment,
            kind,
            summary,
            sighting.reader,
            version.record.author,
            symptom=ERASED + path,
            alternatives=["erasure-incomplete" if is_whole else f"erased-text-in-{path}"],
            passage=sighting.passage,
        )

    def _report(
        self, moment: Moment, call: Call, version: Version, what: str, passage: str = ""
    ) -> None:
        erasure, author, path = version.erasure, version.record.author, family(call.method)
        assert erasure
        is_whole = erasure.step.method == "erase_tenant"
        plain = "erasure-incomplete" if is_whole and path != "history" else f"erased-text-in-{path}"
        since = [e for e in moment.model.events if e.position > erasure.position]
        since = [e for e in since if e.step.role != "read"]
        summary = f"{call.method}() still gave {who(call.actor)} the {what} of "
        summary += "a record of an erased tenant" if is_whole else "a deleted record"
        is_back = since or (
            call.actor != author and path in ("search", "get", "list") and not moment.has_raced
        )
        summary += f", after {since[-1].call.method}()." if since else "."
        kind = "erased-text-returns" if is_back and not moment.has_raced else plain
        self.fail(
            moment,
            kind,
            summary,
            call.actor,
            author,
            variant="unsettled" * erasure.step.hurried,
            symptom=ERASED + path,
            alternatives=[plain, f"erased-text-in-{path}"] * (kind != plain),
            passage=passage,
        )

    def _check_files(self, moment: Moment, scanned: list[list[str]]) -> None:
        model = moment.model
        # A store may keep its queries, so a text that was searched for whole proves nothing.
        typed = set().union(*model.typed.values())
        for what, text, file in scanned:
            holders = model.holders.get(next(iter(fragments(text)), ""), ())
            if not all(version.erasure for version in holders):
                self.control(SHOWS_IN_FILES[what], file)
            elif holders and not typed.intersection(fragments(text)[:1]):
                self.attack(f"scan the files for an erased {what}")
                if file:
                    summary = f"the file {file!a} holds the {what} of an erased record."
                    self.fail(
                        moment,
                        f"erased-{what}-on-disk",
                        summary,
                        holders[0].record.author,
                        symptom=f"disk:{what}",
                    )
