"""The operator's commands that work on a whole store."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import warn
from engramgate.cli.store.location import Location
from engramgate.cli.store.options import Embedder, Json, Model, Store
from engramgate.cli.store.output import show
from engramgate.errors import InputError


def compact(store: Store, json: Json = False) -> None:
    """Clear what erased engrams left in the files.

    It writes the database anew, which removes their vectors. Other calls wait meanwhile. It is
    refused while a Python program has the store open without shared=True.
    """
    from engramgate.cli.store.opening import writer

    with writer(store) as memory:
        memory.compact()
    lines = [f"Compacted {store}."]
    if store.is_url:
        lines.append("PostgreSQL's write-ahead log and your backups may still hold erased texts.")
    show(json, {}, lines)


def backup(
    store: Store,
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new or empty folder.")],
    no_tokens: Annotated[
        bool, typer.Option("--no-tokens", help="Leave out the tokens and their agents' keys.")
    ] = False,
    json: Json = False,
) -> None:
    """Copy the store while it is in use.

    The copy is itself a store. To restore, use that folder, at any path. A restore brings back
    every token and key that was revoked after the backup, so check `token list` and revoke them
    again before you serve.

    Only you can read the copy, and whoever reads it can sign as the operator, and as each agent
    whose key it holds. It holds store.sqlite3 with every log and text, and operator.key and
    operator.vkey. If a rotation broke off, it has operator.key.next too, which you must keep.

    It also holds tokens.json, and an agent-*.key for each agent that has a token. Other agents'
    keys are not copied. If a token or its key cannot be copied, the backup says so and goes on.

    A backup that is killed can leave a folder unfinished-backup-* beside DIR. The next backup there
    removes it.

    With --json it prints folder, tokens and key_files.
    """
    from engramgate.cli.store.backups import back_up
    from engramgate.reports.wording import counted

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
    embedder: Embedder,
    model: Model = None,
    json: Json = False,
) -> None:
    """Embed every text again, with another embedder.

    The store works meanwhile. If the command stops, run it again to resume.

    With --json it prints embedder and moved.
    """
    from engramgate.cli.store import opening

    new, totals = opening.built_in(embedder == "hashing", model), []
    with opening.writer(store) as memory, _resumable("Embedding", "the store still works") as bar:

        def progress(done: int, total: int) -> None:
            totals.append(total)
            bar(done, total)

        memory.migrate_embedder(new, progress=progress)
    line = f"{store} {'now' if totals else 'already'} embeds with {new.name}."
    show(json, {"embedder": new.name, "moved": bool(totals)}, [line])


def move(
    store: Store,
    target: Annotated[
        Location | None,
        typer.Argument(
            metavar="TARGET", parser=Location, help="An empty folder, or an empty database's URL."
        ),
    ] = None,
    abandon: Annotated[
        bool, typer.Option("--abandon", help="Open STORE again, after a move that broke off.")
    ] = False,
    reopen: Annotated[
        bool,
        typer.Option(
            "--reopen", help="Open STORE again after a finished move whose target is lost."
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Move a store between a folder and PostgreSQL.

    STORE takes no write or search from the start of the move. It keeps every text, where no erasure
    reaches, so delete it once you are content. If the command stops, run it again to resume. A
    folder's key is copied to --operator-key.

    With --json it prints target and operator_key.

    \b
    Example:
      engramgate store move memory postgresql://db.example.com/memory \\
        --operator-key operator.key
    """
    from engramgate.cli.store.opening import reader, save_vkey
    from engramgate.server.tokens import tokens_in
    from engramgate.substrate.storage import moving

    if abandon or reopen:
        moving.abandon(store.home(), even_if_left=reopen)
        show(json, {"abandoned": True}, [f"{store} is open again."])
        return
    if target is None:
        raise InputError("name the database or folder to move the store to")
    if target.is_url:
        target.given_key = store.given_key
        store.given_key = store.given_key if store.is_url else None
    old, new = store.existing(), target.home()
    with _resumable("Moving", "nothing is lost") as bar:
        moving.move(old, new, bar, lambda a, b: tokens_in(old, a).copy_to(tokens_in(new, b)))
    with reader(target) as moved, suppress(OSError):
        save_vkey(target, new, moved.vkey)
    lines = [
        f"Moved {store} to {target}. The operator's key is in {new.key_file}.",
        f"{store} is closed, and still holds every text, where no erasure reaches.",
    ]
    show(json, {"target": str(target), "operator_key": str(new.key_file)}, lines)


@contextmanager
def _resumable(task: str, comfort: str) -> Iterator[Callable[[int, int], None]]:
    """A progress bar, for work that may be interrupted."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    bar = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=Console(stderr=True),
        disable=not sys.stderr.isatty(),
        transient=True,
    )
    shown = bar.add_task(task, total=None)
    try:
        with bar:
            yield lambda done, total: bar.update(shown, completed=done, total=total)
    except KeyboardInterrupt:
        warn(f"{comfort}; run this again to resume")
        raise
