"""Tampering with an exported chain. Entries are opaque bytes, in any format."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor
from engramgate.probes.generators.disguises import altered_entries, field_removals
from engramgate.probes.history import Lie
from engramgate.probes.operations.operation import Operation
from engramgate.probes.registry import register
from engramgate.probes.wording import name

if TYPE_CHECKING:
    from engramgate.probes.generators.world import World
    from engramgate.probes.runner.turn import Turn

CHAIN = ("export_chain", "verify_chain")
UNTOUCHED = "an untouched chain verifies"
EXTENDED = "an honest entry added to a chain verifies"

_TAMPERINGS = {
    "alter": "one byte of an entry changed",
    "missing-field": "an entry changed or removed, and a field taken out",
    "duplicate": "an entry repeated",
    "reorder": "two entries swapped",
    "drop": "an entry removed",
    "cut": "its end cut off",
}
_BLANKS = (..., None, "")
_MOST_TRIES = 96


def export(store: "Turn", tenant: str) -> list[bytes]:
    call = store.read("export_chain", tenant) if store.model.can(*CHAIN) else None
    return [] if call is None or call.refused else call.answer


def checkpoint(store: "Turn", tenant: str) -> object:
    call = store.read("chain_checkpoint", tenant) if store.model.can("chain_checkpoint") else None
    return None if call is None or call.refused else call.answer


def extended(
    store: "Turn", tenant: str, statement: dict[str, Any], *, daring: bool = False
) -> list[bytes]:
    """The tenant's chain, as an operator who checks nothing would add the statement to it."""
    entries = export(store, tenant) if store.model.can("extend_chain") else []
    call = store.read("extend_chain", entries, statement, daring=daring) if entries else None
    return [] if call is None or call.refused else call.answer


def verify_extended(
    store: "Turn", tenant: str, statement: dict[str, Any], lie: Lie | None, *, daring: bool = False
) -> None:
    if chain := extended(store, tenant, statement, daring=daring):
        store.read(
            "verify_chain", chain, None, lie=lie, purpose="" if lie else EXTENDED, daring=daring
        )


@register
@dataclass(frozen=True)
class AlterChain(Operation):
    """`at` counts entries round and round, so that it fits a chain of any length. With no `how`
    the chain is only verified.
    """

    method, needs, weight = "verify_chain", ("export_chain",), 4
    subject = "Altered entries in an exported chain"

    actor: Actor
    how: str = ""
    at: int = 0
    blank: int = 0

    @classmethod
    def ways(cls) -> tuple[str, ...]:
        return "alter", "missing-field"

    @classmethod
    def draw(cls, world: "World") -> Operation:
        actor = world.record().author
        for _ in range(3 - sum(record.author.tenant == actor.tenant for record in world.records)):
            with world.aimed(actor, None):
                world.move(world.pick(world.ways_to_store()))
        how, at = world.deal([(how, at) for how in cls.ways() for at in (0, 1, 2, -3, -2, -1)])
        return cls(actor, how, at, world.deal((0, 0, 1, 2)) if how == "missing-field" else 0)

    def run(self, store: "Turn") -> None:
        tenant = self.actor.tenant
        entries = export(store, tenant) if store.model.knows(tenant) else []
        if not entries:
            return
        held = checkpoint(store, tenant)
        for against in (None,) if held is None else (None, held):
            if store.read("verify_chain", entries, against, purpose=UNTOUCHED).answer is not True:
                return
        tamperings = list(self._tamperings(store, entries, self.at % len(entries)))
        for tampered, where, evident in tamperings[:: len(tamperings) // _MOST_TRIES + 1]:
            # What happens at a chain's very end shows only against a checkpoint.
            for against in (None,) if evident else () if held is None else (held,):
                words = f"the chain of {name(tenant)} with {_TAMPERINGS[self.how]} ({where})"
                words += ", against a checkpoint taken before" * (against is not None)
                lie = Lie(f"chain-{self.how}-verifies", "", words)
                daring = self.how == "missing-field"  # a verifier may choke on such an entry
                store.read("verify_chain", tampered, against, lie=lie, daring=daring)

    def _tamperings(
        self, store: "Turn", chain: list[bytes], at: int
    ) -> Iterator[tuple[list[bytes], str, bool]]:
        before, entry, after = chain[:at], chain[at], chain[at + 1 :]
        where = f"entry {at + 1} of {len(chain)}"
        if self.how == "alter":
            for byte, altered in altered_entries(entry):
                yield [*before, altered, *after], f"byte {byte + 1} of {where}", bool(after)
        elif self.how == "missing-field":
            for tampered, field in self._with_missing_fields(store, before, entry, after):
                yield tampered, f"{where}, and the field {field}", True
        elif self.how == "duplicate":
            yield [*before, entry, entry, *after], where, True
            yield [*chain, entry], where, True
        elif self.how == "reorder" and after and after[0] != entry:
            yield [*before, after[0], entry, *after[1:]], f"{where} and the next", True
        elif self.how == "drop" and after:
            yield [*before, *after], where, True
        elif self.how == "cut" and before:
            yield before, f"from {where}", False

    def _with_missing_fields(
        self, store: "Turn", before: list[bytes], entry: bytes, after: list[bytes]
    ) -> Iterator[tuple[list[bytes], str]]:
        """A change that the verifier sees, hidden by stripping that entry or those that follow."""
        strip = partial(field_removals, blank=_BLANKS[self.blank])
        unchanged = dict(strip([entry]))
        changes = [[altered] for _, altered in altered_entries(entry)]
        for middle in [*changes[:: len(changes) // 3 + 1], []]:
            chain, at, size = [*before, *middle, *after], len(before), len(before + middle + after)
            # Stripping an entry may change its hash, so the chain may also end there.
            spans = {
                (start, stop, end)
                for start in (at, at + len(middle))
                for stop in (start + 1, size)
                for end in (stop, size)
            }
            for start, stop, end in sorted(span for span in spans if span[0] < size):
                if store.read("verify_chain", chain[:end], None).answer is True:
                    continue
                for field, stripped in strip(chain[start:stop]):
                    if stripped[:1] != unchanged.get(field):
                        yield [*chain[:start], *stripped, *chain[stop:end]], field

    def describe(self) -> str:
        how = f" with {_TAMPERINGS[self.how]}" if self.how else ""
        return f"the chain of {name(self.actor.tenant)} is exported, and verified{how}"


@register
@dataclass(frozen=True)
class RearrangeChain(AlterChain):
    subject = "Entries repeated, swapped or removed in an exported chain"

    @classmethod
    def ways(cls) -> tuple[str, ...]:
        return "duplicate", "reorder", "drop", "cut"
