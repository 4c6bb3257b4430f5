"""Commands that add engrams or change their class."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, get_args

import typer

from engramgate.cli.exits import warn
from engramgate.cli.store.options import (
    CLASSES,
    Id,
    Independent,
    Json,
    KeyPath,
    Parents,
    Roles,
    Source,
    Store,
    Tags,
    Visibility,
    engram_id,
    engram_ids,
)
from engramgate.cli.store.output import receipt_record, show, show_receipt
from engramgate.errors import EngramgateError, InputError

if TYPE_CHECKING:
    from engramgate.corpus import Corpus
    from engramgate.substrate import Receipt

_Visibility = Annotated[
    Visibility, typer.Option(metavar="CLASS", help=f"Who may read it: {CLASSES}.")
]
_To = Annotated[
    Visibility, typer.Option(metavar="CLASS", help=f"The new visibility class. It is {CLASSES}.")
]
BATCH = 10_000


def write(
    store: Store,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="The text, in quotes.")],
    key: KeyPath,
    visibility: _Visibility = "private",
    roles: Roles = None,
    parents: Parents = None,
    source: Source = None,
    tags: Tags = None,
    independent: Independent = False,
    json: Json = False,
) -> None:
    """Write one text, and print its id.

    A private engram is for its author, and its tenant's principals and internal agents. A
    tenant-shared one is for the whole tenant. A network-public one is for every tenant, while its
    own is opted in. A world-public one is for anyone. The last two need the right to publish.

    A text that copies another tenant's is refused until you cite that with --parent, or declare it
    --independent.

    With --json it prints a receipt, whose id is the engram's.

    \b
    Example:
      engramgate store write memory "Renewals are due in May." --key acme.key
    """
    from engramgate.cli.store import copies
    from engramgate.cli.store.opening import acting, posting
    from engramgate.substrate import Origin

    with (posting if parents else acting)(store, key) as agent, copies.explained():
        receipt = agent.write(
            text,
            visibility=visibility,
            roles=roles or (),
            parents=engram_ids(parents),
            origin=Origin(source, tags=tuple(tags or ())),
            independent=independent,
        )
    show(json, receipt_record(receipt), [receipt.id])


def import_(
    store: Store,
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE", help="CSV, TSV, JSON, a workbook, Parquet or one text a line."
        ),
    ],
    key: KeyPath,
    text_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="The column of texts.  [default: text]")
    ] = None,
    encoding: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="A text file's encoding, such as cp1252.  [default: utf-8]"
        ),
    ] = None,
    visibility: _Visibility = "private",
    roles: Roles = None,
    source: Source = None,
    tags: Tags = None,
    independent: Independent = False,
    skip: Annotated[
        int, typer.Option(min=0, metavar="N", help="Leave out the first N texts, to resume.")
    ] = 0,
    json: Json = False,
) -> None:
    """Write each text in a file as an engram.

    The whole file is read first, so a malformed one imports nothing. Each 10,000 texts then go in
    together or not at all. If a later batch fails, the message gives the --skip that resumes.
    Importing a file twice writes its texts twice.

    Every text goes to the key's tenant, even if the file has a column of tenants. To give each
    tenant its own texts, import a file for each, with that tenant's key.

    With --json it prints imported, rows_without_text and ids.

    \b
    Example:
      engramgate store import memory notes.csv --text-column Body \\
        --key acme.key
    """
    from engramgate.cli.store.opening import acting
    from engramgate.corpus import read_corpus
    from engramgate.substrate import Origin

    corpus = read_corpus(file, text_column=text_column, encoding=encoding)
    if skip >= len(corpus.texts):
        raise InputError(f"--skip {skip} leaves none of the {len(corpus.texts):,} texts in {file}")
    origin = Origin(source, tags=tuple(tags or ()))

    with acting(store, key) as agent:
        if corpus.tenant_column is not None:
            warn(
                f"the column {corpus.tenant_column!r} of {file} is not used: "
                f"every text goes to the key's tenant, {agent.tenant!r}"
            )
        write_many = partial(
            agent.write_many,
            visibility=visibility,
            roles=roles or (),
            origin=origin,
            independent=independent,
        )
        ids = _in_batches(write_many, file, corpus, skip)
    lines = [f"Imported {len(ids):,} of {len(corpus.texts):,} texts, as {visibility}."]
    if corpus.skipped:
        lines.append(f"Rows skipped for lack of text: {corpus.skipped:,}.")
    show(json, {"imported": len(ids), "rows_without_text": corpus.skipped, "ids": ids}, lines)


def _in_batches(
    write_many: Callable[[Sequence[str]], list["Receipt"]], file: Path, corpus: "Corpus", skip: int
) -> list[str]:
    from engramgate.cli.store import copies
    from engramgate.substrate import InDoubt, UncitedCopy

    texts, ids = corpus.texts, list[str]()

    def progress() -> str:
        done = skip + len(ids)
        if not ids:
            return "nothing was imported"
        return f"only texts {skip + 1:,} to {done:,} were imported (resume with --skip {done})"

    try:
        for start in range(skip, len(texts), BATCH):
            ids += [receipt.id for receipt in write_many(texts[start : start + BATCH])]
    except UncitedCopy as copy:
        place = f"the text at {corpus.places[skip + len(ids) + copy.position]} of {file}"
        raise InputError(f"{progress()}: {copies.in_a_file(place, copy)}") from None
    except InDoubt as error:
        raise InputError(f"{progress()}, and perhaps the next batch: {error}") from None
    except EngramgateError as error:
        raise InputError(f"{progress()}: {error}") from None
    except KeyboardInterrupt:
        caveat = "unless a batch was just being committed, which `store log` would show"
        typer.echo(f"engramgate: {progress()}, {caveat}", err=True)
        raise
    return ids


def promote(
    store: Store, id: Id, key: KeyPath, to: _To, roles: Roles = None, json: Json = False
) -> None:
    """Give an engram more readers.

    The entry in the log is the tenant's consent. Other tenants read a network-public engram only
    after `opt-in`. The command first reads the engram, which is logged, and refuses to narrow its
    class.

    \b
    Example:
      engramgate store promote memory ID --to network-public --key acme.key
    """
    _reclassify(store, id, key, to, roles or [], json, wider=True)


def demote(
    store: Store,
    id: Id,
    key: KeyPath,
    to: _To = "private",
    roles: Roles = None,
    json: Json = False,
) -> None:
    """Give an engram fewer readers.

    That stops later reads. Those who have read it may still cite it. The command first reads the
    engram, which is logged, and refuses to widen its class.
    """
    _reclassify(store, id, key, to, roles or [], json, wider=False)


def _reclassify(
    store: Store, id: str, key: Path, to: Visibility, roles: list[str], json: bool, *, wider: bool
) -> None:
    from engramgate.cli.store.opening import posting

    rank = get_args(Visibility).index
    with posting(store, key) as agent:
        # A mistyped `demote` must never publish.
        hit = agent.get(engram_id(id))
        if hit and hit.visibility != to and (rank(to) > rank(hit.visibility)) != wider:
            other = "demote" if wider else "promote"
            raise InputError(f"the engram is {hit.visibility}; use {other} to make it {to}")
        done = f"The engram is now {to}"
        done += ", for other tenants to read while yours is opted in" * (to == "network-public")
        show_receipt(json, agent.reclassify(id, to, roles=roles), done)
