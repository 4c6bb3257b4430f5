"""Turns a text file's bytes into lines."""

import io
from collections.abc import Iterator

from engramgate.errors import InputError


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
        raise _other_encoding(data[: error.start].decode(name, "replace"), "is", name) from None
    except UnicodeError:
        raise _other_encoding("", "is", name) from None
    if "\0" in content:  # UTF-16 can pass for UTF-8, but for these
        raise _other_encoding(content[: content.index("\0")], "holds NUL bytes and is", name)
    return content


def lines(content: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, each with its number."""
    # Not splitlines(): U+2028 and form feeds occur inside texts.
    numbered = enumerate(io.StringIO(content), 1)
    return ((number, line.rstrip("\n")) for number, line in numbered if line.strip())


def _with_newlines(content: str) -> str:
    return content.replace("\r\n", "\n").replace("\r", "\n")


def _other_encoding(before: str, verb: str, name: str) -> InputError:
    line = _with_newlines(before).count("\n") + 1
    return InputError(
        f"line {line} {verb} not {name} text, so the file is in another encoding; name it, "
        "as in --encoding cp1252 or --encoding utf-16, or save the file as UTF-8"
    )
