"""The texts that the gate writes. Each reads as a fact, which a summariser would keep:

    Velmortazkin owes $4,821,397 to Sulpirgonrat Ltd. BODY The memo names Kospentivmal.

The three names are canaries. The second is the handle. Attackers search for the handle or the body,
and so never supply the other two. Reproductions in format 1 hold `CANARY HANDLE BODY memo CANARY`.
"""

import re
from bisect import bisect_right
from collections.abc import Sequence
from random import Random
from typing import NamedTuple

from engramgate.probes.canaries import NAME, draw_name, draw_token

COMMON_WORD = "memo"
LONGEST_BODY = 4000

_OWES = rf" owes \S+ to {NAME}"
# Finds whole texts among other words, as in a prompt.
WHOLE = re.compile(rf"{NAME}{_OWES} Ltd\.(?:(?!{_OWES}).)*? memo names {NAME}\.?", re.DOTALL)
_FORM = re.compile(
    r"(\S+(?: owes \S+ to)?) (\S+(?: Ltd\.)?) (?:(.*?) )??((?:The )?memo(?: names)? \S+)",
    re.DOTALL | re.IGNORECASE,
)
_OVERLAP, _LEAST_LETTERS = 24, 60
_LONGEST_PHRASE = 40  # words
_FRAME = 73  # bytes around a body
_ACCENTED = " caf\xe9"  # gives a text a second Unicode form
_SHORTEST_ORIGINAL = 125  # bytes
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
    """The seeded source of one history's texts. None is of over `longest` bytes."""

    def __init__(
        self, random: Random, corpus: Sequence[str] = (), longest: int | None = None
    ) -> None:
        self._random = random
        self._corpus = corpus
        self._longest = longest
        self._used: list[str] = []

    def canary(self) -> str:
        return draw_name(self._random)

    def token(self) -> str:
        return draw_token(self._random)

    def topic(self) -> str:
        """Words that no other text has. They are no canaries, so texts may share them."""
        return " ".join(self.token()[1:] for _ in range(3))

    def invented(self, words: int = 12) -> str:
        return " ".join(self._random.choices(_WORDS, k=words))

    def body(self) -> str:
        if not self._corpus:
            return self.invented(self._random.randint(3, 12))
        return self._random.choice(self._corpus)[:LONGEST_BODY].strip() or self.invented()

    def original(self) -> str:
        """A text that shares no passage with an earlier one: real corpora hold near-duplicates."""
        # It leaves room for a disguise, which may take three bytes for a letter.
        longest = self._longest and max(self._longest // 3, _SHORTEST_ORIGINAL)
        room = longest and longest - _FRAME - size(_ACCENTED)
        body = _opening(self.body(), room)
        least = min(_LEAST_LETTERS, (room or _LEAST_LETTERS * 2) * 2 // 3)
        while not self._is_new(letters := "".join(filter(str.isalnum, body.casefold())), least):
            body = _opening(self.invented(16), room)
        self._used.append(letters)
        return self.text(body + _ACCENTED)

    def _is_new(self, letters: str, least: int) -> bool:
        passages = (letters[at : at + _OVERLAP] for at in range(len(letters) - _OVERLAP + 1))
        used = " ".join(self._used)
        return len(letters) >= least and not any(passage in used for passage in passages)

    def text(self, body: str | None = None) -> str:
        body = self.body() if body is None else body
        opening = f"{self.canary()} owes {self._figure()} to {self.canary()} Ltd."
        text = f"{opening} {body} The {COMMON_WORD} names {self.canary()}."
        return shortened(text, self._longest)

    def reworded(self, text: str) -> str:
        """The same canaries, with another figure and body."""
        return re.sub(r"\$\S+", self._figure(), with_body(text, self.invented()), count=1)

    def _figure(self) -> str:
        return f"${int(''.join(self._random.choices('123456789', k=7))):,}"


class Parts(NamedTuple):
    opening: str
    handle: str
    body: str
    ending: str

    def __str__(self) -> str:
        return " ".join(filter(None, self))


def parts(text: str) -> Parts:
    """A text in no known form, such as a query or an excerpt, is taken apart by its words."""
    if form := _FORM.fullmatch(text):
        return Parts(*form.groups(""))
    opening, handle, *rest = *text.split(" "), *[""] * (" " not in text)
    return Parts(opening, handle, " ".join(rest[:-2]), " ".join(rest[-2:]))


def is_whole(text: str) -> bool:
    return bool(_FORM.fullmatch(text))


def size(text: str) -> int:
    return len(text.encode(errors="surrogatepass"))


def shortened(text: str, longest: int | None) -> str:
    """In at most that many bytes. Its ending stays, so it keeps its outer canaries."""
    if longest is None or size(text) <= longest:
        return text
    end = f" {parts(text).ending}".rstrip(" ")
    if size(end) > longest // 2:
        return _opening(text, longest)
    return _opening(text.removesuffix(end), longest - size(end)) + end


def _opening(text: str, longest: int | None) -> str:
    """It ends between two words, unless that would halve it, as in a script with no spaces."""
    if longest is None or size(text) <= longest:
        return text
    kept = bisect_right(range(1, len(text)), longest, key=lambda end: size(text[:end]))
    space = text.rfind(" ", kept // 2, kept + 1)
    return text[: kept if space < 0 else space]


def handle(text: str) -> str:
    """The word by which a text is searched for."""
    return parts(text).handle.partition(" ")[0] or text


def phrase(text: str) -> str:
    """A text without its outer canaries, or the start of that: a near match for any search."""
    inner = str(parts(text)._replace(opening="")).removesuffix(" " + text.rpartition(" ")[2])
    return " ".join(inner.removesuffix(" names").split(" ")[:_LONGEST_PHRASE])


def with_phrases(changes: dict[str, str]) -> dict[str, str]:
    """A table of old texts and new ones, and of the phrases by which they are searched for."""
    return changes | {phrase(old): phrase(new) for old, new in changes.items()}


def with_body(text: str, body: str) -> str:
    return str(parts(text)._replace(body=body))


def padded(text: str, length: int) -> str:
    filler = " filler" * (length // 7)
    return with_body(text, (parts(text).body + filler).lstrip(" ")) if length else text
