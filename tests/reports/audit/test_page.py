"""The audit's page as an auditor uses it, in a browser."""

import csv
import json
import unicodedata

import pytest

# The place on the screen of each character of `word`, in the first text node that holds it.
PLACES = """(element, word) => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(word));
    return [...word].map((_, i) => {
        const range = new Range(), at = walker.currentNode.data.indexOf(word) + i;
        range.setStart(walker.currentNode, at), range.setEnd(walker.currentNode, at + 1);
        return range.getBoundingClientRect().x;
    });
}"""
SEARCH = """([table, query]) => {
    const box = document.getElementById(`${table}-table`), input = box.querySelector("input");
    input.value = query, input.dispatchEvent(new Event("input"));
    return [...box.querySelectorAll("tbody tr")].map((row) => row.cells[0].textContent);
}"""


@pytest.fixture(scope="module")
def opened(browser, abroad):
    with browser.new_context() as context:
        page = context.new_page()
        page.goto((abroad.folder / "report.html").as_uri())
        yield page


@pytest.fixture
def page(opened):
    """One page serves all the tests that only search it."""
    yield opened
    opened.evaluate("""document.querySelectorAll("input").forEach((input) => {
        input.value = "", input.dispatchEvent(new Event("input"));
    })""")


@pytest.fixture
def fresh(open_page, abroad):
    return lambda **options: open_page(abroad.folder / "report.html", **options)[0]


def search(page, table, query):
    """The first cell of each row that is found."""
    return page.evaluate(SEARCH, [table, query])


def test_names_are_as_written_unless_one_passes_for_another(page):
    assert page.inner_text("h1") == "The records of Müller & Söhne verify"
    assert page.title().startswith("Audit of Müller & Söhne")
    assert search(page, "agents", "") == [
        *("Müller", "Иван", "Αθηνά", "أحمد", "नमस्ते", "東京 👩\u200d💻"),
        *("caf\xe9U+00E9", "cafe\u0301U+0301", "bob", "bob U+0020"),
    ]
    tenants = {"Société Générale", "Łódź", "acme", "\u0430U+0430cme"}
    for place in ("#graph .tenant", "#foreign-table td:first-child", "main > ul .name"):
        assert set(page.locator(place).all_text_contents()) - {"Müller & Söhne"} >= tenants


@pytest.mark.parametrize(
    "query",
    [" SOCIÉTÉ\xa0 générale\t", unicodedata.normalize("NFD", "société"), '"societe generale"'],
)
def test_a_name_is_found_however_it_was_typed(page, query):
    assert len(search(page, "out", query)) == 2


def test_a_search_reads_the_real_text(page):
    assert len(search(page, "erasures", "Müller")) == 1
    assert len(search(page, "steps", "HEISST")) == 1
    assert len(search(page, "engrams", "Pay 0001$ now")) == 1
    assert len(search(page, "engrams", "The end.")) == 1
    assert len(search(page, "entries", "rights to Иван")) == 1
    assert len(search(page, "out", "\u0430cme")) == 1
    assert search(page, "out", "U+0430") == []


def test_an_erased_engram_is_found_and_marked_wherever_it_stands(page, abroad):
    found = {"consents": 2, "erasures": 1, "out": 1, "steps": 1, "engrams": 2, "entries": 3}
    for table, rows in found.items():
        assert len(search(page, table, f" {abroad.erased.upper()} ")) == rows, table
        assert "Erased by Müller" in page.inner_text(f"#{table}-table [role=status]")
    links = page.locator(f".engram:has(a[href='#{abroad.erased}'])").all_text_contents()
    assert set(links) == {f"{abroad.erased[:8]} erased"}


def test_a_withdrawn_source_is_marked_too(page, abroad):
    marked = page.locator(f".engram:has(a[href='#{abroad.source}'])").all_text_contents()
    assert set(marked) == {f"{abroad.source[:8]} withdrawn"}


def test_every_id_and_time_in_a_csv_row_finds_that_row(page, abroad):
    for file, table, first in [
        ("agents", "agents", "agent"),
        ("citations", "out", "seq"),
        ("consents", "foreign", "tenant"),
        ("engrams", "engrams", "id"),
        ("entries", "entries", "seq"),
        ("erasures", "erasures", "seq"),
        ("steps", "steps", "seq"),
    ]:
        with (abroad.folder / f"{file}.csv").open(encoding="utf-8", newline="") as lines:
            rows = [r for r in csv.DictReader(lines) if file != "consents" or r["tenant"][0] != "M"]
        asked = []
        for row in rows:
            parents = json.loads(row.get("parents") or "[]")
            ids = [v for k, v in row.items() if len(v) == 64 and k not in ("text", "reasoning")]
            times = [v for k, v in row.items() if k.endswith("time") and v]
            asked += [(query, row[first]) for query in (*ids, *parents, *times)]
        found = page.evaluate(f"all => all.map({SEARCH})", [[table, query] for query, _ in asked])
        assert asked
        for (query, cell), cells in zip(asked, found, strict=True):
            shown = [c.replace("U+0430", "") for c in cells]
            assert any(c.startswith(cell[:8]) for c in shown), (file, query)


def test_a_step_and_a_key_find_what_was_done_with_them(page, abroad):
    assert search(page, "erasures", abroad.step) == [str(abroad.erasure.seq)]
    assert len(search(page, "entries", abroad.step)) == 2
    key = json.loads((abroad.folder / "audit.json").read_text())["agents"][0]["key"]
    assert search(page, "erasures", key) == [str(abroad.erasure.seq)]


def test_an_entry_is_found_by_its_number_and_its_time_as_shown(page):
    for query in ("12", "entry 12", "#12"):
        assert search(page, "entries", query) == ["12"]
    assert "12" in search(page, "entries", page.inner_text("#entries-table td.time") + " UTC")
    assert search(page, "agents", "entry 0") == ["Müller"]


def test_a_search_without_rows_points_to_the_tables_that_have_some(page, abroad):
    assert search(page, "erasures", abroad.lost) == []
    status = page.locator("#erasures-table [role=status]")
    assert "Erased in its own tenant's log" in status.inner_text()
    status.locator("button", has_text="other tenants' decisions (3)").click()
    assert page.locator("#foreign-table tbody tr").count() == 3
    page.fill("#find", "Hans")
    assert page.inner_text("#found") == "Found in: reasoning steps (1)"


def test_a_text_cannot_pass_for_the_pages_own_lines(fresh):
    page = fresh()
    own = """(panel) => {
        const copy = panel.cloneNode(true);
        copy.querySelectorAll(".text").forEach((text) => text.remove());
        return copy.textContent;
    }"""
    assert "Erased by Müller" in page.inner_text("#chosen .text")
    assert not {"Erased", "Source,"} & set(page.eval_on_selector("#chosen", own).split())
    for media in ("screen", "print"):
        page.emulate_media(media=media)
        for written in ("#chosen .text", "#chosen .name", "#graph .text", "#steps-table .text"):
            frame = page.eval_on_selector(written, "e => getComputedStyle(e).borderLeftWidth")
            assert frame != "0px"


def test_an_override_reorders_nothing_and_arabic_still_runs_right_to_left(page, abroad):
    search(page, "engrams", "0001$")
    for place in ("#chosen", "#graph", "#engrams-table tbody"):
        digits = page.eval_on_selector(place, PLACES, "0001$")
        assert digits == sorted(digits)
    search(page, "engrams", abroad.arabic)
    letters = page.eval_on_selector("#engrams-table tbody", PLACES, "دولار.")
    assert letters[-1] < letters[1] < letters[0]


def test_a_tombstone_says_why_its_steps_reasoning_shows(fresh, abroad):
    page = fresh()
    page.click(f"#graph a[href='#{abroad.erased}']")
    told = page.inner_text("#chosen")
    assert "erasing an engram does not erase it" in told
    assert abroad.step in told and "Der Kunde heißt Hans" in told


def test_back_forward_and_reload_restore_the_graph(fresh, abroad):
    page = fresh()

    def expect(engram):
        page.wait_for_selector(f"#graph .root[href='#{engram}']", timeout=10_000)
        assert engram in page.inner_text("#chosen")

    page.click(f"#graph a[href='#{abroad.source}']")
    page.click(".verdict a[href='#log']")
    page.click(f"#graph a[href='#{abroad.first}']")
    for move, engram in [
        (page.go_back, abroad.source),
        (page.reload, abroad.source),
        (page.go_back, abroad.source),
        (page.go_back, abroad.last),
        (page.go_forward, abroad.source),
    ]:
        move()
        expect(engram)


def test_a_phone_shows_whole_words_and_a_graph_at_full_size(fresh, illegible):
    page = fresh(width=390)
    assert illegible(page) == []
    names = page.locator("#graph .name").all()
    assert len(names) > 10 and min(name.bounding_box()["height"] for name in names) >= 13


def test_print_has_every_row_and_all_of_each_text(fresh, abroad, illegible):
    page = fresh(width=660)  # an A4 sheet between its margins
    hidden = "text => text.scrollHeight - text.clientHeight"
    assert page.eval_on_selector("#engrams-table .long", hidden) > 0
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert page.eval_on_selector("#engrams-table .long", hidden) == 0
    assert illegible(page) == []
    entries = json.loads((abroad.folder / "audit.json").read_text())["entries"]
    assert page.locator("#entries-table tbody tr").count() == len(entries) > 20
