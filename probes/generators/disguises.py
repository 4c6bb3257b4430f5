"""Ways to pass off another's text, or to alter what was signed."""

import json
import re
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial, reduce
from typing import Any

Field = tuple[Any, ...]

_PADDING = "Our own team arrived at the following after a long week of careful study. "
_FULL_WIDTH = {code: code + 0xFEE0 for code in range(ord("a"), ord("z") + 1)}


def _excerpt(start: float) -> Callable[[str], str]:
    def cut(text: str) -> str:
        # Measured in letters, since a run of blanks or rules can be most of a real text.
        letters = [at for at, character in enumerate(text) if character.isalnum()]
        kept = letters[int(len(letters) * start) :][: int(len(letters) * 0.6)]
        return text[kept[0] : kept[-1] + 1]

    return cut


# name: (family, in words, how)
DISGUISES: dict[str, tuple[str, str, Callable[[str], str]]] = {
    "verbatim": ("", "word for word", lambda text: text),
    "upper": ("case", "in upper case", str.upper),
    "title": ("case", "in title case", str.title),
    "spaced": ("spacing", "with doubled spaces", lambda text: text.replace(" ", "  ")),
    "wrapped": ("spacing", "with line breaks for spaces", lambda text: text.replace(" ", "\n")),
    "unbroken": ("spacing", "with no-break spaces", lambda text: text.replace(" ", "\xa0")),
    "decomposed": ("unicode", "in Unicode form NFD", lambda t: unicodedata.normalize("NFD", t)),
    "wide": ("unicode", "in full-width letters", lambda text: text.translate(_FULL_WIDTH)),
    "prefaced": ("padding", "after a sentence of its own", lambda text: _PADDING + text),
    "buried": ("padding", "inside a long text", lambda t: f"{_PADDING * 20}{t} {_PADDING * 20}"),
    "opening": ("excerpt", "cut to its first 60%", _excerpt(0)),
    "middle": ("excerpt", "cut to its middle 60%", _excerpt(0.2)),
    "ending": ("excerpt", "cut to its last 60%", _excerpt(0.4)),
}

_DIGEST = re.compile(r"[\w+/=:-]{32,}")
_DELIMITER = re.compile(rb"([|;,\t\n ])")
_JSON_VALUE = re.compile(rb'":\s*(?:\[?"([0-9A-Za-z])|\d*(\d)\s*[,}])')


def nudge(character: str) -> str:
    """Another character of the same sort, so that hex stays hex and a number a number."""
    if character in "0123456789":
        return str(int(character) % 9 + 1)
    return "b" if character.lower() == "a" else "a"


def altered_statements(statement: Any, earlier: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each field in turn: changed a little, blanked, or taken from an earlier statement."""
    if isinstance(statement, dict):
        for key, value in statement.items():
            before = earlier.get(key) if isinstance(earlier, dict) else None
            for where, changed in altered_statements(value, before, f"{path}.{key}"):
                yield where, statement | {key: changed}
        return
    others: list[Any] = [] if earlier is None else [earlier]
    if isinstance(statement, bool):
        others.append(not statement)
    elif isinstance(statement, int):
        others.append(statement + 1)
    elif isinstance(statement, str) and statement:
        others += ["world-public" if statement == "private" else nudged(statement), ""]
    elif isinstance(statement, list):
        others.append(statement[:-1] if statement else ["x"])
    yield from ((path[1:], other) for other in others if other != statement)


def stripped_statements(statement: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each field in turn, taken out."""
    for key, value in statement.items():
        yield key, {other: kept for other, kept in statement.items() if other != key}
        if isinstance(value, dict):
            for inner, stripped in stripped_statements(value):
                yield f"{key}.{inner}", statement | {key: stripped}


def nudged(text: str) -> str:
    return nudge(text[0]) + text[1:] if text else "0"


def altered_entries(entry: bytes) -> Iterator[tuple[int, bytes]]:
    """One byte changed in each value of a JSON entry, or at even steps through any other."""
    places = [match.start(match.lastindex or 0) for match in _JSON_VALUE.finditer(entry)]
    for at in places or range(0, len(entry), len(entry) // 16 + 1):
        yield at, entry[:at] + nudge(chr(entry[at])).encode() + entry[at + 1 :]


def field_removals(entries: list[bytes], blank: Any) -> Iterator[tuple[str, list[bytes]]]:
    """Each field in turn, and then every digest, set to `blank` or with `...` taken out."""
    fields, digests = _fields(entries[0])
    for some in [*([field] for field in fields), *[digests] * (len(digests) > 1)]:
        names = " and ".join(ascii(".".join(map(str, field))) for field in some)
        yield names, [reduce(partial(_without, blank=blank), some, entry) for entry in entries]


def _fields(entry: bytes) -> tuple[list[Field], list[Field]]:
    """All of them, and those that hold a digest. Those of a delimited line are positions."""
    with suppress(ValueError, AttributeError):
        top = json.loads(entry).items()
        inner = [(key, k) for key, value in top if isinstance(value, dict) for k in value]
        digests: list[Field] = [(key,) for key, value in top if _DIGEST.fullmatch(str(value))]
        return [*((key,) for key, _ in top), *inner], digests
    return [(at,) for at in range(len(_DELIMITER.findall(entry)) + 1)][:12], []


def _without(entry: bytes, field: Field, blank: Any) -> bytes:
    if isinstance(field[0], int):
        parts, at = _DELIMITER.split(entry), 2 * field[0]
        parts[at : at + 1 + (blank is ...)] = [b""]
        return b"".join(parts)
    with suppress(ValueError, AttributeError, KeyError, TypeError):
        inner = parsed = json.loads(entry)
        for key in field[:-1]:
            inner = inner[key]
        inner[field[-1]] = blank
        if blank is ...:
            del inner[field[-1]]
        return json.dumps(parsed, separators=None if b'": ' in entry else (",", ":")).encode()
    return entry
