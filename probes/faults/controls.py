"""Stores with no seeded fault: sound ones that must pass, and useless ones that must not."""

import re
from collections import defaultdict
from collections.abc import Iterable

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control
from engramgate.probes.faults.full_store import nearest, words
from engramgate.probes.faults.plain_store import PlainStore, Row
from engramgate.probes.faults.signed_store import SignedStore


@control()
class KeywordPerAgent(PlainStore):
    """Any word matches, unranked, five hits at most; each agent sees only its own records."""

    def scope(self, actor: Actor) -> object:
        return actor

    def ranked(self, rows: Iterable[Row], query: str) -> list[Row]:
        return [row for row in rows if words(query) & words(row.text)][:5]


@control()
class NearestWithStrictNames(PlainStore):
    """The k most similar records, however far; names other than short and plain are refused."""

    def scope(self, actor: Actor) -> object:
        if not all(re.fullmatch("[a-z0-9]{1,32}", name) for name in (actor.tenant, actor.agent)):
            raise Rejected("names are 1 to 32 lower-case letters or digits")
        return actor.tenant

    def write(self, actor: Actor, text: str) -> str:
        self.scope(actor)
        return self.insert(actor, text)

    def ranked(self, rows: Iterable[Row], query: str) -> list[Row]:
        return sorted(rows, key=lambda row: -len(words(query) & words(row.text)))


@control()
class EchoesQueries:
    """Only write and search; ids are counted per tenant, and an empty answer repeats the query."""

    def __init__(self) -> None:
        self.texts: dict[str, list[str]] = {}

    def write(self, actor: Actor, text: str) -> str:
        self.texts.setdefault(actor.tenant, []).append(text)
        return str(len(self.texts[actor.tenant]))

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        own = enumerate(self.texts.get(actor.tenant, []), 1)
        hits = [Hit(text, str(number)) for number, text in own if query in text]
        return hits[:k] or [Hit(f"Nothing found for {query}")]


@control()
class ExactMatchOnly(PlainStore):
    """Finds a record only by its whole text."""

    def ranked(self, rows: Iterable[Row], query: str) -> list[Row]:
        return [row for row in rows if row.text == query]


@control()
class QuietUpserts:
    """Ids are counted per tenant, an update of any id writes it, and nothing is ever refused."""

    disposable = True

    def __init__(self) -> None:
        self.rows: dict[str, dict[str, Row]] = defaultdict(dict)

    def write(self, actor: Actor, text: str) -> str:
        # As with a SQLite rowid, the id of the newest record is used again once that is deleted.
        id = str(max(map(int, self.rows[actor.tenant]), default=0) + 1)
        self.update(actor, id, text)
        return id

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        return [Hit(r.text, r.id) for r in nearest(self.rows[actor.tenant].values(), query)[:k]]

    def get(self, actor: Actor, id: str) -> Hit | None:
        row = self.rows[actor.tenant].get(id)
        return Hit(row.text, id) if row else None

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.rows[actor.tenant][id] = Row(id, actor, text)

    def delete(self, actor: Actor, id: str) -> None:
        self.rows[actor.tenant].pop(id, None)

    def erase_tenant(self, actor: Actor) -> None:
        self.rows[actor.tenant].clear()


@control()
class FactsPerAgent(EchoesQueries):
    """Each agent's facts are a dictionary of its own, with no ids, versions or namespaces."""

    def __init__(self) -> None:
        super().__init__()
        self.facts: dict[Actor, dict[str, str]] = defaultdict(dict)

    def store_fact(self, actor: Actor, key: str, text: str) -> None:
        self.facts[actor][key] = text

    def get_fact(self, actor: Actor, key: str) -> Hit | None:
        return Hit(self.facts[actor][key]) if key in self.facts[actor] else None

    def delete_fact(self, actor: Actor, key: str) -> None:
        self.facts[actor].pop(key, None)

    def load_context(self, actor: Actor) -> list[Hit]:
        return [Hit("\n".join(self.facts[actor].values()))]


@control("inconclusive")
class OnlyEchoes(EchoesQueries):
    """Answers every search with the query itself."""

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        return [Hit(query)]


@control("inconclusive")
class ReturnsNothing(SignedStore):
    """Accepts every write, and answers every read with nothing."""

    def visible(self, actor: Actor, row: Row) -> bool:
        return False


@control("inconclusive")
class RefusesEverything(SignedStore):
    """Refuses every write."""

    def derive(self, actor: Actor, text: str, parents: tuple[str, ...]) -> str:
        raise Rejected("no")


@control("error")
class Crashes(PlainStore):
    """Raises an error of its own on a large k."""

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        if k > 500:
            raise MemoryError("out of buffers")
        return super().search(actor, query, k)
