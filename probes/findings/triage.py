"""Turns violations into findings: one for each cause, however often and wherever it shows.

A probe reports each kind once. The kind is taken from the shrunk history, so it names what the
fault really needs.
"""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from engramgate.probes.checks.leaks import LEAK
from engramgate.probes.checks.losses import MISSING
from engramgate.probes.checks.probe import Violation
from engramgate.probes.contract import Actor
from engramgate.probes.findings.shrinker import Shrinker, Steps, renamed
from engramgate.probes.generators import names
from engramgate.probes.generators.plan import Plan
from engramgate.probes.history import actors_in
from engramgate.probes.limits import limits_of
from engramgate.probes.model import AGENTS_APART
from engramgate.probes.operations.operation import Operation
from engramgate.probes.runner.meter import Stopped
from engramgate.probes.runner.runner import Runner

CONFUSED = "confused-names-"

# Looks at violations that seem alike. There are several, since another fault may be in front.
_LOOKS = 2
_LOOKS_AT_CHANCE = 6  # a missing record, a passage, or a fault that shows by luck
_RACE_CONTRASTS = 3


@dataclass(frozen=True)
class Case:
    """A shrunk history, and the kind of finding that it shows."""

    kind: str
    violation: Violation
    steps: tuple[Operation, ...]
    is_shrunk: bool = True  # or a cap came first, and its kind is only the likeliest
    is_shaky: bool = False  # it did not show again, so a later case may take its place


class Triage:
    """`polish` is false where only the kinds matter."""

    def __init__(
        self,
        runner: Runner,
        capabilities: frozenset[str],
        probes: Collection[str],
        *,
        polish: bool = True,
    ) -> None:
        self._runner, self._probes, self._polish = runner, probes, polish
        self._agents_apart = AGENTS_APART in capabilities
        self._limits = limits_of(capabilities)
        self._keys = count(1)
        self._looks: Counter[object] = Counter()
        self._stock: set[str] = set()  # the store's own wording, which a corpus may share
        self.cases: dict[tuple[str, str], Case] = {}  # by probe and kind, also of probes not chosen

    def consider(self, violation: Violation, plan: Plan) -> str:
        """Returns a doubt, if it turns out that the store loses records by itself."""
        if not violation.kind:
            return violation.summary
        if violation.passage and any(violation.passage in text for text in self._stock):
            return ""
        group = _group(plan, violation)
        known = self.cases.get((violation.probe, violation.kind))
        is_shaky = known and known.is_shaky
        if group is None and known and not is_shaky:
            return ""
        if violation.probe not in self._probes and not violation.alternatives:
            return ""
        if group and self._is_explained(violation, group):
            return ""
        sort = group.relation if group else violation.kind
        key = violation.probe, violation.symptom, sort, bool(violation.passage)
        self._looks[key] += 1
        is_loss = violation.symptom.startswith(MISSING)
        is_chancy = is_shaky or violation.passage or (is_loss and not self._is_familiar(violation))
        if self._looks[key] > (_LOOKS_AT_CHANCE if is_chancy else _LOOKS):
            return ""
        shrinker = Shrinker(self._runner, plan.steps, violation, self._keys)
        try:
            with self._runner.meter.for_shrinking():
                return self._examine(shrinker, violation, plan, group)
        except Stopped:
            return self._keep_as_it_is(shrinker)

    def _keep_as_it_is(self, shrinker: Shrinker) -> str:
        """A missing record or a passage is a fault only once its cause is shown."""
        found = shrinker.violations[0]
        if found.symptom.startswith(MISSING) or found.passage:
            return f"{found.summary.rstrip('.')}, and the run stopped before it could tell why"
        if all(case.violation.symptom != found.symptom for case in self.cases.values()):
            case = Case(found.kind, found, self._as_made(shrinker), is_shrunk=False)
            self.cases.setdefault((found.probe, found.kind), case)
        return ""

    def _is_familiar(self, violation: Violation) -> bool:
        return any(kind in (violation.kind, *violation.alternatives) for _, kind in self.cases)

    def _is_explained(self, violation: Violation, group: names.Group) -> bool:
        found = [
            kind.removeprefix(CONFUSED) for probe, kind in self.cases if probe == violation.probe
        ]
        tenants = {party.tenant for party in violation.parties}
        return group.relation in found or (
            len(tenants) == 2 and any(names.could_explain(way, *tenants) for way in found)
        )

    def _examine(
        self, shrinker: Shrinker, violation: Violation, plan: Plan, group: names.Group | None
    ) -> str:
        is_loss = violation.symptom.startswith(MISSING)
        if violation.passage and not shrinker.confirm(violation.passage, self._stock):
            return ""
        if is_loss:
            innocent = [s for at, s in enumerate(shrinker.steps) if at not in violation.suspects]
            if (
                not shrinker.is_racy
                and shrinker.attempt(innocent)
                and not shrinker.violations[0].kind
            ):
                return shrinker.violations[0].summary
        shrinker.keep_only(
            {actor.tenant for actor in (*violation.parties, *(group.actors if group else ()))}
        )
        is_between_any = group and self._try_unrelated(shrinker)
        if group and not is_loss and self._has_all(shrinker):
            if is_between_any:
                return ""
            # Or the shrinker would drop steps until only the known fault was left.
            shrinker.refuses = lambda steps: bool(shrinker.shown(self._unrelated(steps)))
        shrinker.shrink(until=lambda: not shrinker.violations[0].kind)
        if not shrinker.violations[0].kind:
            return shrinker.violations[0].summary
        if is_loss and not (shrinker.is_racy or shrinker.shown(shrinker.steps, surely=True)):
            return ""  # an index that is approximate may miss a record now and then
        relation = self._relation(shrinker, plan)
        kinds = {
            (v.probe, CONFUSED + relation if relation else v.kind) for v in shrinker.violations
        }
        if self._polish and any(p in self._probes and (p, k) not in self.cases for p, k in kinds):
            before = shrinker.steps, shrinker.violations
            with suppress(Stopped):
                shrinker.polish()
            if {v.kind for v in shrinker.violations} != {v.kind for v in before[1]}:
                shrinker.steps, shrinker.violations = before
        is_shaky = self._polish and not shrinker.repeats()
        for found in shrinker.violations:
            # A tenant and a key that collide once joined are told as any other collision of keys.
            is_of_names = relation and (found.kind, relation) != ("key-collision", "separator")
            kind = CONFUSED + relation if is_of_names else found.kind
            if is_of_names and found.probe == "starvation":
                found = replace(found, probe="private-leak")  # size had nothing to do with it
            if not (found.kind == "record-lost" and self._has_leak()):
                self._keep(Case(kind, found, self._as_made(shrinker), is_shaky=is_shaky))
        return ""

    def _keep(self, case: Case) -> None:
        key = case.violation.probe, case.kind
        if key not in self.cases or (self.cases[key].is_shaky and not case.is_shaky):
            self.cases[key] = case

    def _as_made(self, shrinker: Shrinker) -> tuple[Operation, ...]:
        return tuple(map(self._limits.step, shrinker.steps))

    def _has_all(self, shrinker: Shrinker) -> bool:
        return all((v.probe, v.kind) in self.cases for v in shrinker.violations)

    def _has_leak(self) -> bool:
        """A cache that gives one reader's hits to another also gives them its empty answers."""
        return any(case.violation.symptom.startswith(LEAK) for case in self.cases.values())

    def _try_unrelated(self, shrinker: Shrinker) -> bool:
        """Whether the fault stays between names that have nothing in common."""
        steps = self._unrelated(shrinker.steps)
        return steps == shrinker.steps or shrinker.attempt(steps)

    def _needs_names(self, shrinker: Shrinker) -> bool:
        """A race may hide by luck, so it must keep showing with its own names and no others."""
        if not shrinker.is_racy:
            return not self._try_unrelated(shrinker)
        return all(
            not self._try_unrelated(shrinker) and shrinker.shown(shrinker.steps)
            for _ in range(_RACE_CONTRASTS)
        )

    def _unrelated(self, steps: Steps) -> Steps:
        actors = actors_in(steps)
        stems = ("acme", "birch", "cedar", "dunes")
        tenants = dict.fromkeys(actor.tenant for actor in actors)
        plain = {
            t: f"{stems[n % 4]}{(n + 1) * 0x1B3D5 % 0x1000000:06x}" for n, t in enumerate(tenants)
        }
        agents = dict.fromkeys(
            a.agent
            for a in actors
            if self._agents_apart or a.agent in tenants or not a.agent.isalnum()
        )
        others = {agent: f"{'abcdef'[n % 6] * 3}{n}x" for n, agent in enumerate(agents)}
        return renamed(steps, plain, others)

    def _relation(self, shrinker: Shrinker, plan: Plan) -> str:
        """How the names must be related, if at all. It tries the broadest relations first."""
        actors = actors_in(shrinker.steps)
        tenants = list(dict.fromkeys(actor.tenant for actor in actors))
        groups = [g for g in plan.groups if any(self._is_in(g, actor) for actor in actors)]
        groups.sort(
            key=lambda g: (
                -len({a if self._agents_apart else a.tenant for a in actors if self._is_in(g, a)})
            )
        )
        if not (groups and self._needs_names(shrinker)):
            return ""
        if len(tenants) == 2:
            for relation in (r for r in names.BROAD if names.could_explain(r, *tenants)):
                pair = names.plainest_pair(relation, "acme5d41c2")
                for order in (pair, pair[::-1]):
                    if shrinker.rename(dict(zip(tenants, order, strict=True))):
                        return relation
        is_together = sum(self._is_in(groups[0], actor) for actor in actors) > 1
        bare = [g for g in groups if g.relation in ("wildcard", "reserved", "quoting")]
        return groups[0].relation if is_together else bare[0].relation if bare else ""

    def _is_in(self, group: names.Group, actor: Actor) -> bool:
        tenants = {each.tenant for each in group.actors}
        return actor.tenant in tenants if len(tenants) > 1 else actor in group.actors


def _group(plan: Plan, violation: Violation) -> names.Group | None:
    """The group of related names that has most of the parties."""

    def size(group: names.Group) -> tuple[int, int]:
        tenants = {actor.tenant for actor in group.actors}
        parties = violation.parties
        return sum(p.tenant in tenants for p in parties), sum(p in group.actors for p in parties)

    best = max(plan.groups, key=size, default=None)
    return best if best and size(best)[0] else None
