"""One page for all the reports in a folder. It quotes their headlines, and follows them."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from engramgate._readable import one_line
from engramgate.errors import InputError
from engramgate.reports import folder as output
from engramgate.reports.commands import from_here
from engramgate.reports.federation_folder import AUDIT, FOLDER, verify_command
from engramgate.reports.pages import render

_HEAD = re.compile(
    r'<header class="masthead"><b>engramgate</b><span>(.*?)</span>'
    r'.*?class="verdict\b([^"]*)".*?<h1[^>]*>(.*?)</h1>',
    re.DOTALL,
)
_HEAD_BYTES = 200_000
# A report that the user saved as index.html has another kind in its masthead.
_OURS = b'<header class="masthead"><b>engramgate</b><span>All reports</span>'
_FEDERATED = f"*/{FOLDER}/{AUDIT}"
_PLACES = ("*", "*/audits/*", _FEDERATED)
_DEEPEST = max(len(Path(place).parts) for place in _PLACES)
_FIRST = ("gate", "simulate", "demo")


@dataclass(frozen=True)
class _Report:
    folder: str
    link: str
    kind: str
    tone: str
    headline: str
    written: datetime
    command: str | None


def write_index(folder: Path) -> Path:
    try:
        reports = _reports(folder)
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    if not reports:
        raise InputError(f"no folder in {folder} holds a report of engramgate's")
    output.prepare(folder, ("index.html",))
    output.save(folder, {"index.html": render("index.html", reports=reports)})
    return folder / "index.html"


@contextmanager
def following(changed: Path) -> Iterator[None]:
    """Keeps each index of ours true while the reports in or under `changed` are replaced.

    They are taken off it first, so that not even a killed process leaves an earlier verdict there.
    """
    spellings = (Path(os.path.abspath(changed)), changed.resolve())  # it may be a link
    above = {folder.resolve() for path in spellings for folder in path.parents[:_DEEPEST]}
    indexed = [folder for folder in above if _is_ours(folder / "index.html")]
    for folder in indexed:
        _refresh(folder, without=spellings[1])
    try:
        yield
    finally:
        for folder in indexed:
            _refresh(folder)


def _is_ours(index: Path) -> bool:
    try:
        with index.open("rb") as file:
            return _OURS in file.read(_HEAD_BYTES)
    except OSError:
        return False


def _refresh(folder: Path, without: Path | None = None) -> None:
    """Looks again after writing, because another run may have ended meanwhile."""
    listed = None
    try:
        while (reports := _reports(folder, without)) != listed:
            output.save(folder, {"index.html": render("index.html", reports=reports)})
            listed = reports
    except OSError as error:  # which must not cost the run its own report
        problem = f"{folder / 'index.html'} is out of date: {error.strerror}"
        print(f"engramgate: {one_line(problem)}", file=sys.stderr)


def _reports(folder: Path, without: Path | None = None) -> list[_Report]:
    pages = sorted(page for place in _PLACES for page in folder.glob(f"{place}/report.html"))
    pages = [page for page in pages if not page.relative_to(folder).parts[0].startswith(".demo-")]
    pages = [page for page in pages if not (without and page.resolve().is_relative_to(without))]
    reports = filter(None, (_read(page, folder) for page in pages))
    return sorted(reports, key=lambda report: (*_FIRST, report.folder).index(report.folder))


def _read(page: Path, folder: Path) -> _Report | None:
    try:
        with page.open(encoding="utf-8", errors="replace") as file:
            head, written = _HEAD.search(file.read(_HEAD_BYTES)), os.fstat(file.fileno()).st_mtime
    except FileNotFoundError:  # another run has just removed it
        return None
    if head is None:
        return None
    kind, tone, headline = (Markup(part).striptags() for part in head.groups())
    path = page.relative_to(folder)
    return _Report(
        path.parent.as_posix(),
        quote(path.as_posix(), errors="surrogateescape"),
        kind,
        tone.removeprefix("answer"),
        headline,
        datetime.fromtimestamp(written, UTC),
        verify_command(from_here(page.parents[1])) if path.parent.match(_FEDERATED) else None,
    )
