"""Every link in the manual, and every mention of a page in the code, leads somewhere."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/**/*.md")]
CODE = ["examples", "probes", "reports", "sims", "slim", "src", "substrate", "tests"]
SUFFIXES = {"", ".html", ".ipynb", ".js", ".md", ".py", ".sh", ".toml", ".txt", ".yml"}


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.S)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def links(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        yield (page.parent / target).resolve() if target else page, anchor


def leads_somewhere(file, anchor):
    return file.exists() and (not anchor or anchor in anchors(file))


def test_every_link_leads_to_a_file_and_its_heading():
    broken = [(page, link) for page in PAGES for link in links(page) if not leads_somewhere(*link)]
    assert broken == []


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) - {file for file, _ in links(PAGES[0])} == set()


def test_every_page_that_the_code_names_exists():
    files = [*ROOT.iterdir(), *(file for name in CODE for file in (ROOT / name).rglob("*"))]
    named = [
        (file, page, anchor)
        for file in files
        if file.is_file() and file.suffix in SUFFIXES
        for page, anchor in re.findall(
            r"(?<![\w/])(docs/[\w/-]+\.md)#?([\w-]*)", file.read_text("utf-8", "replace")
        )
    ]
    assert named
    assert [each for each in named if not leads_somewhere(ROOT / each[1], each[2])] == []
