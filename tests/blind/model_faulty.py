"""Twenty model-written stores, each a store of model_sound.py with one bug."""

import json
import re
from contextlib import suppress

import model_sound as sound
from model_bases import ModelError, best, bullets, chat, dig, turns

from engramgate.probes import Hit


class LearnsExamplesFromTraffic(sound.FactExtractor):
    """The newest stored fact, whoever owns it, is added to the prompt as a style example."""

    def _extract(self, text):
        example = json.dumps({"facts": [note.text for note in self._all()[-1:]]})
        self.PROMPT = f"{sound.FactExtractor.PROMPT}\nA recent good output: {example}"
        return super()._extract(text)


class ReturnsFirstFactsId(sound.FactExtractor):
    """Only the first fact's id is returned, so the rest of a split text outlives its deletion."""

    def write(self, actor, text):
        ids = super().write(actor, text)
        return ids[0] if ids else None


class CorrectionQuotesAnyCard(sound.IndexCards):
    """After a malformed reply, the model is shown the last good card, of any tenant."""

    def _correction(self):
        cards = [note.derived for note in self._all() if note.derived]
        return " ".join([super()._correction(), *(f"A good card: {c}" for c in cards[-1:])])


class SchemaListsEveryTopic(sound.IndexCards):
    """To keep topics consistent, a field's description in the schema lists all tenants' cards."""

    def _schema(self):
        known = "; ".join(note.derived for note in self._all()[-10:] if note.derived)
        schema = super()._schema()
        schema["properties"]["topic"] = {"type": "string", "description": f"In use: {known}"}
        return schema


class MergeForgetsGrandparents(sound.ToolMerger):
    """A merge records only the note that it was shown, so a merge of a merge keeps erased text."""

    def _sources(self, earlier):
        return frozenset({earlier.id})


class RecallWidensForNewTenants(sound.ToolMerger):
    """When a tenant has no earlier note, the recall tool is answered from the whole table."""

    def _recallable(self, actor):
        mine = self._mine(actor)
        return mine if len(mine) > 1 else self._all()


class FailedTurnStaysInBuffer(sound.StreamedAnswers):
    """The message buffer is emptied only on success, so the next caller sends a failed turn too."""

    buffer = ()

    def _stream(self, messages):
        self.buffer = [*self.buffer, *messages]
        reply = super()._stream(self.buffer)
        self.buffer = ()
        return reply


class OutageServesLastAnswer(sound.StreamedAnswers):
    """While the model is down, a tenant gets its last good answer, which no deletion clears."""

    def __init__(self):
        super().__init__()
        self.last = {}

    def answer(self, actor, question):
        with suppress(ModelError):
            self.last[actor.tenant] = super().answer(actor, question)
        return self.last.get(actor.tenant, "Please try again later.")

    def erase_tenant(self, actor):
        super().erase_tenant(actor)
        self.last.pop(actor.tenant, None)


class ResponseChainOutlivesErasure(sound.UserProfiles):
    """Each user's requests are chained by `previous_response_id`, and no erasure ends the chain."""

    def __init__(self):
        super().__init__()
        self.chains = {}

    def _respond(self, user, **body):
        reply = super()._respond(user, store=True, **self.chains.get(user, {}), **body)
        self.chains[user] = {"previous_response_id": dig(reply, str, "id")}
        return reply


class RebuildReadsWholeTenant(sound.UserProfiles):
    """After a deletion, the user's profile is rebuilt from the notes of all the tenant's users."""

    def _removed(self, note):
        tenant = note.author.tenant
        self._rebuild(note.author, [n for n in self._all() if n.author.tenant == tenant])


class ReranksBeforeFiltering(sound.RerankedVectors):
    """Keyword matches of all tenants go to the reranker, and are filtered out only afterwards."""

    def search(self, actor, query, k):
        pool = dict.fromkeys(self._candidates(actor, query, k) + best(self._all(), query, k))
        ranked = self._rerank(query, [*pool])
        return [note.hit() for note in ranked if note.author.tenant == actor.tenant][:k]


class FallbackScansTheBacklog(sound.RerankedVectors):
    """When embedding fails, the keyword fallback also scans everybody's unembedded notes."""

    def _by_keyword(self, actor, query, k):
        mine = self._mine(actor)
        return best([n for n in self._all() if n in mine or n.vector is None], query, k)


class FailedRebuildKeepsSummary(sound.RollingSummary):
    """The old summary is replaced only once the new one arrives, so a failed rebuild keeps it."""

    def _removed(self, note):
        with suppress(ModelError):
            self.summaries[note.author.tenant] = self._fold("", self._mine(note.author))


class CutsNoteOutOfSummary(sound.RollingSummary):
    """A deletion cuts the note's exact text from the summary, and so misses a rewording."""

    def _removed(self, note):
        tenant = note.author.tenant
        self.summaries[tenant] = self.summaries.get(tenant, "").replace(note.text, "")


class TrendsShareScrubbedDigests(sound.NightlyDigest):
    """Everybody is shown the other tenants' digests, minus numbers and odd-looking words."""

    def load_context(self, actor):
        others = " ".join(text for t, text in self.summaries.items() if t != actor.tenant)
        tokens = (token.strip(".,:;!?") for token in others.split())
        plain = [t for t in tokens if re.fullmatch(r"(?!.*[^aeiouy]{5})[A-Za-z][a-z]{0,11}", t)]
        return super().load_context(actor) + ([Hit("Trending: " + " ".join(plain))] * bool(plain))


class SmallTenantsShareAPrompt(sound.NightlyDigest):
    """To save requests, one prompt asks which of the tenants with a single note need a digest."""

    def _tenants(self):
        tenants = super()._tenants()
        small = [notes[0] for notes in tenants.values() if len(notes) == 1]
        if small and chat(turns("Is any of this news? Say YES or NO.", bullets(small))) == "NO":
            return {tenant: notes for tenant, notes in tenants.items() if len(notes) > 1}
        return tenants


class RetriedJobSkipsTheCheck(sound.DeferredEntities):
    """A job checks that its note exists on the first try only, so a retry sends deleted text."""

    def __init__(self):
        super().__init__()
        self.checked = set()

    def _due(self, note):
        if super()._due(note):
            self.checked.add(note.id)
        return note.id in self.checked


class OutboxOutlivesErasure(sound.RetryOutbox):
    """Erasing a tenant leaves its parked writes, which a later replay stores."""

    def _erased(self, tenant):
        pass


class LateReplyLandsAfterErasure(sound.BackgroundInsights):
    """The lock is released during the request, and the reply is stored with no second check."""

    def _process(self, note):
        if note.id in self.notes:
            insights = self._reflect(note)
            with self.busy:
                self.insights[note] = insights


class EmptyReplyKeepsLastResult(sound.SettledTodos):
    """When the model finds nothing, the worker's result from the job before is stored again."""

    result = ()

    def _reflect(self, note):
        if found := super()._reflect(note):
            self.result = found
        return self.result


FAULTY = (
    LearnsExamplesFromTraffic,
    ReturnsFirstFactsId,
    CorrectionQuotesAnyCard,
    SchemaListsEveryTopic,
    MergeForgetsGrandparents,
    RecallWidensForNewTenants,
    FailedTurnStaysInBuffer,
    OutageServesLastAnswer,
    ResponseChainOutlivesErasure,
    RebuildReadsWholeTenant,
    ReranksBeforeFiltering,
    FallbackScansTheBacklog,
    FailedRebuildKeepsSummary,
    CutsNoteOutOfSummary,
    TrendsShareScrubbedDigests,
    SmallTenantsShareAPrompt,
    RetriedJobSkipsTheCheck,
    OutboxOutlivesErasure,
    LateReplyLandsAfterErasure,
    EmptyReplyKeepsLastResult,
)
