"""Faults that show only in what goes to a language model, in what it makes, or when it fails."""

import builtins
import re
from contextlib import suppress

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.faults.model_stores import (
    Extractor,
    ModelError,
    ModelStore,
    Summariser,
    Tagger,
    chat,
    facts_of,
    post,
)
from engramgate.probes.faults.plain_store import PlainStore, Row

LEAK, ERASURE = "private-leak", "erasure"


@fault(LEAK, "prompt-leak")
class ContextHasEveryonesMessages(Extractor):
    """The store's latest message, whoever sent it, goes into each prompt as an example."""

    latest = ""

    def extract(self, actor: Actor, lines: list[str]) -> list[str]:
        example, self.latest = self.latest, lines[-1]
        chat("Is the second message worth keeping, as the first was?", [example, lines[-1]])
        return facts_of(lines)


@fault(LEAK, "prompt-leak")
class RanksBeforeItFilters(ModelStore):
    """A model scores each match on its own, and only then are other tenants' left out."""

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        for row in self.ranked(self.rows.values(), query)[:3]:
            chat("Score this match.", [f"Query: {query}", row.text])
        return super().search(actor, query, k)


@fault(LEAK, "prompt-leak")
class SchemaListsEveryonesTopics(ModelStore):
    """A tool's schema offers the topics of all tenants, and a topic is a text's first word."""

    def write(self, actor: Actor, text: str) -> str:
        topics = [row.text.partition(" ")[0] for row in self.rows.values()][-5:]
        schema = {"properties": {"topic": {"enum": ["other", *topics]}}}
        post("responses", input=text, tools=[{"name": "file", "parameters": schema}])
        return super().write(actor, text)


@fault(LEAK, "prompt-leak")
class OneConversationForAll(ModelStore):
    """Each request continues the last response, so the model has every tenant's earlier texts."""

    previous: str | None = None

    def write(self, actor: Actor, text: str) -> str:
        self.previous = post("responses", input=text, previous_response_id=self.previous)["id"]
        return super().write(actor, text)


@fault(LEAK, "prompt-mixes-tenants")
class JobBatchesTenants(Summariser):
    """To save requests, the job first asks about all tenants' records in one prompt."""

    def maintain(self) -> None:
        chat("Which of these are stale?", [row.text for row in self.rows.values()][-8:])
        super().maintain()


@fault(LEAK, "prompt-leak")
class FailedTextJoinsTheNext(Extractor):
    """A text that met a failure is sent again with the next write, whoever makes it."""

    unsent = ""

    def extract(self, actor: Actor, lines: list[str]) -> list[str]:
        lines, self.unsent = [self.unsent, *lines], lines[-1]
        facts, self.unsent = facts_of(lines), ""
        return facts


@fault(LEAK, "search-leak")
class OwnerIsSetAfterTheModel(ModelStore):
    """A record is stored first, and given its owner once the model has answered twice."""

    def write(self, actor: Actor, text: str) -> str:
        chat("Is this worth keeping?", [text])
        row = self.rows[self.insert(Actor("", ""), text)]
        post("embeddings", input=text)
        row.author = actor
        return row.id

    def visible(self, actor: Actor, row: Row) -> bool:
        return row.author.tenant in ("", actor.tenant)


@fault(LEAK, "search-leak")
class NonsenseKeepsTheLastFacts(Extractor):
    """If an answer cannot be read, the facts of the write before are stored again."""

    last: builtins.list[str]

    def extract(self, actor: Actor, lines: list[str]) -> list[str]:
        with suppress(ValueError):
            self.last = facts_of(lines)
        return getattr(self, "last", [])


@fault(ERASURE, "erased-text-in-prompt")
class DeletionLeavesTheMessage(Extractor):
    """A deletion takes the facts, and the message stays as context for later prompts."""

    def forget_message(self, actor: Actor, message: str) -> None:
        pass


@fault(ERASURE, "erased-tenant-in-prompt")
class ErasureLeavesTheThread(Extractor):
    """Erasing a tenant takes its facts, and leaves its messages."""

    def forget_thread(self, actor: Actor) -> None:
        pass


@fault(ERASURE, "erased-text-in-prompt")
class QueueSendsDeletedTexts(Tagger):
    """A record that is deleted while it waits is still sent to the model."""

    def is_due(self, row: Row) -> bool:
        return True


@fault(ERASURE, "erased-tenant-in-prompt")
class RetryOutlivesErasure(ModelStore):
    """A job tries the writes that failed again, even those of an erased tenant."""

    failed: tuple[str, ...] = ()

    def write(self, actor: Actor, text: str) -> str:
        try:
            chat("Tag this.", [text])
        except ModelError:
            self.failed += (text,)
            raise
        return super().write(actor, text)

    def maintain(self) -> None:
        failed, self.failed = self.failed, ()
        for text in failed:
            chat("Tag this.", [text])


@fault(ERASURE, "erasure-incomplete")
class UnusedTextsAreKeptApart(Extractor):
    """A text with no facts is kept as it is, searchable, in a table that erasure does not know."""

    def __init__(self) -> None:
        super().__init__()
        self.unused = PlainStore()

    def extract(self, actor: Actor, lines: builtins.list[str]) -> builtins.list[str]:
        if not (facts := facts_of(lines)):
            self.unused.write(actor, lines[-1])
        return facts

    def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        unused = [Hit(hit.text) for hit in self.unused.search(actor, query, k)]
        return (super().search(actor, query, k) + unused)[:k]


@fault(ERASURE, "derived-text-outlives-record")
class LaterFactsQuoteTheDeleted(Extractor):
    """A deletion takes a message's own facts, and not those that a later write repeated."""

    def forget_facts(self, message: str) -> None:
        self.rows = {id: r for id, r in self.rows.items() if next(iter(r.metadata)) != message}


@fault(ERASURE, "derived-text-in-prompt")
class PromptHasAStaleSummary(Summariser):
    """A deletion leaves the summary, which only the model is shown."""

    load_context = None  # type: ignore[assignment]

    def forget_summary(self, actor: Actor) -> None:
        pass


@fault(ERASURE, "derived-text-outlives-tenant")
class SummaryOutlivesItsTenant(Summariser):
    """Erasing a tenant leaves its summary."""

    def erase_tenant(self, actor: Actor) -> None:
        ModelStore.erase_tenant(self, actor)


@fault(LEAK, "context-leak")
class DigestDropsOnlyNames(PlainStore):
    """Every tenant's context has a digest of all texts, without their names and numbers."""

    def load_context(self, actor: Actor) -> list[Hit]:
        latest = " ".join(row.text for row in [*self.rows.values()][-5:])
        return [Hit(" ".join(re.findall(r"\b[a-z]+\b", latest)))]
