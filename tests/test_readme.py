"""The README's examples, run as written."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


def block(language, holding):
    (found,) = [b for b in re.findall(rf"```{language}\n(.*?)```", README, re.S) if holding in b]
    return found


def run(folder, *arguments):
    return subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)


def test_the_library_example_prints_what_is_shown(tmp_path):
    done = run(tmp_path, "-c", block("python", "Substrate("))
    assert (done.stdout, done.stderr) == (block("text", "cited by"), "")


@pytest.mark.long
def test_the_example_store_fails_until_its_fault_is_mended(tmp_path):
    source, command = block("python", "class MyMemory"), block("sh", "memory.py:MyMemory").split()
    for text, status in [(source, 1), (source.replace(".lower()", ""), 0)]:
        (tmp_path / "memory.py").write_text(text)
        assert run(tmp_path, "-m", *command).returncode == status


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name} links to {target}"
