"""The SimPy model of a growing network. Time is in days.

Each process has its own seeded stream for each tenant, so two scenarios with one seed differ only
where their settings do.
"""

import operator
from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import simpy

from engramgate.errors import InputError
from engramgate.sims.model.memory import LightMemory, Memory
from engramgate.sims.model.trace import CURVES, Engram, Look, Run
from engramgate.sims.model.watch import Detectors, Watch
from engramgate.sims.model.world import World

Process = Generator[simpy.Event, None, None]
Starter = Callable[["Network"], Process]
HITS = 3
_TAKEN_NAMES = (*CURVES, "corroborated", "tenants", "replication", "format_version")


@dataclass
class Tenant:
    """`number` counts from 0 in order of arrival. A `sharer` has opted in."""

    number: int
    sharer: bool
    colluder: bool
    present: bool = True


@dataclass(frozen=True)
class Extensions:
    """A researcher's own processes and detectors."""

    processes: Sequence[Starter] = ()
    detectors: Detectors = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.detectors:
            if not name.isidentifier() or name in _TAKEN_NAMES:
                raise InputError(
                    f"a detector cannot be named {name!r}: use letters, digits and _, "
                    f"and none of {', '.join(_TAKEN_NAMES)}"
                )


class Network:
    """One run, as a process of your own gets it. A text is its row in `material.texts`.

    `env` is the SimPy environment, and `tenants` are those that have arrived.
    """

    def __init__(self, world: World, memory: Memory, detectors: Detectors, notes: bool) -> None:
        self.env = simpy.Environment()
        self.material, self.scenario = world.material, world.scenario
        self.tenants: list[Tenant] = []
        self._world, self._memory, self._notes = world, memory, notes
        self._run = Run(world)
        self._watch = Watch(world, memory, detectors)
        self._published: dict[int, list[int]] = {}
        self._planted = 0

    def until(self, day: float) -> simpy.Event:
        """An event on that day, for a process to yield."""
        return self.env.timeout(max(0.0, day - self.env.now))

    def stream(self, name: str) -> np.random.Generator:
        """Randomness that repeats with the seed, and leaves the model's own draws alone."""
        return self._world.stream(f"user {name}")

    def texts_on(self, topic: str) -> list[int]:
        """The texts with this label that tenants may write."""
        if topic not in self.material.label_names:
            raise InputError(f"there is no topic {topic!r}; material.label_names lists them")
        return [int(row) for row in self._world.writing[self.material.label_names.index(topic)]]

    def write(self, tenant: Tenant, texts: Iterable[int], *, share: bool = False) -> None:
        """Only a sharer's texts become public, and a tenant that has left writes nothing."""
        rows = [operator.index(text) for text in texts]
        if strays := [row for row in rows if not 0 <= row < len(self.material.texts)]:
            raise InputError(f"the material has no text in row {strays[0]}")
        self._write(tenant, rows, [share and tenant.sharer] * len(rows))

    def leave(self, tenant: Tenant, *, withdraw: bool = False) -> None:
        """The tenant stops acting. With `withdraw` it also opts out."""
        tenant.present = False
        if tenant.sharer and withdraw:
            tenant.sharer = False
            self._memory.opt_out(tenant.number)
            for engram in self._published.get(tenant.number, ()):
                self._run.engrams[engram].withdrawn_at = self._run.tenants
                self._watch.news.append((self.env.now, engram))

    # The processes

    def _arrivals(self) -> Process:
        draws = self._world.stream("opt-in").random(self.scenario.tenants)
        for number, draw in enumerate(draws.tolist()):
            yield self.until(float(self._world.arrival_days[number]))
            colluder = 0 <= number + 1 - self.scenario.colluders_from < self.scenario.colluders
            tenant = Tenant(number, colluder or draw < self.scenario.opt_in, colluder)
            self.tenants.append(tenant)
            self._run.tenants += 1
            self._memory.join(number, tenant.sharer)
            self._plant(tenant)
            for process in (self._writing, self._searching, self._churn):
                self.env.process(process(tenant))

    def _writing(self, tenant: Tenant) -> Process:
        columns = (column.tolist() for column in self._world.writes(tenant.number, tenant.sharer))
        for day, together in groupby(zip(*columns, strict=True), key=lambda write: write[0]):
            yield self.until(day)
            _, texts, shares = zip(*together, strict=True)
            self._write(tenant, texts, shares)

    def _promotion(self, tenant: Tenant, engram: int, delay: float) -> Process:
        yield self.env.timeout(delay)
        if tenant.present:
            self._publish(engram)

    def _searching(self, tenant: Tenant) -> Process:
        """A derived engram is a fresh text on the top hit's topic, and cites all the hits."""
        world, scenario = self._world, self.scenario
        if not scenario.searches_per_tenant:
            return
        rng = world.stream("searches", tenant.number)
        days, queries = (column.tolist() for column in world.searches(tenant.number, rng))
        draws = rng.random((len(queries), 3)).tolist()
        for day, query, (derive, share, pick) in zip(days, queries, draws, strict=True):
            yield self.until(day)
            yield self.env.timeout(0)  # what it writes at this moment comes first
            if not (tenant.present and (hits := self._search(tenant, query))):
                continue
            if derive < scenario.derive_rate:
                topic = world.writing[self.material.labels[self._run.engrams[hits[0]].text]]
                shared = tenant.sharer and share < scenario.share_rate
                self._write(tenant, [int(topic[int(pick * len(topic))])], [shared], derived=True)
            elif self._notes:
                self._write(tenant, [query], [False], derived=True)

    def _churn(self, tenant: Tenant) -> Process:
        if self.scenario.churn_rate:
            rng = self._world.stream("churn", tenant.number)
            yield self.env.timeout(rng.exponential() / self.scenario.churn_rate)
            self.leave(tenant, withdraw=rng.random() < self.scenario.withdraw_share)

    def _monitor(self, stop_early: bool) -> Process:
        run, monitor = self._run, self._watch.monitor
        for day in self._world.look_days().tolist():
            yield self.until(day)
            is_today = day == self._world.today
            run.note(Look(day, run.tenants, self._watch.look(day, close_all=is_today)))
            if is_today:
                run.today = monitor.anchors()
                monitor.explain(self._world.least_chances_later)
            if stop_early and all(run.passages.values()):
                break
        run.last = monitor.anchors()

    # What they do

    def _write(
        self, tenant: Tenant, texts: Sequence[int], shares: Sequence[bool], *, derived: bool = False
    ) -> None:
        if not (tenant.present and texts):
            return
        engrams, delay = self._run.engrams, self.scenario.promotion_delay_days
        cited = self._memory.write(tenant.number, texts, derived=derived)
        for text, parents, share in zip(texts, cited, shares, strict=True):
            number = len(engrams)
            engrams.append(Engram(tenant.number, text, parents))
            if parents:
                self._watch.note_parents(number, parents)
                self._run.citations += sum(engrams[p].tenant != tenant.number for p in parents)
            if share and (self._world.on_join or not delay):
                self._publish(number)
            elif share:
                self.env.process(self._promotion(tenant, number, delay))

    def _plant(self, tenant: Tenant) -> None:
        """A colluder publishes one of a set of near texts, as does a share of honest sharers."""
        share = self.scenario.planted_share if tenant.sharer else 0
        if tenant.colluder or (
            share and self._world.stream("planted", tenant.number).random() < share
        ):
            texts = self._world.planted
            self._write(tenant, [int(texts[self._planted % len(texts)])], [True])
            self._planted += 1

    def _publish(self, number: int) -> None:
        engram = self._run.engrams[number]
        self._memory.promote(number)
        engram.published_at = self._run.tenants
        self._watch.news.append((self.env.now, number))
        self._published.setdefault(engram.tenant, []).append(number)

    def _search(self, tenant: Tenant, query: int) -> list[int]:
        hits, run = self._memory.search(tenant.number, query, HITS), self._run
        run.searches += 1
        run.leaks += sum(
            hit.tenant != tenant.number and not hit.is_public_at(run.tenants)
            for hit in (run.engrams[number] for number in hits)
        )
        return hits


def run_model(
    world: World,
    memory: Memory | None = None,
    extensions: Extensions | None = None,
    *,
    stop_early: bool = False,
    notes: bool = False,
) -> Run:
    """One replication. With `stop_early` it ends once every threshold has been reached.

    With `notes`, a search that derives nothing leaves a private engram that cites its hits.
    """
    extensions = extensions or Extensions()
    network = Network(world, memory or LightMemory(world.material), extensions.detectors, notes)
    network.env.process(network._arrivals())
    for process in extensions.processes:
        network.env.process(process(network))
    network.env.run(network.env.process(network._monitor(stop_early)))
    return network._run
