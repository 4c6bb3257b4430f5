"""One page for all the reports in a folder. It quotes their headlines, so it cannot disagree."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

from markupsafe import Markup

from engramgate.errors import InputError
from engramgate.reports import folder as output
from engramgate.reports.federation_folder import AUDIT, FOLDER, verify_command
from engramgate.reports.pages import render

_HEAD = re.compile(
    r'<header class="masthead"><b>engramgate</b><span>(.*?)</span>'
    r'.*?class="verdict\b([^"]*)".*?<h1[^>]*>(.*?)</h1>',
    re.DOTALL,
)
_HEAD_BYTES = 200_000
_FEDERATED = f"*/{FOLDER}/{AUDIT}"
_PLACES = ("*", "*/audits/*", _FEDERATED)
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
    pages = [page for place in _PLACES for page in folder.glob(f"{place}/report.html")]
    try:
        reports = [report for page in sorted(pages) if (report := _read(page, folder))]
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    if not reports:
        raise InputError(f"no folder in {folder} holds a report of engramgate's")
    reports.sort(key=lambda report: (*_FIRST, report.folder).index(report.folder))
    output.prepare(folder, ("index.html",))
    output.save(folder, {"index.html": render("index.html", reports=reports)})
    return folder / "index.html"


def _read(page: Path, folder: Path) -> _Report | None:
    with page.open(encoding="utf-8", errors="replace") as file:
        head = _HEAD.search(file.read(_HEAD_BYTES))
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
        datetime.fromtimestamp(page.stat().st_mtime, UTC),
        verify_command(path.parents[1]) if path.parent.match(_FEDERATED) else None,
    )
