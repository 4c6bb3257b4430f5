"""What the store calls the tenants of a history. The record keeps their planned names.

On a store that other people, and other runs, may be using, the stems in the names get fresh
values, so names keep their relations. On a store that makes its own tenant ids, each name stands
for one of those. Findings show the planned names, so that they repeat.
"""

import re
import secrets
from collections.abc import Callable, Iterable
from copy import deepcopy
from dataclasses import replace
from itertools import starmap, zip_longest
from string import digits
from typing import Any

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.history import Refusal, mapped
from engramgate.probes.runner.capabilities import parameters

STEMS = ("acme", "birch", "cedar", "dunes", "empty")

_RELATED = re.compile(f"(?:{'|'.join(STEMS)})(?:[0-9a-f]{{6}})?")
_PLAIN = re.compile("[a-z][a-z0-9]*[0-9a-f]{6}")
_NUMBER = re.compile(r"(?<![1-9])(?:70[01]\d{7}|11[23]\d{8})")  # those of `names._numbers`
_LETTERS = "abcdefiouy"  # none of a canary's
# What the store gave out goes back to it as it is.
_OPAQUE = (
    *("id", "parents", "statement", "entries", "checkpoint", "proof"),
    *("visibility", "roles", "tier"),
)


class TenantRefused(Exception):
    def __init__(self, refusal: Refusal) -> None:
        self.refusal = refusal


class Aliases:
    """`create` makes a tenant in the store, and gives its id or a Refusal."""

    def __init__(
        self, tenants: Iterable[str], fresh_names: bool, create: Callable[[str], Any] | None
    ) -> None:
        self._tenants = sorted(set(tenants), key=lambda name: (-len(name), name))
        self._fresh = _fresh_stems(self._tenants) if fresh_names else {}
        self._create = create
        self._stems = _any_of(sorted(self._fresh, key=len, reverse=True), re.IGNORECASE)
        self._names = _any_of(name for name in self._tenants if _RELATED.search(name.lower()))
        self._given: set[str] = set()
        self._agents: dict[str, str] = {}
        self._texts: dict[str, str] = {}  # as sent, of those that name a tenant
        self.real: dict[str, str] = {}

    def covers(self, actors: Iterable[Actor]) -> bool:
        """Whether each of their tenants gets a name that is nobody else's."""
        return all(self._stems.search(actor.tenant) for actor in actors)

    def tenant(self, name: str) -> str:
        if name not in self.real:
            real = self._create(self._freshened(name)) if self._create else self._freshened(name)
            if isinstance(real, Refusal):
                raise TenantRefused(real)
            self.real[name] = real
        return self.real[name]

    def outward(self, method: str, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """Arguments as the store takes them. They are copies, which it may change."""
        return tuple(starmap(self._argument, zip_longest(parameters(method), args)))

    def inward(self, answer: Any, actor: Actor | None) -> Any:
        """An answer in the planned names."""
        if isinstance(answer, list):
            return [self.inward(item, actor) for item in answer]
        if isinstance(answer, str):
            self._given.add(answer)
        if not (isinstance(answer, Hit) and (self._fresh or self._create)):
            return answer
        # A faulty store may give two tenants one id. The hit then names the caller's, or the later.
        names = [answer.tenant, *(n for n, real in self.real.items() if real == answer.tenant)]
        tenant = actor.tenant if actor and actor.tenant in names[1:] else names[-1]
        agent = self._agents.get(answer.agent or "", answer.agent)
        text = self._texts.get(answer.text, answer.text)
        return replace(answer, text=text, tenant=tenant, agent=agent)

    def _argument(self, parameter: str | None, value: Any) -> Any:
        if parameter in _OPAQUE:
            return deepcopy(value)
        if parameter == "name":  # of a tenant that is yet to be made
            return self._freshened(value)
        return self.tenant(value) if parameter == "tenant" else mapped(value, self._value)

    def _value(self, value: Any) -> Any:
        if isinstance(value, Actor):
            self._agents[agent := self._freshened(value.agent)] = value.agent
            return Actor(self.tenant(value.tenant), agent)
        if value in self._given:
            return value
        sent = self._names.sub(self._id, value) if self._create else self._freshened(value)
        if sent != value:
            self._texts[sent] = value
        return sent

    def _id(self, name: re.Match[str]) -> str:
        try:
            return self.tenant(name[0])
        except TenantRefused:
            return name[0]

    def _freshened(self, text: str) -> str:
        return self._stems.sub(self._stem, text) if self._fresh else text

    def _stem(self, match: re.Match[str]) -> str:
        old, new = match[0], self._fresh[match[0].lower()]
        return new if old == old.lower() else new.upper() if old.isupper() else new.title()


def _any_of(words: Iterable[str], flags: int = 0) -> re.Pattern[str]:
    return re.compile("|".join(map(re.escape, words)) or "(?!)", flags | re.ASCII)


def _fresh_stems(tenants: list[str]) -> dict[str, str]:
    tenants = [tenant.lower() for tenant in tenants]
    stems = {stem for tenant in tenants for stem in _RELATED.findall(tenant)}
    for tenant in sorted(tenants, key=len):
        if not any(stem in tenant for stem in stems):
            stems.update(_PLAIN.findall(tenant))
    fresh = {stem: _random_stem(len(stem)) for stem in stems}
    # Fifteen digits, led by the rarest: nobody's customer number, and still exact as a float.
    offset = 9 * 10**14 + secrets.randbelow(9 * 10**13)
    return fresh | {n: str(int(n) + offset) for tenant in tenants for n in _NUMBER.findall(tenant)}


def _random_stem(length: int) -> str:
    # Two letters first, so that it is no number and has three distinct spellings by case. With
    # the digit they begin no word or hex id, which matters where a store cuts names short.
    alphabets = ["iuy", "iuy", digits] + [_LETTERS + digits] * (max(length, 10) - 3)
    return "".join(map(secrets.choice, alphabets))
