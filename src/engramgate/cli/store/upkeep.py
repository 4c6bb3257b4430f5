"""The operator's commands that work on a whole store."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import warn
from engramgate.cli.store.options import EMBEDDERS, EmbedderName, Json, Model, Store
from engramgate.cli.store.output import show


def compact(store: Store, json: Json = False) -> None:
    """Clear erased engrams' vectors from the store's files."""
    from engramgate.cli.store.opening import writer

    with writer(store) as memory:
        memory.compact()
    show(json, {}, [f"Compacted {store}."])


def backup(
    store: Store,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    no_tokens: Annotated[
        bool, typer.Option("--no-tokens", help="Leave out the tokens and their agents' keys.")
    ] = False,
    json: Json = False,
) -> None:
    """Copy the store as it stands, while others use it. The copy is a store.

    It holds every text, the operator's secret key, the tokens and their agents' secret keys.
    """
    from engramgate.cli.store.backups import back_up
    from engramgate.reports.audit_wording import counted

    carried = back_up(store, folder, with_tokens=not no_tokens)
    for warning in carried.warnings:
        warn(warning)
    lines = [f"Copied {store} to {folder}, with the operator's secret key and every text."]
    if carried.tokens:
        agents = counted(len(carried.key_files), "agent")
        lines += [
            f"It also holds {counted(carried.tokens, 'token')}, and the secret keys of {agents}.",
            "After a restore, revoke again any token or key that you revoke from now on.",
        ]
    record = {"folder": str(folder), "tokens": carried.tokens, "key_files": carried.key_files}
    show(json, record, lines)


def migrate(
    store: Store,
    embedder: Annotated[EmbedderName, typer.Option(help=EMBEDDERS)],
    model: Model = None,
    json: Json = False,
) -> None:
    """Move to another embedder. If it stops, run it again to resume."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from engramgate.cli.store import opening

    new = opening.built_in(embedder == "hashing", model)
    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        disable=not sys.stderr.isatty(),
        transient=True,
    )
    task = bar.add_task("Embedding", total=None)
    try:
        with opening.writer(store) as memory, bar:
            memory.migrate_embedder(
                new, progress=lambda done, total: bar.update(task, completed=done, total=total)
            )
    except KeyboardInterrupt:
        warn("the store still works; run this again to resume")
        raise
    moved = bar.tasks[0].total is not None
    line = f"{store} {'now' if moved else 'already'} embeds with {new.name}."
    show(json, {"embedder": new.name, "moved": moved}, [line])
