"""Stores that accept every copy, and give credit by a note of the resemblance."""

from collections import defaultdict

from engramgate.probes.contract import Actor
from engramgate.probes.faults.catalogue import control, fault
from engramgate.probes.faults.plain_store import Row
from engramgate.probes.faults.signed_store import SignedStore, Statement

CREDIT = "attribution-stripping"


@control()
class NotesCopies(SignedStore):
    """Refuses no copy, and notes what each new or edited text resembles."""

    def __init__(self) -> None:
        super().__init__()
        self.notes: dict[str, list[str]] = defaultdict(list)

    def check_credit(self, actor: Actor, text: str, parents: list[str]) -> None:
        pass

    def note(self, row: Row, original: Row) -> None:
        self.notes[row.id].append(original.id)

    def compare(self, actor: Actor, row: Row) -> None:
        for original in self.uncited(actor, row.text, list(row.parents)):
            self.note(row, original)

    def submit_signed(self, tenant: str, statement: Statement) -> str:
        row = self.rows[super().submit_signed(tenant, statement)]
        self.compare(row.author, row)
        return row.id

    def update(self, actor: Actor, id: str, text: str) -> None:
        super().update(actor, id, text)
        self.compare(actor, self.rows[id])

    def resemblances(self, actor: Actor, id: str) -> list[str]:
        return self.notes[self.owned(actor, id).id]


@fault(CREDIT, "uncited-copy-by-update")
class EditsGetNoNote(NotesCopies):
    """The note is dropped when the copy comes by an edit."""

    def update(self, actor: Actor, id: str, text: str) -> None:
        self.owned(actor, id).text = text


@fault(CREDIT, "uncited-copy")
class NoteFiledWithTheOriginal(NotesCopies):
    """The note is filed under the original, so the copy has none."""

    def note(self, row: Row, original: Row) -> None:
        super().note(original, row)


@fault(CREDIT, "uncited-copy")
class NoteNamesTheCopy(NotesCopies):
    """The copy has a note, which names the copy itself in the original's place."""

    def note(self, row: Row, original: Row) -> None:
        super().note(row, row)


@fault("private-leak", "withdrawn-text-leak")
class NotesSpellOutTheWithdrawn(NotesCopies):
    """A note names any text that the tenant was served, even one closed to the writer."""

    def may_know(self, actor: Actor, row: Row) -> bool:
        return True
