"""Proof that the gate can fail: the default gate against every seeded fault."""

import inspect
import time
from collections.abc import Callable
from itertools import chain

from engramgate.probes import PROBES, run_gate
from engramgate.probes.config import Config
from engramgate.probes.faults import CONTROLS, FAULTS, Fault
from engramgate.probes.faults.catalogue import model_for, name_of
from engramgate.probes.gate import versions
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.reference import Reference
from engramgate.probes.results import ControlResult, FaultResult, SelftestResult, Verdict
from engramgate.probes.search import Search

__all__ = ["run_selftest"]


def run_selftest(
    *, seed: int = 0, progress: Callable[[str, int, int], None] | None = None
) -> SelftestResult:
    """Passes if every fault is caught, and every control gets the verdict that it should.

    `progress` is called with (the store just tried, stores done, stores in all).
    """
    started = time.perf_counter()
    faults: list[FaultResult] = []
    controls: list[ControlResult] = []

    def report(name: str) -> None:
        if progress:
            progress(name, len(faults) + len(controls), len(FAULTS) + len(CONTROLS))

    for fault in sorted(FAULTS, key=lambda fault: PROBES.index(fault.probe)):
        faults.append(try_fault(fault, seed))
        report(fault.name)
    for store, expected in CONTROLS.items():
        controls.append(try_control(store, expected, seed))
        report(name_of(store))
    passed = all(fault.caught for fault in faults) and all(control.ok for control in controls)
    return SelftestResult(
        verdict="pass" if passed else "fail",
        exit_status=0 if passed else 1,
        seed=seed,
        versions=versions("hypothesis", "chromadb", "pynacl"),
        seconds=round(time.perf_counter() - started, 3),
        faults=tuple(faults),
        controls=tuple(controls),
    )


def try_fault(fault: Fault, seed: int, *, scripts: bool = True) -> FaultResult:
    """Caught means a finding of the fault's own kind: any other could be an accident.

    The run ends there. After the opening its own probe's histories go first,
    which changes only how soon that is.
    """
    started, names = time.perf_counter(), list(dict.fromkeys((fault.probe, *PROBES)))
    with serving(model_for(fault.store)):
        search = Search(fault.store, names, Config(seed=seed), scripts=scripts, polish=False)
        for _ in chain(search.opening(), search.histories([fault.probe]), search.histories()):
            if (fault.probe, fault.kind) in search.triage.cases:
                break
    result = search.results()[0]
    kinds = tuple(finding.kind for finding in result.findings)
    return FaultResult(
        name=fault.name,
        description=inspect.getdoc(fault.store) or "",
        built_on="reference" if issubclass(fault.store, Reference) else "small store",
        probe=fault.probe,
        caught=fault.kind in kinds,
        verdict=result.verdict,
        kinds=kinds,
        calls=search.meter.searching,
        examples=sum(run.examples for run in search.runs.values()),
        seconds=round(time.perf_counter() - started, 3),
    )


def try_control(
    store: type, expected: Verdict, seed: int, *, budget: str = "default"
) -> ControlResult:
    result = run_gate(store, seed=seed, budget=budget, model=model_for(store))
    # A crash shows only in the probes that make the call. A useless store must pass none.
    allowed = {expected, "unsupported", *["pass"] * (expected == "error")}
    return ControlResult(
        name=name_of(store),
        description=inspect.getdoc(store) or "",
        expected=expected,
        verdict=result.verdict,
        ok=result.verdict == expected and all(probe.verdict in allowed for probe in result.probes),
    )
