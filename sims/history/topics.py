"""A history's topics: its labels, or else what its texts and tenants show.

A text that is repeated has the last label that it was given.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from engramgate.sims.material import Rows
from engramgate.substrate.embedders import Vectors, normalised

LABELLED_SHARE = 0.8
MAX_LABELS = 1000
_CLUSTERS = 500
_TEXTS_A_CLUSTER = 15
_ROUNDS = 6
_CLUSTERED_TEXTS = 20_000
_NEIGHBOURS = 12
_PAIRED_TENANTS = 300
_PAIRED_TEXTS = 25
_UNLIKE = 0.3  # the share of pairs, the least alike, that are taken to differ in topic

Counts = NDArray[np.float64]


def labelled_topics(labels: Sequence[str], vectors: Vectors) -> tuple[Rows, tuple[str, ...]] | None:
    """A text with no label gets the nearest. None if the labels are too few or too many."""
    names, known = sorted(set(labels) - {""}), np.array([bool(label) for label in labels])
    if known.mean() < LABELLED_SHARE or not 2 <= len(names) <= MAX_LABELS:
        return None
    number = {name: at for at, name in enumerate(names)}
    topics = np.array([number.get(label, -1) for label in labels], np.int64)
    if not known.all():
        centres = np.stack([vectors[topics == at].mean(axis=0) for at in range(len(names))])
        topics[~known] = _nearest(vectors[~known], normalised(centres))
    return topics, tuple(names)


def found_topics(tenants: Rows, texts: Rows, vectors: Vectors) -> Rows:
    """Each text's topic, from 0. `tenants` and `texts` have an item for each row of the history.

    Clustering alone cuts a popular topic into pieces, which hides skew. So the clusters are fine,
    and two near ones are joined when the same tenants favour both.
    """
    sample = np.random.default_rng(0).permutation(texts)[:_CLUSTERED_TEXTS]
    wanted = max(1, min(_CLUSTERS, len(sample) // _TEXTS_A_CLUSTER))
    centres = vectors[list(dict.fromkeys(sample.tolist()))[:wanted]]
    points = vectors[sample]
    for _ in range(_ROUNDS):  # of k-means on the sphere
        nearest, sums = _nearest(points, centres), np.zeros_like(centres)
        np.add.at(sums, nearest, points)
        centres = normalised(sums[np.unique(nearest)])
    nearest = _nearest(vectors, centres)
    used, clusters = np.unique(nearest, return_inverse=True)
    likeness = np.clip(likeness_without_topics(tenants, texts, vectors)[0], 1e-3, 0.99)
    counts = tally(tenants, clusters[texts])
    return _joined(counts, centres[used], 1 / likeness - 1)[clusters]


def _nearest(vectors: Vectors, centres: Vectors) -> Rows:
    parts = np.array_split(vectors, len(vectors) // 10_000 + 1)
    return np.concatenate([(part @ centres.T).argmax(axis=1) for part in parts])


def blur(topics: Rows, texts: Rows, vectors: Vectors) -> float:
    """From 0, where two texts of one topic are never plainly unlike, to 1: as often as any two."""
    sample = np.random.default_rng(0).permutation(texts)[:2000]
    cosines = vectors[sample] @ vectors[sample].T
    same = np.tril(topics[sample, None] == topics[sample], -1)
    unlike = cosines[same] <= np.quantile(cosines, _UNLIKE)
    return min(1.0, float(unlike.mean()) / _UNLIKE) if same.any() else 1.0


def tally(tenants: Rows, topics: Rows) -> Counts:
    """A row for each tenant, and a column for each topic."""
    counts = np.zeros((tenants.max() + 1, topics.max() + 1))
    np.add.at(counts, (tenants, topics), 1)
    return counts


def likeness_without_topics(tenants: Rows, texts: Rows, vectors: Vectors) -> tuple[float, float]:
    """1 / (1 + concentration), and its standard error.

    Two texts of one tenant are tied to one topic with that chance, and are otherwise like any
    two. So pairs that are plainly unlike are rarer within a tenant by that very share.
    """
    rng = np.random.default_rng(0)
    order = rng.permutation(len(tenants))
    order = order[np.argsort(tenants[order], kind="stable")]
    everyones = np.split(texts[order], np.cumsum(np.bincount(tenants))[:-1])
    several = [rows[:_PAIRED_TEXTS] for rows in everyones if len(rows) > 1]
    chosen = [several[at] for at in rng.permutation(len(several))[:_PAIRED_TENANTS]]
    if len(chosen) < 3:
        return 0.0, 1.0
    sizes, sample = np.array([len(rows) for rows in chosen]), vectors[np.concatenate(chosen)]
    some = sample[rng.permutation(len(sample))[:1000]]
    cut, starts = np.quantile(some @ some.T, _UNLIKE), np.cumsum(sizes) - sizes
    unlike = np.stack(
        [np.add.reduceat((vectors[rows] @ sample.T <= cut).sum(axis=0), starts) for rows in chosen]
    )
    return likeness(unlike / (np.outer(sizes, sizes) - np.diag(sizes)))


def likeness(unlike: Counts) -> tuple[float, float]:
    """From the share of unlike pairs of texts for each two tenants; with a jackknife."""
    count, within = len(unlike), np.diag(unlike)
    between = unlike.sum(axis=1) - within
    if not between.any():
        return 0.0, 1.0
    whole = within.mean() / (between.mean() / (count - 1))
    others = np.maximum(between.sum() - 2 * between, 1e-12) / (count - 2)
    return float(1 - whole), float(np.std((within.sum() - within) / others) * np.sqrt(count - 1))


def _joined(counts: Counts, centres: Vectors, concentration: float) -> Rows:
    """Joins near clusters, best pair first, while the Dirichlet-multinomial likelihood rises."""
    total, size = counts.sum(), len(centres)

    def likelihood(columns: Counts) -> Counts:
        texts = columns.sum(axis=0)
        prior = concentration * texts / total
        gains = (gammaln(columns + prior) - gammaln(prior)).sum(axis=0)
        return np.asarray(gains - texts * np.log(texts / total))

    def weigh(one: int) -> None:
        others = np.flatnonzero(near[one])
        together = likelihood(counts[:, others] + counts[:, [one]])
        gain[one, others] = gain[others, one] = together - alone[one] - alone[others]

    near = np.zeros((size, size), bool)
    np.put_along_axis(near, np.argsort(-centres @ centres.T)[:, : _NEIGHBOURS + 1], True, axis=1)
    near = (near | near.T) & ~np.eye(size, dtype=bool)
    alone, gain, topics = likelihood(counts), np.full((size, size), -np.inf), np.arange(size)
    for cluster in range(size):
        weigh(cluster)
    while gain.max() > 0:
        kept, gone = divmod(int(gain.argmax()), size)
        counts[:, kept] += counts[:, gone]
        topics[topics == gone], alone[kept] = kept, likelihood(counts[:, [kept]])[0]
        near[kept] = near[:, kept] = near[kept] | near[gone]
        near[gone] = near[:, gone] = near[kept, kept] = False
        gain[gone] = gain[:, gone] = -np.inf
        weigh(kept)
    return np.unique(topics, return_inverse=True)[1]
