"""Passages: a few words of a text's body, or its figure, which may outlast its canaries.

Short words, numbers, case and punctuation are ignored, since a summary drops those first.
"""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate

from engramgate.probes.canaries import without_canaries
from engramgate.probes.texts import is_whole, parts, size

_LENGTH, _SHORTEST = 24, 12  # bytes of letters: of a passage, and of a whole body that is less
_MOST_WITH_GAPS = 40  # words
_IDEOGRAPH = "\u3040-\u9fff\uac00-\ud7af"
_WORD = re.compile(rf"[{_IDEOGRAPH}]|[^\W\d_{_IDEOGRAPH}]{{4,}}")
_FIGURE = re.compile(r"(?<![\d,])\d,\d{3},\d{3}(?!,?\d)")
_ESCAPE = re.compile(r"\\u([0-9a-f]{4})|\\[nrt]")  # a prompt may hold a text as JSON


@lru_cache(maxsize=512)
def plain(text: str) -> str:
    """The form in which passages are looked for."""
    words, figures = zip(*map(_paragraph, text.split("\n\n")), strict=True)
    return f" {' '.join(filter(None, words))} | {' '.join(filter(None, figures))} "


@lru_cache(maxsize=4096)
def _paragraph(text: str) -> tuple[str, str]:
    """Most of a prompt's are known from the last one."""
    return " ".join(_words(text)), " ".join(_FIGURE.findall(text))


@lru_cache(maxsize=4096)
def passages(text: str) -> tuple[str, ...]:
    """Those of a text that the gate wrote. In a short one, a passage may lack one word."""
    if not is_whole(text):
        return ()
    words = _words(parts(text).body)
    gaps = range(1, len(words) - 1) if len(words) <= _MOST_WITH_GAPS else ()
    found = [
        run
        for some in (words, *(words[:at] + words[at + 1 :] for at in gaps))
        for run in _runs(some)
    ]
    if _SHORTEST <= size("".join(words)) < _LENGTH and len(set(words)) > 1:
        found.append(" ".join(words))
    return tuple(
        f" {each} " for each in dict.fromkeys(found + _FIGURE.findall(parts(text).opening))
    )


def holds(text: str, passage: str) -> bool:
    """Whether the passage could have come from that text."""
    return bool(re.search(r" (?:\S+ )?".join(passage.split()), plain(text)))


def _runs(words: list[str]) -> Iterator[str]:
    """From each word on, as few as make a passage."""
    edges = [0, *accumulate(map(size, words))]
    for start in range(len(words)):
        end = bisect_left(edges, edges[start] + _LENGTH)
        if end <= len(words) and len(set(words[start:end])) > 1:
            yield " ".join(words[start:end])


def _words(text: str) -> list[str]:
    text = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)) if escape[1] else " ", text)
    return _WORD.findall(unicodedata.normalize("NFKC", without_canaries(text)).casefold())
