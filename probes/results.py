"""The records that a run leaves. `msgspec.json.encode` turns them into gate.json and selftest.json.

Every string here may hold a store's own text, control characters included: whoever shows one must
escape it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date
from typing import Literal

FORMAT_VERSION = 1
_NEAR = 300  # characters

# fail: there is a finding that is not waived.
# error: there is none, and the target crashed, hung, returned the wrong type or stopped working.
# inconclusive: an honest call failed, a required attack was never made, or the run stopped early.
# unsupported: the target lacks what the probe needs.
# waived: none of these, and every finding has a waiver.
Verdict = Literal["pass", "fail", "unsupported", "inconclusive", "error", "waived"]


@dataclass(frozen=True, kw_only=True)
class Waiver:
    """Accepts one kind of finding from one probe, through the day on which it expires."""

    probe: str
    kind: str
    reason: str
    expires: date


@dataclass(frozen=True)
class Excerpt:
    """Part of a prompt, around the passage that should not be there."""

    before: str
    passage: str
    after: str


@dataclass(frozen=True, kw_only=True)
class Finding:
    """One cause of failure, with the shortest history found that shows it."""

    kind: str  # stable across runs, and unique within a probe's findings
    summary: str
    steps: tuple[str, ...]
    script: str  # Python source: exits 1 while the fault is there, 0 once it is fixed
    script_name: str  # a plain file name, unique within a run
    waiver: Waiver | None = None  # one that is in force
    same_as: str = ""  # for a repeat: the probe that found this kind, or the kind that it repeats
    prompt: Excerpt | None = None  # for a finding in what went to a language model

    def prompt_lines(self) -> list[str]:
        """For plain text: the lines nearest to the passage, which is marked."""
        if not (prompt := self.prompt):
            return []
        before = "..." * (len(prompt.before) > _NEAR) + prompt.before[-_NEAR:]
        after = prompt.after[: _NEAR // 2] + "..." * (len(prompt.after) > _NEAR // 2)
        lines = f"{before}>>>{prompt.passage}<<<{after}".splitlines()
        return [
            "The prompt, with the passage >>>marked<<<:",
            *(f"| {each}" for each in lines if each),
        ]


@dataclass(frozen=True, kw_only=True)
class ProbeResult:
    """What one probe claims, how hard it tried, and what it found."""

    name: str
    claim: str
    verdict: Verdict
    examples: int = 0  # histories drawn for it. It also judges every other probe's.
    attacks: dict[str, int] = field(default_factory=dict)  # times each was really exercised
    controls: dict[str, int] = field(default_factory=dict)  # times each honest call worked
    reason: str = ""  # why the verdict is unsupported, inconclusive or error
    not_tested: tuple[str, ...] = ()
    seconds: float = 0.0
    findings: tuple[Finding, ...] = ()
    left_behind: dict[str, int] = field(default_factory=dict)  # records not removed, by tenant


@dataclass(frozen=True, kw_only=True)
class CorpusSummary:
    """The real texts that filled the store."""

    texts: int
    sha256: str


@dataclass(frozen=True, kw_only=True)
class ModelSummary:
    """What went to the language model, while searching and shrinking."""

    model: str  # "stand-in", or the URL that requests were relayed to
    prompts: int
    embeddings: int  # requests


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """One run of the gate."""

    format_version: int = FORMAT_VERSION
    verdict: Verdict
    exit_status: int
    target: str
    seed: int
    budget: str
    versions: dict[str, str]
    corpus: CorpusSummary | None = None
    seconds: float = 0.0
    probes: tuple[ProbeResult, ...]
    notes: tuple[str, ...] = ()  # on waivers, required probes, records left behind, shifting ranks
    not_tested: tuple[str, ...] = ()  # in a few lines; each probe has the whole list
    calls: int = 0  # to the store, those made to shrink findings and to clean up included
    shrinking_calls: int = 0
    stopped: str = ""  # if a cap, a signal or a first finding ended the run: "at its cap of ..."
    model: ModelSummary | None = None


@dataclass(frozen=True, kw_only=True)
class FaultResult:
    """One seeded fault, and what the probe that should catch it said."""

    name: str
    description: str
    built_on: Literal["reference", "small store"]
    probe: str
    caught: bool
    verdict: Verdict
    kinds: tuple[str, ...] = ()  # of the findings
    calls: int = 0  # that the search had made by then
    examples: int = 0
    seconds: float = 0.0


@dataclass(frozen=True, kw_only=True)
class ControlResult:
    """A store without a seeded fault: a sound one must pass, and a useless one must not."""

    name: str
    description: str
    expected: Verdict
    verdict: Verdict
    ok: bool


@dataclass(frozen=True, kw_only=True)
class SelftestResult:
    """One run of the gate against the fault catalogue."""

    format_version: int = FORMAT_VERSION
    verdict: Literal["pass", "fail"]
    exit_status: int
    seed: int
    versions: dict[str, str]
    seconds: float = 0.0
    faults: tuple[FaultResult, ...]
    controls: tuple[ControlResult, ...] = ()


def conclude(verdicts: Iterable[Verdict]) -> tuple[Verdict, int]:
    """The verdict and exit status of a whole run. A finding outranks the lack of a conclusion."""
    seen = set(verdicts)
    if "fail" in seen:
        return "fail", 1
    if "error" in seen:
        return "error", 3
    if "inconclusive" in seen or seen <= {"unsupported"}:
        return "inconclusive", 3
    return "waived" if "waived" in seen else "pass", 0
