"""One run of the gate, from its options to its record."""

import hashlib
import inspect
import json
import platform
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from importlib import metadata

import engramgate
from engramgate.errors import InputError
from engramgate.probes.config import Config, check_timeout
from engramgate.probes.findings.verdicts import untested_in_brief
from engramgate.probes.registry import CHECKS, probe_names
from engramgate.probes.results import CorpusSummary, GateResult, ProbeResult, conclude
from engramgate.probes.runner.pool import Pool
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash, Factory
from engramgate.probes.search import BUDGETS, Search

Progress = Callable[[str, int, int], None]

_REFERENCE = "engramgate.probes.reference:Reference"


def run(
    target: Factory | None,
    probes: Sequence[str] | None,
    corpus: Sequence[str],
    config: Config,
    progress: Progress | None,
    processes: int = 1,
) -> GateResult:
    """Only the reference is run in several `processes`."""
    started = time.perf_counter()
    timeout = check_timeout(config.timeout)
    names = _chosen(probes)
    _chosen([*config.require, *(waiver.probe for waiver in config.waivers)])
    _check(target, corpus, config.budget)
    label, libraries = config.target, ["hypothesis"]
    is_pooled = target is None and processes > 1
    if target is None:
        from engramgate.probes.reference import Reference

        target, label = Reference, "reference"
        config = replace(config, target=_REFERENCE)
        libraries += ["chromadb", "pynacl"]
    runner = Pool(target, timeout, processes) if is_pooled else Runner(target, timeout)
    try:
        search = Search(runner, names, config, corpus)
    except Crash as crash:
        results, gaps, remarks, calls = [_error(name, str(crash)) for name in names], [], [], 0
    else:
        for done in search.histories():
            if progress:
                progress(*done)
        results = search.results(config.target or locate(target))
        gaps = untested_in_brief(search.runs.values(), results, search.unusable, search.outcomes)
        calls = search.runner.calls
        remarks = list(dict.fromkeys(r for run in search.runs.values() for r in run.tally.remarks))
        remarks += gaps[: len(search.unusable)]
    finally:
        runner.stop()
    lacking = [r.name for r in results if r.verdict == "unsupported" and r.name in config.require]
    verdict, exit_status = conclude(
        "inconclusive" if result.name in lacking else result.verdict for result in results
    )
    notes = [f"{name} is required, and the target does not support it." for name in lacking]
    return GateResult(
        verdict=verdict,
        exit_status=exit_status,
        target=label or str(getattr(target, "__qualname__", type(target).__name__)),
        seed=config.seed,
        budget=config.budget,
        versions=versions(*libraries),
        corpus=_summarise(corpus),
        seconds=round(time.perf_counter() - started, 3),
        probes=tuple(results),
        notes=(*notes, *_on_waivers(config, results), *_on_leftovers(results), *remarks),
        not_tested=tuple(gaps),
        calls=calls,
    )


def broken_off(probes: Sequence[str] | None, config: Config, reason: str) -> GateResult:
    """The record of a run that could not go on."""
    return GateResult(
        verdict="error",
        exit_status=3,
        target=config.target or "reference",
        seed=config.seed,
        budget=config.budget,
        versions=versions(),
        probes=tuple(_error(name, reason) for name in _chosen(probes)),
    )


def _on_waivers(config: Config, results: list[ProbeResult]) -> list[str]:
    found = {result.name: {finding.kind for finding in result.findings} for result in results}
    notes = []
    for waiver in (waiver for waiver in config.waivers if waiver.probe in found):
        name = f"The waiver of {waiver.kind} in {waiver.probe}"
        if waiver.expires < date.today():
            notes.append(f"{name} expired on {waiver.expires}, and no longer waives anything.")
        elif waiver.kind in found[waiver.probe]:
            notes.append(f"{name} holds through {waiver.expires}: {waiver.reason}")
        else:
            notes.append(f"{name} matched no finding.")
    return notes


def _on_leftovers(results: list[ProbeResult]) -> list[str]:
    counts = [count for result in results for count in result.left_behind.values()]
    note = (
        f"The gate left {sum(counts):,} test records in your store, in {len(counts):,} tenants of"
        " its own, listed in gate.json. Add a delete() that takes their ids, and it cleans up."
    )
    return [note] if counts else []


def versions(*libraries: str) -> dict[str, str]:
    ours = {"engramgate": engramgate.__version__, "python": platform.python_version()}
    return ours | {library: metadata.version(library) for library in libraries}


def _chosen(probes: Sequence[str] | None) -> list[str]:
    wanted = [probes] if isinstance(probes, str) else probes or probe_names()
    for name in wanted:
        if name not in probe_names():
            raise InputError(f"there is no probe {name!r}: choose from {', '.join(probe_names())}")
    return [name for name in probe_names() if name in wanted]


def _check(target: object, corpus: Sequence[str], budget: str) -> None:
    if budget not in BUDGETS:
        raise InputError(f"there is no budget {budget!r}: choose from {', '.join(BUDGETS)}")
    if target is not None and not callable(target):
        raise InputError("the target must be a class or a function that makes a fresh store")
    if isinstance(corpus, str) or not all(isinstance(text, str) for text in corpus):
        raise InputError("the corpus must be a sequence of texts")


def _error(name: str, reason: str) -> ProbeResult:
    return ProbeResult(name=name, claim=CHECKS[name].claim, verdict="error", reason=reason)


def locate(factory: Factory) -> str | None:
    """Where a script can load the factory from, if it has a name at the top of a module."""
    module, name = inspect.getmodule(factory), getattr(factory, "__qualname__", "")
    if module is None or getattr(module, name, None) is not factory:
        return None
    if module.__name__.startswith("engramgate."):
        return f"{module.__name__}:{name}"
    file = getattr(module, "__file__", None)
    return f"{file}:{name}" if file else None


def _summarise(corpus: Sequence[str]) -> CorpusSummary | None:
    if not corpus:
        return None
    digest = hashlib.sha256(json.dumps(list(corpus)).encode()).hexdigest()
    return CorpusSummary(texts=len(corpus), sha256=digest)
