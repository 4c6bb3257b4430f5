import math

import numpy as np
import pytest
from scipy.stats import beta

from engramgate.sims.detection.monitor import Monitor, Sighting

HERE, ELSEWHERE = np.eye(2, dtype=np.float32)


def seen(key, tenant, vector=HERE, text=None, root=None):
    return Sighting(key, tenant, text or key, vector, frozenset([root or key]))


@pytest.mark.parametrize(
    ("fifth", "counts"),
    [
        (seen("e", 4), True),
        (seen("e", 0), False),
        (seen("e", 4, ELSEWHERE), False),
        (seen("e", 4, text="a"), False),
        (seen("e", 4, root="a"), False),
    ],
    ids=["new tenant", "same tenant", "outside the ball", "same text", "derived"],
)
def test_who_is_a_witness(fifth, counts):
    monitor = Monitor(0.5, None)
    monitor.add([*(seen(key, tenant) for tenant, key in enumerate("abcd")), fifth])
    assert monitor.corroborated().get("a") == (list("abcde") if counts else None)
    assert monitor.significant() == {}


def test_a_withdrawn_witness_is_replaced_or_missed():
    monitor = Monitor(0.5, None)
    monitor.add(seen(key, tenant) for tenant, key in enumerate("abcdef"))
    monitor.remove(["b"])
    assert monitor.corroborated()["a"] == list("acdef")
    monitor.remove(["c"])
    assert monitor.corroborated() == {}


def test_the_evidence_is_the_formula_read_literally():
    monitor = Monitor(0.5, np.array([HERE] * 2 + [ELSEWHERE] * 998))
    votes = [(1, 1), (3, 2), (2, 0), (1, 1), (4, 1), (1, 1)]  # engrams, and how many of them hit
    monitor.add([seen("anchor", "first"), seen("same tenant", "first")])
    for tenant, (engrams, hits) in enumerate(votes):
        monitor.add(
            seen((tenant, n), tenant, HERE if n < hits else ELSEWHERE) for n in range(engrams)
        )
        monitor.close_window(tenant)
        monitor.add([seen((tenant, "late"), tenant)])
        monitor.close_window(tenant)
    b = beta.ppf(0.99, 3, 998)

    def likelihood(rate):
        return math.prod(1 - (1 - rate) ** m if hits else (1 - rate) ** m for m, hits in votes)

    evidence = np.mean([likelihood(min(b * rho, 0.9)) / likelihood(b) for rho in (2, 4, 8, 16, 32)])
    assert monitor.significant()["anchor"] == pytest.approx(evidence * 0.05 * 100 / (100 * 101))
