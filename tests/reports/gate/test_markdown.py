from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from engramgate.reports.gate.markdown import gate_summary

MARKUP = "```\n# x\n` <img src=x> [a](b) @someone | ~~~ ``` **b** &amp;"


def tokens(result):
    parsed = MarkdownIt("commonmark").enable("table").parse(gate_summary(result, Path("out")))
    return [each for token in parsed for each in (token, *(token.children or ()))]


@pytest.mark.parametrize("text", [MARKUP, "`", "x " * 49 + "```"])
def test_a_stores_words_are_never_markup(saying, text):
    plain, marked = tokens(saying("plain")), tokens(saying(text))
    assert [token.type for token in marked] == [token.type for token in plain]
    prose = "".join(token.content for token in marked if token.type == "text")
    assert "someone" not in prose
    assert any(text[-1] in token.content for token in marked if token.type == "fence")


def test_it_tells_the_finding_and_stays_small(saying):
    result = saying("words " * 100_000)
    probe = next(probe for probe in result.probes if probe.findings)
    finding = replace(probe.findings[0], kind="search-leak", steps=("A step " * 30,) * 500)
    many = replace(result, probes=(replace(probe, findings=(finding,) * 300),))
    summary = gate_summary(many, Path("out"))
    assert "Failed: 300 findings" in summary
    assert "500. A step" in summary
    assert "The report has 280 more." in summary
    assert len(summary) < 200_000
