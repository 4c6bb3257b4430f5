import math

import numpy as np
import pytest
from scipy.stats import beta

from engramgate.sims.detection.balls import merge_balls
from engramgate.sims.detection.monitor import Monitor, Sighting
from engramgate.sims.detection.reference import Reference

HERE, ELSEWHERE = np.eye(2, dtype=np.float32)
NEARBY = np.array([0.6, -0.8], np.float32)  # in the ball of HERE, and not in its core
REFERENCE = Reference(np.array([HERE] * 2 + [NEARBY] * 2 + [ELSEWHERE] * 996), 0.5)


def seen(key, tenant, vector=HERE, root=None, day=0):
    return Sighting(
        key, tenant, day, "the same words", vector, frozenset([key if root is None else root])
    )


def watch(sightings, **settings):
    """What is known of the first engram once every window has closed."""
    monitor = Monitor(0.5, **settings)
    monitor.add(sightings, REFERENCE.chances(np.stack([each.vector for each in sightings])))
    monitor.advance(1000, close_all=True)
    return {name: column[0] for name, column in monitor.anchors()._asdict().items()}


def written(*texts):
    """Engrams from (tenant, vector, day), in order."""
    return [seen(key, tenant, vector, day=day) for key, (tenant, vector, day) in enumerate(texts)]


@pytest.mark.parametrize(
    ("fifth", "counts"),
    [
        (seen(4, 4), True),
        (seen(4, 0), False),
        (seen(4, 4, ELSEWHERE), False),
        (seen(4, 4, root=0), False),
    ],
    ids=["same words", "same tenant", "outside the ball", "derived"],
)
def test_who_is_a_witness(fifth, counts):
    monitor = Monitor(0.5)
    monitor.add([*(seen(n, n) for n in range(4)), fifth])
    assert ([0, 1, 2, 3, 4] in monitor.corroborated().tolist()) == counts
    monitor.advance(1000)
    assert np.isinf(monitor.anchors().significant_on).all()  # as there is no reference


def test_a_withdrawn_witness_is_replaced_or_missed():
    monitor = Monitor(0.5)
    monitor.add([seen(n, n) for n in range(6)])
    monitor.remove([1])
    assert monitor.corroborated()[0].tolist() == [0, 2, 3, 4, 5]
    monitor.remove([2])
    assert not len(monitor.corroborated())


@pytest.mark.parametrize("witnesses", [2, 7])
def test_the_last_witness_dates_a_pattern(witnesses):
    found = watch(written(*((n, HERE, n) for n in range(9))), witnesses=witnesses)
    assert found["corroborated_on"] == witnesses - 1


@pytest.mark.parametrize("alpha", [0.05, 0.001])
def test_the_evidence_is_the_formula_read_literally(alpha):
    # Each tenant's engrams: in the core, in the rest of the ball, and outside.
    votes = [(1, 0, 0), (1, 1, 4), (0, 0, 2), (0, 1, 9), (1, 0, 30)]
    texts = [("anchor", HERE, 0), ("anchor", HERE, 0)]
    for tenant, counts in enumerate(votes):
        vectors = np.repeat([HERE, NEARBY, ELSEWHERE], counts, axis=0)
        texts += [(tenant, vector, 1) for vector in vectors]
    texts += [(tenant, HERE, 100) for tenant in range(len(votes))]  # too late for this anchor
    texts = [(99 if tenant == "anchor" else tenant, *rest) for tenant, *rest in texts]

    most = math.sqrt(101 / alpha / 2)

    def evidence(count, hits, voters):
        chance = beta.ppf(0.99, 1.25 * count + 1, 1000 - 1.25 * count)
        return np.mean(
            [
                math.prod(min(most, 1 - s + s * hits(v) / sum(v) / chance) for v in votes[:voters])
                for s in (0.02, 0.05, 0.12, 0.3, 0.6, 0.9)
            ]
        )

    peak = max(
        0.8 * evidence(4, lambda v: v[0] + v[1], n) + 0.2 * evidence(2, lambda v: v[0], n)
        for n in range(1, 6)
    )
    found = watch(written(*texts), alpha=alpha)["evidence"]
    assert found == pytest.approx(peak * alpha * 100 / (100 * 101))


def test_tenants_that_were_there_before_an_outage_vote_on_it():
    before = [(tenant, ELSEWHERE, day) for day in (0, 70) for tenant in range(9)]
    texts = written(*before, *((tenant, HERE, 80) for tenant in range(9)))
    monitor = Monitor(0.5)
    monitor.add(texts, REFERENCE.chances(np.stack([each.vector for each in texts])))
    monitor.advance(129)
    assert np.isinf(monitor.anchors().significant_on).all()
    monitor.advance(200)
    assert monitor.anchors().significant_on[len(before)] == 130  # when their windows close


def test_one_or_two_loud_tenants_sound_no_alarm():
    texts = [(0, HERE, 0), *((tenant, HERE, day) for day in range(500) for tenant in (1, 2))]
    assert watch(written(*texts))["evidence"] < 1


@pytest.mark.parametrize("earlier", [0, 3000])
def test_three_loud_tenants_do_however_much_was_shared_before(earlier):
    texts = written(*[(9, ELSEWHERE, 0)] * earlier, *((tenant, HERE, 1) for tenant in range(4)))
    monitor = Monitor(0.5)
    monitor.add(texts, np.full((len(texts), 2, 2), 1e-4))
    monitor.advance(1000)
    assert np.isfinite(monitor.anchors().significant_on[earlier:]).tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize(("hits", "alarms"), [(1, False), (3, True)])
def test_many_tenants_do_not_expose_what_the_reference_missed_by_chance(hits, alarms):
    """None in 1,000 texts bounds a share at 0.5%, but does not rule out 1%."""
    own = [NEARBY] * hits + [ELSEWHERE] * (100 - hits)
    texts = written((0, NEARBY, 0), *((n, vector, 1) for n in range(1, 40) for vector in own))
    monitor, chances = Monitor(0.9), Reference(np.array([HERE] * 1000), 0.9).chances
    monitor.add(texts, chances(np.stack([each.vector for each in texts])))
    monitor.advance(1000)
    assert np.isfinite(monitor.anchors().significant_on[0]) == alarms


def test_what_small_tenants_always_write_is_put_down_to_chance():
    owners = np.repeat(np.arange(60), [1] * 40 + [50] * 20)
    topics = np.eye(52, dtype=np.float32)
    vectors = topics[np.where(owners < 20, 50, np.arange(len(owners)) % 50)]
    usual, unseen = Reference(vectors, 0.5, owners).chances(topics[50:])[:, 0, 0]
    assert usual > 20 / 60 and unseen < 0.01


def test_a_pattern_stays_as_plain_when_each_tenant_shows_twenty_times_as_much():
    def evidence(times):
        own = [HERE] * times + [ELSEWHERE] * 9 * times
        texts = [(0, HERE, 0), *((tenant, vector, 1) for tenant in range(1, 8) for vector in own)]
        return watch(written(*texts))["evidence"]

    assert evidence(20) == pytest.approx(evidence(1)) and evidence(1) > 1


def test_a_tenants_burst_counts_for_less_in_a_reference():
    owners = np.repeat(np.arange(40), 25)
    bursty = np.where((owners < 8)[:, None], HERE, ELSEWHERE)
    spread = bursty.reshape(25, 40, 2).swapaxes(0, 1).reshape(-1, 2)
    plain, even, burst = (
        Reference(vectors, 0.5, who).chances(HERE[None])[0, 0, 0]
        for vectors, who in ((bursty, None), (spread, owners), (bursty, owners))
    )
    assert even == pytest.approx(plain, rel=0.05)
    assert burst == pytest.approx(beta.ppf(0.99, 11, 30), rel=0.1)  # as 8 of 40 tenants


def test_balls_merge_without_chaining():
    angles = np.radians(np.arange(9) * 10)
    line = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    tau = np.cos(np.radians(21))
    assert merge_balls(line, [2, 4, 7, 8, 0], tau) == {2: [2, 4, 0], 7: [7, 8]}
    assert merge_balls(line, [2, 4, 7, 8, 0], tau, most=1) == {2: [2, 4, 0]}
    crowd = line[[0, 1, 2, 2, 2, 3, 4]]  # 3 is outside the first ball, but most of its own is in it
    assert merge_balls(crowd, [0, 5], tau) == {0: [0, 5]}
