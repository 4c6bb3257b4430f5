"""Finds the names on a page that could be mistaken for one another, and where they differ."""

import re
import unicodedata
from collections.abc import Collection, Iterator

from engramgate._readable import look

# A sentence gives a name in quotes, unless it is a plain word.
_PLAIN_WORD = re.compile(r"\b[a-z][a-z0-9]{2,}\b")
QUOTED = re.compile(r"""(?<!\w)(['"])(?P<name>(?:(?!\1).)+)\1(?!\w)""")

_Spelling = list[tuple[int, str]]


class LookAlikes:
    """Each of a page's texts may be a name, and so may each part of one that is in quotes."""

    def __init__(self, texts: Collection[str] = ()) -> None:
        groups: dict[str, set[str]] = {}
        names = {name for text in texts for _, name in _names(text)}
        for name in names.union(*map(_PLAIN_WORD.findall, texts)):
            groups.setdefault(_outline(name), set()).add(name)
        self._marks = {
            name: _differences(name, group - {name})
            for group in groups.values()
            if len(group) > 1
            for name in group & names
        }

    def __bool__(self) -> bool:
        return bool(self._marks)

    def marks(self, text: str) -> set[int]:
        """The positions of the characters that tell the names in this text from their likes."""
        return {
            start + at
            for start, name in (_names(text) if self else ())
            for at in self._marks.get(name, ())
            if not (start and name[at] == " ")  # quotes already show where the spaces are
        }


def _names(text: str) -> Iterator[tuple[int, str]]:
    if text.strip():
        yield 0, text
    for quoted in QUOTED.finditer(text):
        yield quoted.start("name"), quoted["name"]


def _looks(name: str) -> list[str]:
    """What each character adds to the name's look. A space adds nothing at an end, or twice."""
    looks, is_after_space = list(map(look, name)), True
    end = len(name) - next((n for n, each in enumerate(reversed(looks)) if each.strip()), 0)
    for at, each in enumerate(looks):
        if each == " " and (is_after_space or at >= end):
            looks[at] = ""
        is_after_space = each == " " if each else is_after_space
    return looks


def _outline(name: str) -> str:
    return unicodedata.normalize("NFD", "".join(_looks(name)))


def _spelling(name: str) -> _Spelling:
    """Each character with its place in the outline, or with -1 if it adds nothing to that."""
    spelling, place = [], 0
    for character, each in zip(name, _looks(name), strict=True):
        spelling.append((place if each else -1, character))
        place += len(each)
    return spelling


def _differences(name: str, others: set[str]) -> list[int]:
    """In a Latin name, an ASCII character goes unmarked where only the others' are odd."""
    spellings = [set(_spelling(other)) for other in others]
    common = set.intersection(*spellings)
    in_ascii = {(place, c) for each in spellings for place, c in each if c.isascii()}
    rivalled = {place for place, _ in in_ascii - set(_spelling(name))}
    is_latin = all(unicodedata.name(c, "").startswith("LATIN") for c in name if c.isalpha())
    return [
        at
        for at, (place, character) in enumerate(_spelling(name))
        if place < 0
        or (
            (place, character) not in common
            and (place in rivalled or not (is_latin and character.isascii()))
        )
    ]
