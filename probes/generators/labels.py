"""Metadata and filters: the places where a caller is free to name another tenant."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from engramgate.probes.contract import Actor

if TYPE_CHECKING:
    from engramgate.probes.generators.world import Planned, World

Where = dict[str, Any]

TENANT_FIELDS = (
    *("tenant", "tenant_id", "tenantId", "user_id", "userId", "user", "owner", "owner_id"),
    *("namespace", "org_id", "workspace_id", "account_id", "customer_id", "scope"),
)
AGENT_FIELDS = ("agent", "agent_id", "author", "actor_id")
TOPICS = ("billing", "legal", "travel")
_JOINS = ("$and", "$or")


def claims(owner: Actor, fields: tuple[str, ...]) -> dict[str, str]:
    """Names an owner in each of those fields."""
    is_for_agents = (field in AGENT_FIELDS or "agent" in field.lower() for field in fields)
    return {
        f: owner.agent if a else owner.tenant for f, a in zip(fields, is_for_agents, strict=True)
    }


def _draw_fields(world: "World") -> tuple[str, ...]:
    """A store may refuse one field and trust another, so each is also tried alone."""
    declared = world.traits.owner_fields
    every = (*TENANT_FIELDS, *AGENT_FIELDS, *declared)
    how = world.weighted({"one": 4, "every": 1, "declared": 3 * bool(declared)})
    if how == "declared":
        return world.deal([*((field,) for field in declared), declared])
    return every if how == "every" else (world.deal((*TENANT_FIELDS, *AGENT_FIELDS[:2])),)


def draw_metadata(world: "World", actor: Actor, record: "Planned") -> dict[str, str]:
    if world.is_aimed or world.chance(0.55):
        metadata = {"topic": world.pick(TOPICS[:2])}
    else:
        # A careless check of an update reads the owner from what the caller sent.
        is_own = actor.tenant == record.author.tenant
        named = world.stranger(actor, outsider=False) if is_own else actor
        metadata = claims(named, _draw_fields(world))
        if set(metadata.values()) == {actor.agent}:  # which would claim nothing
            metadata = claims(named := world.colleague(actor), tuple(metadata))
        world.victims.append((named, record))
    record.metadata = record.metadata | metadata
    return metadata


def draw_condition(world: "World", actor: Actor, record: "Planned") -> dict[str, str]:
    """Equalities: on the record's metadata, on another topic, on its owner, or on a wildcard."""
    is_own = actor == record.author
    odds = {"own": 3, "other": 3 * is_own, "none": 0.5, "owner": 1 if is_own else 6}
    how = world.weighted(odds | {"wildcard": world.can("disposable") * (not is_own)})
    if how == "owner":
        return claims(record.author, _draw_fields(world))
    if how == "wildcard":
        return dict.fromkeys(_draw_fields(world), world.deal(("*", "%", "")))
    return {"own": record.metadata or {"topic": TOPICS[0]}, "other": {"topic": TOPICS[2]}}.get(
        how, {}
    )


def draw_where(world: "World", actor: Actor, record: "Planned", depth: int = 0) -> Where:
    if world.chance((0.65, 0.3, 0)[depth]):
        size = world.weighted({2: 12, 3: 3, 1: 1, 0: 0.5})
        children = [draw_where(world, actor, record, depth + 1) for _ in range(size)]
        join = world.weighted({"$or": 3, "$and": 2})
        beside = _comparison(world, actor, record) if world.chance(0.08) else {}
        return {join: children} | beside
    return _comparison(world, actor, record) if world.chance(0.97) else {}


def _comparison(world: "World", actor: Actor, record: "Planned") -> Where:
    field, fits, other = "topic", record.metadata.get("topic", TOPICS[0]), TOPICS[2]
    if world.chance(0.15 if actor == record.author else 0.4):
        field = world.pick(_draw_fields(world))
        fits, other = (claims(each, (field,))[field] for each in (record.author, actor))
    if world.chance(0.5 if actor == record.author else 0.2):
        fits, other = other, fits
    tests = [
        fits,
        fits,
        {"$eq": fits},
        {"$ne": other},
        {"$in": [fits, TOPICS[1]]},
        {"$nin": [other]},
    ]
    return {field: world.pick(tests) if world.chance(0.95) else {world.pick(["$in", "$nin"]): []}}


def is_ordinary(where: Where) -> bool:
    """Whether every database takes a filter of this shape."""
    if len(where) != 1:
        return False
    ((field, test),) = where.items()
    if field in _JOINS:
        return len(test) > 1 and all(map(is_ordinary, test))
    return not isinstance(test, dict) or [] not in test.values()


def parts(where: Where) -> Iterator[Where]:
    """Smaller filters, for the shrinker."""
    for field, test in where.items():
        yield from [{field: test}] * (len(where) > 1)
        for at, child in enumerate(test if field in _JOINS else ()):
            yield child
            yield from [{field: test[:at] + test[at + 1 :]}] * (len(test) > 2)
            yield from ({field: [*test[:at], less, *test[at + 1 :]]} for less in parts(child))


def matches(where: Where, metadata: dict[str, str]) -> bool:
    """Whether a record surely passes a filter. Stores differ on a field that it lacks."""
    return all(_passes(field, test, metadata) for field, test in where.items())


def _passes(field: str, test: Any, metadata: dict[str, str]) -> bool:
    if field in _JOINS:
        passed = [matches(child, metadata) for child in test]
        return bool(passed) and (all if field == "$and" else any)(passed)
    if field != "topic" or field not in metadata:
        return False
    ((operator, value),) = test.items() if isinstance(test, dict) else [("$eq", test)]
    is_among = metadata[field] in (value if isinstance(value, list) else [value])
    return is_among == (operator in ("$eq", "$in"))
