"""The output folder: it is checked before a run, and only our own files in it are replaced."""

import dataclasses
import json
import os
import tempfile
from collections.abc import Collection, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from pathlib import Path
from typing import Any

from engramgate.errors import InputError

# Each kind of file that we write says one of these near its start.
_SIGNATURES = {
    ".csv": b"format_version,",
    ".json": b'"format_version"',
    ".graphml": b"engramgate_format_version",
    ".provjson": b'"eg:format_version"',
    ".html": b'<meta name="generator" content="engramgate',
    ".md": b"<!-- engramgate summary -->",
    ".sig": b"engramgate gate run ",
    ".toml": b"# Written by engramgate",
    ".xml": b'<testsuites name="engramgate',
}
# Nothing is lost with these: no bytes, or a table of ours that has no column of its own.
_EMPTY = (b"", b"format_version\r\n")


def prepare(folder: Path, names: tuple[str, ...]) -> None:
    """Makes the folder, or raises `InputError` unless `names` can be written without a loss."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        foreign = [name for name in names if not _is_replaceable(folder / name)]
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"cannot write to the folder {folder}: {cause}") from None
    if foreign:
        raise InputError(
            f"{folder / foreign[0]} was not written by engramgate; move it or choose another folder"
        )


def remove(folder: Path, names: Collection[str]) -> None:
    """Removes those of these files that are ours."""
    ours = [name for name in names if (folder / name).exists() and _is_replaceable(folder / name)]
    with _changing(folder, ours):
        for name in ours:
            (folder / name).unlink(missing_ok=True)


def _changing(folder: Path, names: Collection[str]) -> AbstractContextManager[None]:
    from engramgate.reports.index_page import following  # which saves its own page through here

    return following(folder) if "report.html" in names else nullcontext()


def _is_replaceable(file: Path) -> bool:
    if not file.is_file():
        return not file.exists()
    with file.open("rb") as stream:
        start = stream.read(1024)
    return start in _EMPTY or _SIGNATURES[file.suffix] in start


def save(folder: Path, files: Mapping[str, str]) -> None:
    """Writes each file whole or not at all."""
    with _changing(folder, files):
        for name, text in files.items():
            draft = folder / f".{name}.{os.getpid()}.part"
            try:
                draft.write_bytes(encoded(text))
                draft.replace(folder / name)
            finally:
                draft.unlink(missing_ok=True)


def encoded(text: str) -> bytes:
    """A store may return half a surrogate pair, which UTF-8 cannot hold."""
    return text.encode(errors="backslashreplace")


def as_json(record: Any) -> str:
    """ASCII only, so that look-alike names differ in the file too."""
    return json.dumps(dataclasses.asdict(record), indent=2, default=date.isoformat) + "\n"
