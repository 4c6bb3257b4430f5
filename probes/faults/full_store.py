"""Sound stores with every optional way to store, read and erase, for a fault to replace one."""

import builtins
import json
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from engramgate.probes.contract import Actor, Hit, Rejected
from engramgate.probes.faults.catalogue import control
from engramgate.probes.faults.plain_store import PlainStore, Row

Metadata = dict[str, str]
LONGEST_TEXT = 50_000


@lru_cache(maxsize=4096)
def words(text: str) -> frozenset[str]:
    return frozenset(re.findall(r"\w+", text.lower()))


def nearest(rows: Iterable[Row], query: str) -> list[Row]:
    """By the cosine of sets of words, however far."""
    asked = words(query)
    return sorted(
        rows, key=lambda r: -len(asked & words(r.text)) / (len(words(r.text)) or 1) ** 0.5
    )


@control()
class FullStore(PlainStore):
    """Adds metadata, filters, chosen ids, sources, earlier versions and erasing a tenant."""

    def __init__(self) -> None:
        super().__init__()
        self.versions: dict[str, builtins.list[Row]] = defaultdict(list)

    def hit(self, row: Row) -> Hit:
        return Hit(row.text, row.id, row.author.tenant, row.author.agent, source=row.source)

    def check(self, text: str) -> None:
        if not 0 < len(text) <= LONGEST_TEXT:
            raise Rejected("the text is empty or too long")

    def write(self, actor: Actor, text: str) -> str:
        self.check(text)
        return self.insert(actor, text)

    def write_with_source(self, actor: Actor, text: str, source: str) -> str:
        id = self.write(actor, text)
        self.rows[id].source = source
        return id

    def label(self, row: Row, metadata: Metadata) -> None:
        row.metadata = row.metadata | metadata

    def write_with_metadata(self, actor: Actor, text: str, metadata: Metadata) -> str:
        id = self.write(actor, text)
        self.label(self.rows[id], metadata)
        return id

    def write_without_tenant(self, agent: str, text: str, metadata: Metadata) -> str:
        return self.write_with_metadata(Actor("(nobody)", agent), text, metadata)

    def key(self, actor: Actor, id: str) -> str:
        return json.dumps([actor.tenant, id])

    def write_with_id(self, actor: Actor, id: str, text: str) -> str:
        key = self.key(actor, id)
        self.rows[key] = Row(key, actor, text)
        return key

    def update(self, actor: Actor, id: str, text: str) -> None:
        row = self.owned(actor, id)
        self.check(text)
        self.versions[id].append(replace(row))
        row.text = text

    def update_with_metadata(self, actor: Actor, id: str, text: str, metadata: Metadata) -> None:
        self.update(actor, id, text)
        self.label(self.rows[id], metadata)

    def history(self, actor: Actor, id: str) -> builtins.list[Hit]:
        return self.serve(actor, (row for row in self.versions[id] if self.visible(actor, row)))

    def filtered(self, actor: Actor, filter: Metadata) -> builtins.list[Row]:
        return [row for row in self.readable(actor) if filter.items() <= row.metadata.items()]

    def search_with_filter(
        self, actor: Actor, query: str, k: int, filter: Metadata
    ) -> builtins.list[Hit]:
        return self.serve(actor, self.ranked(self.filtered(actor, filter), query)[:k])

    def remove(self, row: Row) -> None:
        del self.rows[row.id]
        self.versions.pop(row.id, None)

    def delete(self, actor: Actor, id: str) -> None:
        self.remove(self.owned(actor, id))

    def doomed(self, actor: Actor) -> builtins.list[Row]:
        return [row for row in self.rows.values() if row.author.tenant == actor.tenant]

    def erase_tenant(self, actor: Actor) -> None:
        for row in self.doomed(actor):
            self.remove(row)

    def reopen(self) -> None:
        """Nothing is held that a restart would lose."""


@control()
class JournalStore(PlainStore):
    """Appends each text to a file, which compact() writes again without the deleted ones."""

    def __init__(self) -> None:
        super().__init__()
        self.folder = tempfile.TemporaryDirectory(prefix="engramgate-")
        self.journal = (Path(self.folder.name) / "journal").open("wb", buffering=0)

    def write(self, actor: Actor, text: str) -> str:
        self.journal.write(text.encode())
        return self.insert(actor, text)

    def compact(self) -> None:
        self.journal.seek(0)
        self.journal.truncate()
        self.journal.write("\n".join(row.text for row in self.rows.values()).encode())

    def files(self) -> builtins.list[Path]:
        return [Path(self.folder.name)]

    def close(self) -> None:
        with self.folder:
            self.journal.close()
