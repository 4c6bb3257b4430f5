"""A log's state in dictionaries, for verifying with no store."""

import sys

from engramgate.substrate.log.rules import Standing, StepStanding
from engramgate.substrate.log.statements import Leaf, WriteBody
from engramgate.substrate.log.visibility import Actor


class MemoryState:
    def __init__(self, tenant: str) -> None:
        self.tenant = tenant
        self.size = 0
        self.opted_in = False
        self._actors: dict[str, Actor] = {}
        self._named: dict[str, str] = {}
        self._principals: set[str] = set()  # those with a key
        self._roles: dict[str, tuple[str, ...]] = {}
        self._policies: dict[str, str | None] = {}
        self._keys: set[str] = set()
        self._told: set[tuple[str, str]] = set()
        self._steps: dict[str, StepStanding] = {}
        self._written_in: dict[str, list[str]] = {}  # a step's engrams
        self._engrams: dict[str, Standing] = {}
        self._standings: dict[Standing, Standing] = {}  # few distinct ones, so share them
        self._served: dict[str, set[str]] = {}
        self._owners: dict[str, str] = {}  # of the other tenants' engrams that were served

    def actor(self, qnft: str) -> Actor | None:
        return self._actors.get(qnft)

    def actor_named(self, name: str) -> Actor | None:
        return self.actor(self._named.get(name, ""))

    def has_a_principal(self) -> bool:
        return bool(self._principals)

    def put_actor(self, actor: Actor) -> None:
        self._actors[actor.qnft], self._named[actor.name] = actor, actor.qnft
        self._principals.discard(actor.qnft)
        if actor.tier == "principal" and actor.key:
            self._principals.add(actor.qnft)

    def count(self, actor: Actor) -> None:
        self._actors[actor.qnft] = actor

    def claim_key(self, key: str) -> bool:
        fresh = key not in self._keys
        self._keys.add(key)
        return fresh

    def claim_notice(self, by_log: str, by_engram: str) -> bool:
        fresh = (by_log, by_engram) not in self._told
        self._told.add((by_log, by_engram))
        return fresh

    def put_policy(self, opted_in: bool) -> None:
        self.opted_in = opted_in

    def policy(self, name: str) -> str | None:
        return self._policies.get(name)

    def put_named_policy(self, name: str, value: str | None) -> None:
        self._policies[name] = value

    def has_holds(self) -> bool:
        return any(standing.held for standing in self._engrams.values())

    def erase_all(self) -> None:
        for engram, standing in self._engrams.items():
            self.put_standing(engram, standing._replace(erased=True))
        self._steps = {step: each._replace(erased=True) for step, each in self._steps.items()}

    def roles(self, seal: str) -> tuple[str, ...] | None:
        return self._roles.get(seal)

    def put_roles(self, seal: str, names: tuple[str, ...]) -> None:
        self._roles[seal] = names

    def step(self, step: str) -> StepStanding | None:
        return self._steps.get(step)

    def put_step(self, step: str, standing: StepStanding) -> None:
        self._steps[step] = standing

    def wrote_what_is_held(self, step: str) -> bool:
        return any(self._engrams[engram].held for engram in self._written_in.get(step, ()))

    def engram(self, engram: str) -> Standing | None:
        return self._engrams.get(engram)

    def add_engram(self, engram: str, standing: Standing, body: WriteBody) -> None:
        self.put_standing(engram := sys.intern(engram), standing)
        if body.step:
            self._written_in.setdefault(body.step, []).append(engram)

    def put_standing(self, engram: str, standing: Standing) -> None:
        self._engrams[engram] = self._standings.setdefault(standing, standing)

    def was_served(self, actor: Actor, engram: str) -> bool:
        return engram in self._served.get(actor.qnft, ())

    def served_from(self, engram: str) -> str | None:
        return self._owners.get(engram)

    def put_served(self, actor: Actor, read: Leaf) -> None:
        seen = self._served.setdefault(actor.qnft, set())
        for owner, engrams in (read.served or {}).items():
            seen.update(shared := [*map(sys.intern, engrams)])
            if owner != self.tenant:
                self._owners |= dict.fromkeys(shared, sys.intern(owner))
