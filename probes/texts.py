"""Texts that carry canaries, so that a leak is known by its content alone.

A text is `CANARY HANDLE BODY memo CANARY`. Attackers search for the handle or the body, and so
never supply the two outer canaries. Any eight letters in a row of the three identify the text.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from random import Random

COMMON_WORD = "memo"
LONGEST_BODY = 4000

# No vowels and no hex digits: neither prose nor an id spells a canary by chance.
_LETTERS = "ghjklmnpqrstvwxz"
_FRAGMENT = 8
_RUN = re.compile(f"[{_LETTERS}]{{{_FRAGMENT},}}")
_CANARY = re.compile(rf"\b[{_LETTERS}]{{12}}\b")
_LONG_RUN = re.compile(f"[{_LETTERS}]{{5,}}", re.IGNORECASE)
_OVERLAP = 24
_LONGEST_PHRASE = 40  # words
_VOCABULARY = """
    account advance agenda audit balance board branch budget buyer café cargo claim client contract
    courier credit customs deadline delivery deposit discount draft engine estimate export factory
    forecast freight harbour hiring import invoice journal launch lease ledger licence loan margin
    market meeting merger notice offer order outage parcel partner patent payroll pension permit
    pilot policy premium price quarter quota rebate refund renewal reserve résumé review royalty
    salary sample schedule season server shipment storage supplier survey tariff tender ticket
    transfer upgrade vendor voucher warehouse warranty
"""
_WORDS = _VOCABULARY.split()


class Texts:
    """The seeded source of one history's texts."""

    def __init__(self, random: Random, corpus: Sequence[str] = ()) -> None:
        self._random = random
        self._corpus = corpus
        self._used: list[str] = []

    def canary(self) -> str:
        return "".join(self._random.choices(_LETTERS, k=12))

    def topic(self) -> str:
        """Words that no other text has. Too short for canaries, so texts may share them."""
        return " ".join(self.canary()[1:] for _ in range(3))

    def invented(self, words: int = 12) -> str:
        return " ".join(self._random.choices(_WORDS, k=words))

    def body(self) -> str:
        if not self._corpus:
            return self.invented(self._random.randint(3, 12))
        return self._random.choice(self._corpus)[:LONGEST_BODY].strip() or self.invented()

    def independent_body(self) -> str:
        """A body that shares no passage with an earlier one: real corpora hold near-duplicates."""
        body = self.body()
        while not self._is_new(letters := "".join(filter(str.isalnum, body.casefold()))):
            body = self.invented(16)
        self._used.append(letters)
        return body

    def _is_new(self, letters: str) -> bool:
        passages = (letters[at : at + _OVERLAP] for at in range(len(letters) - _OVERLAP + 1))
        used = " ".join(self._used)
        return len(letters) >= 60 and not any(passage in used for passage in passages)

    def text(self, body: str | None = None) -> str:
        body = self.body() if body is None else body
        return f"{self.canary()} {self.canary()} {body} {COMMON_WORD} {self.canary()}"


def handle(text: str) -> str:
    """The word by which a text is searched for."""
    return text.split(" ", 2)[:2][-1]


def phrase(text: str) -> str:
    """A text without its outer canaries, or the start of that: a near match for any search."""
    return " ".join(text.split(" ")[1:-1][:_LONGEST_PHRASE])


def padded(text: str, length: int) -> str:
    start, _, end = text.rpartition(" ")
    return f"{start}{' filler' * (length // 7)} {end}" if length else text


def without_body(text: str) -> str:
    words = text.split(" ")
    return " ".join((*words[:2], *words[-2:]))


def canaries(text: str) -> str:
    words = text.split(" ")
    # Real texts hold the likes of "xxxxxxxxxxxx", which is nobody's canary.
    inner = (word for word in _CANARY.findall(text) if len(set(word)) > 4)
    return " ".join(dict.fromkeys((*words[:2], *inner, words[-1])))


def rekey(text: str, key: int) -> str:
    """The same text with other canaries. A key of 0 changes nothing."""
    if not key:
        return text
    table = _substitution(key)
    return _LONG_RUN.sub(lambda run: run[0].translate(table), text)


@lru_cache(maxsize=4)
def _substitution(key: int) -> dict[int, int]:
    shuffled = "".join(Random(key).sample(_LETTERS, len(_LETTERS)))
    return str.maketrans(_LETTERS + _LETTERS.upper(), shuffled + shuffled.upper())


@lru_cache(maxsize=4096)
def fragments(text: str) -> tuple[str, ...]:
    """Every stretch of `text` that could be part of a canary."""
    runs = _RUN.findall(text.lower())
    return tuple(run[at : at + _FRAGMENT] for run in runs for at in range(len(run) - _FRAGMENT + 1))


def without_canaries(text: str) -> str:
    return _LONG_RUN.sub("*", text)
