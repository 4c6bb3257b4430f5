import json
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from engramgate.reports.simulation import sweep_wording

SCENARIO = "tenants = 40\nwrites_per_tenant = 20\nshare_rate = 0.3\n"
SWEEP = "sweep --scenario s.toml --by 4 --replications 2 --samples 4 --workers 1"
SMALL = [*SWEEP.split(), "--vary", "topic_skew=1.5", "--vary", "Share-Rate=0.1, 0.3"]
KEPT = json.loads((Path(__file__).parents[1] / "data" / "sweep-v1.json").read_text())

pytestmark = pytest.mark.long


def test_a_killed_sweep_resumes_to_the_same_files(engramgate, tmp_path, open_page, illegible):
    (tmp_path / "s.toml").write_text(SCENARIO)
    whole, out = tmp_path / "whole", tmp_path / "out"
    assert engramgate(*SMALL, "--out", whole).returncode == 0
    out.mkdir()
    (out / "sweep.json").write_text(json.dumps(KEPT))
    journal = out / "journal.jsonl"
    command = [sys.executable, "-m", "engramgate", *SMALL, "--out", out]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None and not (journal.exists() and journal.stat().st_size > 3000):
            time.sleep(0.005)
        process.kill()
    assert not (out / "sweep.json").exists()
    journal.write_bytes(journal.read_bytes()[:-25])

    done = engramgate(*SMALL, "--out", out)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("Not reachable")
    assert "Resumed: " in done.stdout
    for name in ("sweep.json", "runs.csv", "map.csv", "report.html"):
        assert (out / name).read_bytes() == (whole / name).read_bytes()
    assert json.loads((out / "sweep.json").read_text()).keys() == KEPT.keys()
    runs = pd.read_csv(out / "runs.csv")
    assert runs["censored"].any()
    assert runs["censored"].equals(runs["tenants"].isna())

    page, requests = open_page(out / "report.html", width=390)
    assert page.inner_text("h1") == done.stdout.splitlines()[0]
    assert "Arrival rate cannot matter" in page.inner_text(".note")
    assert "synthetic" in page.inner_text(".answer")
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") >= 4
    assert illegible(page) == []
    assert not requests
    assert "4 samples are too few" in page.inner_text("main")
    shares = pd.read_csv(out / "sensitivity.csv")[["first", "total"]].dropna()
    assert len(shares) and shares.equals(shares.clip(0, 1))


@pytest.mark.parametrize(("vary", "cause"), [("opt_in", "the form"), ("opt_in=30", "opt_in")])
def test_bad_input_keeps_the_earlier_answer(engramgate, tmp_path, vary, cause):
    earlier = tmp_path / "sweep.json"
    earlier.write_text(json.dumps(KEPT))
    done = engramgate("sweep", "--vary", vary, "--out", tmp_path)
    assert done.returncode == 2
    assert cause in done.stderr.splitlines()[-1]
    assert earlier.exists()


@pytest.mark.parametrize(
    ("second", "words"),
    [(0.1, "opt-in matters most"), (0.4, "overlaps that of sharing")],
)
def test_a_leader_is_named_only_when_it_stands_apart(second, words):
    rows = [
        {"threshold": "significant.first", "factor": factor, "total": total, "total_margin": 0.1}
        for factor, total in [("chance", 0.6), ("opt_in", 0.5), ("share_rate", second)]
    ]
    assert words in sweep_wording.ranking({"sensitivity": rows})
