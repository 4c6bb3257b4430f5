"""What the public memory adds to a newcomer's answers.

A newcomer never joins the network. A world draws 20, each with a tenant's mix of topics, 200 texts
of its own and 10 queries, and every arm uses the same ones. A search is exact, and keeps the
nearest engram. The answer is right if that has the query's label, and wrong if there is no hit.

Each newcomer draws a uniform number for each label, and the label carries over if that is below
`carry_over`. For any other label a public hit is wrong, even on the right topic. The newcomer
cannot tell which those are, so a nearer public engram displaces its own right answer.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from engramgate.sims.detection.balls import edges
from engramgate.sims.material import Material, Rows
from engramgate.sims.model.trace import Run
from engramgate.sims.model.world import OWN_ENGRAMS, Newcomer
from engramgate.sims.replications import means
from engramgate.sims.statistics import RUNS_FOR_INTERVAL

NETWORK_SIZES = (10, 30, 100, 300, 1000, 3000)
CARRY_OVER = (1.0, 0.5, 0.0)
# Cosines this close are one text twice, and then the reader takes its own copy.
TIE = 1e-6
_RESAMPLES = 1000


class _Answers(NamedTuple):
    """For each query, the nearest text's cosine and whether it has the query's label."""

    cosine: NDArray[np.float32]
    right: NDArray[np.bool_]


def measure_lift(run: Run, last: int | None = None) -> list[dict[str, float]]:
    """One row for each network size up to `last`, own memory and share of answers that carry over.

    - `tenants` says when the public memory is taken, and `own_engrams` how many texts a newcomer
      has.
    - `own_accuracy` and `shared_accuracy` are means over newcomers, without and with the public
      memory. `points` is 100 times their difference.
    - `own_matched` and `shared_matched` are the shares of queries whose hit lies in their ball,
      which needs no label.
    """
    material, rng = run.world.material, run.world.stream("lift")
    if not (newcomers := list(run.world.newcomers(rng))):
        return []
    sizes = [size for size in OWN_ENGRAMS if size <= len(newcomers[0].own)]
    own = {size: _own_answers(material, newcomers, size) for size in sizes}
    ranks, near = _carry_over_ranks(material, newcomers, rng), edges(material.tau)[0]
    # Newcomers weigh the same, however many queries each has left.
    weights = np.concatenate([np.full(len(n.queries), 1 / len(n.queries)) for n in newcomers])

    def mean(of: NDArray[np.bool_]) -> float:
        return float(np.average(of, weights=weights))

    rows = []
    for tenants, public in _public_answers(run, newcomers, last or run.world.scenario.tenants):
        for size, alone in own.items():
            borrowed = public.cosine > alone.cosine + TIE
            for share in CARRY_OVER:
                right = np.where(borrowed, public.right & (ranks < share), alone.right)
                rows.append(
                    {
                        "tenants": tenants,
                        "own_engrams": size,
                        "carry_over": share,
                        "own_accuracy": mean(alone.right),
                        "shared_accuracy": mean(right),
                        "points": 100 * (mean(right) - mean(alone.right)),
                        "own_matched": mean(alone.cosine >= near),
                        "shared_matched": mean(np.maximum(alone.cosine, public.cosine) >= near),
                    }
                )
    return rows


def lift_summary(lift: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    """As summary.json has it."""
    keys = ["tenants", "own_engrams", "carry_over"]
    rows = means(lift, keys)
    return {
        "lift": [row for row in rows if row["carry_over"] == 1],
        "lift_without_full_carry_over": [row for row in rows if row["carry_over"] < 1],
        "break_even": break_even(lift),
    }


def break_even(lift: pd.DataFrame) -> list[dict[str, float | None]]:
    """The share of answers that must carry over for lift to be zero. None: no share is enough.

    Mean lift is linear in that share, so its two ends fix the crossing. The 95% interval is a
    bootstrap over replications.
    """
    if lift.empty:
        return []
    points = lift.set_index(["tenants", "own_engrams", "replication", "carry_over"])["points"]
    rows = []
    for (tenants, own), runs in points.unstack().groupby(["tenants", "own_engrams"]):
        ends = runs[[0.0, 1.0]].to_numpy()
        picks = np.random.default_rng(0).integers(len(ends), size=(_RESAMPLES, len(ends)))
        worst, best = np.vstack([ends.mean(axis=0), ends[picks].mean(axis=1)]).T
        shares = np.where(best > 0, abs(worst) / np.maximum(best - worst, 1e-12), np.inf)
        interval = np.quantile(shares[1:], [0.025, 0.975], method="nearest")
        values = (shares[0], *(interval if len(ends) >= RUNS_FOR_INTERVAL else (np.inf, np.inf)))
        found = (round(float(value), 4) if np.isfinite(value) else None for value in values)
        where = {"tenants": int(str(tenants)), "own_engrams": int(str(own))}
        rows.append({**where, **dict(zip(("carry_over", "low", "high"), found, strict=True))})
    return rows


def _carry_over_ranks(
    material: Material, newcomers: list[Newcomer], rng: np.random.Generator
) -> NDArray[np.float64]:
    """A query's answer carries over at every share above its rank, so the arms are nested."""
    labels, count = material.labels, len(material.label_names)
    return np.concatenate([rng.random(count)[labels[each.queries]] for each in newcomers])


def _own_answers(material: Material, newcomers: list[Newcomer], size: int) -> _Answers:
    vectors, found = material.vectors, []
    for own, queries, _ in newcomers:
        cosines = vectors[queries] @ vectors[own[:size]].T
        found.append(_nearest(material, queries, own[:size], cosines))
    return _Answers(*map(np.concatenate, zip(*found, strict=True)))


def _public_answers(
    run: Run, newcomers: list[Newcomer], last: int
) -> Iterator[tuple[int, _Answers]]:
    material = run.world.material
    queries = np.concatenate([each.queries for each in newcomers])
    askers = np.concatenate([np.full(len(each.queries), each.tenant) for each in newcomers])
    for tenants in (*(size for size in NETWORK_SIZES if size < last), last):
        public = [run.engrams[number] for number in run.public_at(tenants)]
        texts = np.array([each.text for each in public], np.int64)
        cosines = material.vectors[queries] @ material.vectors[texts].T
        # The newcomer may also be in the network, where it would find its very queries.
        cosines[askers[:, None] == np.array([each.tenant for each in public])] = -np.inf
        yield tenants, _nearest(material, queries, texts, cosines)


def _nearest(
    material: Material, queries: Rows, texts: Rows, cosines: NDArray[np.float32]
) -> _Answers:
    if not len(texts):
        return _Answers(np.full(len(queries), -np.inf, np.float32), np.zeros(len(queries), bool))
    labels = material.labels
    return _Answers(cosines.max(axis=1), labels[texts[cosines.argmax(axis=1)]] == labels[queries])
