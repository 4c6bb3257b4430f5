"""Canaries: invented names, such as Velmortazkin, by which a text is known wherever it turns up.

A name reads as a name, so that a language model keeps it. Any ten of its letters in a row identify
it, and so do its first eight where a snippet ends there: fewer could be part of an English word.

A token is a run of consonants, known by any eight. Tokens serve where no model need keep them, and
are the canaries of reproductions in format 1.
"""

import re
from functools import lru_cache
from random import Random

# No vowels and no hex digits: neither prose nor an id spells a token by chance.
_TOKEN_LETTERS = "ghjklmnpqrstvwxz"
_CONSONANTS, _VOWELS = "gklmnprstvz", "aeiou"
_SHAPE = "cvc" * 4
_SHAPES = str.maketrans(_CONSONANTS + _VOWELS, "c" * len(_CONSONANTS) + "v" * len(_VOWELS))
_SHORT, _LONG = 8, 10  # letters of a fragment

_C, _V = f"[{_CONSONANTS}]", f"[{_VOWELS}]"
NAME = f"(?ai:(?:{_C}{_V}{_C}){{4}})"
_NAMES = re.compile(NAME)
_NAME_RUNS = re.compile(f"[{_CONSONANTS}{_VOWELS}]{{{_LONG},}}")
_CUT_NAMES = re.compile(f"(?<![a-z])((?:{_C}{_V}{_C}){{2}}{_C}{_V}){_C}?(?![a-z])")
_TOKEN_RUNS = re.compile(f"[{_TOKEN_LETTERS}]{{{_SHORT},}}")
_TOKENS = re.compile(rf"\b[{_TOKEN_LETTERS}]{{12}}\b")
# A query may hold just the first five letters of either.
_CHANGEABLE = re.compile(
    rf"(?P<name>{NAME}|\b{_C.upper()}{_V}{_C}{_C}{_V}\b)|(?i:[{_TOKEN_LETTERS}]{{5,}})"
)


def draw_name(random: Random) -> str:
    letters = ""
    for sort in _SHAPE:
        letters += random.choice(_VOWELS if sort == "v" else _CONSONANTS.replace(letters[-1:], ""))
    return letters.title()


def draw_token(random: Random) -> str:
    return "".join(random.choices(_TOKEN_LETTERS, k=12))


def names(text: str) -> list[str]:
    return list(dict.fromkeys(_NAMES.findall(text)))


@lru_cache(maxsize=256)
def has_canary(text: str) -> bool:
    """A whole one. Prose may hold what looks like a fragment, though of no canary in use."""
    return bool(_NAMES.search(text) or _TOKENS.search(text))


def canaries(text: str) -> str:
    """Those of a text that the gate wrote."""
    if found := names(text):
        return " ".join(found)
    words = text.split(" ")
    # Real texts hold the likes of "xxxxxxxxxxxx", which is nobody's canary.
    inner = (word for word in _TOKENS.findall(text) if len(set(word)) > 4)
    return " ".join(dict.fromkeys((*words[:2], *inner, words[-1])))


@lru_cache(maxsize=4096)
def fragments(text: str) -> tuple[str, ...]:
    """All by which the canaries in `text` could later be known."""
    return (*marks(text), *(name[:_SHORT].lower() for name in names(text)))


@lru_cache(maxsize=4096)
def marks(text: str) -> tuple[str, ...]:
    """The fragments that `text` shows. A whole name is not known by its first eight letters."""
    if len(paragraphs := text.split("\n\n")) > 1:  # most of a prompt's are known from the last
        return tuple(piece for paragraph in paragraphs for piece in marks(paragraph))
    text = text.lower()
    found = [piece for run in _NAME_RUNS.findall(text) for piece in _of_names(run)]
    found += _CUT_NAMES.findall(text)
    runs = _TOKEN_RUNS.findall(text)
    return (*found, *(run[at : at + _SHORT] for run in runs for at in range(len(run) - _SHORT + 1)))


@lru_cache(maxsize=16_384)
def _of_names(run: str) -> tuple[str, ...]:
    shape = run.translate(_SHAPES)
    starts = [at for at in range(len(run) - _LONG + 1) if shape[at : at + _LONG] in _SHAPE]
    return tuple(run[at : at + _LONG] for at in starts)


def rekey(text: str, key: int) -> str:
    """The same text with other canaries. A key of 0 changes nothing."""
    if not key:
        return text
    tables = _substitutions(key)
    return _CHANGEABLE.sub(lambda run: run[0].translate(tables[bool(run["name"])]), text)


@lru_cache(maxsize=4)
def _substitutions(key: int) -> list[dict[int, int]]:
    """For tokens, and for names."""
    random, tables = Random(key), []
    for alphabets in ([_TOKEN_LETTERS], [_CONSONANTS, _VOWELS]):
        old = "".join(alphabets)
        new = "".join("".join(random.sample(letters, len(letters))) for letters in alphabets)
        tables.append(str.maketrans(old + old.upper(), new + new.upper()))
    return tables


def without_canaries(text: str) -> str:
    return _CHANGEABLE.sub("*", text)
