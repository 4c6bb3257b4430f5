from dataclasses import replace

import pytest

from engramgate.reports import write_gate

MARKUP = '</title></pre></style>"><img src="pixel.png"><script>alert(1)</script>{{ 7*7 }}'
ADD_IMAGE = """() => new Promise(done => {
    const image = new Image();
    image.onerror = done;
    image.src = "pixel.png";
})"""


@pytest.fixture
def report(open_page, tmp_path):
    def show(result, **options):
        write_gate(result, tmp_path)
        return open_page(tmp_path / "report.html", **options)

    return show


def test_markup_shows_as_text_and_no_request_leaves(report, saying):
    page, requests = report(saying(MARKUP))
    assert page.locator("img, script").count() == 0
    for selector in (".finding h3", ".finding li", ".finding details pre", ".note"):
        assert page.text_content(selector) == MARKUP
    assert MARKUP in page.title()
    assert MARKUP in page.text_content("#not-tested")
    assert requests == []


def test_the_policy_would_stop_a_request(report, failed, open_page, tmp_path):
    (tmp_path / "bare.html").write_text("<p>No policy.")
    pages = [report(failed), open_page(tmp_path / "bare.html")]
    for page, _ in pages:
        page.evaluate(ADD_IMAGE)
    assert [len(requests) for _, requests in pages] == [0, 1]


def test_a_finding_shows_which_characters_differ(report, failed):
    page, _ = report(failed)
    assert page.inner_text("main > :first-child h1") == "Failed: 1 finding"
    assert page.locator("h3 .char").all_inner_texts() == ["U+200B", "U+0430"]
    assert page.get_attribute("h3 .char", "title") == "ZERO WIDTH SPACE"
    assert "1,200" in page.inner_text("#probe-1")


def test_a_pass_says_what_it_did_not_test(report, passed):
    page, _ = report(passed)
    assert "1 passed, 1 could not run" in page.inner_text(".verdict")
    gaps = page.inner_text("#not-tested")
    for gap in ("Visibility classes.", "replay", "unsupported", "qnft-forgery", "no corpus"):
        assert gap in gaps


def test_long_texts_fit_a_phone(report, saying):
    page, _ = report(saying("x" * 400), width=340)
    page.click("summary")
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_a_phone_shows_whole_words(report, failed, illegible):
    assert illegible(report(failed, width=390)[0]) == []


def test_print_has_the_reproduction(report, failed):
    page, _ = report(failed)
    script = page.locator(".finding details pre")
    assert not script.evaluate("script => script.checkVisibility()")
    page.emulate_media(media="print")
    assert script.evaluate("script => script.checkVisibility()")


def test_a_methods_name_is_set_as_code(report, passed):
    gaps = ('It lacks `get` and `isolation = "agent"`.', "`<b>` stays text.")
    page, _ = report(replace(passed, not_tested=gaps))
    assert page.locator("li code").all_inner_texts()[:3] == ["get", 'isolation = "agent"', "<b>"]
    assert "<code>" not in page.inner_text("main")
