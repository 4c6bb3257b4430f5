"""`engramgate sweep`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engramgate._readable import one_line
from engramgate.cli import sim_options
from engramgate.cli.exits import exit_with
from engramgate.errors import InputError

if TYPE_CHECKING:
    from engramgate.sims.sweep import Sweep

_JOURNAL = "journal.jsonl"


def sweep(
    corpus: sim_options.Corpus = None,
    text_column: sim_options.TextColumn = None,
    label_column: sim_options.LabelColumn = None,
    group_column: sim_options.GroupColumn = None,
    encoding: sim_options.Encoding = None,
    scenario: sim_options.ScenarioFile = None,
    by: Annotated[
        int,
        typer.Option(metavar="N", min=1, help="Find the opt-in needed for patterns by N tenants."),
    ] = 100,
    vary: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FACTOR=A,B,...",
            help="Values to try for opt_in, share_rate, topic_skew or arrival_rate. A single value "
            "fixes the factor. Otherwise each has two or three. May be repeated.",
        ),
    ] = None,
    replications: Annotated[
        int,
        typer.Option(
            metavar="N",
            min=1,
            help="Runs for each combination of values. The base scenario and each opt-in that is "
            "tried get four times as many.",
        ),
    ] = 7,
    samples: Annotated[
        int,
        typer.Option(
            metavar="N",
            help="Samples for ranking the factors, a power of two. The default is coarse: use 256 "
            "or more to order factors that are close.",
        ),
    ] = 32,
    seed: sim_options.Seed = 0,
    workers: sim_options.Workers = None,
    cluster: Annotated[
        str | None,
        typer.Option(
            metavar="ADDRESS",
            help="Run on this Dask scheduler's workers. It goes in place of --workers, and needs "
            "the extra `dask`.",
        ),
    ] = None,
    out: Annotated[
        Path,
        typer.Option(
            metavar="DIR", help="Where the files go. An interrupted sweep resumes from there."
        ),
    ] = Path("engramgate-out/sweep"),
) -> None:
    """Find which assumptions decide when patterns surface.

    It simulates many combinations of four factors: the share of tenants that opt in, how much they
    share, how skewed their topics are and how fast they arrive. It ranks those factors, and finds
    the opt-in that you need. "Not reachable" is an answer, and exits 0.

    Without --scenario, timing is continuous and nobody searches. With it, the arrival rate matters
    only if the scenario has continuous timing or churn.

    \b
    Example:
      engramgate sweep --by 150 --vary share_rate=0.05,0.2 --vary topic_skew=1
    """

    def run() -> int:
        levels = _levels(vary or [])

        from engramgate.cli.console import PipeSafeConsole
        from engramgate.reports import folder
        from engramgate.reports.progress import progress
        from engramgate.reports.simulation import sweep_files
        from engramgate.sims.material import load_material
        from engramgate.sims.scenario import load_scenario
        from engramgate.sims.sweep import sweep as run_sweep

        base = None if scenario is None else load_scenario(scenario)
        folder.prepare(out, sweep_files.NAMES)
        with progress(PipeSafeConsole(stderr=True)) as advance:
            material = load_material(
                corpus,
                text_column=text_column,
                label_column=label_column,
                group_column=group_column,
                encoding=encoding,
                progress=advance,
            )

            def on_progress(part: str, done: int, total: int) -> None:
                # Once runs finish, the input was good, and an earlier answer must not stand in
                # for this one if it is killed.
                folder.remove(out, sweep_files.NAMES if done else ())
                advance(part, done, total)

            result = run_sweep(
                base,
                material,
                levels=levels,
                by=by,
                replications=replications,
                samples=samples,
                seed=seed,
                workers=workers,
                cluster=cluster,
                journal=out / _JOURNAL,
                progress=on_progress,
            )
        sweep_files.write_sweep(result, out)
        _show(result, out)
        return 0

    exit_with(run)


def _levels(options: list[str]) -> dict[str, list[float]]:
    levels: dict[str, list[float]] = {}
    for option in options:
        name, _, values = option.partition("=")
        try:
            numbers = [float(value) for value in values.split(",")]
        except ValueError:
            raise InputError(f"--vary takes the form opt_in=0.1,0.5, not {option!r}") from None
        levels.setdefault(name.strip().lower().replace("-", "_"), []).extend(numbers)
    return levels


def _show(result: "Sweep", out: Path) -> None:
    from rich.text import Text

    from engramgate.cli.console import PipeSafeConsole
    from engramgate.reports.simulation import sweep_wording as say

    console, summary = PipeSafeConsole(), result.summary()
    console.print(Text(say.answer(summary), "bold"), soft_wrap=True)
    lines = [say.base(summary), say.ranking(summary), *result.notes, say.corpus(summary)]
    if result.resumed:
        lines.append(f"Resumed: {result.resumed:,} runs came from {out / _JOURNAL}.")
    for line in [*lines, f"Report: {out / 'report.html'}"]:
        console.print(Text(one_line(line)), soft_wrap=True)
