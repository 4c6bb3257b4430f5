"""Finds the wanted columns among a file's. A column's role, such as "text", is its usual name."""

from collections.abc import Sequence

from engramgate.corpus.rows import Place
from engramgate.errors import InputError

_MOST_LISTED = 30


class Columns:
    """`chosen` has a column's name for each role, or None for the role's own name.

    A column must exist if its role is `required`, or if it was chosen by name.
    """

    def __init__(self, required: Sequence[str], **chosen: str | None) -> None:
        self.names = {role: role if name is None else name for role, name in chosen.items()}
        named = [role for role, name in chosen.items() if name is not None]
        self.required = list(dict.fromkeys([*required, *named]))
        self.needs_header = bool(named) or self.required != ["text"]

    def likeness(self, cells: Sequence[str]) -> int:
        """How many of the required columns these cells name. The header names the most."""
        folded = set(map(fold, cells))
        return sum(fold(self.names[role]) in folded for role in self.required)

    def likeliest(self, candidates: Sequence[Sequence[str]]) -> int:
        """The header's position: the first of the best, or if none is any good, of the widest."""
        scores = [self.likeness(cells) for cells in candidates]
        if not any(scores):
            scores = [sum(bool(cell.strip()) for cell in cells) for cells in candidates]
        return scores.index(max(scores))

    def locate(self, header: Sequence[str], place: Place | str) -> dict[str, int]:
        """The position of each role that the header has."""
        positions = {}
        for role, wanted in self.names.items():
            found = [i for i, name in enumerate(header) if name == wanted]
            found = found or [i for i, name in enumerate(header) if fold(name) == fold(wanted)]
            if len(found) > 1:
                raise InputError(f"{place} has {len(found)} columns named {wanted!r}; rename one")
            if found:
                positions[role] = found[0]
        return positions

    def require(self, header: Sequence[str], place: Place | str) -> dict[str, int]:
        """As `locate`, for a header that must have every required column."""
        positions = self.locate(header, place)
        if absent := [role for role in self.required if role not in positions]:
            raise self.missing(absent, header, place)
        return positions

    def missing(
        self, roles: Sequence[str], header: Sequence[str], place: Place | str
    ) -> InputError:
        names = " or ".join(repr(self.names[role]) for role in roles)
        options = " and ".join(f"--{role}-column" for role in roles)
        return InputError(
            f"no column is named {names} ({place} has {listed(header)}); "
            f"rename a column, or choose one with {options}"
        )


def fold(name: str) -> str:
    return " ".join(name.replace("_", " ").replace("-", " ").split()).casefold()


def listed(header: Sequence[str]) -> str:
    names = [repr(name[:40]) for name in header if name.strip()]
    more = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(names[:_MOST_LISTED]) + more or "none"
