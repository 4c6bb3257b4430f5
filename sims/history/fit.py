"""The scenario that a history looks like.

- `arrival_rate` counts arrivals in the later half of the time, with an exact Poisson interval.
- `writes_per_tenant` allows for tenants that have not finished. If none is seen to stop, the pace
  is known but the total has no upper bound.
- `size_spread` and `topic_skew` are the values under which simulated figures match the history's.
- `concentration` comes from how much more often two texts share a topic within a tenant than across
  tenants, with a jackknife interval.

Without labels, topics are found, and they are not the true ones. So the intervals of skew and
concentration are widened by how blurred the topics are. The allowances were chosen on BANKING77,
CUAD and the generated corpus, and may not be enough on another.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import gammaincinv, ndtri

from engramgate.sims.history.record import History
from engramgate.sims.history.topics import Counts, blur, likeness, likeness_without_topics, tally

MIN_TENANTS = 10
MIN_TEXTS = 100
CONFIDENCE = 0.99  # that all five intervals hold together
_TAIL = (1 - CONFIDENCE) / 5 / 2
Z = float(ndtri(1 - _TAIL))
MOST_SKEW = 3.0
_MOST_SPREAD = 3.0
_RANKED_TOPICS = 20
_TRIALS = 100
_SIZED_TENANTS = 1000
# Found topics are not the true ones. Joining two that are alike adds most where there is no skew.
_SKEW_ALLOWANCE = 0.15
_FLAT_ALLOWANCE = 0.25
_BLUR_ALLOWANCE = 0.6

Numbers = NDArray[np.float64]


class Estimate(NamedTuple):
    """`high` is None where the history sets no upper bound."""

    value: float
    low: float
    high: float | None


@dataclass(frozen=True)
class Fit:
    """`estimates` are by the scenario's keys. `lasting` tenants are not seen to stop."""

    estimates: dict[str, Estimate]
    active_days: float
    lasting: bool

    @property
    def growing(self) -> bool:
        return bool(self.estimates["arrival_rate"].value)


def can_fit(history: History) -> bool:
    enough = len(history.names) >= MIN_TENANTS and len(history.days) >= MIN_TEXTS
    return enough and bool(history.today)


def fit(history: History) -> Fit:
    sizes = np.bincount(history.tenants).astype(float)
    ages = history.today - history.arrivals
    active_days = _active_days(history, sizes, ages)
    if lasting := active_days > 0.9 * history.today:
        active_days = 3 * history.today  # longer than a projection
    # The share of its writing that each tenant has had time for. Its first text starts that clock.
    seen = np.minimum(1, ages / active_days) if active_days else np.ones(len(ages))
    counted = sizes - (seen < 1)
    spread = _size_spread(counted, seen)
    writes = _mean_size(counted, seen, spread.value)
    topics, vectors = history.material.labels, history.material.vectors
    counts = tally(history.tenants, topics[history.texts])
    blurred = None if history.labelled else blur(topics, history.texts, vectors)
    alike = _likeness(history, counts, blurred)
    estimates = {
        "arrival_rate": _arrival_rate(history.arrivals, history.today),
        "writes_per_tenant": Estimate(writes.value, writes.low / 4, None) if lasting else writes,
        "size_spread": spread,
        "topic_skew": _topic_skew(counts, alike, blurred),
        "concentration": Estimate(
            _concentration(alike.value),
            _concentration(alike.high or 0),
            _concentration(alike.low) if alike.low > 0 else None,
        ),
    }
    return Fit({key: _rounded(each) for key, each in estimates.items()}, active_days, lasting)


def _rounded(estimate: Estimate) -> Estimate:
    value, low, high = (float(f"{each or 0:.4g}") for each in estimate)
    return Estimate(value, low, None if estimate.high is None else high)


def _arrival_rate(arrivals: Numbers, today: float) -> Estimate:
    """Over the later half of the time: an export starts with all who were customers already.

    That time ends with the last arrival, unless that came in the first quarter: growth is over.
    """
    days = (arrivals[-1] if arrivals[-1] > today / 4 else today) / 2
    count = int((arrivals > days).sum())
    low = float(gammaincinv(count, _TAIL)) if count else 0
    high = float(gammaincinv(count + 1, 1 - _TAIL))
    return Estimate(count / days, low / days, high / days)


def _active_days(history: History, sizes: Numbers, ages: Numbers) -> float:
    """The time over which evenly spread texts would span what the tenants' own do."""
    last = np.zeros(len(sizes))
    np.maximum.at(last, history.tenants, history.days)
    spanned = (last - history.arrivals).sum()

    def excess(days: float) -> float:
        return float(((sizes - 1) * np.minimum(days / (sizes + 1), ages / sizes)).sum() - spanned)

    if not spanned:
        return 0.0
    return brentq(excess, 0, history.today) if excess(history.today) > 0 else history.today


def _mean_size(counted: Numbers, seen: Numbers, spread: float) -> Estimate:
    mean = max(counted.sum(), 1) / seen.sum()
    # A sample seldom holds the largest tenants, so its own variance may be too small.
    expected = (seen * mean + np.expm1(spread**2) * (seen * mean) ** 2).sum()
    variance = max(expected, ((counted - seen * mean) ** 2).sum())
    margin = np.exp(Z * np.sqrt(variance) / (mean * seen.sum()))
    return Estimate(mean, mean / margin, mean * margin)


def _size_spread(counted: Numbers, seen: Numbers) -> Estimate:
    """The standard deviation of the logarithm of a tenant's expected size."""
    usable = np.flatnonzero(seen >= seen.max() / 4)[:_SIZED_TENANTS]
    counted, seen = counted[usable], seen[usable]
    typical = np.median((counted + 0.2) / seen)

    def scatter(sizes: Numbers) -> Numbers:
        logs = np.ma.masked_where(sizes == 0, np.log(np.maximum(sizes, 1) / seen))
        return np.asarray(logs.std(axis=-1).filled(0))

    def trials(spread: float, rng: np.random.Generator) -> Numbers:
        means = typical * seen * rng.lognormal(0, spread, (_TRIALS, len(seen)))
        return scatter(rng.poisson(means).astype(float))

    return _inverted(scatter(counted[None])[0], trials, _MOST_SPREAD)


def _likeness(history: History, counts: Counts, blurred: float | None) -> Estimate:
    """1 / (1 + concentration): how much one tenant's texts keep to the same topics."""
    counts = counts[counts.sum(axis=1) > 1][: 4 * _SIZED_TENANTS]
    sizes = counts.sum(axis=1)
    pairs = np.outer(sizes, sizes) - np.diag(sizes)
    same = (counts @ counts.T - np.diag(sizes)) / pairs
    found = [likeness(1 - same) if len(counts) > 2 else (0.0, 1.0)]
    if blurred is not None:  # found topics blur the true ones, so their figure alone is too low
        vectors = history.material.vectors
        found.append(likeness_without_topics(history.tenants, history.texts, vectors))
    values, errors = np.array(found).T
    high = (values + Z * errors).max() / max(0.01, 1 - (blurred or 0))
    return Estimate(values.mean(), (values - Z * errors).min(), high)


def _concentration(alike: float) -> float:
    return float(np.clip(1 / max(alike, 1e-9) - 1, 0.01, 1e6))


def _topic_skew(counts: Counts, alike: Estimate, blurred: float | None) -> Estimate:
    """From the slope of the most popular topics' shares against their ranks, both in logarithms."""
    counts, sizes = counts[:, counts.any(axis=0)], counts.sum(axis=1)
    weights = 1 / (1 + (sizes - 1) * np.clip(alike.value, 0, 1))
    worth, ranks = weights @ sizes, np.arange(1.0, counts.shape[1] + 1)
    if len(ranks) < 2:
        return Estimate(0, 0, None)

    def slope(texts: Numbers) -> Numbers:
        top = np.log(0.5 - np.sort(-texts, axis=-1)[..., :_RANKED_TOPICS])
        return np.asarray(-np.polyfit(np.log(ranks[:_RANKED_TOPICS]), top.T, 1)[0])

    def trials(skew: float, rng: np.random.Generator) -> Numbers:
        shares = ranks**-skew / (ranks**-skew).sum()
        return slope(rng.gamma(worth * shares, size=(_TRIALS, len(ranks))))

    value, low, high = _inverted(float(slope(weights @ counts)), trials, MOST_SKEW)
    if blurred is None:
        return Estimate(value, low, high)
    if alike.low <= 0:  # tenants do not differ, so nothing tells two topics from one
        return Estimate(value, 0, None)
    allowance = _SKEW_ALLOWANCE + _BLUR_ALLOWANCE * blurred
    low -= allowance + _FLAT_ALLOWANCE * max(0, 1 - value)
    return Estimate(value, max(0, low), high and high + allowance)


def _inverted(
    observed: float, trials: Callable[[float, np.random.Generator], Numbers], most: float
) -> Estimate:
    """The values from 0 to `most` under which simulated figures come near the observed one."""
    values = np.linspace(0, most, 31)
    figures = np.array([trials(value, np.random.default_rng(0)) for value in values])
    mean, error = figures.mean(axis=1), Z * figures.std(axis=1)
    value, low, high = (
        float(np.interp(observed, np.maximum.accumulate(curve), values))
        for curve in (mean, mean + error, mean - error)
    )
    return Estimate(value, low, None if high == most else max(high, values[1]))
