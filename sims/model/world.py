"""What is fixed within one replication: who arrives when, what they write, and the reference."""

import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from engramgate.errors import InputError
from engramgate.sims.detection.reference import Chances, Reference
from engramgate.sims.material import Material, Rows
from engramgate.sims.scenario import Scenario
from engramgate.substrate.embedders import Vectors

Mix = NDArray[np.float64]
Days = NDArray[np.float64]

NEWCOMERS = 20
QUERIES = 10
OWN_ENGRAMS = (0, 3, 10, 50, 200)
_PLANTED_TEXTS = 30


class Writes(NamedTuple):
    """One tenant's, in order."""

    days: Days
    texts: Rows
    shared: NDArray[np.bool_]


class Newcomer(NamedTuple):
    """If it is also a `tenant` of the network, what it published there is hidden from it."""

    own: Rows
    queries: Rows
    tenant: int = -1


class World:
    """A network drawn from a scenario.

    Each label's texts are split at random. Tenants write texts from the writing half, with
    replacement, and take their queries from the reference half. Topics get popularities in
    proportion to rank ** -topic_skew, in random order, or at skew 0 the corpus's own mix. A
    tenant's mix of topics is drawn from Dirichlet(concentration * popularity).
    """

    today: float | None = None  # the last day of a real history
    least_chances_later: Chances | float = 0.0  # of any ball, after that day

    def __init__(self, scenario: Scenario, material: Material, seed: int, replication: int) -> None:
        if seed < 0:
            raise InputError(f"the seed cannot be negative, and is {seed}")
        self.scenario, self.material = scenario, material
        self.seed, self.replication = seed, replication
        self.on_join = scenario.timing == "on-join"
        self.window_days = 0.0 if self.on_join else scenario.window_days
        self.groups: dict[str, Rows] = self._groups() if scenario.tenancy == "groups" else {}
        self._group_texts = list(self.groups.values())
        self._mixes: dict[int, Mix] = {}

    def stream(self, name: str, *numbers: int) -> np.random.Generator:
        """One process's own randomness, so that changing another leaves its draws alone."""
        return np.random.default_rng(
            [self.seed, self.replication, zlib.crc32(name.encode()), *numbers]
        )

    # Time

    @cached_property
    def arrival_days(self) -> Days:
        """Of one tenant more than will join."""
        gaps = self.stream("arrivals").exponential(size=self.scenario.tenants)
        return np.asarray(np.append(0, np.cumsum(gaps)) / self.scenario.arrival_rate)

    def look_days(self) -> Days:
        """When the monitor looks: just before each next tenant arrives."""
        return np.asarray(self.arrival_days[1:] - np.diff(self.arrival_days) * 1e-3)

    def _days(self, stream: str, tenant: int, count: int) -> Days:
        if self.on_join:
            return np.full(count, self.arrival_days[tenant])
        offsets = np.sort(self.stream(stream, tenant).random(count)) * self.scenario.active_days
        return np.asarray(self.arrival_days[tenant] + offsets)

    # Tenants

    def writes(self, tenant: int, sharer: bool) -> Writes:
        if self.groups:
            texts = self._group_texts[tenant]
        else:
            rng, mean = self.stream("writes", tenant), self.scenario.writes_per_tenant
            if spread := self.scenario.size_spread:
                mean *= self.stream("size", tenant).lognormal(-(spread**2) / 2, spread)
            texts = self.draw_texts(rng, self.mix_of(tenant), rng.poisson(mean))
        days = self._days("write days", tenant, len(texts))
        return Writes(days, texts, self._shared(tenant, sharer, len(texts)))

    def _shared(self, tenant: int, sharer: bool, count: int) -> NDArray[np.bool_]:
        if not sharer:
            return np.zeros(count, bool)
        return self.stream("shares", tenant).random(count) < self.scenario.share_rate

    def searches(self, tenant: int, rng: np.random.Generator) -> tuple[Days, Rows]:
        count = rng.poisson(self.scenario.searches_per_tenant)
        queries = self.draw_texts(rng, self.mix_of(tenant), count, "reference")
        return self._days("search days", tenant, count), queries

    def mix_of(self, tenant: int) -> Mix:
        if self.groups:
            labels = self.material.labels[self._group_texts[tenant]]
            counts = np.bincount(labels, minlength=len(self.popularity))
            return counts / len(labels) if len(labels) else self.popularity
        if tenant not in self._mixes:
            self._mixes[tenant] = self.draw_mix(self.stream("mix", tenant))
        return self._mixes[tenant]

    def newcomers(self, rng: np.random.Generator) -> Iterator[Newcomer]:
        """All have as many engrams of their own, so that every arm can use the same ones."""
        if self.groups:
            yield from self._held_out_groups(rng)
            return
        for _ in range(NEWCOMERS):
            mix = self.draw_mix(rng)
            # Shuffled, so that every prefix is a fair sample of the mix.
            own = rng.permutation(self.draw_texts(rng, mix, max(OWN_ENGRAMS)))
            yield Newcomer(own, self.draw_texts(rng, mix, QUERIES, "reference"))

    def _held_out_groups(self, rng: np.random.Generator) -> Iterator[Newcomer]:
        """A group needs a text left over as a query, so newcomers lean to the larger groups."""
        groups, arrivals = np.asarray(self.material.groups), list(self.groups)
        names, sizes = np.unique(groups[groups != ""], return_counts=True)
        most = max(size for size in OWN_ENGRAMS[:3] if size < sizes.max())
        for name in rng.permutation(names[sizes > most])[:NEWCOMERS]:
            texts = rng.permutation(np.flatnonzero(groups == name))
            yield Newcomer(texts[:most], texts[most : most + QUERIES], arrivals.index(name))

    # Topics and texts

    @cached_property
    def popularity(self) -> Mix:
        weights = np.bincount(self.material.labels).astype(float)
        if self.scenario.topic_skew and self.scenario.tenancy == "mixed":
            ranks = 1.0 + self.stream("popularity").permutation(len(weights))
            weights = ranks**-self.scenario.topic_skew
        return np.asarray(weights / weights.sum())

    @cached_property
    def _by_label(self) -> list[Rows]:
        return by_label(self.stream("split").permutation(len(self.material.labels)), self.material)

    @cached_property
    def writing(self) -> list[Rows]:
        """For each label, the half of its texts that tenants write."""
        return [rows[len(rows) // 2 :] for rows in self._by_label]

    @cached_property
    def reference(self) -> list[Rows]:
        return [rows[: len(rows) // 2] for rows in self._by_label]

    @cached_property
    def ordinary(self) -> Vectors:
        """The reference's vectors."""
        return self.material.vectors[np.concatenate(self.reference)]

    def chances(self, texts: Rows, days: Days) -> Chances:
        """For texts that became public on these days."""
        return Reference(self.ordinary, self.material.tau).chances(self.material.vectors[texts])

    def draw_mix(self, rng: np.random.Generator) -> Mix:
        return rng.dirichlet(self.scenario.concentration * self.popularity)

    def draw_texts(
        self,
        rng: np.random.Generator,
        mix: Mix,
        count: int,
        half: Literal["writing", "reference"] = "writing",
    ) -> Rows:
        """With replacement. Asking for more leaves the first ones as they were."""
        draws, cumulative = rng.random((count, 2)), np.cumsum(mix)
        labels = np.searchsorted(cumulative, draws[:, 0] * cumulative[-1], side="right")
        return self._halves[half].pick(labels, draws[:, 1])

    @cached_property
    def _halves(self) -> dict[str, "_Half"]:
        return {"writing": _Half(self.writing), "reference": _Half(self.reference)}

    @cached_property
    def planted(self) -> Rows:
        """One text of the least popular topic, then its nearest neighbours in that topic."""
        rows = self.writing[int(np.argmin(self.popularity))]
        vectors = self.material.vectors[rows]
        return rows[np.argsort(-np.vecdot(vectors, vectors[0]), kind="stable")[:_PLANTED_TEXTS]]

    def _groups(self) -> dict[str, Rows]:
        """Each group's texts in the writing half, in the order in which the groups arrive."""
        material, wanted = self.material, self.scenario.tenants
        names = sorted(set(material.groups or ()) - {""})
        if material.groups is None or len(names) < wanted:
            raise InputError(
                f'tenancy = "groups" needs a group for each of {wanted} tenants, '
                f"and {material.name} has {len(names)}"
            )
        held: dict[str, list[int]] = {name: [] for name in ["", *names]}
        for row in self.stream("order").permutation(np.concatenate(self.writing)).tolist():
            held[material.groups[row]].append(row)
        order = self.stream("groups").permutation(len(names))
        return {names[group]: np.array(held[names[group]], np.int64) for group in order}


def by_label(rows: Rows, material: Material) -> list[Rows]:
    labels = material.labels[rows]
    sizes = np.bincount(labels, minlength=len(material.label_names))
    return np.split(rows[np.argsort(labels, kind="stable")], np.cumsum(sizes)[:-1])


class _Half:
    def __init__(self, by_label: list[Rows]) -> None:
        self._rows = np.concatenate(by_label)
        self._sizes = np.array([len(rows) for rows in by_label])
        self._starts = np.cumsum(self._sizes) - self._sizes

    def pick(self, labels: NDArray[np.intp], draws: NDArray[np.float64]) -> Rows:
        rows: Rows = self._rows[self._starts[labels] + (draws * self._sizes[labels]).astype(int)]
        return rows
