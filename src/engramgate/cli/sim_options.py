"""The options that the simulation commands share. Each command gives its own defaults."""

from typing import Annotated

import typer

Corpus = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="FILE",
        help="Labelled texts: CSV, JSON, a workbook or Parquet. Without it, a synthetic corpus.",
    ),
]
TextColumn = Annotated[
    str | None,
    typer.Option("--text-column", metavar="NAME", help="The column of texts, if not `text`."),
]
LabelColumn = Annotated[
    str | None,
    typer.Option("--label-column", metavar="NAME", help="The column of topics, if not `label`."),
]
GroupColumn = Annotated[
    str | None,
    typer.Option("--group-column", metavar="NAME", help="The column of owners, if not `group`."),
]
Encoding = Annotated[
    str | None,
    typer.Option("--encoding", metavar="NAME", help="The files' encoding, if not UTF-8: cp1252."),
]
ScenarioFile = Annotated[
    str | None,
    typer.Option(
        "--scenario", metavar="FILE", help="A TOML file. Keys that it omits keep their defaults."
    ),
]
Seed = Annotated[
    int, typer.Option("--seed", metavar="N", min=0, help="The same seed repeats a run.")
]
Workers = Annotated[
    int | None,
    typer.Option(
        "--workers",
        metavar="N",
        min=1,
        help="Processes to use; the result does not depend on it. Without it, one a core.",
    ),
]
