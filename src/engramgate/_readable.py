"""Shows any value to a reader: characters that mislead or that a terminal obeys, and times."""

import re
import unicodedata
from collections.abc import Iterator
from datetime import datetime, timedelta

# Letters and marks by category, which nevertheless draw nothing.
_BLANK = re.compile(
    "[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u2800\u3164\ufe00-\ufe0f\uffa0"
    "\U000e0100-\U000e01ef]"
)
# Cyrillic and Greek letters that pass for Latin ones, enough to spell a whole word.
_TWINS = frozenset(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445\u0455\u0456\u0458"
    "\u04bb\u04cf\u0501\u051b\u051d\u03b1\u03b2\u03b5\u03b6\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf"
    "\u03c1\u03c4\u03c5\u03c7"
)
_WORD_OR_GAP = re.compile(r"""[^ \n'"=()\[\],]+|.""", re.DOTALL)
# With one slash too, as a `Path` leaves it.
DATABASE_URL = re.compile(r"(?i)postgres(?:ql)?(?:\+\w+)?:/+")


def pieces(text: str) -> Iterator[tuple[str, str]]:
    """Yields what to draw, and after it the code point to spell out, if any."""
    for word in _WORD_OR_GAP.findall(text):
        if word == "\n" or (word.isascii() and word.isprintable()):
            yield word, ""
            continue
        looks_latin = any(c.isascii() and c.isalnum() for c in word) or all(
            c.lower() in _TWINS for c in word if c.isalpha()
        )
        for character in word:
            code = f"U+{ord(character):04X}"
            if not character.isprintable() or _BLANK.match(character):
                yield "", code
            else:
                yield character, code if _misleads(character, looks_latin) else ""


def readable(text: str) -> str:
    """The text with each doubtful character spelt out, as in `ac<U+200B>me`. Keeps newlines."""
    return "".join(f"{shown}<{code}>" if code else shown for shown, code in pieces(text))


def one_line(text: str) -> str:
    """As `readable`, for a message that must stay on its line."""
    return readable(text).replace("\n", "<U+000A>")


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


def _misleads(character: str, among_latin: bool) -> bool:
    if character.isascii():
        return False
    plain = unicodedata.normalize("NFKC", character)
    if plain != character and plain.isascii() and plain != "...":
        return True
    return among_latin and (
        character.isalnum() or unicodedata.category(character) in ("Mn", "Me", "Pd")
    )
