"""Turns a text file's bytes into lines."""

import io
from collections.abc import Iterator

from engramgate.errors import InputError

_OTHER_ENCODING = (
    "the file is in another encoding; name it, as in --encoding cp1252 or --encoding utf-16, "
    "or save the file as UTF-8"
)


def check_encoding(encoding: str | None) -> None:
    try:
        " ".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        raise InputError(
            f"--encoding {encoding!r} is not a known encoding; examples are cp1252 and utf-16"
        ) from None


def decode(data: bytes, encoding: str | None) -> str:
    """The text, with no byte order mark, and "\\n" for every line ending."""
    name = encoding or "UTF-8"
    try:
        content = _with_newlines(data.decode(name).removeprefix("\ufeff"))
    except UnicodeDecodeError as error:
        line = _line_after(data[: error.start].decode(name, "replace"))
        raise InputError(f"line {line} is not {name} text, so {_OTHER_ENCODING}") from None
    except UnicodeError:
        raise InputError(f"it is not {name} text, so {_OTHER_ENCODING}") from None
    if "\0" in content:  # UTF-16 can pass for UTF-8, but for these
        line = _line_after(content[: content.index("\0")])
        raise InputError(f"line {line} holds NUL bytes, so probably {_OTHER_ENCODING}")
    return content


def lines(content: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    # Not splitlines(): U+2028 and form feeds occur inside texts.
    numbered = enumerate(io.StringIO(content), 1)
    return ((number, line.rstrip("\n")) for number, line in numbered if line.strip())


def _with_newlines(content: str) -> str:
    return content.replace("\r\n", "\n").replace("\r", "\n")


def _line_after(start: str) -> int:
    return _with_newlines(start).count("\n") + 1
