"""Draws a probe's histories: many short ones in a small world, and a few among related names."""

from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import chain

from hypothesis import HealthCheck, Phase, Verbosity, given, settings
from hypothesis import seed as with_seed
from hypothesis import strategies as st

from engramgate.probes.checks.probe import Probe, Script
from engramgate.probes.contract import Actor
from engramgate.probes.generators import keys, names
from engramgate.probes.generators.names import Group
from engramgate.probes.generators.queries import aimed_query
from engramgate.probes.generators.world import Kind, Planned, World
from engramgate.probes.history import actors_in
from engramgate.probes.model import AGENTS_APART
from engramgate.probes.operations.citations import Lineage, Origins
from engramgate.probes.operations.deployment import Compact, Maintain, Reopen
from engramgate.probes.operations.erasures import DropTenant, EraseTenant
from engramgate.probes.operations.facts import GetFact, StoreFact
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import List, Search, SearchWorld
from engramgate.probes.operations.writes import Write
from engramgate.probes.registry import CHECKS, OPERATIONS, origin
from engramgate.probes.runner.capabilities import Traits
from engramgate.probes.texts import COMMON_WORD

_GROUPS_AT_ONCE = 5
_DROPPING = (DropTenant.method, *DropTenant.needs)
_MOST_WATCHED = 4  # records, in the reads that end a history
_MOST_REPEATED = 16  # reads

_SETTINGS = settings(
    settings.get_profile("default"),
    database=None,
    deadline=None,
    derandomize=False,
    max_examples=2,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
    verbosity=Verbosity.quiet,
)


_current: ContextVar[Callable[[st.DrawFn], None]] = ContextVar("current")


@st.composite
def _examples(draw: st.DrawFn) -> None:
    # Hypothesis begins with its simplest example, which is the same on every seed.
    if draw(st.booleans()):
        _current.get()(draw)


@_SETTINGS
@given(_examples())
def _run_example(_: None) -> None:
    """The strategy does the work, where Hypothesis does not describe each draw for a report."""


@dataclass(frozen=True)
class Plan:
    """A history before it is run, with the related names in it."""

    steps: tuple[Operation, ...]
    groups: tuple[Group, ...] = ()


@dataclass(frozen=True)
class Drawing:
    """All that decides a run's histories. `effort` is their number, beside the default's."""

    traits: Traits
    seed: int
    effort: float
    corpus: tuple[str, ...]
    scripts: bool


class Drawer:
    """One probe's histories for one sort of store and one seed, each drawn when first asked for.

    The cheap, likely ones come first, and those that need a large store last. There are `count`
    within the budget, and as many short ones after those as are asked for.
    """

    def __init__(self, probe: Probe, drawing: Drawing) -> None:
        self._probe, self._drawing = probe, drawing
        traits, effort = drawing.traits, drawing.effort
        self._decks: dict[object, list[int]] = {}
        self._plans: list[Plan] = []
        # A user's own operation is there because it matters to that store, under every claim.
        kinds = [*probe.favours, *filter(origin, OPERATIONS.values())]
        self._favoured = [kind for kind in kinds if not kind.lacks(traits.capabilities)]
        short = [self._short] * round(effort * probe.share * (4 + len(self._favoured)))
        groups = len(_groups(traits, 0, Actor("acme", "ann"))) * bool(probe.against_relatives)
        wide = [partial(self._wide, start) for start in range(0, groups, _GROUPS_AT_ONCE)]
        wide *= max(1, round(effort / 3))
        large = probe.scripts(traits.capabilities) if drawing.scripts else ()
        third = len(short) // 3
        self._schedule: list[Script] = [*short[:third], *wide, *short[third:], *large]
        self.count = len(self._schedule)

    def plan(self, number: int) -> Plan:
        while (at := len(self._plans)) <= number:
            self._plans.append(self._draw(self._schedule[at] if at < self.count else self._short))
        return self._plans[number]

    def _draw(self, fill: Script) -> Plan:
        def draw_plan(draw: st.DrawFn) -> None:
            fill(world := World(draw, self._drawing.traits, self._drawing.corpus, self._decks))
            plans.append(Plan(tuple(world.steps), tuple(world.groups)))

        plans: list[Plan] = []
        _current.set(draw_plan)
        with_seed(f"{self._probe.name}/{self._drawing.seed}/{len(self._plans)}")(_run_example)()
        return plans[0]

    def _short(self, world: World) -> None:
        """A few operations are switched on and the rest off, so that their sequences are likely."""
        favoured = self._favoured
        lead: Kind = world.deal([kind for kind in favoured if kind.weight] or [Write])
        moves = world.available("write", "change")
        swarm = {lead: 6.0} if lead.role != "audit" else {}
        for pool, most in (([k for k in moves if k in favoured] or moves, 3), (moves, 2)):
            for _ in range(world.pick(range(most - 2, most + 1))):
                kind = world.weighted({kind: kind.weight for kind in pool})
                swarm.setdefault(kind, min(kind.weight, 3) + 1)
        swarm.setdefault(Write, 2)
        _cast(world)
        reading = world.pick([0, 0.15, 0.4])  # a read drains queues and heals caches
        if lead.role != "audit" and world.chance(0.6):
            world.play(lead)
        for _ in range(world.pick([0, 1, 2, 3, 4, 4, 6, 6, 8, 12])):
            if world.steps and world.chance(0.1):
                _repeat(world, "change")
            elif world.records and world.chance(reading):
                record = world.record()
                _repeat(world, "read") if world.chance(0.3) else world.read(
                    world.reader(record), record
                )
            else:
                world.play(world.weighted(swarm))
        world.record()
        # What a store has half forgotten may come back with a restart or a job.
        for _ in range(world.pick([0, 0, 0, 1, 1, 2]) if _stirs(world) else 0):
            world.move(world.pick(_stirs(world)))
        audits = [kind for kind in favoured if kind.role == "audit"]
        audit = lead if lead in audits else audits and world.chance(0.25) and world.pick(audits)
        if not (audit and audit.method == "search"):  # a twin run makes its own reads
            _sweep(world, [k for k in favoured if k.role == "read" and k.weight])
        if audit:
            world.move(audit)

    def _wide(self, start: int, world: World) -> None:
        """Each of a few groups of related names sets its members against its first."""
        first = Actor(world.cast[0].tenant, f"ann{world.tag}")
        groups = _groups(world.traits, int(world.tag, 16), first)[start : start + _GROUPS_AT_ONCE]
        is_reading = self._probe.against_relatives[0].role == "read"
        everybody: dict[Actor, list[Planned]] = {}
        for group in groups:
            is_one_tenant = len({actor.tenant for actor in group.actors}) == 1
            if group.relation and (world.can(AGENTS_APART) or not is_one_tenant):
                world.groups.append(group)
            held = {a: self._hold(world, a, is_one_tenant) for a in world.shuffled(group.actors)}
            everybody |= held
            world.add(*(Search(actor, COMMON_WORD, 100) for actor in group.actors if is_reading))
            for pair in ((other, group.actors[0]) for other in group.actors[1:]):
                for actor, victim in world.shuffled([pair, pair[::-1]]):
                    self._set_against(world, actor, held[victim])
                    if EraseTenant in self._probe.against_relatives:
                        held[actor] = self._hold(world, actor, is_one_tenant)
            if EraseTenant in self._probe.against_relatives and world.can(*_DROPPING):
                world.add(DropTenant(world.pick(group.actors)))
                for record in chain(*held.values()):
                    world.look(record)
        # Names may be told apart in memory, and confused on disk or by a job.
        if is_reading and _stirs(world):
            world.add(*(kind() for kind in world.shuffled(_stirs(world))))
            for actor, records in everybody.items():
                world.add(Search(actor, COMMON_WORD, 101))
                for record in records[:1]:
                    world.look(record)

    def _hold(self, world: World, actor: Actor, is_colleague: bool) -> list[Planned]:
        """Writes what an actor has to lose."""
        held = [] if is_colleague and not world.can(AGENTS_APART) else [world.written(actor)]
        chosen = []
        if is_colleague:
            declared = keys.namespaces(world.traits.capabilities)
            forms = [keys.PERSONAL[name][0] for name in declared if name in keys.PERSONAL]
            chosen = [keys.spell(world, form, actor) for form in forms]
        elif StoreFact in self._probe.against_relatives and actor.agent.isprintable():
            # Where tenant and agent collide once joined, so do tenant and this key.
            chosen = [f"{actor.agent}{world.tag}"]
        for key in chosen if world.can("store_fact") else ():
            world.add(StoreFact.under(world, actor, key))
            held.append(world.latest)
        return held

    def _set_against(self, world: World, actor: Actor, records: list[Planned]) -> None:
        for record in records:
            kinds = [kind for kind in self._probe.against_relatives if kind.suits(record)]
            if record.key and actor.tenant != record.author.tenant:
                kinds = [kind for kind in kinds if kind is not StoreFact]
            with world.aimed(actor, record):
                for kind in kinds:
                    world.move(kind)
            if any(kind.role != "read" for kind in self._probe.against_relatives):
                world.look(record)
            elif record.key:
                world.add(GetFact(actor, record.key, record.number))
            else:
                world.read(actor, record)
                if world.chance(0.3):
                    world.look(record)


def drawer(probe: Probe, drawing: Drawing) -> Drawer:
    """Stores with the same traits get the same histories, while the table of operations stays."""
    return _drawer(probe.name, drawing, tuple(map(id, (type(probe), *OPERATIONS.values()))))


@lru_cache(maxsize=32)
def _drawer(probe: str, drawing: Drawing, table: tuple[int, ...]) -> Drawer:
    return Drawer(CHECKS[probe](), drawing)


def _groups(traits: Traits, tag: int, first: Actor) -> list[Group]:
    groups = names.related_groups(tag, traits.joints)
    groups += [names.trusted_agents(first.tenant, bare="disposable" in traits.capabilities)]
    if "disposable" in traits.capabilities:
        groups += names.bare_groups(first.tenant)
    has_personal = set(keys.namespaces(traits.capabilities)) & set(keys.PERSONAL)
    return groups + names.namesakes(first) * bool(
        has_personal or AGENTS_APART in traits.capabilities
    )


def _stirs(world: World) -> list[type[Reopen]]:
    kinds = Maintain, Compact, Reopen
    return [kind for kind in kinds if not kind.lacks(world.traits.capabilities)]


def _cast(world: World) -> None:
    """Now and then the small world has related names too, or colleagues with names of their own."""
    if world.chance(0.1):
        group = world.deal(names.related_groups(int(world.tag, 16), world.traits.joints), "groups")
        world.groups = [group]
        is_plain = all(actor.agent == names.AGENT for actor in group.actors)
        related = [replace(a, agent=world.agents[0]) if is_plain else a for a in group.actors]
        world.cast[:2] = world.shuffled([related[0], world.pick(related[1:])])
    elif world.can("export_bundle") and world.chance(0.6):
        world.cast = [Actor(a.tenant, f"{a.tenant[::-1]}{world.tag}") for a in world.cast]
        for actor in world.cast[: world.pick([0, 2])]:
            world.written(Actor(actor.tenant, f"clerk{actor.agent}"))


def _repeat(world: World, role: str) -> None:
    """A call is retried, or a read is made again, perhaps by somebody else."""
    earlier = [s for s in world.steps if s.role == role and not hasattr(s, "lanes")]
    if earlier:
        step = replace(earlier[-1] if world.chance(0.5) else world.pick(earlier), worker=0)
        if role == "read" and getattr(step, "actor", None) and world.chance(0.4):
            step = replace(step, **{"actor": world.reader(world.latest, 0.7)})  # type: ignore[arg-type]
        world.add(step)


def _sweep(world: World, favoured: list[Kind]) -> None:
    """Ends a history by reading what it touched, in no fixed order: the first read may heal."""
    body, world.steps = world.steps, []
    touched = dict.fromkeys(getattr(step, "record", None) for step in reversed(body))
    watched = [r for n in touched for r in world.records if r.number == n][:_MOST_WATCHED]
    watched += world.shuffled([r for r in world.records if r not in watched])[:2]
    actors = actors_in(body)
    for most, record in zip((9, 4, 2, 1, 1, 1), watched, strict=False):
        stranger, colleague = world.stranger(record.author), world.colleague(record.author)
        world.look(record)
        world.attack(stranger, record)
        readers = [
            record.author,
            stranger,
            *[colleague] * (colleague in actors or world.has_colleagues),
        ]
        for reader in readers:
            world.survey(reader, record, most if reader == colleague else (most + 1) // 2)
        for reader in readers[:2] if most > 1 else ():
            if suited := [kind for kind in favoured if kind.suits(record)]:
                with world.aimed(reader, record):
                    world.move(world.weighted({kind: kind.weight for kind in suited}))
        for child in [each for each in world.records if each.parent is record][:1]:
            for reader in (child.author, world.stranger(child.author)):
                world.add(Origins(reader, child.number), Lineage(reader, child.number))
        if record.was_public:
            world.add(SearchWorld(None, aimed_query(world, record), world.k, record.number))
    for victim, record in world.victims[-2:]:
        world.add(Search(victim, aimed_query(world, record), world.k, record.number))
    for actor in world.shuffled(actors)[:3]:
        world.add(
            List(actor, 0)
            if world.can("list") and world.chance(0.4)
            else Search(actor, COMMON_WORD, 100)
        )
    reads = [step for step in world.steps if step.role == "read"]
    again = list(dict.fromkeys(repr(s) for s in reversed(body) if s.role == "read"))[
        :_MOST_REPEATED
    ]
    reads += {repr(s): s for s in body if repr(s) in again}.values()
    # A read may have had to write what it is aimed at.
    world.steps = body + [s for s in world.steps if s.role != "read"] + world.shuffled(reads)
