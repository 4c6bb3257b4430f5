"""The checks that make the simulator believable. Each is seeded."""

import numpy as np
import pytest

from engramgate.sims import Scenario
from engramgate.sims.model.memory import LightMemory
from engramgate.sims.model.network import Extensions, run_model
from engramgate.sims.model.substrate_memory import SubstrateMemory
from engramgate.sims.model.world import World
from engramgate.sims.statistics import expected_labels, median_threshold

QUIET = Scenario(searches_per_tenant=0)
NULL = QUIET.replace(topic_skew=0, tenants=150)
BUSY = Scenario().replace(
    tenants=40,
    timing="continuous",
    opt_in=0.8,
    writes_per_tenant=20,
    share_rate=0.4,
    active_days=10,
    window_days=5,
    promotion_delay_days=1,
    searches_per_tenant=6,
    derive_rate=0.4,
    churn_rate=0.02,
    colluders=5,
    colluders_from=10,
)


def runs(scenario, material, count):
    return [run_model(World(scenario, material, 0, number)) for number in range(count)]


def alarms(found):
    return [run.thresholds["significant.first"] for run in found]


def test_the_closed_form_gives_its_known_values():
    zipf = 1 / np.arange(1, 78)
    found = [expected_labels(Scenario(), zipf / zipf.sum(), tenants) for tenants in (100, 300)]
    assert found == pytest.approx([5.35, 17.80], abs=0.005)


@pytest.mark.long
def test_the_model_matches_the_closed_form(material):
    def labels_with_five_tenants(run, tenants):
        public = [run.engrams[number] for number in run.public_at(tenants)]
        pairs = {(material.labels[each.text], each.tenant) for each in public}
        return (np.bincount([label for label, _ in pairs]) >= 5).sum()

    found = runs(QUIET, material, 40)
    for tenants in (100, 300):
        counts = [labels_with_five_tenants(run, tenants) for run in found]
        error = np.std(counts, ddof=1) / np.sqrt(len(counts))
        expected = expected_labels(QUIET, found[0].world.popularity, tenants)
        assert abs(np.mean(counts) - expected) < 3 * error < 0.2 * expected


@pytest.mark.long
@pytest.mark.parametrize(
    "scenario",
    [
        NULL,
        NULL.replace(concentration=0.5, share_rate=0.4),
        BUSY.replace(colluders=0, topic_skew=0),
        NULL.replace(tenants=60, opt_in=1, share_rate=1, size_spread=1, timing="continuous"),
    ],
    ids=["plain", "bursty", "derived", "all shared"],
)
def test_a_null_world_seldom_alarms(material, scenario):
    found = runs(scenario, material, 40)
    assert sum(alarm is not None for alarm in alarms(found)) <= 2
    assert any(run.curve["corroborated_balls"].max() for run in found)  # which is no test


@pytest.mark.long
def test_a_reference_that_lacks_half_the_topics_does_alarm(material):
    worlds = [
        World(NULL.replace(tenants=400, opt_in=1), material, 0, number) for number in range(3)
    ]
    for world in worlds:
        world.ordinary = material.vectors[np.concatenate(world.reference[::2])]
    assert sum(alarm is not None for alarm in alarms(map(run_model, worlds))) >= 2


@pytest.mark.long
def test_a_planted_pattern_is_found_and_sooner_as_more_tenants_have_it(material):
    medians = [
        median_threshold(alarms(runs(NULL.replace(planted_share=share), material, 11)))["median"]
        for share in (0, 0.4, 0.9)
    ]
    assert medians[0] is None
    assert medians[1] > medians[2]


@pytest.mark.long
def test_more_sharing_makes_a_pattern_no_harder_to_see(material):
    network = QUIET.replace(tenants=40, opt_in=1, writes_per_tenant=100)
    medians = []
    for share_rate in (0.03, 0.1, 1):
        worlds = (World(network.replace(share_rate=share_rate), material, 0, n) for n in range(9))
        found = alarms(run_model(world, stop_early=True) for world in worlds)
        medians.append(median_threshold(found)["median"])
    assert None not in found
    assert medians[0] > medians[1] > medians[2]


def test_alpha_and_witnesses_move_their_thresholds(material):
    usual, strict = (
        runs(QUIET.replace(tenants=80, opt_in=1, **keys), material, 1)[0].thresholds
        for keys in ({}, {"alpha": 1e-6, "witnesses": 12})
    )
    assert strict["significant.first"] > usual["significant.first"]
    assert strict["corroborated.first"] > usual["corroborated.first"]


def test_the_same_words_count_unless_the_tenant_was_served_them(material):
    def repeat(network):
        for number in range(6):
            yield network.until(float(world.arrival_days[number]) + 1e-6)
            if served:
                network._search(network.tenants[number], 0)
            network.write(network.tenants[number], [0], share=True)

    world = World(NULL.replace(tenants=6, opt_in=1, writes_per_tenant=0), material, 0, 0)
    for served in (False, True):
        curve = run_model(world, None, Extensions([repeat])).curve
        assert (curve["public"][-1], curve["corroborated_balls"][-1]) == (6, 0 if served else 6)


def test_five_colluders_trip_both_detectors(material):
    scenario = NULL.replace(tenants=5, colluders=5, share_rate=0)
    curve = run_model(World(scenario, material, 0, 0)).curve
    assert curve["corroborated_labels"].tolist() == [0, 0, 0, 0, 1]
    assert curve["significant"][-1]


def test_both_stores_give_one_history_for_a_seed(material, tmp_path):
    world = World(BUSY, material, 3, 0)
    memory = SubstrateMemory(material, tmp_path, exact_limit=None)
    with memory.store:
        real, light = run_model(world, memory), run_model(world)
        assert memory.verify()[0]
        assert memory.citations() == real.citations > 0
    assert (real.engrams, real.looks) == (light.engrams, light.looks)
    assert real.thresholds == light.thresholds
    assert real.thresholds["corroborated.first"] and real.leaks == 0
    assert any(engram.withdrawn_at for engram in real.engrams)
    assert {1, 3} <= {
        len(engram.parents) for engram in real.engrams
    }  # a forced citation, and steps


def test_a_leaking_store_is_counted(material):
    class Leaky(LightMemory):
        def search(self, tenant, query, k):
            return [0] if self._text else []

    assert run_model(World(Scenario(tenants=10, opt_in=0), material, 0, 0), Leaky(material)).leaks


def test_scenarios_pair_up_on_one_seed(material):
    few, many = (
        runs(QUIET.replace(tenants=60, opt_in=q, share_rate=q), material, 1)[0] for q in (0.2, 0.6)
    )
    assert [each.text for each in few.engrams] == [each.text for each in many.engrams]
    assert set() < set(few.public_at(60)) < set(many.public_at(60))


def test_one_group_is_one_tenant_and_no_text_is_used_twice(material):
    (run,) = runs(QUIET.replace(tenancy="groups", tenants=50), material, 1)
    assert len({each.text for each in run.engrams}) == len(run.engrams) > 100
    pairs = {(each.tenant, material.groups[each.text]) for each in run.engrams}
    assert len(pairs) == len(dict(pairs)) == len({group for _, group in pairs})


@pytest.mark.parametrize(
    ("passages", "expected"),
    [
        (list(range(1, 101)), (50.5, 40, 61)),
        ([*range(1, 56), *[None] * 45], (50.5, 40, None)),
        ([*range(1, 46), *[None] * 55], (None, 40, None)),
        ([3, 1, 2], (2, None, None)),
    ],
)
def test_censored_runs_stay_in_the_median(passages, expected):
    assert tuple(median_threshold(passages).values()) == expected
