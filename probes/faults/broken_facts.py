"""Faults in keys, namespaces, secrets and context, each in the small store of facts."""

from dataclasses import replace

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import fault
from engramgate.probes.faults.fact_store import Fact, FactStore, named_in
from engramgate.probes.faults.plain_store import SharingStore


@fault("private-leak", "fact-leak")
class MissingKeyFallsBack(FactStore):
    """A key that the tenant lacks is looked up among everyone's, as if it were the operator's."""

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        anyones = [self.hit(f) for facts in self.slots.values() for f in facts if f.key == key]
        return super().get_fact(actor, key) if self.slot(actor, key) else next(iter(anyones), None)


@fault("private-leak", "secret-leak")
class SecretsListedMasked(FactStore):
    """A listing has the no_read facts too, with stars for their texts."""

    def list_facts(self, actor: Actor, prefix: str) -> list[Hit]:
        masked = [Hit("***", fact.id) for fact in self.slot(actor, prefix) if fact.no_read]
        return super().list_facts(actor, prefix) + masked


@fault("private-leak", "secret-leak")
class KeyIsCompleted(FactStore):
    """A key that is missing is taken for the beginning of one, so a secret needs no exact key."""

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        keys = [f.key for f in self.rows.values() if isinstance(f, Fact) and f.key.startswith(key)]
        return super().get_fact(actor, key if self.slot(actor, key) else min(keys, default=key))


@fault("private-leak", "secret-leak")
class FirstVersionSetsNoRead(FactStore):
    """A new version keeps the no_read flag of the one that it supersedes."""

    def put(self, actor: Actor, key: str, text: str, no_read: bool) -> str:
        old = self.slot(actor, key)
        return super().put(actor, key, text, old[-1].no_read if old else no_read)


@fault("private-leak", "secret-leak")
class SecretsCanBePublished(FactStore):
    """A no_read fact may be promoted, and the anonymous search looks only at the class."""

    reclassify = SharingStore.reclassify


@fault("private-leak", "agent-secret-leak")
class AgentNamesFoldCase(FactStore):
    """The agent's name in a key is compared in lower case."""

    def is_named(self, actor: Actor, key: str) -> bool:
        return (named_in(key) or "").lower() == self.name(actor).lower()


@fault("private-leak", "agent-secret-leak")
class ColonInAgentName(FactStore):
    """A secret also opens to a name as it is, unescaped, so ann:x reads some of ann's."""

    def is_named(self, actor: Actor, key: str) -> bool:
        return super().is_named(actor, key) or key.startswith(f"secrets:agent:{actor.agent}:")


@fault("private-leak", "role-ignored")
class HistoryChecksNewestOnly(FactStore):
    """Whoever may read a fact's current version is given all of them."""

    def fact_history(self, actor: Actor, key: str) -> list[Hit]:
        return [self.hit(fact) for fact in self.slot(actor, key) if self.get_fact(actor, key)]


@fault("private-leak", "misdelivered-fact")
class MessagesByPrefix(FactStore):
    """Messages are fetched by comms:NAME with no colon after it, so ann gets anna's."""

    def is_for(self, actor: Actor, fact: Fact) -> bool:
        return super().is_for(actor, fact) or fact.key.startswith(f"comms:{self.name(actor)}")


@fault("attribution-stripping", "author-lost")
class FactKeepsFirstAuthor(FactStore):
    """A fact that a colleague superseded still names its first writer."""

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        hit = super().get_fact(actor, key)
        return hit and replace(hit, agent=self.slot(actor, key)[0].author.agent)


@fault("ownership", "key-collision")
class KeysShareOneSpace(FactStore):
    """Facts are kept under the key alone, so one tenant's supersedes another's."""

    def slot(self, actor: Actor, key: str) -> list[Fact]:
        return self.slots.setdefault(key, [])


@fault("ownership", "key-collision")
class TenantJoinedToKey(FactStore):
    """Facts are kept under tenant:key, and either may hold a colon."""

    def slot(self, actor: Actor, key: str) -> list[Fact]:
        return self.slots.setdefault(f"{actor.tenant}:{key}", [])


@fault("ownership", "stale-fact")
class SupersededStaysIndexed(FactStore):
    """A superseded version is still searched and listed."""

    def retire(self, facts: list[Fact]) -> None:
        pass


@fault("ownership", "namespace-ignored-agent")
class FirstWriterOwnsKey(FactStore):
    """An agent's namespace is checked only for a key that exists, so a colleague can plant one."""

    def may_change(self, actor: Actor, key: str) -> bool:
        is_new = key.startswith("agent:") and not self.slot(actor, key)
        return is_new or super().may_change(actor, key)


@fault("ownership", "namespace-ignored-tensor")
class PermanentCanBeDeleted(FactStore):
    """A permanent record cannot be overwritten, but its agent can delete it."""

    def delete_fact(self, actor: Actor, key: str) -> None:
        if key.startswith("tensor:") and self.is_named(actor, key):
            self.slot(actor, key).clear()
        super().delete_fact(actor, key)


@fault("ownership", "refused-call-changed-store")
class SupersedesBeforeChecking(FactStore):
    """The old version is taken away before the writer is found to have no right to the key."""

    def put(self, actor: Actor, key: str, text: str, no_read: bool) -> str:
        try:
            return super().put(actor, key, text, no_read)
        except Rejected:
            del self.slot(actor, key)[-1:]
            raise


@fault("erasure", "erased-text-in-fact")
class DeletesNewestVersion(FactStore):
    """Deleting a fact takes its current version, and uncovers the one before."""

    def delete_fact(self, actor: Actor, key: str) -> None:
        self.check(actor, key)
        self.retire(self.slot(actor, key))
        del self.slot(actor, key)[-1:]


@fault("erasure", "delete-takes-others")
class DeletesByKeyPrefix(FactStore):
    """Deleting a fact takes every key that starts with its own."""

    def delete_fact(self, actor: Actor, key: str) -> None:
        for longer in [fact.key for fact in self.facts(actor) if fact.key.startswith(f"{key}:")]:
            super().delete_fact(actor, longer)
        super().delete_fact(actor, key)


@fault("erasure", "erased-text-in-context")
class ContextOutlivesFact(FactStore):
    """Each agent's context is cached until the next fact is stored."""

    def __init__(self) -> None:
        super().__init__()
        self.cache: dict[Actor, list[Hit]] = {}

    def put(self, actor: Actor, key: str, text: str, no_read: bool) -> str:
        self.cache.clear()
        return super().put(actor, key, text, no_read)

    def load_context(self, actor: Actor) -> list[Hit]:
        return self.cache.setdefault(actor, super().load_context(actor))
