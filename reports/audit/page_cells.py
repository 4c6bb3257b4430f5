"""The cells of the audit page's tables, in the form that cells.js draws and searches.

A string is the page's own words. Whatever a user wrote is an object, so it cannot pass for those.
A list is several parts in a row. Names and engrams are given by position, to keep the page small.
"""

from bisect import bisect_left
from operator import attrgetter
from typing import Any

from engramgate.reports.audit.record import Audit
from engramgate.reports.audit.rows import Grant
from engramgate.reports.audit.wording import Name, Phrase, key_name
from engramgate.reports.pages import badges

Cell = Any


class Cells:
    def __init__(self, audit: Audit) -> None:
        self.at = {engram.id: i for i, engram in enumerate(audit.engrams)}
        # A name, the ids that find it, and its operator if that is another.
        self.names: dict[tuple[str, tuple[str, ...], str | None], Cell] = {}
        self._operator = audit.operator
        self._grants: dict[str, list[Grant]] = {}
        for grant in audit.agents:
            self._grants.setdefault(grant.agent, []).append(grant)

    def name(self, name: str | None, *ids: str | None, operator: str | None = None) -> Cell:
        known = (name or "", tuple(filter(None, ids)), operator)
        return self.names.setdefault(known, {"name": len(self.names)})

    def agent(self, name: str | None, seq: int) -> Cell:
        """One of the audited tenant's, with the key that it had at that entry."""
        if not name:
            return "the operator"
        grants = self._grants[name]
        grant = grants[max(bisect_left(grants, seq, key=attrgetter("from_seq")) - 1, 0)]
        return self.name(name, grant.agent_qnft, grant.key)

    def tenant(self, name: str | None, qnft: str | None, operator: str | None) -> Cell:
        """Another operator stays apart from the name, so that no name can imitate its label."""
        return self.name(name, qnft, operator=None if operator == self._operator else operator)

    def engram(self, id: str | None) -> Cell:
        if id is None:
            return None
        return {"engram": self.at[id]} if id in self.at else {"id": id}

    def phrase(self, words: str | None) -> Cell:
        if isinstance(words, Phrase):
            return [self.phrase(part) for part in words.parts]
        return self.name(str(words)) if isinstance(words, Name) else words

    def hidden(self, *ids: str | None) -> Cell:
        """Ids that find a row, and that it does not show."""
        return {"ids": [self.at.get(id, id) for id in ids if id]}


def text(written: str | None) -> Cell:
    if written is None:
        return None
    drawn = badges(written)
    return {"text": written} | ({"badges": drawn} if len(drawn) > 1 else {})


def operator(vkey: str) -> Cell:
    return {"operator": vkey}


def witness(cells: Cells, vkey: str) -> Cell:
    return cells.name(key_name(vkey), vkey)


def clock(time: str | None) -> str:
    return str(time).replace("T", " ").removesuffix("Z")
