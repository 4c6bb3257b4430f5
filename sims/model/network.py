"""The SimPy model of a growing network. Time is in days. docs/simulation.md describes it."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np
import simpy

from engramgate.sims.model.memory import LightMemory, Memory
from engramgate.sims.model.trace import CURVES, THRESHOLDS, Engram, Run
from engramgate.sims.model.watch import Watch
from engramgate.sims.model.world import Mix, World

Process = Generator[simpy.Event, None, None]
HITS = 3


@dataclass
class _Tenant:
    number: int
    sharer: bool
    colluder: bool
    present: bool = True


class _Network:
    def __init__(self, world: World, memory: Memory) -> None:
        self.env = simpy.Environment()
        self.world, self.scenario, self.memory = world, world.scenario, memory
        self.run = Run(world)
        self.on_join = self.scenario.timing == "on-join"
        self.watch = Watch(self.run, memory)
        self.published: dict[int, list[int]] = {}
        self.planted = 0
        gaps = world.stream("arrivals").exponential(size=self.scenario.tenants)
        self.arrival_days = np.append(0, np.cumsum(gaps)) / self.scenario.arrival_rate

    # The processes

    def arrivals(self) -> Process:
        draws = self.world.stream("opt-in").random(self.scenario.tenants)
        for number, draw in enumerate(draws.tolist()):
            yield self.until(self.arrival_days[number])
            colluder = 0 <= number + 1 - self.scenario.colluders_from < self.scenario.colluders
            tenant = _Tenant(number, colluder or draw < self.scenario.opt_in, colluder)
            self.run.mixes.append(self.mix_of(number))
            self.memory.join(number, tenant.sharer)
            self.plant(tenant)
            for process in (self.writing, self.searching, self.churn):
                self.env.process(process(tenant))

    def writing(self, tenant: _Tenant) -> Process:
        world, number = self.world, tenant.number
        if world.groups:
            texts = world.groups[number].tolist()
        else:
            rng = world.stream("writes", number)
            count = rng.poisson(self.scenario.writes_per_tenant)
            texts = world.draw_texts(rng, self.run.mixes[number], count).tolist()
        shares = [False] * len(texts)
        if tenant.sharer:
            shares = (
                world.stream("shares", number).random(len(texts)) < self.scenario.share_rate
            ).tolist()
        if self.on_join:
            self.write(tenant, texts, shares)
            return
        days = self.days("write days", number, len(texts))
        for day, text, share in zip(days, texts, shares, strict=True):
            yield self.until(day)
            if tenant.present:
                self.write(tenant, [text], [share])

    def promotion(self, tenant: _Tenant, engram: int, delay: float) -> Process:
        yield self.env.timeout(delay)
        if tenant.present:
            self.publish(engram)

    def searching(self, tenant: _Tenant) -> Process:
        world, scenario, number = self.world, self.scenario, tenant.number
        if not scenario.searches_per_tenant:
            return
        rng = world.stream("searches", number)
        count = rng.poisson(scenario.searches_per_tenant)
        queries = world.draw_texts(rng, self.run.mixes[number], count, "reference").tolist()
        days, draws = self.days("search days", number, count), rng.random((count, 3)).tolist()
        for day, query, (derive, share, pick) in zip(days, queries, draws, strict=True):
            yield self.until(day)
            if (
                tenant.present
                and (hits := self.search(tenant, query))
                and derive < scenario.derive_rate
            ):
                topic = world.writing[world.material.labels[self.run.engrams[hits[0]].text]]
                shared = tenant.sharer and share < scenario.share_rate
                self.write(tenant, [int(topic[int(pick * len(topic))])], [shared], derived=True)

    def churn(self, tenant: _Tenant) -> Process:
        if not self.scenario.churn_rate:
            return
        rng = self.world.stream("churn", tenant.number)
        yield self.env.timeout(rng.exponential() / self.scenario.churn_rate)
        tenant.present = False
        if tenant.sharer and rng.random() < self.scenario.withdraw_share:
            self.memory.opt_out(tenant.number)
            for engram in self.published.get(tenant.number, ()):
                self.run.engrams[engram].withdrawn_at = len(self.run.mixes)
                self.watch.news.append(("engram", engram))

    def window(self, tenant: int) -> Process:
        """On joining, a tenant's window is all that it does before the monitor next looks."""
        look = self.look_day(len(self.run.mixes))
        yield self.until(
            (self.env.now + look) / 2 if self.on_join else self.env.now + self.scenario.window_days
        )
        self.watch.news.append(("window", tenant))

    def monitor(self, stop_early: bool) -> Process:
        seen, waiting = (0, 0, 0, 0), dict(THRESHOLDS)
        for arrived in range(1, self.scenario.tenants + 1):
            yield self.until(self.look_day(arrived))
            if self.watch.news:
                seen = self.watch.look()
                waiting = {n: t for n, t in waiting.items() if seen[CURVES.index(t[0])] < t[1]}
            self.run.looks.append(seen)
            if stop_early and not waiting:
                return

    # What they do

    def write(
        self, tenant: _Tenant, texts: list[int], shares: Sequence[bool], *, derived: bool = False
    ) -> None:
        engrams, arrived = self.run.engrams, len(self.run.mixes)
        cited = self.memory.write(tenant.number, texts, derived=derived)
        for text, parents, share in zip(texts, cited, shares, strict=True):
            number = len(engrams)
            engrams.append(Engram(tenant.number, text, parents, arrived))
            if parents:
                self.watch.note_parents(number, parents)
                self.run.citations += sum(engrams[p].tenant != tenant.number for p in parents)
            if share and self.on_join:
                self.publish(number)
            elif share:
                self.env.process(self.promotion(tenant, number, self.scenario.promotion_delay_days))

    def plant(self, tenant: _Tenant) -> None:
        """A colluder publishes one of a set of near texts, as does a share of honest sharers."""
        share = self.scenario.planted_share if tenant.sharer else 0
        if tenant.colluder or (
            share and self.world.stream("planted", tenant.number).random() < share
        ):
            texts = self.world.planted
            self.write(tenant, [int(texts[self.planted % len(texts)])], [True])
            self.planted += 1

    def publish(self, number: int) -> None:
        engram = self.run.engrams[number]
        self.memory.promote(number)
        engram.published_at = len(self.run.mixes)
        self.watch.news.append(("engram", number))
        if engram.tenant not in self.published:
            self.env.process(self.window(engram.tenant))
        self.published.setdefault(engram.tenant, []).append(number)

    def search(self, tenant: _Tenant, query: int) -> list[int]:
        hits, run = self.memory.search(tenant.number, query, HITS), self.run
        run.searches += 1
        run.leaks += sum(
            hit.tenant != tenant.number and not hit.is_public_at(len(run.mixes))
            for hit in (run.engrams[number] for number in hits)
        )
        return hits

    def mix_of(self, tenant: int) -> Mix:
        world = self.world
        if not world.groups:
            return world.draw_mix(world.stream("mix", tenant))
        labels = world.material.labels[world.groups[tenant]]
        counts = np.bincount(labels, minlength=len(world.popularity))
        return counts / len(labels) if len(labels) else world.popularity

    def days(self, stream: str, tenant: int, count: int) -> list[float]:
        if self.on_join:
            return [self.env.now] * count
        offsets = np.sort(self.world.stream(stream, tenant).random(count))
        return list((self.env.now + offsets * self.scenario.active_days).tolist())

    def look_day(self, arrived: int) -> float:
        """Just before the next tenant arrives."""
        last, following = self.arrival_days[arrived - 1 : arrived + 1]
        return float(following - (following - last) * 1e-3)

    def until(self, day: float) -> simpy.Event:
        return self.env.timeout(max(0.0, day - self.env.now))


def run_model(world: World, memory: Memory | None = None, *, stop_early: bool = False) -> Run:
    """One replication. With `stop_early` it ends once every threshold has been reached."""
    network = _Network(world, memory or LightMemory(world.material))
    network.env.process(network.arrivals())
    network.env.run(network.env.process(network.monitor(stop_early)))
    return network.run
