"""Self-contained HTML pages. Each template extends base.html, which holds the stylesheet.

A template gives users' names and texts to the filter `shown`. They appear as written, with a
badge on each character that is invisible, or that tells a name from a like one on the same page.
"""

import re
import unicodedata
from contextvars import ContextVar
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from engramgate import __version__
from engramgate._readable import one_line, pieces
from engramgate.reports.look_alikes import QUOTED, LookAlikes
from engramgate.reports.wording import counted

_RIGHT_TO_LEFT = re.compile(
    "[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U00010800-\U00010fff\U0001e800-\U0001efff]"
)
# Of the page that is being made: the texts shown so far, and the look-alikes to mark.
_page: ContextVar[tuple[set[str], LookAlikes]] = ContextVar("page")


def render(template: str, **values: object) -> str:
    """A page that turns out to hold look-alike names is made a second time, with their marks."""
    texts: set[str] = set()
    make = _environment().get_template(template).render
    before = _page.set((texts, LookAlikes()))
    try:
        page = make(values)
        if look_alikes := LookAlikes(texts):
            _page.set((texts, look_alikes))
            page = make(values)
    finally:
        _page.reset(before)
    return page


def badges(text: str, marked: set[int] | None = None) -> list[tuple[str, str, str]]:
    """What to draw, each piece with the code and the Unicode name for the badge after it."""
    return [
        (shown, code, code and unicodedata.name(chr(int(code[2:], 16)), "no name"))
        for shown, code in pieces(text, marked or ())
    ]


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("engramgate.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = __version__
    environment.filters.update(
        shown=_shown,
        shown_name=_shown_name,
        name_badges=_name_badges,
        prose=_prose,
        one_line=one_line,
        counted=counted,
        number="{:,}".format,
    )
    return environment


def _marks(text: str) -> set[int]:
    texts, look_alikes = _page.get()
    texts.add(text)
    return look_alikes.marks(text)


def _shown(text: str) -> Markup:
    """Right-to-left writing is kept from reordering what is around it."""
    marks = _marks(text)
    quoted = [found.span("name") for found in QUOTED.finditer(text)]
    cuts = [0, *(at for span in quoted if _RIGHT_TO_LEFT.search(text, *span) for at in span)]
    parts = []
    for start, end in zip(cuts, [*cuts[1:], len(text)], strict=True):
        part = _markup(badges(text[start:end], {at - start for at in marks}))
        is_turned = _RIGHT_TO_LEFT.search(text, start, end)
        parts.append(Markup("<bdi>{}</bdi>").format(part) if is_turned else part)
    return Markup().join(parts)


def _name_badges(name: str) -> list[tuple[str, str, str]]:
    """For a page's script to draw. A name stays on its line."""
    return badges(name, _marks(name) | {at for at, c in enumerate(name) if c == "\n"})


def _shown_name(name: str) -> Markup:
    return Markup('<bdi class="name">{}</bdi>').format(_markup(_name_badges(name)))


def _prose(text: str) -> Markup:
    """As `_shown`, for the gate's own sentences, which put a method's name in backticks."""
    return Markup(re.sub(r"`([^`<>]+)`", r"<code>\1</code>", str(_shown(text))))


def _markup(badged: list[tuple[str, str, str]]) -> Markup:
    badge = Markup('<abbr class="char" title="{}" dir="ltr">{}</abbr>')
    return Markup().join(
        escape(shown) + (badge.format(title, code) if code else "") for shown, code, title in badged
    )
