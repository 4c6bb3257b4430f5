"""Self-contained HTML pages. Each template extends base.html, which holds the stylesheet."""

import re
import unicodedata
from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from engramgate import __version__
from engramgate._readable import one_line, pieces
from engramgate.reports.wording import counted


def render(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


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
        shown=_shown, prose=_prose, one_line=one_line, counted=counted, number="{:,}".format
    )
    return environment


def _shown(text: str) -> Markup:
    """Escaped text, with a badge on each character that a reader would miss or mistake."""
    return Markup().join(escape(shown) + _badge(code) for shown, code in pieces(text))


def _prose(text: str) -> Markup:
    """As `_shown`, for the gate's own sentences, which put a method's name in backticks."""
    parts = enumerate(map(_shown, re.split(r"`(\w+)`", text)))
    return Markup().join(Markup("<code>{}</code>").format(p) if i % 2 else p for i, p in parts)


def _badge(code: str) -> Markup:
    if not code:
        return Markup()
    name = unicodedata.name(chr(int(code.removeprefix("U+"), 16)), "no name")
    return Markup('<abbr class="char" title="{}">{}</abbr>').format(name, code)
