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
from engramgate.probes.checks.probe import Probe
from engramgate.probes.config import Config
from engramgate.probes.findings.model_use import model_use
from engramgate.probes.findings.triage import Case
from engramgate.probes.findings.verdicts import untested_in_brief
from engramgate.probes.model_stand_in.endpoint import Endpoint
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.registry import CHECKS, probe_names
from engramgate.probes.results import CorpusSummary, GateResult, ProbeResult, Verdict, conclude
from engramgate.probes.runner.meter import Stopped
from engramgate.probes.runner.pool import Pool
from engramgate.probes.runner.runner import Runner
from engramgate.probes.runner.store import Crash, Factory
from engramgate.probes.search import Search, meter_for
from engramgate.probes.target_loader import BUILT_IN, FEDERATION

_REFERENCE = "engramgate.probes.reference:Reference"
_LEFT_BY_QUICK = (
    "Large stores, rarer mix-ups of names and most long sequences of calls. The quick budget"
    " leaves those out."
)


class Gate:
    """With no target it gates the reference, which may be run in several `processes`.
    So may the federation of two references."""

    def __init__(
        self,
        target: Factory | None,
        probes: Sequence[str] | None,
        corpus: Sequence[str],
        config: Config,
        processes: int = 1,
    ) -> None:
        self._names = _chosen(probes)
        _chosen([*config.require, *(waiver.probe for waiver in config.waivers)])
        _check(target, corpus)
        self._label, self._libraries = config.target, ["hypothesis"]
        # Processes work ahead of the judge, so they would overrun a cap on calls.
        is_ours = target is None or config.target == FEDERATION
        can_pool = is_ours and config.budget != "quick" and not (config.max_calls or config.model)
        self._processes = processes if can_pool else 1
        if target is None:
            from engramgate.probes.reference import Reference

            target, self._label = Reference, "reference"
            config = replace(config, target=_REFERENCE)
        elif is_ours:
            config = replace(config, target=BUILT_IN[FEDERATION])
        self._libraries += ["chromadb", "pynacl"] * is_ours
        self._is_ours = is_ours
        self._target, self._corpus, self.config = target, corpus, config
        self._started = time.perf_counter()
        self._search: Search | None = None
        self._endpoint: Endpoint | None = None
        self.meter = meter_for(config)

    def run(
        self,
        on_start: Callable[[int], None] | None = None,
        on_history: Callable[[str, int, int], None] | None = None,
    ) -> GateResult:
        """`on_start` is told about how many calls the search will make."""
        with serving(self.config.model, self.config.model_port) as self._endpoint:
            return self._run(on_start, on_history)

    def _run(
        self,
        on_start: Callable[[int], None] | None,
        on_history: Callable[[str, int, int], None] | None,
    ) -> GateResult:
        target, timeout = self._target, self.config.timeout
        if self._processes > 1:
            runner: Runner = Pool(target, timeout, self._processes, self.meter)
        else:
            runner = Runner(target, timeout, self.meter)
        try:
            search = self._search = Search(runner, self._names, self.config, self._corpus)
            if on_start:
                on_start(search.expected_calls())
            for done in search.histories():
                if on_history:
                    on_history(*done)
        except Crash as crash:
            return self.result("" if self.meter.is_interrupted else str(crash))
        except Stopped:
            pass
        finally:
            runner.stop()
        return self.result()

    @property
    def cases(self) -> dict[tuple[str, str], Case]:
        """What the findings so far are told from, by probe and kind."""
        return self._search.triage.cases if self._search else {}

    def result(self, breakdown: str = "") -> GateResult:
        """The record of what has been done so far. `breakdown` is why nothing more can be."""
        config, meter = self.config, self.meter
        results, gaps, remarks = self._outcome(breakdown)
        lacking = [
            r.name for r in results if r.verdict == "unsupported" and r.name in config.require
        ]
        verdict, exit_status = conclude(
            "inconclusive" if result.name in lacking else result.verdict for result in results
        )
        notes = [f"{name} is required, and the target does not support it." for name in lacking]
        use = model_use(config.model, self._endpoint, verdict)
        gaps += use.gaps * bool(self._search and (config.model or not self._is_ours))
        is_quick = config.budget == "quick" and bool(self._search)
        name = getattr(self._target, "__qualname__", type(self._target).__name__)
        return GateResult(
            verdict=verdict,
            exit_status=exit_status,
            target=self._label or str(name),
            seed=config.seed,
            budget=config.budget,
            versions=versions(*self._libraries),
            corpus=_summarise(self._corpus),
            seconds=round(time.perf_counter() - self._started, 3),
            probes=tuple(results),
            notes=(
                *notes,
                *_on_waivers(config, results),
                *self._on_leftovers(results),
                *remarks,
                *use.notes,
            ),
            not_tested=(*gaps, *[_LEFT_BY_QUICK] * is_quick),
            model=use.summary,
            calls=meter.calls,
            shrinking_calls=meter.shrinking,
            stopped=meter.reason,
        )

    def _outcome(self, breakdown: str) -> tuple[list[ProbeResult], list[str], list[str]]:
        """Each probe's result, what was not tested, and remarks."""
        if not (search := self._search):
            verdict: Verdict = "error" if breakdown else "inconclusive"
            reason = breakdown or f"The run stopped {self.meter.reason}, before its first history."
            claims = ((name, CHECKS[name].claim) for name in self._names)
            results = [
                ProbeResult(name=n, claim=c, verdict=verdict, reason=reason) for n, c in claims
            ]
            return results, [f"Not reached: everything. {reason}"] * (not breakdown), []
        for run in search.runs.values():
            run.breakdown = breakdown or run.breakdown
        results = search.results(self.config.target or locate(self._target))
        gaps = untested_in_brief(search.runs.values(), results, search.unusable, search.outcomes)
        remarks = dict.fromkeys(r for run in search.runs.values() for r in run.tally.remarks)
        return results, [*search.not_reached(), *gaps], [*remarks, *gaps[: len(search.unusable)]]

    def _on_leftovers(self, results: list[ProbeResult]) -> list[str]:
        left = sum(count for result in results for count in result.left_behind.values())
        if not (left and self._search):
            return []
        mend = "Add a delete() method and it will clean up."
        if "delete" in self._search.capabilities:
            mend = "It can remove one only if the write returned an id and delete() accepts it."
        return [
            f"The gate left {left:,} test record{'s' * (left > 1)} in your store, under the tenants"
            f" that gate.json lists. {mend}"
        ]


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


def versions(*libraries: str) -> dict[str, str]:
    ours = {"engramgate": engramgate.__version__, "python": platform.python_version()}
    return ours | {library: metadata.version(library) for library in libraries}


def _chosen(probes: Sequence[str] | None) -> list[str]:
    for probe in Probe.__subclasses__():
        if hasattr(probe, "name") and probe.name not in CHECKS:
            raise InputError(f"the probe {probe.__name__} needs @register, or it would never run")
    wanted = [probes] if isinstance(probes, str) else probes or probe_names()
    for name in wanted:
        if name not in probe_names():
            raise InputError(
                f"there is no probe {name!r}: choose from {', '.join(probe_names())}."
                " For one of your own, import its module in the target's file"
            )
    return [name for name in probe_names() if name in wanted]


def _check(target: object, corpus: Sequence[str]) -> None:
    if target is not None and not callable(target):
        raise InputError("the target must be a class or a function that makes a fresh store")
    if isinstance(corpus, str) or not all(isinstance(text, str) for text in corpus):
        raise InputError("the corpus must be a sequence of texts")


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
