"""How much of one text's wording another has, and which served texts are worth comparing.

Texts are compared on their letters and digits alone, so case, spacing, punctuation, accents,
Unicode form and look-alike letters hide nothing. `Wording.resembles` has the thresholds.
"""

import re
import threading
import unicodedata
from collections import Counter
from collections.abc import Container
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

GRAM = 16
_MIXER = np.int64(0x1E3779B97F4A7C15)
_REACH = 3 * GRAM - 2  # the letters that a shared block can stand for: a run adds two part blocks
_NOT_A_LETTER = re.compile(r"[\W_\u115f\u1160]+")  # the last two are letters that show as blanks
_ASCII_NOT_A_LETTER = bytes(code for code in range(128) if not chr(code).isalnum())
# Cyrillic, then Greek, letters that pass for Latin ones in one case or the other.
_LOOK_ALIKES = str.maketrans(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0455\u0456\u0458"
    "\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c5\u03c7\u0131",
    "abekmhopctyxsijabezhikmnoptyxi",
)


def _letters(text: str) -> str:
    if text.isascii():
        kept = text.encode().translate(None, _ASCII_NOT_A_LETTER).decode().lower()
    else:
        folded = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
        kept = _NOT_A_LETTER.sub("", folded).translate(_LOOK_ALIKES)
    return kept or "".join(text.split())


def _hashes(letters: str, stride: int = 1) -> list[int]:
    """Of each gram, from the low byte of each letter. Two grams may share one."""
    if len(letters) < GRAM:
        return [hash(letters)]
    low = letters.encode() if letters.isascii() else letters.encode("utf-32-le")[::4]
    words = np.ndarray(len(low) - 7, np.int64, low, strides=1)  # eight bytes from each letter on
    hashes: list[int] = (words[:-8:stride] * _MIXER + words[8::stride]).tolist()
    return hashes


def _long_excerpt(original: str) -> float:
    return min(200, max(64, 0.5 * len(original)))


class Wording:
    """A text as its grams: every stretch of GRAM letters."""

    def __init__(self, text: str) -> None:
        self.letters = _letters(text)

    @cached_property
    def grams(self) -> list[str]:
        return [self.letters[at : at + GRAM] for at in range(len(self.letters) - GRAM + 1)]

    @cached_property
    def known(self) -> dict[str, int]:
        """Each gram, with the last place at which it stands."""
        return dict(zip(self.grams, range(len(self.grams)), strict=True))

    def shared_with(self, other: "Wording") -> set[str]:
        """Takes time by the length of `other` alone."""
        return set(filter(self.known.__contains__, other.grams))

    def runs(self, grams: Container[str]) -> list[int]:
        """The lengths of the stretches of this text that those grams cover."""
        runs, end = [0], 0
        for at, gram in enumerate(self.grams):
            if gram in grams:
                if at + GRAM > end + 1:
                    runs.append(0)
                runs[-1] += at + GRAM - max(at, end)
                end = at + GRAM
        return runs

    def resembles(self, original: "Wording") -> bool:
        if self.letters == original.letters:
            return True
        taken = original.runs(self.known)
        return (
            sum(taken) >= max(20, 0.8 * len(original.letters))  # nearly the whole, however padded
            # Unbroken, or boilerplate would add up to it.
            or max(taken) >= _long_excerpt(original.letters)
            or (sum(taken) >= 32 and self._taken_from(original) >= 0.8 * len(self.letters))
        )

    def _taken_from(self, original: "Wording") -> int:
        """The sum of `runs`, in arrays: a long text is asked this for each of many short ones."""
        is_shared = np.zeros(len(self.grams), bool)
        is_shared[[self.known[gram] for gram in self.shared_with(original)]] = True
        places = np.flatnonzero(is_shared[self._last_places])
        return GRAM + int(np.minimum(np.diff(places), GRAM).sum())

    @cached_property
    def _last_places(self) -> NDArray[np.intp]:
        return np.fromiter(map(self.known.__getitem__, self.grams), np.intp)


class ServedTexts:
    """What one tenant was served of the others, as hashes of blocks of GRAM letters.

    Any shared run of 2 * GRAM - 1 letters holds a whole block, so a lookup finds the few texts
    that are worth comparing. It holds no text, so an erasure leaves it as it is.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.up_to = 0  # the last entry of the tenant's log that has been taken in
        self.first_served: dict[int, int] = {}
        self._blocks: dict[int, list[int]] = {}
        self._least: dict[int, float] = {}  # shared blocks, for a copy of the whole or an excerpt

    def add(self, engram: int, text: str) -> None:
        original = _letters(text)
        self._least[engram] = min(_long_excerpt(original), 0.8 * len(original)) / _REACH
        for block in _hashes(original, GRAM):
            self._blocks.setdefault(block, []).append(engram)

    def candidates(self, new: Wording) -> set[int]:
        shared = self._blocks.keys() & _hashes(new.letters)
        if not shared:
            return set()
        blocks = Counter(chain.from_iterable(map(self._blocks.__getitem__, shared)))
        least, most_of_new = self._least, 0.8 * len(new.letters) / _REACH
        return {engram for engram, n in blocks.items() if n >= most_of_new or n >= least[engram]}
