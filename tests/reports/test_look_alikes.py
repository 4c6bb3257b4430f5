"""Which characters a page marks. The browser tests of the audit see the same marks drawn."""

import re

import pytest
from markupsafe import Markup

from engramgate.reports import write_gate
from engramgate.reports.look_alikes import LookAlikes


def marked(*names):
    page = LookAlikes(names)
    return ["".join(name[at] for at in sorted(page.marks(name))) for name in names]


@pytest.mark.parametrize(
    ("names", "marks"),
    [
        (("acme", "\u0430cme"), ["", "\u0430"]),
        (("cop", "\u0441\u043e\u0440"), ["", "\u0441\u043e\u0440"]),
        (("Zoë caf\xe9", "Zoë cafe\u0301"), ["\xe9", "\u0301"]),
        (("ann", "\uff41nn"), ["", "\uff41"]),
        (("Д\u043eм", "Дoм"), ["\u043e", "o"]),
        (("Initech", "lnitech"), ["I", "l"]),
        (("a b", "a  b", "a   b", " a b"), ["", " ", "  ", " "]),
        (("\ud55c", "\u1112\u1161\u11ab"), ["\ud55c", "\u1112\u1161\u11ab"]),
        (("\u2764", "\u2764\ufe0f"), ["", "\ufe0f"]),
        (("Agent bot of acme1 reads '\u0430cme1'.",), ["\u0430"]),
        (("Müller", "Muller", "müller", "\u0430cme", "\uff41nn"), [""] * 5),
        (("'acme ' reads 'acme'",), [""]),
    ],
)
def test_only_what_tells_two_names_apart_is_marked(names, marks):
    assert marked(*names) == marks


def test_a_page_marks_a_name_only_beside_its_like(saying, tmp_path):
    def heading(text):
        write_gate(saying(text), tmp_path)
        html = (tmp_path / "report.html").read_text(encoding="utf-8")
        return Markup(re.search(r'class="finding.*?<h3.*?</h3>', html, re.DOTALL)[0]).striptags()

    assert heading("'caf\xe9' reads 'Łódź'").endswith("'caf\xe9' reads 'Łódź'")
    assert heading("'caf\xe9' reads 'cafe\u0301'").endswith(
        "'caf\xe9U+00E9' reads 'cafe\u0301U+0301'"
    )
