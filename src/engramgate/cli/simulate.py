"""`engramgate simulate`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli import sim_options
from engramgate.cli.exits import exit_with
from engramgate.errors import EngramgateError


def simulate(
    corpus: sim_options.Corpus = None,
    text_column: sim_options.TextColumn = None,
    label_column: sim_options.LabelColumn = None,
    group_column: sim_options.GroupColumn = None,
    scenario: sim_options.ScenarioFile = None,
    replications: sim_options.Replications = 200,
    seed: sim_options.Seed = 0,
    workers: sim_options.Workers = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the report and tables go.")
    ] = Path("engramgate-out/simulate"),
) -> None:
    """Grow a network of tenants, and measure when shared patterns surface."""

    def run() -> int:
        from engramgate import sims
        from engramgate.cli.console import PipeSafeConsole
        from engramgate.reports import folder, study_files, study_terminal, study_wording, terminal
        from engramgate.sims.sweep.small_map import small_map

        settings = sims.Scenario() if scenario is None else sims.load_scenario(scenario)
        folder.prepare(out, study_files.NAMES)
        try:
            with terminal.progress(PipeSafeConsole(stderr=True)) as advance:
                material = sims.load_material(
                    corpus,
                    text_column=text_column,
                    label_column=label_column,
                    group_column=group_column,
                    progress=advance,
                )
                study = sims.simulate(
                    settings,
                    material,
                    replications=replications,
                    seed=seed,
                    workers=workers,
                    progress=advance,
                )
                grid = small_map(study, workers=workers, progress=advance)
            study_files.write_study(study, grid, out)
        except BaseException as error:
            # An earlier answer must not stand in for a run that broke off.
            if not isinstance(error, EngramgateError):
                study_files.remove_study(out)
            raise
        study_terminal.show_study(PipeSafeConsole(), study, str(out))
        return 0 if study_wording.is_sound(study) else 1

    exit_with(run)
