"""The options that the simulation commands share. Each command gives its own defaults."""

from typing import Annotated

import typer

FILES = "Reading the files"

Corpus = Annotated[
    str | None,
    typer.Option(
        "--corpus",
        metavar="FILE",
        help="Texts with a topic each, for the model's tenants to write. The file is CSV, "
        "JSON, a workbook or Parquet. Without it, the texts are synthetic.",
    ),
]
TextColumn = Annotated[
    str | None,
    typer.Option(
        "--text-column",
        metavar="NAME",
        help="The column of texts.  [default: text]",
        rich_help_panel=FILES,
    ),
]
LabelColumn = Annotated[
    str | None,
    typer.Option(
        "--label-column",
        metavar="NAME",
        help="The column of topics.  [default: label]",
        rich_help_panel=FILES,
    ),
]
GroupColumn = Annotated[
    str | None,
    typer.Option(
        "--group-column",
        metavar="NAME",
        help="The corpus's column of owners.  [default: group]",
        rich_help_panel=FILES,
    ),
]
Encoding = Annotated[
    str | None,
    typer.Option(
        "--encoding",
        metavar="NAME",
        help="A text file's encoding, such as cp1252.  [default: utf-8]",
        rich_help_panel=FILES,
    ),
]
ScenarioFile = Annotated[
    str | None,
    typer.Option(
        "--scenario",
        metavar="FILE",
        help="The assumptions, as TOML. They include how many tenants opt in and how much they "
        "share. Keys that the file omits keep their defaults.",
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
        help="Processes to use. The result does not depend on it. By default there is one a "
        "core, or fewer for a large history.",
    ),
]
