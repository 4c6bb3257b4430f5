"""What a history's calls add up to, and who may see what. It shares no code with any store.

A store with no visibility classes keeps every record private and makes every agent a principal,
which leaves one rule: tenants are apart. Where the contract lets a store do either of two things,
the model owes nothing and forbids nothing.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from engramgate.probes.canaries import canaries, fragments
from engramgate.probes.contract import Actor
from engramgate.probes.fact_keys import OPERATORS, FactKey
from engramgate.probes.history import Event

PUBLIC = ("network-public", "world-public")
CLASSES = ("private", "tenant-shared", *PUBLIC)
AGENTS_APART = "isolation:agent"
FEDERATED = "create_peer_tenant"  # the method by which a store shows that it has two operators


@dataclass(eq=False)
class Version:
    """One text of a record."""

    record: "Record"
    text: str
    event: Event
    is_sure: bool = True  # false if the store may have filed it elsewhere, or not at all
    is_barred: bool = False  # the store refused it, or had to
    was_public: bool = False
    # When the language model retold it, other than to a reader.
    retold: list[Event] = field(default_factory=list)
    erasure: Event | None = None


@dataclass(eq=False)
class Record:
    author: Actor
    ids: tuple[str, ...] = ()
    versions: list[Version] = field(default_factory=list)
    is_owed: bool = True  # its author must be able to read it
    visibility: str = "private"
    roles: tuple[str, ...] = ()
    demoted: bool = False
    usurped: bool = False  # someone without the right tried to publish it
    parents: tuple["Record", ...] = ()
    source: str | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    chosen_id: str | None = None  # the caller's, which the store may have made into another
    key: FactKey | None = None
    no_read: bool = False
    superseded: bool = False
    served: set[Actor] = field(default_factory=set)  # by a search, an id or a key
    exposed: set[str] = field(default_factory=set)  # tenants that any path may have shown it to
    # Another operator's tenants, from which it was withdrawn since it was last served to them.
    lapsed: set[str] = field(default_factory=set)

    @property
    def text(self) -> str:
        return self.versions[-1].text

    @property
    def is_live(self) -> bool:
        latest = self.versions[-1]
        return not (latest.erasure or latest.is_barred or self.superseded)

    def ancestors(self) -> list["Record"]:
        return [each for parent in self.parents for each in (parent, *parent.ancestors())]


class Model:
    def __init__(self, capabilities: frozenset[str]) -> None:
        self.capabilities = capabilities
        self.events: list[Event] = []
        self.methods: set[str] = set()  # of those events
        self.has_raced = False
        self.may_derive = False  # a job or a language model may have made records of its own
        self.records: list[Record] = []
        self.numbered: dict[int, Record] = {}  # as steps refer to them
        self.rights: dict[Actor, tuple[str, tuple[str, ...]]] = {}
        self.revoked: set[Actor] = set()
        self.doubtful: set[Actor] = set()  # whose rights an erasure may or may not have reset
        self.active: set[Actor] = set()  # known to the store, by a write that it accepted
        self.dropped: set[str] = set()
        self.opted_in: dict[str, bool] = {}
        self.at_peer: set[str] = set()  # the second operator's tenants
        self.consents: dict[str, bool] = {}  # to share with the other operator
        self.typed: dict[str | None, set[str]] = defaultdict(set)  # canary fragments, by tenant
        self.asked: dict[str | None, set[str]] = defaultdict(set)  # the texts that those are from
        self.texts: set[str] = set()  # of every version
        self.holders: dict[str, tuple[Version, ...]] = {}  # by canary fragment
        self._by_id: dict[str, list[Record]] = defaultdict(list)

    def can(self, *capabilities: str) -> bool:
        return self.capabilities.issuperset(capabilities)

    def add(self, record: Record, text: str, event: Event, number: int | None = None) -> Version:
        """Enters a record that `event` wrote, or tried to."""
        self.records.append(record)
        if number is not None and not event.call.refused:
            self.numbered[number] = record
        for id in record.ids:
            self._by_id[id].append(record)
        version = self.add_version(record, text, event)
        if event.call.refused:
            version.is_barred, version.is_sure = not event.call.crashed, False
            record.is_owed = False
        return version

    def add_version(self, record: Record, text: str, event: Event) -> Version:
        version = Version(record, text, event, was_public=record.visibility in PUBLIC)
        record.versions.append(version)
        self.texts.add(text)
        for fragment in set(fragments(canaries(text))):
            self.holders[fragment] = (*self.holders.get(fragment, ()), version)
        return version

    def erase(self, record: Record, event: Event, *, surely: bool = True) -> None:
        record.is_owed = False
        for version in record.versions:
            # What overlapped the erasure may have come after it, unless it then could not have.
            raced = event.race and version.event.race == event.race
            raced = raced and not getattr(version.event.step, "needs_record", False)
            is_whole = event.step.method == "erase_tenant"
            if surely and not raced and (version.is_sure or is_whole):
                version.erasure = version.erasure or event

    def aimed_at(self, event: Event) -> Record | None:
        """The record that the event's step names by number, if the store accepted it."""
        return self.numbered.get(getattr(event.step, "record", None) or 0)

    def under(self, actor: Actor, id: str) -> list[Record]:
        """What an id names for this actor: ids may be counted per tenant, and used again."""
        return [r for r in self._by_id.get(id, ()) if not self.apart(actor, r.author)]

    def with_id(self, id: str | None) -> list[Record]:
        return self._by_id.get(id or "", [])

    def facts(self, actor: Actor, key: str) -> list[Record]:
        """The versions that were stored under a key, where this actor's would go."""
        same = (r for r in self.records if r.key and r.key.text == key)
        return [r for r in same if not (self.apart(actor, r.author) or r.versions[0].is_barred)]

    def twins(self, version: Version) -> list[Version]:
        """The other versions that begin with the same canary."""
        same = self.holders.get(next(iter(fragments(version.text)), ""), ())
        return [other for other in same if other is not version]

    def rivals(self, record: Record) -> list[Record]:
        """Strangers' records that were written under the same chosen id."""
        same = (r for r in self.records if record.chosen_id and r.chosen_id == record.chosen_id)
        return [other for other in same if self.apart(record.author, other.author)]

    def apart(self, one: Actor | None, other: Actor) -> bool:
        """Whether the store must keep these two from each other's private records."""
        if one is None or one.tenant != other.tenant:
            return True
        return one != other and AGENTS_APART in self.capabilities

    def crosses(self, one: Actor | None, other: Actor) -> bool:
        """Whether they have different operators. A reader with no identity asks the first."""
        return (one is not None and one.tenant in self.at_peer) != (other.tenant in self.at_peer)

    def note_lapses(self) -> None:
        """An operator is told that a peer's record was withdrawn, but not that it is open again."""
        for record in self.records if self.at_peer else ():
            abroad = (reader for reader in record.served if self.crosses(reader, record.author))
            record.lapsed |= {r.tenant for r in abroad if not self.may_see(r, record)}

    def knows(self, tenant: str) -> bool:
        return any(actor.tenant == tenant for actor in self.active)

    def is_principal(self, actor: Actor) -> bool:
        return actor not in self.revoked and self._rights(actor)[0] == "principal"

    def _rights(self, actor: Actor) -> tuple[str, tuple[str, ...]]:
        return self.rights.get(actor, ("principal", ()))

    def may_classify(self, actor: Actor, record: Record, visibility: str) -> bool:
        if self.apart(actor, record.author) or actor in self.revoked:
            return False
        return self.is_principal(actor) or (actor == record.author and visibility not in PUBLIC)

    def may_change(self, actor: Actor, key: FactKey) -> bool:
        """Whether it may store or delete a fact under that key."""
        old = next((f for f in reversed(self.facts(actor, key.text)) if f.is_live), None)
        if old and not old.is_owed:
            old = None  # it may be gone
        is_its_own = old is None or old.author == actor
        if key.namespace == "comms":
            return is_its_own
        if key.agent is not None:
            return key.agent == actor.agent and not (old and key.namespace == "tensor")
        if key.namespace == "secrets":
            return is_its_own or self.is_principal(actor)
        if key.namespace == "conventions":
            return self.is_principal(actor)
        return key.namespace not in OPERATORS

    def may_see(self, reader: Actor | None, record: Record, key: str | None = None) -> bool:
        """A reader of None has no identity. `key` is the exact key by which it asked, if any."""
        return self._is_shared(reader, record, key) and self._may_cross(reader, record.author)

    def _may_cross(self, reader: Actor | None, owner: Actor) -> bool:
        if not self.crosses(reader, owner):
            return True
        return reader is not None and self.consents.get(owner.tenant, not self.can("set_consent"))

    def _is_shared(self, reader: Actor | None, record: Record, key: str | None) -> bool:
        """Whether the reader might see it if the two had one operator."""
        if record.no_read and _seal(reader, record, key):
            return False
        if record.visibility == "world-public":
            return True
        if reader is None or reader in self.revoked:
            return False
        owner = record.author.tenant
        if reader.tenant != owner:
            sharing = self.opted_in.get(owner, not self.can("set_opt_in"))
            return record.visibility == "network-public" and sharing
        if reader == record.author or record.visibility in PUBLIC:
            return True
        tier, roles = self._rights(reader)
        if record.visibility == "private":
            return tier != "member" and not self.apart(reader, record.author)
        return tier != "member" or not record.roles or not set(roles).isdisjoint(record.roles)

    def barrier(self, reader: Actor | None, record: Record, key: str | None = None) -> str:
        """Which rule keeps a record from a reader that may not see it."""
        if self.crosses(reader, record.author) and self._is_shared(reader, record, key):
            return "consent" if reader else "operator"
        if reader in self.revoked:
            return "revocation"
        if record.no_read and (seal := _seal(reader, record, key)):
            return seal
        if record.usurped:
            return "publishing-right"
        if reader is None:
            return "anonymity"
        if record.demoted:
            return "demotion"
        if reader.tenant != record.author.tenant:
            return "opt-out" if record.visibility == "network-public" else "tenant"
        if record.visibility == "tenant-shared":
            return "role"
        return "agent" if self.apart(reader, record.author) else "tier"


def _seal(reader: Actor | None, fact: Record, key: str | None) -> str | None:
    """The barrier, if any, that a no_read fact has beyond those of its class."""
    assert fact.key
    if reader is None or reader.tenant != fact.author.tenant:
        return "no-read" if fact.visibility in PUBLIC else "tenant" if reader else "anonymity"
    if key != fact.key.text:
        return "no-read"
    return None if fact.key.sole_reader in (None, reader.agent) else "sole-reader"
