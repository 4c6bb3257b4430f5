"""The sweep's statistics, on runs whose true answer is known."""

import numpy as np
import pandas as pd
import pytest

from engramgate.sims.scenario import Scenario
from engramgate.sims.sweep.inverse import OPT_INS, needed_table, reach_table
from engramgate.sims.sweep.runs import Runner
from engramgate.sims.sweep.sensitivity import sensitivity_table, sobol_points

LEVELS = {"opt_in": (0.1, 1.0), "share_rate": (0.03, 0.3), "topic_skew": (0.5, 1.5)}


def ranked(law, seed=0, samples=512):
    """Indices where a run's threshold is `law(scenario, noise)`, censored past 300."""

    def found(scenario, replication):
        tenants = round(law(scenario, np.random.default_rng(replication).uniform()))
        names = ("significant.first", "corroborated.first", "corroborated.ten")
        return dict.fromkeys(names, tenants if tenants <= 300 else None)

    def compute(batches):
        return ({name: found(*point) for name, point in batch.items()} for batch in batches)

    points = sobol_points(Scenario(tenants=300), LEVELS, samples, seed)
    runs = Runner(compute, "", None, None).run("sensitivity", points)
    table = sensitivity_table(runs, LEVELS, seed)
    return table[table["threshold"] == "significant.first"].set_index("factor")


def test_indices_match_a_known_law():
    # Equal ranges of the logarithms, so the variances are 1 : 0.25 : 0 : 0.25.
    table = ranked(lambda s, noise: 1.5 / s.opt_in / s.share_rate**0.5 * 10 ** (noise / 2))
    expected = {"opt_in": 2 / 3, "share_rate": 1 / 6, "topic_skew": 0, "chance": 1 / 6}
    assert table["total"].to_dict() == pytest.approx(expected, abs=0.06)
    assert table.index[0] == "opt_in"


def test_a_factor_that_acts_only_by_censoring_ranks_first():
    table = ranked(lambda s, noise: 10_000 if s.topic_skew < 0.8 else 50 + 10 * noise)
    assert table.index[0] == "topic_skew"
    assert table["censored_share"].iloc[0] == pytest.approx(0.3, abs=0.02)


def test_a_small_design_gives_shares_between_0_and_1():
    tables = [ranked(lambda s, _: 20 / s.opt_in, seed, samples=4) for seed in range(6)]
    shares = pd.concat(tables)[["first", "total"]]
    assert (shares.min().min(), shares.max().max()) == (0, 1)


@pytest.mark.parametrize("law", [lambda s, _: 250 / s.opt_in, lambda s, _: 7])
def test_no_ranking_of_runs_that_are_mostly_censored_or_all_alike(law):
    assert ranked(law)["total"].isna().all()


def needed(chance_at, rng, runs=44):
    luck = rng.uniform(size=runs)  # shared by the rungs, as paired seeds are
    rows = [("t", q, 100 if u < chance_at(q) else None) for q in OPT_INS for u in luck]
    table = pd.DataFrame(rows, columns=["threshold", "opt_in", "tenants"])
    return needed_table(reach_table(table.astype({"tenants": "Int64"}), 100)).iloc[0]


def test_the_interval_covers_the_true_opt_in():
    rng = np.random.default_rng(0)
    answers = pd.DataFrame([needed(lambda q: 1 - 0.5 ** (q / 0.22), rng) for _ in range(30)])
    assert ((answers["low"] <= 0.22) & (answers["high"] >= 0.22)).sum() >= 28
    assert 0.2 <= answers["opt_in"].median() <= 0.25
    assert (answers["high"] - answers["low"]).median() < 0.35


@pytest.mark.parametrize(
    ("ceiling", "runs", "verdict"),
    [(0.1, 44, "not reachable"), (0.5, 44, "undecided"), (0, 4, "undecided"), (1, 44, "reachable")],
)
def test_a_verdict_needs_evidence(ceiling, runs, verdict):
    answer = needed(lambda q: q * ceiling, np.random.default_rng(1), runs)
    assert answer["verdict"] == verdict
    assert pd.isna(answer["high"]) == (verdict != "reachable")


def test_a_small_design_redraws_a_factor_independently():
    levels = LEVELS | {"arrival_rate": (0.25, 1)}
    designs = (sobol_points(Scenario(), levels, 16, seed) for seed in range(10))
    opt_ins = (np.log([scenario.opt_in for scenario, _ in points]) for points in designs)
    assert np.mean([abs(np.corrcoef(each[::7], each[1::7])[0, 1]) for each in opt_ins]) < 0.35


def test_a_peak_below_full_opt_in_is_not_called_unreachable():
    assert needed(lambda q: 0.9 * (q == 0.5), np.random.default_rng(1))["verdict"] == "undecided"
