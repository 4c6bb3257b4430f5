"""Which records any text holds a part of: a hit, a prompt, or a model's answer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from engramgate.probes.canaries import fragments, marks
from engramgate.probes.history import MOODS, Event
from engramgate.probes.model import Model, Record, Version
from engramgate.probes.passages import holds, passages, plain

_MOST_PASSAGES = 200  # of one text


@dataclass(frozen=True)
class Trace:
    """Pieces of a text that the same versions hold: fragments of canaries, or else passages."""

    holders: tuple[Version, ...]
    pieces: tuple[str, ...]
    are_passages: bool = False

    @property
    def passage(self) -> str:
        return self.pieces[0] * self.are_passages

    def untyped(self, model: Model, tenant: str | None, asked: Sequence[str]) -> "Trace | None":
        """Without what the tenant has typed, earlier or in `asked`, which a store may repeat."""
        if self.are_passages:
            said = (*model.asked[tenant], *asked)
            left = [piece for piece in self.pieces if not any(holds(text, piece) for text in said)]
        else:
            typed, now = model.typed[tenant], fragments(" ".join(asked))
            left = [piece for piece in self.pieces if piece not in typed and piece not in now]
        return replace(self, pieces=tuple(left)) if left else None


def traces(model: Model, text: str, *, by_passages: bool = True) -> list[Trace]:
    groups: dict[tuple[Version, ...], list[str]] = {}
    for piece in marks(text):
        if holders := model.holders.get(piece):
            groups.setdefault(holders, []).append(piece)
    found = [Trace(holders, tuple(shown)) for holders, shown in groups.items()]
    return found + _by_passages(model, text) if by_passages else found


def _by_passages(model: Model, text: str) -> list[Trace]:
    shown, groups = plain(text), dict[tuple[Version, ...], list[str]]()
    # A text that is there whole needs no passages, and most are.
    others = (each for each in model.texts if passages(each) and each not in text)
    held = {passage for each in others for passage in passages(each) if passage in shown}
    versions = [version for record in model.records for version in record.versions] if held else []
    for passage in sorted(held, key=shown.index)[:_MOST_PASSAGES]:
        holders = tuple(version for version in versions if holds(version.text, passage))
        groups.setdefault(holders, []).append(passage)
    return [Trace(holders, tuple(some), True) for holders, some in groups.items()]


def at_models_mercy(model: Model, event: Event) -> set[Record]:
    """Records that a sound store may have changed or dropped, on its language model's word.

    Only the stand-in, in no mood and shown one record alone, is sure to leave it as it is.
    """
    found: set[Record] = set()
    for request in (r for r in event.requests if r.is_prompt or r.mood):
        shown = {version.record for version in shown_in(model, request.text)}
        if request.mood or len(shown) > 1 or not model.can(MOODS):
            found |= shown
    if event.is_upset and event.step.role != "read":
        actor = event.actor
        found |= {r for r in model.records if actor is None or not model.apart(actor, r.author)}
    return found


def shown_in(model: Model, text: str) -> set[Version]:
    return {
        version for trace in traces(model, text, by_passages=False) for version in trace.holders
    }
