"""A gate run's page."""

from engramgate.probes.results import GateResult
from engramgate.reports.gate import wording
from engramgate.reports.pages import render


def gate_page(result: GateResult) -> str:
    return render(
        "gate/page.html",
        run=result,
        headline=wording.headline(result),
        explanation=wording.explanation(result),
        gaps=wording.not_tested(result),
    )
