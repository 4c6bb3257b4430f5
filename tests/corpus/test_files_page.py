"""The examples on the page about files are read as it says."""

import re
from datetime import date
from pathlib import Path

from engramgate.corpus import read_corpus, read_history

PAGE = (Path(__file__).parents[2] / "docs/reference/files.md").read_text()


def test_the_history_is_a_corpus_too(tmp_path):
    (file := tmp_path / "export.csv").write_text(re.search(r"```csv\n(.*?)```", PAGE, re.S)[1])
    history = read_history(file)
    assert history.tenants == ("acme", "globex")
    assert [f"{time:%d %H:%M}" for time in history.times] == ["31 14:05", "01 08:30"]
    assert read_corpus(file).texts == history.texts


def test_each_time_is_read(tmp_path):
    times = re.findall(r"`(\d.*?)`", re.search(r"### Times\n(.*?)\n#", PAGE, re.S)[1])
    assert times
    for time in times:
        (file := tmp_path / "export.csv").write_text(f"tenant,time,text\nacme,{time},hello\n")
        assert read_history(file).times[0].date() == date(2026, 1, 31), time
