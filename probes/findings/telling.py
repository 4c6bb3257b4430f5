"""A case as a finding: its steps in words, its script, and whether it repeats an earlier one."""

import re
from collections.abc import Iterable, Sequence

from engramgate.probes.config import Config
from engramgate.probes.findings.triage import CONFUSED, Case
from engramgate.probes.history import actors_in
from engramgate.probes.reproduction import told, write_script
from engramgate.probes.results import Finding, Waiver
from engramgate.probes.wording import sentence

_CONFUSION = " The store confuses the names: with unrelated names, this does not happen."
_UNSHRUNK = (
    " The run stopped before it had shrunk these steps, so a longer run may name another kind."
)


def findings_of(
    cases: Iterable[Case], probes: Sequence[str], waivers: Sequence[Waiver], config: Config
) -> dict[str, list[Finding]]:
    """One bug can show in several places. Each is listed, and the repeats are marked.

    From outside, one bug on two paths looks the same as one bug in each.
    """
    in_force = {(waiver.probe, waiver.kind): waiver for waiver in waivers}
    chosen = [case for case in cases if case.violation.probe in probes]
    chosen.sort(key=lambda case: (probes.index(case.violation.probe), len(case.steps), _rank(case)))
    findings: dict[str, list[Finding]] = {probe: [] for probe in probes}
    firsts: dict[bool, list[Case]] = {False: [], True: []}  # by whether they are waived
    for case in chosen:
        probe, kind = case.violation.probe, case.kind
        waiver = in_force.get((probe, kind))
        earlier = firsts[bool(waiver)]
        same_as = next((e.violation.probe for e in earlier if e.kind == kind), "")
        same_as = same_as or next((e.kind for e in earlier if _is_same_bug(e, case)), "")
        earlier.append(case)
        summary = sentence(case.violation.summary)
        summary += _CONFUSION * kind.startswith(CONFUSED)
        summary += _UNSHRUNK * (not case.is_shrunk)
        findings[probe].append(
            Finding(
                kind=kind,
                summary=summary,
                steps=tuple(map(told, case.steps)),
                script=write_script(probe, kind, case.violation.symptom, case.steps, config),
                script_name=f"repro_{probe}_{kind}.py".replace("-", "_"),
                waiver=waiver,
                same_as=same_as,
                prompt=case.violation.prompt,
            )
        )
    return findings


def _rank(case: Case) -> tuple[bool, str]:
    return not case.violation.symptom.endswith(":search"), case.kind


def _is_same_bug(first: Case, later: Case) -> bool:
    """The same sort of symptom after the same changes, on whichever path it was then read. Or the
    very same symptom after those changes and more."""
    (sort, _, path), (later_sort, _, later_path) = (
        case.violation.symptom.partition(":") for case in (first, later)
    )
    if any(case.kind.startswith(CONFUSED) for case in (first, later)):
        return _joint(first) == _joint(later) != "" or (
            _share_a_slug(first) and _share_a_slug(later)
        )
    is_alike = bool(first.violation.prompt) == bool(later.violation.prompt)
    if not is_alike or sort != later_sort or sort not in ("leak", "erased", "disk", "missing"):
        return False
    moves, later_moves = _moves(first, sort), _moves(later, sort)
    remaining = iter(later_moves)
    is_one_path = path == later_path or first.steps[-1].method == later.steps[-1].method != "files"
    is_within = is_one_path and sort != "missing" and all(m in remaining for m in moves)
    return is_within or moves == later_moves


def _moves(case: Case, sort: str) -> list[tuple[str, object]]:
    """A text that outlasts one way of erasing often outlasts the others."""
    alike = dict.fromkeys(("erase_tenant", "delete_fact"), "delete") if sort == "erased" else {}
    return [
        (
            "read" if step.role == "read" else alike.get(step.method, step.method),
            getattr(step, "count", 1),
        )
        for step in case.steps[:-1]
    ]


def _share_a_slug(case: Case) -> bool:
    """Whether two of its names differ only in what one careless clean-up of names would drop."""
    actors = actors_in(case.steps)
    slugs = {re.sub("[^a-z0-9]", "", f"{a.tenant}{a.agent}".lower()) for a in actors}
    return case.kind.startswith(CONFUSED) and len(slugs) < len(actors)


def _joint(case: Case) -> str:
    """Where one tenant's name is the other's and more, the character that joins the two."""
    tenants = sorted({actor.tenant for actor in actors_in(case.steps)}, key=len)
    is_joined = case.kind.startswith(CONFUSED) and tenants[-1].startswith(tenants[0])
    return tenants[-1][len(tenants[0]) :][:1] if is_joined else ""
