"""Replays of histories whose truth is known. Each is seeded."""

import numpy as np
import pandas as pd
import pytest

from engramgate.errors import InputError
from engramgate.sims import Scenario, draw_history, replay
from engramgate.sims.history import replay as replaying
from engramgate.sims.history.fit import fit
from engramgate.sims.history.fitted import fitted_scenario, unused_keys
from engramgate.sims.history.world import HistoryWorld, Setting
from engramgate.sims.model.network import run_model

OUTAGE = "Login fails with error 503"
COMPANY = Scenario(
    tenants=200, timing="continuous", active_days=20, writes_per_tenant=15, size_spread=0.7
)
EVERYTHING = Scenario(opt_in=1, share_rate=1, searches_per_tenant=0)


def with_outage(rows):
    """Half of the tenants after the 120th report it once, beside one of their other texts."""
    later = rows[rows.tenant.str.removeprefix("tenant ").astype(int) > 120]
    reports = later.groupby("tenant").sample(random_state=0).sample(frac=0.5, random_state=0)
    return pd.concat([rows, reports.assign(text=OUTAGE)]), reports.sort_values("time")


def one_run(history, choices=EVERYTHING, *, public_only=True, project=False):
    found = fit(history) if project else None
    setting = Setting(history, found, replaying._chances(history, None), 0)
    scenario = fitted_scenario(history, found, choices)
    return run_model(HistoryWorld(setting, scenario, 0, public_only=public_only))


@pytest.mark.long
def test_an_outage_is_significant_and_shown_and_without_it_nothing_is(material, loaded):
    rows = draw_history(COMPANY, material)
    troubled, reports = with_outage(rows)
    choices = Scenario(tenants=220, opt_in=0.9, share_rate=0.9, searches_per_tenant=0.5)
    found, calm = (
        replay(loaded(each), choices, replications=3, workers=1).summary()
        for each in (troubled, rows)
    )
    (pattern,) = (each for each in found["patterns"] if each["status"] == "significant")
    assert pattern["examples"][0] == OUTAGE
    assert pattern["tenants"] == reports.tenant.tolist()
    assert pattern["first_written"] == str(reports.time.min().date())
    first = found["significant"]["first"]
    assert 120 < first["median"] == pattern["surfaced_at_tenants"] <= 200
    assert (first["date"], first["projected"]) == (pattern["surfaced_on"], False)
    assert found["substrate"]["citations"] and found["substrate"]["verified"]
    assert found["substrate"]["thresholds"]["significant.first"] > 120
    assert found["substrate"]["engrams"] >= len(troubled)

    assert calm["patterns"] and {each["status"] for each in calm["patterns"]} == {"corroborated"}
    assert calm["significant"]["first"]["median"] is None and calm["patterns_if_all_shared"] == []
    assert (calm["reference"]["kind"], calm["lift"], calm["break_even"]) == ("earlier part", [], [])


@pytest.mark.long
@pytest.mark.parametrize("concentration", [1, 10])
def test_a_steady_history_seldom_alarms_against_its_own_earlier_part(
    material, loaded, concentration
):
    company = COMPANY.replace(tenants=100, concentration=concentration, writes_per_tenant=40)
    histories = (loaded(draw_history(company, material, seed=n), labels=True) for n in range(10))
    assert not any(one_run(each).thresholds["significant.first"] for each in histories)


def test_an_outage_among_tenants_who_were_all_there_already(material, loaded):
    company = COMPANY.replace(tenants=60, arrival_rate=10, active_days=6, size_spread=0)
    rows = draw_history(company, material)
    rows["time"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(np.arange(len(rows)) % 97, "D")
    reports = rows.drop_duplicates("tenant")[:20].assign(text=OUTAGE, time="2026-03-10")
    rows["time"] = rows["time"].dt.strftime("%Y-%m-%d")
    history = loaded(pd.concat([rows, reports]), labels=True)
    assert (
        "2026-03-10"
        <= history.date(one_run(history).passages["significant.first"].day)
        < "2026-03-25"
    )
    assert not one_run(loaded(rows, labels=True)).thresholds["significant.first"]


def test_a_replay_publishes_the_real_texts_in_their_real_order(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=20), material)
    history = loaded(rows[::-1], labels=True)  # an export with the newest first

    def told(engrams):
        return [(history.names[each.tenant], history.material.texts[each.text]) for each in engrams]

    real = list(zip(rows.tenant, rows.text, strict=True))
    assert told(one_run(history).engrams) == real
    some = Scenario(opt_in=0.5, share_rate=0.5)
    light, whole = one_run(history, some), one_run(history, some, public_only=False)
    assert sorted(told(whole.engrams)) == sorted(real) and 0 < len(light.engrams) < len(real) / 2
    assert told(each for each in whole.engrams if each.published_at) == told(light.engrams)
    assert light.looks == whole.looks and whole.searches


def test_a_reference_file_is_used_from_the_first_day(material, loaded, tmp_path):
    (tmp_path / "usual.txt").write_text("\n".join(material.texts[::3]))
    rows = draw_history(COMPANY.replace(tenants=60, active_days=1, topic_skew=1.5), material)
    own, given = (
        loaded(rows, labels=True, reference=file) for file in (None, tmp_path / "usual.txt")
    )
    assert one_run(given).thresholds["significant.first"] < 20
    assert one_run(own).thresholds["significant.first"] is None
    assert (given.reference_name, own.reference_name) == ("usual.txt", None)


@pytest.mark.long
@pytest.mark.parametrize(
    ("labels", "truth"),
    [
        (False, COMPANY.replace(writes_per_tenant=30, arrival_rate=0.5)),
        (True, Scenario(tenants=150, arrival_rate=3, topic_skew=0.6, concentration=3)),
    ],
    ids=["no labels", "labels"],
)
def test_a_known_scenario_comes_back_within_the_intervals(material, loaded, labels, truth):
    histories = (loaded(draw_history(truth, material, seed=n), labels=labels) for n in range(10))
    fits = [fit(history).estimates for history in histories]
    covered = [all(e.low <= getattr(truth, k) <= e.high for k, e in each.items()) for each in fits]
    assert sum(covered) >= 9
    widest = {
        "arrival_rate": 0.8,
        "writes_per_tenant": 0.4,
        "topic_skew": 0.7,
        "concentration": 1.5,
    }
    for key, width in widest.items():  # or covering the truth would be easy
        found = np.median([each[key].high - each[key].low for each in fits])
        assert found < width * getattr(truth, key)


def test_tenants_that_never_stop_have_no_known_size(material, loaded):
    company = COMPANY.replace(tenants=40, active_days=1000, writes_per_tenant=500)
    found = fit(loaded(draw_history(company, material), labels=True))
    writes = found.estimates["writes_per_tenant"]
    assert found.lasting and writes.high is None
    assert writes.value / found.active_days == pytest.approx(0.5, rel=0.3)


def test_a_later_text_meets_a_longer_reference_and_never_a_later_one(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=60), material)
    rows.loc[len(rows) - 1, "text"] = OUTAGE
    history = loaded(rows, labels=True)
    ends, new = np.array(list(history.references)), history.texts[[-1] * 4]

    def chances(known):
        setting = Setting(known, None, replaying._chances(history, None), 0)
        world = HistoryWorld(setting, Scenario(), 0, public_only=True)
        return world.chances(new, np.append(ends, history.today))[:, 1, 0]

    untested, *tested = chances(history)
    assert np.isnan(untested) and tested[0] > tested[1] > tested[2]
    assert chances(history.until(ends[0] + 0.001))[-1] == tested[0]


def test_one_noisy_tenant_is_not_projected_onto_the_others(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=40, active_days=2, size_spread=0), material)
    noise = rows.iloc[[-100] * 200].assign(text=[f"{OUTAGE} again, {n}" for n in range(200)])
    history = loaded(pd.concat([rows, noise]), labels=True)
    run = one_run(history, EVERYTHING.replace(tenants=150), project=True)
    assert run.tenants == 150 and not run.thresholds["significant.first"]


def test_a_projection_does_not_take_its_own_repeats_for_a_pattern(material, loaded, tmp_path):
    (tmp_path / "usual.txt").write_text("\n".join(material.texts))
    company = Scenario(tenants=25, writes_per_tenant=5, topic_skew=0, concentration=1e4)
    history = loaded(draw_history(company, material), labels=True, reference=tmp_path / "usual.txt")
    assert not one_run(history, project=True).thresholds["significant.first"]


def test_how_far_a_projection_goes(material, loaded):
    company = COMPANY.replace(tenants=40, active_days=1000, writes_per_tenant=1000, size_spread=0)
    history = loaded(draw_history(company, material), labels=True)
    found, asked = fit(history), Scenario(tenants=90, window_days=9, active_days=5)
    assert fitted_scenario(history, found, Scenario()).tenants == 300
    used = fitted_scenario(history, found, asked)
    assert (used.tenants, used.window_days, unused_keys(asked, used)) == (90, 9, ["active_days"])
    run = one_run(history, project=True)
    assert run.tenants < 300 and len(run.engrams) == pytest.approx(10_000, rel=0.5)


def test_customers_who_were_all_there_already_are_not_projected(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=30), material)
    days = 7 * rows.groupby("tenant").cumcount() + rows.groupby("tenant").ngroup() % 7
    rows["time"] = pd.Timestamp("2026-01-01") + pd.to_timedelta(days, "D")
    history = loaded(rows, labels=True)
    found = fit(history)
    assert found.estimates["arrival_rate"][:2] == (0, 0)
    assert fitted_scenario(history, found, Scenario()).tenants == len(history.names)


def test_a_placeholder_date_is_named(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=30), material)
    rows.loc[5, "time"] = pd.Timestamp("1970-01-01", tz="UTC")
    with pytest.raises(InputError, match=r"separates 1 of its rows .* 1970-01-01"):
        loaded(rows)


def test_the_earlier_part_leaves_something_to_test(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=30), material)
    rows["time"] = np.where(np.arange(len(rows)) < 40, "2026-01-01", "2026-01-02")
    assert [len(each.vectors) for each in loaded(rows, labels=True).references.values()] == [40]


def test_found_topics_that_mix_unlike_texts_widen_the_intervals(material, loaded):
    rows = draw_history(Scenario(tenants=100, writes_per_tenant=30), material)
    # Each topic is now told in two dialects that share no word.
    halves = [" ".join(f"{w}{t % 2}" for w in text.split()) for t, text in enumerate(rows.text)]
    mixed = fit(loaded(rows.assign(text=halves))).estimates
    assert mixed["concentration"].low <= 10 and mixed["topic_skew"].low <= 1


@pytest.mark.long
def test_the_first_half_predicts_the_second_unless_growth_changes(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=100, writes_per_tenant=8), material)
    turn = rows.drop_duplicates("tenant").time.iloc[50]
    slowed = rows.assign(time=rows.time.where(rows.time < turn, turn + (rows.time - turn) * 4))
    steady, changed = (
        replay(loaded(each, labels=True), Scenario(share_rate=0.3), replications=8, workers=1)
        for each in (rows, slowed)
    )
    assert steady.check["within"].tolist() == [True] * 5
    assert not changed.check.set_index("measure")["within"]["day"]
    public = steady.curves.groupby("tenants")["public"].mean()
    assert public[300] == pytest.approx(3 * public[100], rel=0.3)
    assert steady.summary()["break_even"]


@pytest.mark.long
def test_a_seed_gives_one_replay_whatever_the_workers(material, loaded):
    history = loaded(draw_history(COMPANY.replace(tenants=25, writes_per_tenant=8), material))
    one, two = (replay(history, replications=3, seed=2, workers=n).summary() for n in (1, 2))
    assert one == two


def test_labels_on_few_texts_are_not_used_and_on_most_are_completed(material, loaded):
    rows = draw_history(COMPANY.replace(tenants=30, topic_skew=2), material)
    blank = rows.text.map(lambda text: sum(text.encode()) % 10)
    few = loaded(rows.assign(label=rows.label.where(blank < 3)), labels=True)
    assert (few.labelled, few.ignored_labels) == (False, True)
    most = loaded(rows.assign(label=rows.label.where(blank > 0)), labels=True)
    names = np.array(most.material.label_names)[most.material.labels[most.texts]]
    assert most.labelled and (names == rows.label)[blank == 0].mean() > 0.8
