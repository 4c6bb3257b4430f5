import json
import math
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
from typer.testing import CliRunner

from engramgate import sims
from engramgate.cli import _app
from engramgate.reports.simulation import study_wording
from engramgate.reports.simulation.study_files import write_study
from engramgate.sims.sweep import small_map

HEAD = "tenant,time,text\n"
MARKUP = '</title><img src="pixel.png"><script>alert(1)</script>[red]$x$'


@pytest.fixture(scope="module")
def study():
    scenario = sims.Scenario(tenants=30, opt_in=1.0, writes_per_tenant=10.0, share_rate=0.5)
    return sims.simulate(scenario, replications=6, workers=1)


def with_passages(study, tenants):
    thresholds = study.thresholds.copy()
    thresholds.loc[thresholds.threshold == "significant.first", "tenants"] = tenants
    return replace(study, thresholds=thresholds.assign(day=thresholds.tenants.astype(float)))


@pytest.mark.long
def test_the_files_the_page_and_the_terminal_agree(engramgate, tmp_path, open_page, illegible):
    (tmp_path / "s.toml").write_text("tenants = 100\nwrites_per_tenant = 8\nshare_rate = 1.0")
    run = engramgate("simulate", "--scenario", "s.toml", "--replications", 6, "--workers", 1)
    assert run.returncode == 0, run.stderr
    out = tmp_path / "engramgate-out" / "simulate"
    summary = json.loads((out / "summary.json").read_text())
    first = summary["significant"]["first"]
    runs = pd.read_csv(out / "thresholds.csv").query("threshold == 'significant.first'")
    assert runs.tenants.fillna(float("inf")).median() == first["median"]
    assert (100, 10) in {(row["tenants"], row["own_engrams"]) for row in summary["lift"]}
    assert len(pd.read_csv(out / "curves.csv")) == 600

    page, requests = open_page(out / "report.html", width=390)
    answer = page.inner_text("h1")
    median = math.ceil(first["median"])
    assert f"median of {median} tenants (95% interval {first['low']} to" in answer
    assert "synthetic" in answer
    assert answer in run.stdout
    drawn = page.evaluate("[...document.images].map(image => image.naturalWidth > 0)")
    assert drawn == [True] * 6
    captions = page.locator("figcaption").all_inner_texts()
    assert all("Assumes that" in text for text in captions)
    assert "the runs above used a light store" in page.inner_text("main")
    (share,) = (
        row["carry_over"]
        for row in summary["break_even"]
        if (row["tenants"], row["own_engrams"]) == (100, 3)
    )
    assert f"3 engrams of its own if at least {share:.0%} of" in page.inner_text(".verdict")
    assert set(pd.read_csv(out / "map.csv").runs) == {1}
    assert "Each number is from 1 run" in page.inner_text("#map")
    assert "too few runs for intervals" in page.inner_text("#map")
    assert illegible(page) == []
    assert requests == []


@pytest.mark.parametrize(
    ("tenants", "words"),
    [
        ([5, 6, 7, 7, 8, 9], "median of 7 tenants (95% interval 5 to 9)"),
        ([5, 6, 7, 7, 8, None], "(95% interval 5 to beyond 30)"),
        ([5, 6, *[None] * 4], "no significant pattern by 30 tenants (2 of 6 runs found one)"),
    ],
)
def test_censoring_is_said_in_words(study, tenants, words):
    assert words in study_wording.answer(with_passages(study, pd.array(tenants, dtype="Int64")))


def test_a_corpus_name_stays_text(study, tmp_path, open_page):
    material = replace(study.material, name=MARKUP, synthetic=False)
    write_study(replace(study, material=material), pd.DataFrame(), pd.DataFrame(), tmp_path)
    page, requests = open_page(tmp_path / "report.html")
    assert MARKUP in page.inner_text(".verdict")
    assert "synthetic" not in page.inner_text("main")
    assert (page.locator("script").count(), requests) == (0, [])


@pytest.mark.long
@pytest.mark.parametrize(
    ("fault", "words"), [({"leaks": 2}, "had 2 leaks"), ({"verified": False}, "do not verify")]
)
def test_a_failed_substrate_run_exits_1(study, tmp_path, monkeypatch, fault, words):
    broken = replace(study, substrate=replace(study.substrate, **fault))
    monkeypatch.setattr(sims, "simulate", lambda *_, **__: broken)
    for name in ("small_map", "skew_curve"):
        monkeypatch.setattr(small_map, name, lambda *_, **__: pd.DataFrame())
    run = CliRunner().invoke(_app, ["simulate", "--workers", "1", "--out", str(tmp_path)])
    assert run.exit_code == 1
    assert words in run.stdout
    assert words in (tmp_path / "report.html").read_text().split("<h1>")[1].split("</h1>")[0]


@pytest.mark.parametrize(
    ("name", "text", "arguments", "cause"),
    [
        ("s.toml", "optin = 0.3", ["--scenario", "s.toml"], "did you mean opt_in"),
        ("c.csv", "text\nhello", ["--corpus", "c.csv"], "no labels"),
        ("c.csv", "text,label\nhello,a", ["--corpus", "c.csv"], "too few texts"),
        ("c.csv", "", ["--label-column", "Topic"], "--corpus"),
        ("c.csv", "", ["--reference", "c.csv"], "--reference needs --history"),
        ("c.csv", "", ["--history", "c.csv", "--corpus", "c.csv"], "does not go with --history"),
        ("c.csv", HEAD + "a,2026-01-01,x\na,2026-01-02,y", ["--history", "c.csv"], "one tenant"),
        ("c.csv", HEAD + "a,2026-01-01,x\nb,2026-01-01,y", ["--history", "c.csv"], "same time"),
        ("c.csv", HEAD + "a,1900-01-01,x\nb,2026-01-01,y", ["--history", "c.csv"], "126 years"),
        ("fitted.toml", "opt_in = 1", ["--history", "c.csv"], "not written by engramgate"),
        ("lift.csv", "mine,too", [], "not written by engramgate"),
    ],
)
def test_bad_input_is_named_and_nothing_is_lost(
    tmp_path, monkeypatch, name, text, arguments, cause
):
    monkeypatch.chdir(tmp_path)
    files = {name: text, "summary.json": '{"format_version": 1}'}
    for file, contents in files.items():
        (tmp_path / file).write_text(contents)
    run = CliRunner().invoke(_app, ["simulate", "--out", ".", *arguments])
    assert run.exit_code == 2
    assert cause in run.stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == files


def test_a_gate_report_needs_no_pandas_or_matplotlib():
    code = (
        "import sys, engramgate.cli, engramgate.reports.gate.files;"
        "import engramgate.reports.gate.terminal;"
        "print({'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
