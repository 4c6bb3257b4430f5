"""`engramgate simulate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from engramgate.cli import sim_options
from engramgate.cli.exits import exit_with
from engramgate.errors import EngramgateError, InputError

if TYPE_CHECKING:
    from engramgate.sims import Scenario
    from engramgate.sims.material import Progress


def simulate(
    history: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Replay your own tenants' texts. The file has the columns tenant, time and text.",
        ),
    ] = None,
    reference: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Ordinary texts, to test a history's patterns against chance. Without it, the "
            "history's earlier part is used.",
        ),
    ] = None,
    corpus: sim_options.Corpus = None,
    tenant_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The history's column of tenants.  [default: tenant]",
            rich_help_panel=sim_options.FILES,
        ),
    ] = None,
    time_column: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The history's column of times.  [default: time]",
            rich_help_panel=sim_options.FILES,
        ),
    ] = None,
    text_column: sim_options.TextColumn = None,
    label_column: sim_options.LabelColumn = None,
    group_column: sim_options.GroupColumn = None,
    date_order: Annotated[
        Literal["dmy", "mdy"] | None,
        typer.Option(
            case_sensitive=False,
            metavar="dmy|mdy",
            help="Whether 01/02/2026 has the day or the month first. It is needed only if no date "
            "in the history shows that.",
            rich_help_panel=sim_options.FILES,
        ),
    ] = None,
    encoding: sim_options.Encoding = None,
    scenario: sim_options.ScenarioFile = None,
    replications: Annotated[
        int | None,
        typer.Option(
            metavar="N",
            min=1,
            help="How many runs. The most is 10,000, and an interval takes at least 6.  [default: "
            "200, or 20 of a history]",
        ),
    ] = None,
    seed: sim_options.Seed = 0,
    workers: sim_options.Workers = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the files go. They replace an earlier run's.")
    ] = Path("engramgate-out/simulate"),
) -> None:
    """Estimate how many tenants it takes for sharing to pay.

    A pattern is something that several tenants have written alike. The report says at how many
    tenants patterns surface, and what a newcomer gains from the others' memories. With --history it
    replays your own tenants. Otherwise it grows many networks from a model.

    A file's texts are embedded once with MiniLM, a 90 MB download, and the vectors are cached. The
    runs use a light store in memory, and the first of them is repeated on the reference memory. The
    command exits 1 if that run leaks or its logs do not verify. If no pattern surfaces, that is a
    result, and it exits 0.

    \b
    Examples:
      engramgate simulate --history export.csv --tenant-column Account
      engramgate simulate --corpus tickets.csv --label-column Topic
    """
    either = {"text_column": text_column, "label_column": label_column, "encoding": encoding}
    of_corpus = {"corpus": corpus, "group_column": group_column}
    of_history = {"reference": reference, "tenant_column": tenant_column}
    of_history |= {"time_column": time_column, "date_order": date_order}
    runs: dict[str, Any] = {"seed": seed, "workers": workers}
    runs |= {"replications": replications} if replications else {}

    def run() -> int:
        for name, value in (of_history if history is None else of_corpus).items():
            if value is not None:
                rule = "needs --history" if history is None else "does not go with --history"
                raise InputError(f"--{name.replace('_', '-')} {rule}")

        from engramgate import sims

        settings = sims.Scenario() if scenario is None else sims.load_scenario(scenario)
        if history is None:
            return _simulate(corpus, either | {"group_column": group_column}, settings, runs, out)
        return _replay(history, either | of_history, settings, runs, out)

    exit_with(run)


def _simulate(
    corpus: str | None,
    reading: dict[str, Any],
    scenario: "Scenario",
    runs: dict[str, Any],
    out: Path,
) -> int:
    from engramgate import sims
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.reports.simulation import study_files, study_terminal
    from engramgate.sims.sweep import small_map

    with _running(out, study_files.NAMES) as progress:
        material = sims.load_material(corpus, **reading, progress=progress)
        study = sims.simulate(scenario, material, **runs, progress=progress)
        grid = small_map.small_map(study, workers=runs["workers"], progress=progress)
        coarse = runs | {"replications": small_map.replications_per_cell(study)}
        skews = small_map.skew_curve(scenario, material, **coarse, progress=progress)
        study_files.write_study(study, grid, skews, out)
    study_terminal.show_study(PipeSafeConsole(), study, str(out))
    return 0 if study.substrate.is_sound else 1


def _replay(
    file: str, reading: dict[str, Any], scenario: "Scenario", runs: dict[str, Any], out: Path
) -> int:
    from engramgate import sims
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.reports.simulation import history_files, study_terminal

    with _running(out, history_files.NAMES) as progress:
        history = sims.load_history(file, **reading, progress=progress)
        replay = sims.replay(history, scenario, **runs, progress=progress)
        history_files.write_replay(replay, out)
    study_terminal.show_replay(PipeSafeConsole(), replay, str(out))
    return 0 if replay.substrate.is_sound else 1


@contextmanager
def _running(out: Path, names: tuple[str, ...]) -> Iterator["Progress"]:
    """An earlier answer must not stand in for a run that broke off. Bad input changes nothing."""
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.reports import folder
    from engramgate.reports.progress import progress
    from engramgate.reports.simulation import study_files

    folder.prepare(out, names)
    try:
        with progress(PipeSafeConsole(stderr=True)) as advance:
            yield advance
    except BaseException as error:
        if not isinstance(error, EngramgateError):
            study_files.remove_study(out)
        raise
