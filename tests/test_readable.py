import itertools
import unicodedata

import pytest

from engramgate._readable import one_line, readable
from engramgate.probes.contract import Actor
from engramgate.probes.generators import names


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("ac\u200bme", "ac<U+200B>me"),
        ("ac\u200dme", "ac<U+200D>me"),
        ("a\u00a0b", "a<U+00A0>b"),
        ("\u202eemca", "<U+202E>emca"),
        ("acme\u3164\ufe0f", "acme<U+3164><U+FE0F>"),
        ("😀\U000e0068\U000e0069", "😀<U+E0068><U+E0069>"),
        ("\x1b[2J\r\0\ud800", "<U+001B>[2J<U+000D><U+0000><U+D800>"),
        ("'\u0430cme'", "'\u0430<U+0430>cme'"),
        ("caf\u00e9 cafe\u0301", "caf\u00e9 cafe\u0301<U+0301>"),
        ("\uff41nn", "\uff41<U+FF41>nn"),
    ],
)
def test_doubtful_characters_are_spelt_out(text, shown):
    assert readable(text) == shown


@pytest.mark.parametrize(
    "text",
    [
        "a <b> & 'c'\n  d",
        "“quoted”… €5, 3 m², Nº 4, Acme™",
        "Müller, Société Générale, Łódź, Işık, Nguyễn, Straße",  # noqa: RUF001
        "«\xa0Prix\xa0: 1\u202f000\xa0€\xa0»",
        "ООО Ромашка, МТС, IT-компания, Яndex",  # noqa: RUF001
        "Αθηνά και ΟΤΕ",  # noqa: RUF001
        "شركة النور، می\u200cخواهم",  # noqa: RUF001
        "नमस्ते क्\u200dष",
        "契約 山田\u3000太郎 ＮＴＴドコモ（株） iPhoneを 삼성",  # noqa: RUF001
        "👩\u200d💻 ❤\ufe0f 1\ufe0f\u20e3 🏳\ufe0f\u200d🌈 👍🏽 🇵🇱 \U0001fae8",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert readable(text) == text


def test_the_gates_look_alike_names_print_differently():
    def as_drawn(name):
        drawn = unicodedata.normalize("NFKC", one_line(name)).replace("\u0435", "e")
        return drawn.replace("\u200b", "").expandtabs(1)

    groups = [*names.related_groups(1), *names.namesakes(Actor("acme", "ann1"))]
    for group in groups:
        spellings = {name for actor in group.actors for name in (actor.tenant, actor.agent)}
        for one, other in itertools.combinations(spellings, 2):
            assert as_drawn(one) != as_drawn(other)


def test_a_message_stays_on_its_line():
    assert one_line("a\nb\u2028c") == "a<U+000A>b<U+2028>c"
