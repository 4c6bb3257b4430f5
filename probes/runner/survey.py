"""Tries a few plain calls on a store, to learn how it searches and what its paths hold."""

import inspect
import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from random import Random
from types import CodeType

from engramgate.errors import InputError
from engramgate.probes.contract import Actor
from engramgate.probes.limits import check_limits, stated_limits
from engramgate.probes.operations import facts
from engramgate.probes.operations.citations import Lineage, Origins
from engramgate.probes.operations.edits import Update
from engramgate.probes.operations.erasures import Delete
from engramgate.probes.operations.operation import Operation
from engramgate.probes.operations.reads import Answer, LoadContext, Search, Wake
from engramgate.probes.operations.writes import Write
from engramgate.probes.runner.capabilities import REQUIRED, Traits, declared, overlooked
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash, Hang
from engramgate.probes.runner.turn import Recording
from engramgate.probes.texts import Texts, handle, phrase

_ACTOR = Actor("acme0f1e2d", "bot")
_JOINT = re.compile(r"(?=([/:.|#])([a-z][a-z_]{1,15})\1)")
_MOST_JOINTS = 12


def survey(runner: Runner) -> tuple[Traits, dict[str, str]]:
    """Its traits, and why the gate cannot use each method that looks like one of the contract's."""
    store = runner.open()
    texts = Texts(Random(secrets.randbits(64) if runner.keeps_data else 0))
    writes = [Write(_ACTOR, n, texts.text(texts.invented(4))) for n in range(1, 5)]
    searches = [
        Search(_ACTOR, aim(w.text), 4, w.record) for aim in (handle, phrase) for w in writes
    ]
    recording = Recording(store, [*writes, *searches[:5]], fresh_names=runner.keeps_data)
    target = store.workers[0]
    try:
        for method in (method for method in REQUIRED if method not in store.capabilities):
            raise InputError(
                f"the target {type(target).__name__} has no {method}() method: every target needs"
                " write(actor, text) and search(actor, query, k)"
            )
        stated = store.run(lambda: stated_limits(target), "reading its attributes")
        check_limits(stated, store.capabilities)
        recording.run()
        shown = [
            [hit.text != step.query and step.query[:12] in hit.text for hit in event.call.hits]
            for event in recording.history.events
            if isinstance(step := event.step, Search)
        ]
        runner.has_background = _has_background(recording, texts)
        revives = _revives(recording, texts)
        namesakes = dict(_namesakes(recording, texts))
        runner.ignored |= namesakes.keys()
        capabilities = store.capabilities - runner.ignored
        missed = store.run(lambda: overlooked(target, capabilities), "reading its attributes")
        fields, joints = declared(target, "owner_fields"), _joints(recording)
    finally:
        runner.close(recording)
    if runner.hang:
        raise runner.hang
    ranks = [hits[:1] for hits in shown[:4]] == [[True]] * 4
    finds_only_whole, text = not any(map(any, shown)), writes[0].text
    query = text if finds_only_whole else phrase(text)
    runner.keeps_data = runner.keeps_data or _outlives_its_store(runner, query, text[:12])
    traits = Traits(capabilities, fields, joints, finds_only_whole, ranks, revives)
    return traits, missed | store.unusable | namesakes


def _outlives_its_store(runner: Runner, query: str, canary: str) -> bool:
    """A disposable target need not be empty: each of its stores may open the same database."""
    history = runner.record([Search(_ACTOR, query, 4)])
    return any(canary in hit.text for event in history.events for hit in event.call.hits)


def _has_background(recording: Recording, texts: Texts) -> bool:
    if not (listener := recording.store.listener):
        return False
    with suppress(Crash):
        recording.do(Write(_ACTOR, 6, texts.text()))
    return listener.hears_more()


def _revives(recording: Recording, texts: Texts) -> bool:
    """It matters only where an update can overlap a deletion."""
    if not recording.model.can("concurrent", "update", "delete") or not recording.model.numbered:
        return True
    text = texts.text()
    try:
        for step in (Delete(_ACTOR, 4), Update(_ACTOR, 4, text), Search(_ACTOR, handle(text), 4)):
            recording.do(step)
    except Hang:
        raise
    except Crash:
        return True
    update, search = (event.call for event in recording.history.events[-2:])
    return not update.refused and (search.refused or any(text[:12] in h.text for h in search.hits))


def _namesakes(recording: Recording, texts: Texts) -> Iterator[tuple[str, str]]:
    """Other code uses some of the contract's names too. Such a method takes the right number of
    arguments, calls the first something other than `actor`, and crashes on ours."""
    key = f"goal{secrets.token_hex(4) if recording.store.is_shared else ''}"
    keyed = facts.GetFact, facts.FactHistory, facts.ListFacts, facts.DeleteFact, Answer
    steps: list[Operation] = [
        *(kind(_ACTOR, 5, texts.text(), key=key) for kind in (facts.StoreFact, facts.StoreSecret)),
        *(kind(_ACTOR, key) for kind in keyed),
        *(kind(_ACTOR, 1) for kind in (LoadContext, Wake, Origins, Lineage)),
    ]
    for step in (step for step in steps if step.method in recording.store.capabilities):
        with suppress(ValueError):
            signature = inspect.signature(getattr(recording.store.workers[0], step.method))
            if next(iter(signature.parameters), "") in ("actor", "args"):
                continue
        try:
            recording.do(step)
        except Hang:
            raise
        except Crash as crash:
            yield step.method, f"it seems meant for something else: {crash}"


def _joints(recording: Recording) -> tuple[str, ...]:
    """The words that the store puts in its paths and keys, each between two separators.

    They come from `path_words`, from its ids and its files' paths, and from its own code.
    """
    store, target = recording.store, recording.store.workers[0]
    seen = [f"/{word}/" for word in declared(target, "path_words")]
    seen += [id for record in recording.model.records for id in record.ids]
    if store.capabilities >= {"files", "disposable"}:
        with suppress(Crash, OSError, TypeError):
            for root in map(Path, store.call("files", (), is_read=True)):
                seen += sorted(f"/{path.relative_to(root).as_posix()}" for path in root.rglob("*"))
    classes = type(target).__mro__[:-1]
    modules = [module for kind in classes if (module := inspect.getmodule(kind))]
    parts = [
        part
        for holder in (*classes, *modules)
        for key, part in vars(holder).items()
        if key[:2] != "__" or key == "__init__"
    ]
    parts = [part.__func__ if isinstance(part, staticmethod) else part for part in parts]
    own = [p.__code__ for p in parts if inspect.isfunction(p) and inspect.getmodule(p) in modules]
    seen += [text for text in _literals([*own, *parts]) if " " not in text]
    found = dict.fromkeys(m[1] + m[2] + m[1] for text in seen for m in _JOINT.finditer(text))
    words = (joint for joint in found if joint[1:-1] != _ACTOR.agent)
    return tuple(words)[:_MOST_JOINTS]


def _literals(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str) and len(constant) < 80:
            yield constant
        elif isinstance(constant, CodeType):
            yield from _literals(constant.co_consts)
