"""A world whose tenants are a history's own, and after them others like its recent ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from engramgate.sims.detection.balls import edges
from engramgate.sims.detection.reference import Chances, least_chances, untested
from engramgate.sims.history.fit import Fit, Z
from engramgate.sims.history.record import History
from engramgate.sims.material import Rows
from engramgate.sims.model.world import (
    OWN_ENGRAMS,
    QUERIES,
    Days,
    Mix,
    Newcomer,
    World,
    Writes,
    by_label,
)
from engramgate.sims.scenario import Scenario
from engramgate.substrate.embedders import Vectors

LOOKS = 250
_NEWCOMERS = 50
_FEWEST_NEWCOMERS = 10
_FEWEST_QUERIES = 3
_PRIVATE_BATCH = 20
_RECENT_TEXTS = range(5, 200)  # of one tenant
_MOMENT = 1e-7  # of a day: a look comes after all that has the same time


@dataclass(frozen=True, eq=False)
class Setting:
    """What all replications of a history share. For each reference, `chances` has a row a text."""

    history: History
    fit: Fit | None
    chances: Chances
    seed: int


class HistoryWorld(World):
    """With `public_only` nobody searches or writes privately, as no detector would see it."""

    today: float

    def __init__(
        self, setting: Setting, scenario: Scenario, replication: int, *, public_only: bool
    ) -> None:
        super().__init__(scenario, setting.history.material, setting.seed, replication)
        self._history, self._chances = setting.history, setting.chances
        self._public_only, self._real = public_only, len(setting.history.names)
        self.today = setting.history.today + _MOMENT
        if public_only:
            self.scenario = replace(self.scenario, searches_per_tenant=0)
        if setting.fit and scenario.tenants > self._real:
            self._draw_estimates(setting.fit)
            # A projection repeats its few texts, which must not pass for a pattern.
            self.least_chances_later = least_chances(sum(map(len, self.writing)))

    def _draw_estimates(self, fit: Fit) -> None:
        """Each projection takes its own values, so that their spread includes the fit's doubt."""
        for key in ("arrival_rate", "writes_per_tenant"):
            _, low, high = fit.estimates[key]
            doubt = np.log(high / low) / (2 * Z) if high else 0
            factor = self.stream(f"fitted {key}").lognormal(0, min(doubt, 1))
            self.scenario = replace(self.scenario, **{key: getattr(self.scenario, key) * factor})

    # Time

    @cached_property
    def arrival_days(self) -> Days:
        gaps = self.stream("arrivals").exponential(size=self.scenario.tenants - self._real)
        later = self.today + np.cumsum(gaps) / self.scenario.arrival_rate
        return np.append(self._history.arrivals, later)

    def look_days(self) -> Days:
        """Evenly through the texts and the arrivals, and at the last of each."""
        real, later = self._history.arrivals, self.arrival_days[self._real :]
        steps = np.linspace(0, 1, LOOKS // 2)
        parts = (each for each in (self._history.days, real, later) if len(each))
        days = [np.quantile(each, steps, method="lower") for each in parts]
        return np.unique(np.concatenate(days)) + _MOMENT

    # Tenants

    @cached_property
    def _rows(self) -> list[Rows]:
        return self._history.rows_by_tenant()

    def writes(self, tenant: int, sharer: bool) -> Writes:
        if self._public_only and not sharer:
            return Writes(np.zeros(0), np.zeros(0, np.int64), np.zeros(0, bool))
        if tenant >= self._real:
            days, texts, shared = super().writes(tenant, sharer)
        else:
            days, texts = self._own_and_later(tenant)
            shared = self._shared(tenant, sharer, len(texts))
        if self._public_only:
            return Writes(days[shared], texts[shared], shared[shared])
        # A private text waits for the tenant's next public one, for a full batch or for today.
        # Nobody else could tell, and the substrate writes a batch three times as fast.
        due = shared | (np.arange(1, len(days) + 1) % _PRIVATE_BATCH == 0) | (days > self.today)
        due[np.flatnonzero(days <= self.today)[-1:]] = True
        return Writes(np.minimum.accumulate(np.where(due, days, np.inf)[::-1])[::-1], texts, shared)

    def _own_and_later(self, tenant: int) -> tuple[Days, Rows]:
        """A real tenant that is still active goes on at its own pace, and with its own topics."""
        history, scenario, rows = self._history, self.scenario, self._rows[tenant]
        days, texts = history.days[rows], history.texts[rows]
        age = self.today - days[0]
        if scenario.tenants == self._real or (left := scenario.active_days - age) <= 0:
            return days, texts
        rng = self.stream("writes", tenant)
        pace = len(rows) / (age + scenario.active_days / scenario.writes_per_tenant)
        own = np.bincount(self.material.labels[texts], minlength=len(self.popularity))
        mix = rng.dirichlet(scenario.concentration * self.popularity + own * (self.popularity > 0))
        later = self.draw_texts(rng, mix, rng.poisson(pace * left))
        offsets = np.sort(rng.random(len(later))) * left
        return np.append(days, self.today + offsets), np.append(texts, later)

    def searches(self, tenant: int, rng: np.random.Generator) -> tuple[Days, Rows]:
        """After its last text, for none of its real texts can have copied a hit."""
        days, texts, _ = self.writes(tenant, False)
        count = rng.poisson(self.scenario.searches_per_tenant) if len(texts) else 0
        return np.repeat(days[-1:], count), rng.choice(texts, count)

    def newcomers(self, rng: np.random.Generator) -> Iterator[Newcomer]:
        """Real tenants, with their first texts as their own and their next ones as queries.

        Own memories stop at the longest that ten tenants can fill with three queries left, so
        newcomers lean to those that wrote most.
        """
        sizes = np.bincount(self._history.tenants)
        enough = min(_FEWEST_NEWCOMERS, len(sizes))
        fitting = [n for n in OWN_ENGRAMS if (sizes >= n + _FEWEST_QUERIES).sum() >= enough]
        most = max(fitting, default=0)
        chosen = np.flatnonzero(sizes >= most + (_FEWEST_QUERIES if fitting else 1))
        for tenant in rng.permutation(chosen)[:_NEWCOMERS].tolist():
            texts = self._history.texts[self._rows[tenant]]
            yield Newcomer(texts[:most], texts[most : most + QUERIES], tenant)

    # Topics and texts

    @cached_property
    def writing(self) -> list[Rows]:
        """From the later half of the history, such that no tenant's habits spread to the others.

        Each gives as many texts as the median one at most, and no two in one core.
        """
        history, rng, kept = self._history, np.random.default_rng(0), []
        recent = [rows[rows >= len(history.days) // 2] for rows in self._rows]
        usual = np.median([len(rows) for rows in recent if len(rows)])
        most = int(np.clip(usual, _RECENT_TEXTS.start, _RECENT_TEXTS.stop))
        for rows in recent:
            texts = history.texts[rng.permutation(rows)[:most]]
            vectors = self.material.vectors[texts]
            alike = np.tril(vectors @ vectors.T >= edges(self.material.tau)[1], -1)
            kept.append(texts[~alike.any(axis=1)])
        return by_label(np.concatenate(kept), self.material)

    @cached_property
    def popularity(self) -> Mix:
        sizes = np.array([len(rows) for rows in self.writing])
        return np.asarray(sizes / sizes.sum())

    @cached_property
    def ordinary(self) -> Vectors:
        first = next(iter(self._history.references.values()), None)
        return first.vectors if first else self.material.vectors[:0]

    def chances(self, texts: Rows, days: Days) -> Chances:
        """By the longest reference that had ended. What is part of the first is not tested."""
        ended = np.searchsorted(np.array(list(self._history.references)) + _MOMENT, days)
        chances = untested(len(texts))
        chances[ended > 0] = self._chances[ended[ended > 0] - 1, texts[ended > 0]]
        return chances
