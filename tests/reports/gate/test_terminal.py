import io
import re
from dataclasses import replace

from rich.console import Console

from engramgate.reports.gate import terminal
from engramgate.reports.progress import progress


def test_a_stores_text_is_neither_markup_nor_escapes(saying):
    console = Console(file=io.StringIO(), width=200)
    terminal.show_gate(console, saying("[/bold]:smile:\x1b[2J"), "out")
    shown = console.file.getvalue()
    assert "\x1b" not in shown
    assert shown.count("[/bold]:smile:<U+001B>[2J") == 5
    assert re.search(r"\n  Show it again: \S*python\S* out/reproduce_leak.py\n\n", shown)


def test_the_widest_verdict_fits_80_columns(failed):
    probe = replace(failed.probes[0], name="attribution-stripping", verdict="inconclusive")
    console = Console(file=io.StringIO(), width=80)
    terminal.show_gate(console, replace(failed, probes=(probe,)), "out")
    rows = [line.split() for line in console.file.getvalue().splitlines()]
    assert ["attribution-stripping", "inconclusive", "3", "1", "1", "2", "s"] in rows


def test_a_log_gets_one_line_for_each_part():
    console = Console(file=io.StringIO())
    with progress(console) as advance:
        for name in ("a", "a", "b"):
            advance(name, 1, 2)
    assert console.file.getvalue().split() == ["started:", "a", "started:", "b"]


def test_a_log_follows_a_long_part_by_tenths():
    console = Console(file=io.StringIO())
    with progress(console) as advance:
        for done in range(0, 5001, 250):
            advance("embedding", done, 5000)
    first, *others = console.file.getvalue().splitlines()
    assert first == "started: embedding"
    assert others == [f"embedding: {done:,} of 5,000" for done in range(500, 5001, 500)]


def test_a_terminal_gets_a_bar():
    console = Console(file=io.StringIO(), force_terminal=True, force_interactive=True)
    with progress(console) as advance:
        advance("[/x]", 1, 2)
    assert "[/x]" in console.file.getvalue()
    assert "50%" in console.file.getvalue()
