import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from engramgate import sims
from engramgate.cli import _app
from engramgate.sims.history import record
from engramgate.substrate import HashingEmbedder

OUTAGE = '=HYPERLINK("x") <script>alert(1)</script> [red]Login fails with error 503'
NAME = '<img src="pixel.png">'


@pytest.fixture
def simulate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ENGRAMGATE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(record, "MiniLMEmbedder", HashingEmbedder)

    def run(*arguments):
        options = ["--workers", "1", "--out", "out", *map(str, arguments)]
        result = CliRunner().invoke(_app, ["simulate", *options])
        assert result.exit_code == 0, result.stderr
        return result.stdout, json.loads((tmp_path / "out" / "summary.json").read_text())

    return run


@pytest.mark.long
@pytest.mark.parametrize("labelled", [False, True])
def test_the_report_opens_with_the_decision(simulate, tmp_path, open_page, illegible, labelled):
    rows = sims.draw_history(sims.Scenario(tenants=80, writes_per_tenant=12, size_spread=0.5))
    reports = rows.drop_duplicates("tenant")[50:].assign(text=OUTAGE, label="outage")
    rows = pd.concat([rows, reports]).replace({"tenant": {"tenant 70": NAME}})
    rows = rows.rename(columns={"tenant": "Customer", "text": "Body"})
    (rows if labelled else rows.drop(columns="label")).to_csv("tickets.csv", index=False)
    (tmp_path / "s.toml").write_text("opt_in = 0.9\nshare_rate = 0.8\ntopic_skew = 2")
    (tmp_path / "out").mkdir()
    (tmp_path / "out" / "map.csv").write_text("format_version,of an earlier run")
    columns = ("--tenant-column", "customer", "--text-column", "body")
    shown, summary = simulate(
        "--history", "tickets.csv", *columns, "--scenario", "s.toml", "--replications", 3
    )

    first = summary["significant"]["first"]
    page, requests = open_page(tmp_path / "out" / "report.html", width=390)
    answer, opening = page.inner_text("h1"), page.inner_text(".verdict")
    assert answer in shown and answer.startswith("If 90% of tenants opt in and share 80%")
    assert f"at {first['median']} tenants" in answer and first["date"] in answer
    whole = page.inner_text("main")
    assert f"own earlier part ({summary['reference']['texts']} texts" in whole
    assert ("cannot be measured" in opening) != labelled
    assert ("sharing pays a newcomer" in opening) == bool(summary["break_even"]) == labelled
    gains = page.locator("table", has_text="Share that must carry over")
    assert set(gains.locator("td:nth-child(3)").all_inner_texts()) == (
        {"too few runs"} if labelled else set()
    )
    assert "does not use the scenario's topic_skew" in shown
    assert OUTAGE[:40] in shown and summary["patterns"][0]["examples"][0] == OUTAGE
    assert page.locator("blockquote").first.inner_text() == OUTAGE
    assert NAME in page.locator(".finding details").first.text_content()
    assert pd.read_csv("out/patterns.csv").examples[0] == f"'{OUTAGE}"
    captions = page.locator("figcaption").all_inner_texts()
    assert len(captions) == 2 and all("Assumes that 90% of tenants" in text for text in captions)
    assert (
        page.locator("#check tbody tr").count() == page.locator("#estimates tbody tr").count() == 5
    )
    assert illegible(page) == []
    assert (page.locator("script").count(), requests) == (0, [])
    assert not (tmp_path / "out" / "map.csv").exists()
    assert sims.load_scenario("out/fitted.toml") == sims.Scenario(**summary["scenario"])


def test_a_history_too_small_to_project_is_still_replayed(simulate, tmp_path):
    rows = [f"shop {n};{n + 1:02}.02.2026;Zoë sees error 503" for n in range(8)]
    (tmp_path / "h.csv").write_bytes("\n".join(["Tenant;Time;Text", *rows]).encode("cp1252"))
    (tmp_path / "usual.txt").write_text("\n".join(f"w{n} w{n + 1} w{n * n}" for n in range(300)))
    (tmp_path / "s.toml").write_text("opt_in = 1\nshare_rate = 1")
    options = (
        "--history h.csv --encoding cp1252 --date-order DMY --scenario s.toml --replications 1"
    )
    shown, summary = simulate(*options.split(), "--reference", "usual.txt")
    (pattern,) = summary["patterns"]
    assert (pattern["status"], pattern["examples"]) == ("significant", ["Zoë sees error 503"])
    assert (pattern["first_written"], pattern["last_written"]) == ("2026-02-01", "2026-02-08")
    assert "The reference is the file usual.txt" in shown and "Nothing is estimated" in shown
    again = simulate(*options.split(), "--reference", "usual.txt")  # over its own empty tables
    assert again == (shown, summary)


def test_a_users_table_that_only_mentions_our_first_column_is_kept(tmp_path):
    (tmp_path / "check.csv").write_text(mine := "task,note\nrelease,raise format_version\n")
    result = CliRunner().invoke(_app, ["simulate", "--history", "h.csv", "--out", str(tmp_path)])
    assert result.exit_code == 2 and "check.csv was not written by engramgate" in result.stderr
    assert (tmp_path / "check.csv").read_text() == mine


@pytest.mark.long
def test_what_too_little_sharing_hides_is_still_named(simulate, tmp_path):
    rows = sims.draw_history(sims.Scenario(tenants=60, writes_per_tenant=6))
    reports = rows.drop_duplicates("tenant")[35:].assign(text=OUTAGE)
    pd.concat([rows, reports]).to_csv("h.csv", index=False)
    shown, summary = simulate("--history", "h.csv", "--replications", 1)
    assert summary["patterns_if_all_shared"][0]["examples"][0] == OUTAGE
    assert f'tenants: "{OUTAGE}"' in shown
    assert "<script" not in (tmp_path / "out" / "report.html").read_text()
    (tmp_path / "s.toml").write_text("opt_in = 0.5\nshare_rate = 0.25\ntenants = 200")
    shown, summary = simulate("--history", "h.csv", "--replications", 1, "--scenario", "s.toml")
    assert summary["significant"]["first"]["projected"] and summary["projected_text"] == OUTAGE
    assert "a past incident included" in shown
