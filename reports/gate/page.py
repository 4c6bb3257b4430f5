"""A gate run's page."""

from functools import partial
from pathlib import Path

from engramgate.probes.results import GateResult
from engramgate.reports.gate import wording
from engramgate.reports.pages import render
from engramgate.reports.wording import rounded


def gate_page(result: GateResult, folder: Path) -> str:
    return render(
        "gate/page.html",
        run=result,
        headline=wording.headline(result),
        explanation=wording.explanation(result),
        reproduction=partial(wording.reproduction, folder=folder),
        rounded=rounded,
        gaps=wording.not_tested(result),
    )
