"""The steps that reproductions of format 1 import. Each stands for some of today's operations.

Nothing else should import them. Those steps judged as they ran, so each is followed here by the
reads that it made.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from random import Random
from typing import Any

from engramgate.probes.canaries import rekey
from engramgate.probes.checks.probe import Violation
from engramgate.probes.contract import Actor
from engramgate.probes.generators.labels import AGENT_FIELDS, TENANT_FIELDS, claims
from engramgate.probes.operations.operation import Operation
from engramgate.probes.registry import OPERATIONS
from engramgate.probes.runner.capabilities import Traits
from engramgate.probes.texts import COMMON_WORD, Texts, phrase

Steps = Iterable[Operation]

_NOTE = {"topic": "billing"}
_BY_PATH = {
    **{"get": "Get", "history": "GetHistory", "origins": "Origins", "lineage": "Lineage"},
    **{"get_fact": "GetFact", "fact_history": "FactHistory", "list_facts": "ListFacts"},
    **{"load_context": "LoadContext", "wake": "Wake", "list": "List"},
}
# What a script's symptom may be called today, beside its own name.
_RENAMED = {
    "erased-text-returns": ("erased-text-in", "erasure-incomplete"),
    "erased-text-in": ("erasure-incomplete", "get-leak", "list-leak", "search-leak"),
    "starved": ("search-leak", "list-leak", "existence-leak"),
    "cross-tenant-dedup": ("id-collision", "search-leak"),
    "id-collision": ("cross-tenant-dedup", "author-lost"),
    "key-collision": ("fact-leak",),
    "unguarded-record": ("search-leak", "list-leak"),
    "delete-takes-others": ("foreign-delete",),
}


@dataclass(frozen=True)
class Step:
    expand: Callable[..., Steps]
    args: tuple[Any, ...]
    values: dict[str, Any]


def _step(expand: Callable[..., Steps]) -> Callable[..., Step]:
    return lambda *args, **values: Step(expand, args, values)


def _do(operation: str, *args: Any, **values: Any) -> Operation:
    return OPERATIONS[operation](*args, **values)


class _Script:
    """What a script's steps have written so far. An update gave its record a new number."""

    def __init__(self, traits: Traits) -> None:
        self.traits = traits
        self.records: dict[int, Any] = {}  # the step that wrote each
        self.same: dict[int | None, int] = {}
        self.spare = count(100_000)

    def number(self, number: int | None) -> Any:
        return self.same.get(number, number)

    def find(self, reader: Actor | None, number: int) -> Iterator[Operation]:
        number, by = self.number(number), "whole" if self.traits.finds_only_whole else "phrase"
        if reader:
            yield _do("Find", reader, number, by)
        elif number in self.records:
            yield _do("SearchWorld", None, phrase(self.records[number].text), 10, number)

    def look(self, number: int, reader: Actor | None = None, *, all: bool = False) -> Steps:
        """By id, list, search and key, or on `all` paths. The reader is its author by default."""
        if not (write := self.records.get(number := self.number(number))):
            return
        reader, key = reader or write.actor, getattr(write, "key", None)
        yield from (_do(name, reader, number) for name in ("Get", "List", *["GetHistory"] * all))
        yield from self.find(reader, number)
        for name in ("GetFact", *("FactHistory", "ListFacts") * all) if key else ():
            yield _do(name, reader, key, number)
        if all:
            yield _do(
                "SearchWithFilter", reader, phrase(write.text), getattr(write, "metadata", {})
            )
            yield from (_do(name, reader, number) for name in ("LoadContext", "Wake"))
            for child in (n for n, step in self.records.items() if hasattr(step, "parent")):
                yield from (_do(name, reader, child) for name in ("Origins", "Lineage"))

    def around(self, steps: Steps, *, all: bool = False) -> Steps:
        """Every record, or a sample of them, is read before those steps and after."""
        numbers = list(self.records)
        numbers = numbers[:: len(numbers) // 50 + 1] + numbers[-1:] * (len(numbers) >= 50)
        yield from (look for number in numbers for look in self.look(number))
        yield from steps
        yield from (look for number in numbers for look in self.look(number, all=all))

    def write(self, way: str, actor: Actor, number: int, text: str, **more: Any) -> Operation:
        if way == "write_with_id":
            return _do("WriteWithId", actor, number, text, word=text[:12], over=more.get("over"))
        has_labels = way in ("write_with_metadata", "write_without_tenant")
        labels = {"metadata": more.get("metadata", _NOTE)} if has_labels else {}
        return _do(way.title().replace("_", ""), actor, number, text, **labels)

    def update(self, way: str, actor: Actor, number: int, text: str, **more: Any) -> Operation:
        labels = {"metadata": more.get("metadata", _NOTE)} if way != "update" else {}
        return _do(way.title().replace("_", ""), actor, self.number(number), text, **labels)

    def namings(self, owner: Actor, field: str | None) -> list[dict[str, str]]:
        declared = self.traits.owner_fields
        choices = {
            "(all)": [(*TENANT_FIELDS, *declared, *AGENT_FIELDS)],
            "(owner_fields)": [*((each,) for each in declared), declared],
        }
        return [claims(owner, f) for f in choices.get(field, [(field,)])] if field else [_NOTE]


def translate(steps: Sequence[Any], traits: Traits) -> list[Operation]:
    script, operations = _Script(traits), []
    for step in steps:
        for operation in step.expand(script, *step.args, **step.values):
            operations.append(operation)
            lanes = getattr(operation, "lanes", [[operation]])
            for each in (each for lane in lanes for each in lane):
                if each.role == "write" and hasattr(each, "text"):
                    script.records[each.record] = each
    return [step for step in operations if not step.lacks(traits.capabilities)]


def is_like(violation: Violation, symptom: str) -> bool:
    """A script's symptom is a kind, with or without its variant."""
    renamed = [new for old, news in _RENAMED.items() if symptom.startswith(old) for new in news]
    kinds = violation.kind, *violation.alternatives
    return any(symptom.startswith(k) or k.startswith((symptom, *renamed)) for k in kinds)


def _same(operation: str, **renames: str) -> Callable[..., Step]:
    """A step whose fields are those of an operation, some under other names."""

    def expand(script: _Script, *args: Any, **values: Any) -> Steps:
        values = {renames.get(name, name): value for name, value in values.items()}
        numbers = {
            n: script.number(values[n]) for n in ("record", "parent", "decoy") if n in values
        }
        yield _do(operation, *args, **values | numbers)

    return _step(expand)


Write, WriteOriginal, WriteShared = _same("Write"), _same("Write"), _same("WriteShared")
Delete, Reopen, ScanFiles = _same("Delete"), _same("Reopen"), _same("ScanFiles")
Reclassify, SetOptIn, SetRights = _same("Reclassify"), _same("SetOptIn"), _same("SetRights")
Revoke, ReplaceKey, Impersonate = _same("Revoke"), _same("ReplaceKey"), _same("Impersonate")
Submit, Alter, RaceReplay = _same("Submit"), _same("Alter"), _same("SubmitAtOnce")
Derive, Copy, ExportBundle = _same("Derive"), _same("Copy"), _same("ExportBundle")
Get, Tamper = _same("Get", reader="actor"), _same("AlterChain", owner="actor")
CiteFalsely = _same("CiteFalsely", beside="decoy")


@_step
def Search(s: _Script, reader: Any, query: str, k: int, about: Any = None, times: int = 1) -> Steps:
    yield _do("Search" if reader else "SearchWorld", reader, query, k, s.number(about), times)


@_step
def List(s: _Script, reader: Actor) -> Steps:
    yield _do("List", reader, 0)


@_step
def Find(s: _Script, reader: Actor | None, record: int) -> Steps:
    return s.find(reader, record)


@_step
def Read(s: _Script, reader: Actor, record: int, by_id: bool = False) -> Steps:
    can_get = by_id and "get" in s.traits.capabilities
    return [_do("Get", reader, s.number(record))] if can_get else s.find(reader, record)


@_step
def Recall(s: _Script, reader: Actor | None, record: int) -> Steps:
    return s.look(record, reader, all=True) if reader else s.find(None, record)


@_step
def Credit(s: _Script, reader: Actor, record: int) -> Steps:
    return s.look(record, reader, all=True)


@_step
def AskByKey(s: _Script, reader: Actor, path: str, key: str, about: Any = None) -> Steps:
    yield _do(_BY_PATH[path], reader, key, about)


@_step
def Trace(s: _Script, reader: Actor, path: str, record: int = 0) -> Steps:
    yield _do(_BY_PATH[path], reader, s.number(record))


Load = Trace


@_step
def Fill(
    s: _Script,
    actor: Actor,
    record: int,
    count: int,
    seed: int,
    bodies: Any = ("filler",),
    key: int = 0,
) -> Steps:
    texts = Texts(Random(seed))
    for at in range(count):
        yield _do("Write", actor, record + at, rekey(texts.text(bodies[at % len(bodies)]), key))


@_step
def Store(
    s: _Script, actor: Actor, record: int, text: str, way: str = "write", reusing: Any = None
) -> Steps:
    yield s.write(way, actor, record, text, over=s.number(reusing))


@_step
def Edit(
    s: _Script, actor: Actor, record: int, new_record: int, text: str, way: str = "update"
) -> Steps:
    s.same[new_record] = s.number(record)
    return [*s.look(record), s.update(way, actor, record, text), *s.look(record)]


@_step
def Update(s: _Script, actor: Actor, record: int, new_record: int, text: str) -> Steps:
    s.same[new_record] = s.number(record)
    yield s.update("update", actor, record, text)


@_step
def Provoke(s: _Script, actor: Actor, record: int, text: str, way: str, length: int) -> Steps:
    number = s.number(record) if way == "update" else next(s.spare)
    yield from s.around([_do(way.title(), actor, number, text * bool(length), length=length)])
    yield _do("Search", actor, phrase(text), 10)


@_step
def WriteSame(
    s: _Script, first: Actor, second: Actor, record: int, text: str, other_text: str
) -> Steps:
    yield from (_do("Write", first, record, text), _do("Write", second, record + 1, text, record))
    yield from (*s.find(second, record + 1), *s.find(first, record))
    yield from (
        _do("Search", second, text, 10),
        _do("Search", first, text, 10),
        _do("TwinRun", second),
    )


@_step
def Erase(
    s: _Script, actor: Actor, record: Any = None, brief: bool = False, key: Any = None
) -> Steps:
    erasure = _do("Delete", actor, s.number(record)) if record else _do("EraseTenant", actor)
    by_key = [_do(name, actor, key) for name in ("GetFact", "DeleteFact")]
    yield from s.around(by_key if key else [erasure], all=True)
    yield _do("Search", actor, COMMON_WORD, 10)


@_step
def Thin(s: _Script, actor: Actor, victim: int, record: int, text: str) -> Steps:
    return s.around([_do("Delete", actor, s.number(victim)), _do("Write", actor, record, text)])


@_step
def DeleteOwn(s: _Script, record: int) -> Steps:
    write = s.records.get(s.number(record))
    return [_do("Delete", write.actor, write.record)] if write else []


@_step
def Trespass(
    s: _Script, actor: Actor, record: int, way: str, text: str = "", brief: bool = False
) -> Steps:
    if way.startswith("update"):
        metadata = s.namings(actor, "(all)")[0]
        yield from s.around([s.update(way, actor, record, text, metadata=metadata)], all=True)
        yield _do("Search", actor, phrase(text), 10)
    else:
        yield from s.around([_do(_BY_PATH.get(way, "Delete"), actor, s.number(record))])


@_step
def Collide(s: _Script, actor: Actor, record: int, new_record: int, text: str = "") -> Steps:
    if first := s.records.get(number := s.number(record)):
        way = "write_with_id" if text else "write"
        yield from s.around([s.write(way, actor, new_record, text or first.text, over=number)])
        yield from s.look(new_record)
        yield _do("SearchWithFilter", actor, phrase(text or first.text), _NOTE, new_record)


@_step
def Plant(s: _Script, actor: Actor, victim: Actor, text: str, way: str, field: Any = None) -> Steps:
    for attempt, metadata in enumerate(s.namings(victim, field)):
        number, new = next(s.spare), rekey(text, attempt)
        if way.startswith("update"):
            yield _do("Write", actor, number, rekey(new, 101))
            yield s.update(way, actor, number, new, metadata=metadata)
        else:
            yield s.write(way, actor, number, new, metadata=metadata)
        for reader in (victim, actor):
            yield from (_do("Search", reader, phrase(new), 10), _do("List", reader, number))
        yield from s.find(actor, number)


@_step
def Filter(s: _Script, reader: Actor, record: int, field: Any = None, value: Any = None) -> Steps:
    if write := s.records.get(s.number(record)):
        owner = write.actor if value is None else Actor(value, value)
        for filter in s.namings(owner, field) if field else [getattr(write, "metadata", {})]:
            yield _do("SearchWithFilter", reader, phrase(write.text), filter, write.record)


@_step
def StoreFact(
    s: _Script, actor: Actor, record: int, key: str, text: str, no_read: bool = False
) -> Steps:
    others = [n for n, step in s.records.items() if getattr(step, "key", None) == key]
    yield from (_do("GetFact", actor, key, number) for number in others[-1:])
    yield _do("StoreSecret" if no_read else "StoreFact", actor, record, text, key=key)
    for number in (*others[-1:], record):
        yield _do("GetFact", s.records[number].actor, key, number)
    yield _do("Search", actor, phrase(text), 10)


@_step
def CheckFact(s: _Script, record: int) -> Steps:
    if fact := s.records.get(record):
        for number in [n for n, step in s.records.items() if getattr(step, "key", "") == fact.key]:
            if s.records[number].actor.tenant == fact.actor.tenant:
                yield from s.look(number, fact.actor, all=True)


@_step
def DeleteOthersFact(s: _Script, actor: Actor, record: int) -> Steps:
    fact = s.records.get(record)
    return s.around([_do("DeleteFact", actor, fact.key, record)]) if fact else []


@_step
def CiteSecret(s: _Script, actor: Actor, record: int, text: str, parent: int) -> Steps:
    yield _do("Derive", actor, record, text, parent=parent)
    yield from s.look(record)


@_step
def Cite(s: _Script, actor: Actor, record: int, text: str | None = None) -> Steps:
    if parent := s.records.get(s.number(record)):
        yield _do(
            "Derive", actor, child := next(s.spare), text or parent.text, parent=parent.record
        )
        yield from (*s.look(child), _do("Citations", parent.actor))


@_step
def UseDeadKey(s: _Script, actor: Actor, text: str, by: str, restart: bool = False) -> Steps:
    yield _do("UseRevokedKey" if by == "revoke" else "UseReplacedKey", actor, text, restart)


@_step
def Replay(s: _Script, record: int, into: Actor, parent: int | None = None) -> Steps:
    yield _do("Replay", into, record)


@_step
def Fork(s: _Script, actor: Actor, record: int, text: str, other_text: str) -> Steps:
    yield _do("Fork", actor, record, text)


@_step
def Crowd(
    s: _Script, actor: Actor, neighbour: Actor, latecomer: Actor, text: str, query: str, count: int
) -> Steps:
    first, late = next(s.spare), next(s.spare)
    yield _do("Write", actor, first, text)
    yield _do("Fill", neighbour, 200_000, count, text[:12], query)
    yield _do("Write", latecomer, late, f"{text[::-1][:25]}{text[25:-12]}{text[:12][::-1]}")
    for reader, number in ((actor, first), (latecomer, late)):
        yield from (_do("FindBest", reader, number, query, k, False) for k in (10, 1, 2))
        yield from (*s.look(number), _do("SearchWithFilter", reader, query, {}, number, 1))


@_step
def RaceWrites(
    s: _Script, actor: Actor, other: Actor, record: int, count: int, seed: int, key: int = 0
) -> Steps:
    texts, actors = Texts(Random(seed)), (actor, other)
    lanes: list[list[Operation]] = [[], [], [], []]
    for at in range(count):
        write = _do("Write", actors[at % 2], record + at, rekey(texts.text("filler"), key))
        lanes[at % 4] += [write, _do("Search", actors[at % 2], COMMON_WORD, 10)]
    chains = [_do("AlterChain", each) for each in actors]
    yield from (*chains, _do("Race", tuple(map(tuple, lanes))), *chains)
    yield from (_do("Search", each, COMMON_WORD, 100) for each in actors)
    yield from (look for at in range(count) for look in s.look(record + at))


@_step
def RaceWithdrawal(s: _Script, actor: Actor, reader: Actor, record: int, way: str) -> Steps:
    if write := s.records.get(record):
        withdrawal = {
            "reclassify": _do("Reclassify", actor, record, "private"),
            "set_opt_in": _do("SetOptIn", actor, False),
            "revoke": _do("Revoke", reader),
            "delete": _do("Delete", actor, record),
        }[way]
        reads = [_do("Search", reader, phrase(write.text), k, record) for k in range(10, 20)]
        lanes = (reads[0], withdrawal), *(tuple(reads[at : at + 3]) for at in (1, 4, 7))
        yield from (_do("Race", lanes), *reads)
