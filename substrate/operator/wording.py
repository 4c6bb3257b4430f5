"""How much of one text's wording another has, and which served texts are worth comparing.

Texts are compared on their letters and digits alone, so case, spacing, punctuation, accents,
Unicode form and look-alike letters hide nothing. `Wording.resembles` has the thresholds.
"""

import re
import threading
import unicodedata
from collections import Counter
from functools import cached_property
from itertools import chain

import numpy as np
from numpy.typing import NDArray

Grams = NDArray[np.int64]
Marks = NDArray[np.bool_]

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


def _grams(letters: str, stride: int = 1) -> Grams:
    """A hash of each stretch of GRAM letters, made from the low byte of each letter."""
    if len(letters) < GRAM:
        return np.empty(0, np.int64)
    low = letters.encode() if letters.isascii() else letters.encode("utf-32-le")[::4]
    words = np.ndarray(len(low) - 7, np.int64, low, strides=1)  # eight bytes from each letter on
    mixed = words[:-8:stride] * _MIXER
    grams: Grams = (mixed ^ (mixed >> 32)) * _MIXER + words[8::stride]
    return grams


def _runs(marked: Marks) -> Grams:
    """The lengths of the stretches of a text that its marked grams cover."""
    if not len(places := np.flatnonzero(marked)):
        return np.zeros(1, np.int64)
    added = np.minimum(np.diff(places, prepend=-GRAM), GRAM)
    return np.add.reduceat(added, np.flatnonzero(added > 1))


def _long_excerpt(original: str) -> float:
    return min(200, max(64, 0.5 * len(original)))


class Wording:
    """A text as its grams. Marks say something of each of its distinct grams."""

    def __init__(self, text: str) -> None:
        self.letters = _letters(text)

    @cached_property
    def grams(self) -> Grams:
        return _grams(self.letters)

    @cached_property
    def _distinct(self) -> tuple[Grams, NDArray[np.intp]]:
        return np.unique(self.grams, return_inverse=True)

    def _places(self, other: "Wording") -> NDArray[np.intp]:
        """For each gram of `other`, which of this text's distinct ones it is, or -1."""
        distinct, _ = self._distinct
        if not len(distinct):
            return np.full(len(other.grams), -1)
        places = np.searchsorted(distinct, other.grams) % len(distinct)
        return np.where(distinct[places] == other.grams, places, -1)

    def no_marks(self) -> Marks:
        return np.zeros(len(self._distinct[0]), bool)

    def shared_with(self, other: "Wording") -> Marks:
        marks, places = self.no_marks(), self._places(other)
        marks[places[places >= 0]] = True
        return marks

    def taken_from(self, original: "Wording", ordinary: Marks) -> tuple[int, int]:
        """How many of the original's letters this text has, and how many in `ordinary` grams."""
        places = self._places(original)
        return int(_runs(places >= 0).sum()), int(_runs(np.append(ordinary, False)[places]).sum())

    def resembles(self, original: "Wording") -> bool:
        if self.letters == original.letters:
            return True
        taken = _runs(self._places(original) >= 0)
        return bool(
            taken.sum() >= max(20, 0.8 * len(original.letters))  # nearly the whole, however padded
            # Unbroken, or boilerplate would add up to it.
            or taken.max() >= _long_excerpt(original.letters)
            or (
                taken.sum() >= 32
                and _runs(self.shared_with(original)[self._distinct[1]]).sum()
                >= 0.8 * len(self.letters)
            )
        )


class ServedTexts:
    """What one tenant was served of the others, as hashes of blocks of GRAM letters.

    Any shared run of 2 * GRAM - 1 letters holds a whole block, so a lookup finds the few texts
    that are worth comparing. It holds no text, so an erasure leaves it as it is.
    """

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.up_to = 0  # the last entry of the tenant's log that has been taken in
        self.first_served: dict[int, int] = {}
        self.blank: set[int] = set()  # peers' engrams whose text was gone, and may come back
        self.restored = 0  # how many such texts had come back, when those were last looked at
        self._places = 0
        self._blocks: dict[int, list[int]] = {}
        self._least: dict[int, float] = {}  # shared blocks, for a copy of the whole or an excerpt

    def add(self, engram: int, text: str) -> None:
        original = _letters(text)
        self._least[engram] = min(_long_excerpt(original), 0.8 * len(original)) / _REACH
        for block in _grams(original, GRAM).tolist() or [hash(original)]:
            self._blocks.setdefault(block, []).append(engram)
            self._places += 1

    def bytes_held(self) -> int:
        """By what CPython's dictionaries, lists and numbers take."""
        return 1000 + 220 * len(self.first_served) + 180 * len(self._blocks) + 10 * self._places

    def candidates(self, new: Wording) -> set[int]:
        shared = self._blocks.keys() & (new.grams.tolist() or [hash(new.letters)])
        if not shared:
            return set()
        blocks = Counter(chain.from_iterable(map(self._blocks.__getitem__, shared)))
        least, most_of_new = self._least, 0.8 * len(new.letters) / _REACH
        return {engram for engram, n in blocks.items() if n >= most_of_new or n >= least[engram]}
