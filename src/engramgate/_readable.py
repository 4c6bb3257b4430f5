"""Shows any value to a reader: characters that mislead or that a terminal obeys, and times."""

import re
import unicodedata
from collections.abc import Container, Iterator
from datetime import datetime, timedelta
from functools import lru_cache

# Letters and marks by category, which nevertheless draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
_EMOJI = "[\u2190-\u21ff\u2300-\u23ff\u25a0-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff]"
_JOINING = "[\u0620-\u06ff\u0900-\u0dff]"  # Arabic, and the scripts of India and Sri Lanka
_HAN_OR_KANA = "[\u3001-\u30ff\u3400-\u9fff]"
# Where a character that draws nothing by itself is a part of ordinary writing.
_ORDINARY = re.compile(
    "\U0001f3f4\U000e0067\U000e0062[\U000e0061-\U000e007a]{3}\U000e007f"  # Wales's flag, and so on
    f"|{_EMOJI}[\ufe0e\ufe0f]?(?:\u200d(?={_EMOJI}))?"
    "|[\xa9\xae\u203c\u2049\u2122\u2139]\ufe0f|[#*0-9]\ufe0f\u20e3"
    f"|(?<={_JOINING})[\u200c\u200d](?={_JOINING})"
    f"|(?<={_HAN_OR_KANA})\u3000(?={_HAN_OR_KANA})"
    "|(?<=\xab)[\xa0\u202f]|[\xa0\u202f](?=[\xbb:;!?%\u20ac])|(?<=[0-9])[\xa0\u202f](?=[0-9]{3})"
)
# Each character, and those that pass for it. These are the common ones, not all of Unicode's.
_TWINS = {
    "a": "\u0430\u03b1\u0251", "c": "\u0441\u03f2", "d": "\u0501", "e": "\u0435", "g": "\u0261",
    "h": "\u04bb\u0570", "i": "\u0456\u03b9", "j": "\u0458\u03f3", "k": "\u043a\u03ba",
    "l": "I\u0406\u0399\u04c0\u04cf\u01c0", "n": "\u0578", "o": "\u043e\u03bf\u0585",
    "p": "\u0440\u03c1", "q": "\u051b", "s": "\u0455", "u": "\u03c5\u057d", "v": "\u03bd\u0475",
    "w": "\u051d", "x": "\u0445\u03c7", "y": "\u0443\u04af",
    "A": "\u0410\u0391", "B": "\u0412\u0392", "C": "\u0421\u03f9", "E": "\u0415\u0395",
    "H": "\u041d\u0397", "J": "\u0408", "K": "\u041a\u039a", "M": "\u041c\u039c", "N": "\u039d",
    "O": "0\u041e\u039f", "P": "\u0420\u03a1", "Q": "\u051a", "S": "\u0405", "T": "\u0422\u03a4",
    "W": "\u051c", "X": "\u0425\u03a7", "Y": "\u0423\u04ae\u03a5", "Z": "\u0396",
    "-": "\u2010\u2011\u2012\u2013\u2212", "'": "\u2018\u2019\u02bc",
    "\u0413": "\u0393", "\u041f": "\u03a0", "\u0424": "\u03a6",  # Cyrillic and Greek
    "\u064a": "\u06cc\u0649", "\u0643": "\u06a9",  # Arabic and Persian
    "\u4e00": "\u30fc", "\u4e8c": "\u30cb", "\u529b": "\u30ab", "\u53e3": "\u30ed",  # Han and kana
    "\u5de5": "\u30a8", "\u516b": "\u30cf", "\u5915": "\u30bf", "\u3078": "\u30d8",
}  # fmt: skip
_PLAIN = {twin: plain for plain, twins in _TWINS.items() for twin in twins}
_WORD = re.compile(r"\w+")
# With one slash too, as a `Path` leaves it.
DATABASE_URL = re.compile(r"(?i)postgres(?:ql)?(?:\+\w+)?:/+")


def readable(text: str) -> str:
    """The text as written, with what would mislead spelt out: `ac<U+200B>me`. Keeps newlines.

    With no other names to compare, that is what is invisible, a foreign letter in a word that
    passes for ASCII, and an accent that is stored apart from its letter.
    """
    if text.isascii() and text.isprintable():
        return text
    marked = pieces(text, {*_disguised(text), *_uncomposed(text)})
    return "".join(f"{shown}<{code}>" if code else shown for shown, code in marked)


def one_line(text: str) -> str:
    """As `readable`, for a message that must stay on its line."""
    return readable(text).replace("\n", "<U+000A>")


def pieces(text: str, marked: Container[int] = ()) -> Iterator[tuple[str, str]]:
    """Yields what to draw, and after it the code point to spell out, if any.

    Invisible characters are spelt out and not drawn. Those at the `marked` positions are both.
    """
    if not marked and text.isascii() and text.replace("\n", "").isprintable():
        yield text, ""
        return
    ordinary = {at for found in _ORDINARY.finditer(text) for at in range(*found.span())}
    start = 0
    for at, character in enumerate(text):
        is_blank = _is_blank(character)
        if at in marked or (is_blank and character != "\n" and at not in ordinary):
            yield text[start : at + (not is_blank)], f"U+{ord(character):04X}"
            start = at + 1
    yield text[start:], ""


@lru_cache(maxsize=4096)
def look(character: str) -> str:
    """What a character passes for. Nothing, if it draws nothing."""
    if character.isspace():
        return " "
    if _is_blank(character) and not re.match(_EMOJI, character):
        return ""
    if unicodedata.decomposition(character).startswith(("<super>", "<sub>")):
        return character
    parts = unicodedata.normalize("NFKD", _PLAIN.get(character, character))
    return "".join(_PLAIN.get(part, part) for part in parts)


def _is_blank(character: str) -> bool:
    return not character.isprintable() or bool(_BLANK.match(character))


def _disguised(text: str) -> Iterator[int]:
    for word in _WORD.finditer(text):
        foreign = [at for at in range(*word.span()) if not text[at].isascii()]
        if re.search("[A-Za-z]", word[0]) and all(look(text[at]).isascii() for at in foreign):
            yield from foreign


def _uncomposed(text: str) -> Iterator[int]:
    for at in range(1, len(text)):
        if len(unicodedata.normalize("NFC", text[at - 1 : at + 1])) == 1:
            yield at


def without_password(text: str) -> str:
    """For a database's URL or connection string, however badly it is escaped."""
    text = re.sub(
        r"(password\s*=|[?&]\w*%[\w%]*=).*", r"\1***", text, flags=re.IGNORECASE | re.DOTALL
    )
    return re.sub(r"(\w:/+[^:/]*:).*@", r"\1***@", text, flags=re.DOTALL)


def without_passwords(message: str) -> str:
    """For a message that repeats an argument, which may be a database's URL in the wrong place."""
    return re.sub(DATABASE_URL.pattern + r"\S*", lambda url: without_password(url[0]), message)


def utc(time_ms: int) -> str:
    """To the second. No rule binds a log's clock, so a time beyond the calendar stays a number."""
    try:
        moment = datetime(1970, 1, 1) + timedelta(milliseconds=time_ms)
    except OverflowError:
        return f"{time_ms} ms"
    return moment.isoformat(timespec="seconds") + "Z"
