"""What is fixed within one replication: the two halves of the corpus, and topics' popularity."""

import zlib
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from engramgate.errors import InputError
from engramgate.sims.material import Material, Rows
from engramgate.sims.scenario import Scenario

Mix = NDArray[np.float64]
_PLANTED_TEXTS = 30


class World:
    def __init__(self, scenario: Scenario, material: Material, seed: int, replication: int) -> None:
        if seed < 0:
            raise InputError(f"the seed cannot be negative, and is {seed}")
        self.scenario, self.material = scenario, material
        self.seed, self.replication = seed, replication
        sizes = np.bincount(material.labels)
        shuffled = self.stream("split").permutation(len(material.labels))
        by_label = shuffled[np.argsort(material.labels[shuffled], kind="stable")]
        pieces = np.split(by_label, np.cumsum(sizes)[:-1])
        self.writing: list[Rows] = [rows[len(rows) // 2 :] for rows in pieces]
        self.reference: list[Rows] = [rows[: len(rows) // 2] for rows in pieces]
        self.reference_rows: Rows = np.concatenate(self.reference)
        self._halves = {"writing": _Half(self.writing), "reference": _Half(self.reference)}
        weights = sizes.astype(float)
        if scenario.topic_skew and scenario.tenancy == "mixed":
            ranks = 1.0 + self.stream("popularity").permutation(len(sizes))
            weights = ranks**-scenario.topic_skew
        self.popularity: Mix = weights / weights.sum()
        self.groups: list[Rows] = self._groups() if scenario.tenancy == "groups" else []

    def stream(self, name: str, *numbers: int) -> np.random.Generator:
        """One process's own randomness, so that changing another leaves its draws alone."""
        return np.random.default_rng(
            [self.seed, self.replication, zlib.crc32(name.encode()), *numbers]
        )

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
    def planted(self) -> Rows:
        """One text of the least popular topic, then its nearest neighbours in that topic."""
        rows = self.writing[int(np.argmin(self.popularity))]
        vectors = self.material.vectors[rows]
        return rows[np.argsort(-np.vecdot(vectors, vectors[0]), kind="stable")[:_PLANTED_TEXTS]]

    def _groups(self) -> list[Rows]:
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
        return [np.array(held[names[group]], np.int64) for group in order]


class _Half:
    def __init__(self, by_label: list[Rows]) -> None:
        self._rows = np.concatenate(by_label)
        self._sizes = np.array([len(rows) for rows in by_label])
        self._starts = np.cumsum(self._sizes) - self._sizes

    def pick(self, labels: NDArray[np.intp], draws: NDArray[np.float64]) -> Rows:
        rows: Rows = self._rows[self._starts[labels] + (draws * self._sizes[labels]).astype(int)]
        return rows
