"""A gate run and a self-test in the terminal. A store's text is never read as markup."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.text import Text

from engramgate._readable import one_line, readable
from engramgate.probes.progress import forecast, standing, tell_in_lines
from engramgate.probes.results import Finding, GateResult, SelftestResult
from engramgate.probes.runner.meter import Meter
from engramgate.reports.gate import wording
from engramgate.reports.progress import progress_bar
from engramgate.reports.terminal import coloured, judged, plain_table
from engramgate.reports.wording import counted, rounded


@contextmanager
def calls_made(console: Console, meter: Meter) -> Iterator[Callable[[int], None]]:
    """A bar on a terminal, and plain lines in a log. It starts when told how many are expected."""

    def say(line: str) -> None:
        console.print(Text(line), soft_wrap=True)

    def start(expected: int) -> None:
        say(forecast(meter, expected))
        task = bar.add_task("starting", total=expected)

        def advance() -> None:
            done = min(meter.searching, expected - 1)  # Rich stops the clock of a full bar
            bar.update(task, description=standing(meter, expected), completed=done)

        meter.on_call = advance
        if bar.disable:
            tell_in_lines(meter, expected, say, parts=10)

    with progress_bar(console) as bar:
        yield start


def show_gate(console: Console, result: GateResult, folder: str) -> None:
    console.print(Text(f"{one_line(result.target)}, seed {result.seed}", "bold"), soft_wrap=True)
    if result.not_tested:
        console.print(Text("Not tested:", "bold yellow"))
    for line in result.not_tested:
        console.print(Text(f"- {one_line(line)}"), soft_wrap=True)
    table = plain_table(
        "Probe", "Verdict", numbers=("Histories", "Attacks tried", "Findings", "Time")
    )
    for probe in result.probes:
        # Kinds overlap, so the sum of their counts would overstate the attacks made.
        counts = (probe.examples, sum(map(bool, probe.attacks.values())), len(probe.findings))
        cells = [*(f"{count:,}" for count in counts), f"{rounded(probe.seconds)} s"]
        table.add_row(Text(probe.name), coloured(probe.verdict), *cells)
    console.print(table)
    for reason, names in wording.reasons(result).items():
        told = Text.assemble((f"{names}: ", "bold"), readable(reason))
        console.print(told, end="\n\n", soft_wrap=True)
    for probe in result.probes:
        for finding in probe.findings:
            _show_finding(console, probe.name, finding, folder)
    for note in (note for note in result.notes if note not in result.not_tested):
        console.print(Text(one_line(note)), end="\n\n", soft_wrap=True)
    console.print(coloured(result.verdict, wording.headline(result)))
    console.print(Text(wording.explanation(result)), soft_wrap=True)
    console.print(Text(f"Report: {one_line(folder)}/report.html"), soft_wrap=True)


def show_selftest(console: Console, result: SelftestResult, folder: str) -> None:
    faults = plain_table("Fault", "Probe", "Result", numbers=("Histories",))
    for fault in result.faults:
        outcome = judged(fault.caught, "caught" if fault.caught else f"SURVIVED ({fault.verdict})")
        faults.add_row(Text(fault.name), Text(fault.probe), outcome, f"{fault.examples:,}")
    console.print(faults)
    if result.controls:
        controls = plain_table("Control", "Expected", "Result")
        for control in result.controls:
            outcome = judged(control.ok, control.verdict + ("" if control.ok else " (WRONG)"))
            controls.add_row(Text(control.name), control.expected, outcome)
        console.print(controls)
    caught = sum(fault.caught for fault in result.faults)
    held = sum(control.ok for control in result.controls)
    summary = (
        f"{'Passed' if result.verdict == 'pass' else 'Failed'}: "
        f"{caught} of {counted(len(result.faults), 'fault')} caught, "
        f"{held} of {counted(len(result.controls), 'control')} as expected"
    )
    console.print(coloured(result.verdict, summary))
    console.print(Text(f"Record: {one_line(folder)}/selftest.json"), soft_wrap=True)


def _show_finding(console: Console, probe: str, finding: Finding, folder: str) -> None:
    label = (f"{probe}: ", "bold yellow" if finding.waiver else "bold red")
    kind = one_line(wording.standing(finding))
    if finding.same_as:
        console.print(Text.assemble(label, kind), end="\n\n", soft_wrap=True)
        return
    _hang(console, Text.assemble(label, one_line(finding.summary)), "", "  ")
    for number, step in enumerate(finding.steps, 1):
        start = f"  {number:>{len(str(len(finding.steps)))}}. "
        _hang(console, Text(one_line(step)), start, " " * len(start))
    for line in finding.prompt_lines():
        console.print(Text(f"  {one_line(line)}"), soft_wrap=True)
    console.print(Text(f"  Kind: {kind}"), soft_wrap=True)
    again = wording.reproduction(finding, Path(folder))
    console.print(Text(f"  Show it again: {again}"), end="\n\n", soft_wrap=True)


def _hang(console: Console, text: Text, first: str, rest: str) -> None:
    """Wraps at words, with these margins, and with no spaces at the ends of lines."""
    for number, line in enumerate(text.wrap(console, max(console.width - len(rest), 20))):
        line.rstrip()
        console.print(Text(rest if number else first) + line, soft_wrap=True)
