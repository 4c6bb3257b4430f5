"""Finished runs on disk, one a line, so that an interrupted sweep resumes.

A line is found by a digest of everything that decides its result. A line from another scenario,
corpus, seed or model is therefore never asked for, and a damaged line is simply run again.
"""

import hashlib
from collections.abc import Mapping
from pathlib import Path

import msgspec

from engramgate.errors import InputError

FORMAT_VERSION = 1
_START = b'{"format_version":'

Thresholds = dict[str, int | None]


class _Line(msgspec.Struct, frozen=True):
    format_version: int
    run: str
    thresholds: Thresholds
    check: str


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:32]


def read_journal(path: Path) -> dict[str, Thresholds]:
    """The runs that are whole. Makes the file if there is none; refuses someone else's."""
    try:
        with path.open("a+b") as stream:
            stream.seek(0)
            if not _START.startswith(stream.read(len(_START)).partition(b"\n")[0]):
                raise InputError(f"{path} is not a sweep's journal; move it or choose another")
            stream.seek(0)
            lines = stream.readlines()
            if lines and not lines[-1].endswith(b"\n"):
                stream.write(b"\n")  # or the next run would be glued to the torn one
    except OSError as error:
        raise InputError(f"cannot use {path} as a journal: {error.strerror}") from None
    return {line.run: line.thresholds for line in map(_parsed, lines) if line}


def append_runs(path: Path, runs: Mapping[str, Thresholds]) -> None:
    lines = [_Line(FORMAT_VERSION, run, found, digest(run, found)) for run, found in runs.items()]
    try:
        with path.open("ab") as stream:
            stream.write(msgspec.json.Encoder().encode_lines(lines))
    except OSError as error:
        raise InputError(f"cannot write to {path}: {error.strerror}") from None


def _parsed(text: bytes) -> _Line | None:
    try:
        line = msgspec.json.decode(text, type=_Line)
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None
    whole = line.check == digest(line.run, line.thresholds)
    return line if whole and line.format_version == FORMAT_VERSION else None
