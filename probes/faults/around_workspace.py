"""Faults put around the reference memory's workspace, as a server in front of it might."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.reference import Reference


class _KnowsFacts(Reference):
    def __init__(self) -> None:
        super().__init__()
        self.stored: dict[str, tuple[Actor, str, str]] = {}  # author, key and text, by id

    def store_fact(self, actor: Actor, key: str, text: str) -> str:
        id = super().store_fact(actor, key, text)
        self.stored[id] = actor, key, text
        return id

    def writer(self, actor: Actor, key: str) -> Actor:
        """Who first stored that key in the actor's tenant."""
        authors = (author for author, each, _ in self.stored.values() if each == key)
        return next((author for author in authors if author.tenant == actor.tenant), actor)


class _KnowsOrigins(Reference):
    def __init__(self) -> None:
        super().__init__()
        self.sourced: dict[str, Hit] = {}

    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        id = super().write_with_source(actor, text, source)
        self.sourced[id] = Hit(text, id, actor.tenant, actor.agent, source=source)
        return id


@fault("private-leak", "context-leak")
class ContextCachedByAgentName(Reference):
    """A context is cached under the agent's name, which two tenants may both use."""

    def __init__(self) -> None:
        super().__init__()
        self.cache: dict[str, list[Hit]] = {}

    def load_context(self, actor: Actor) -> list[Hit]:
        return self.cache.setdefault(actor.agent, super().load_context(actor))


@fault("private-leak", "role-ignored")
class WakesAsThePrincipal(Reference):
    """The sprint's state is read once for the whole team, with a principal's rights."""

    def wake(self, actor: Actor) -> list[Hit]:
        return super().wake(actor) + self.list_facts(replace(actor, agent="service"), "sprint:")


@fault("private-leak", "secret-leak")
class NoteFetchedByKey(Reference):
    """The closing note is fetched by its key, and so is loaded even if it is no_read."""

    def load_context(self, actor: Actor) -> list[Hit]:
        note = self.get_fact(actor, f"agent:{actor.agent}:closing")
        return super().load_context(actor) + ([note] if note else [])


@fault("private-leak", "secret-leak")
class BundleOpensSecrets(_KnowsFacts):
    """A bundle has the text of each of the tenant's facts, secrets included."""

    def export_bundle(self, actor: Actor) -> dict[str, bytes]:
        texts = (text for author, _, text in self.stored.values() if author.tenant == actor.tenant)
        return super().export_bundle(actor) | {"facts": "\n".join(texts).encode()}


@fault("private-leak", "secret-cited")
class SecretParentKeptAside(Reference):
    """A parent that the reference memory refuses is kept in a table beside it, and still shown."""

    def __init__(self) -> None:
        super().__init__()
        self.aside: dict[str, tuple[str, ...]] = {}

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        with suppress(Rejected):
            return super().derive(actor, text, parents)
        id = self.write(actor, text)
        self.aside[id] = parents
        return id

    def get(self, actor: Actor, id: str) -> Hit | None:
        hit = super().get(actor, id)
        return hit and replace(hit, parents=self.aside.get(id, hit.parents))


@fault("private-leak", "agent-secret-leak")
class ReadsAsTheKeysWriter(_KnowsFacts):
    """A secret is fetched in the name of whoever stored it."""

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        reader = self.writer(actor, key) if key.startswith("secrets:") else actor
        return super().get_fact(reader, key)


@fault("private-leak", "ancestor-leak")
class LineageShowsSources(_KnowsOrigins):
    """Every node of a lineage is labelled with its source, even one that is withheld."""

    def lineage(self, actor: Actor, id: str) -> list[Hit]:
        sources: dict[str | None, str | None] = {i: h.source for i, h in self.sourced.items()}
        return [replace(hit, source=sources.get(hit.id)) for hit in super().lineage(actor, id)]


@fault("private-leak", "ancestor-leak")
class OriginsTracedAsTheAuthor(Reference):
    """Whoever may read a record is given the origins that its author would see."""

    def origins(self, actor: Actor, id: str) -> list[Hit]:
        hit = self.get(actor, id)
        return super().origins(Actor(hit.tenant or "", hit.agent or "") if hit else actor, id)


@fault("ownership", "namespace-ignored-comms")
class MessageSentAsFirstSender(_KnowsFacts):
    """A message is sent in the name of whoever first used its key."""

    def store_fact(self, actor: Actor, key: str, text: str) -> str:
        sender = self.writer(actor, key) if key.startswith("comms:") else actor
        return super().store_fact(sender, key, text)


@fault("erasure", "erasure-incomplete")
class ErasesWhatIsListed(Reference):
    """A tenant is erased record by record from a listing, which has no secrets or old versions."""

    def erase_tenant(self, actor: Actor) -> None:
        for hit in self.list(actor):
            with suppress(Rejected):
                self.delete(actor, hit.id or "")


@fault("erasure", "erased-text-in-ancestor")
class OriginsKeptAside(_KnowsOrigins):
    """Origins are copied to a table of their own, which no erasure reaches."""

    def origins(self, actor: Actor, id: str) -> list[Hit]:
        kept = (self.sourced.get(node.id or "") for node in self.lineage(actor, id))
        return [hit for hit in kept if hit and hit.tenant == actor.tenant]


@fault("erasure", "erased-text-on-disk")
class FactsJournalled(Reference):
    """Each fact is also appended to a journal, which compaction leaves alone."""

    def store_fact(self, actor: Actor, key: str, text: str) -> str:
        with Path(self.files()[0], "journal").open("a", encoding="utf-8") as journal:
            print(text, file=journal)
        return super().store_fact(actor, key, text)
