"""Commands for a tenant's workspace: facts under keys, and waking."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from engramgate.cli.store.options import (
    CLASSES,
    Independent,
    Json,
    KeyPath,
    Name,
    Parents,
    Roles,
    Source,
    Store,
    Tags,
    Visibility,
    engram_ids,
)
from engramgate.cli.store.output import (
    hit_lines,
    receipt_record,
    say_what_stays,
    show,
    show_receipt,
)
from engramgate.errors import InputError

if TYPE_CHECKING:
    from engramgate.substrate import Hit, Waking

_Fact = Annotated[str, typer.Argument(metavar="FACT", help="The fact's name, such as sprint:goal.")]
_Agent = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="The key file of the agent that acts.")
]
_Operator = Annotated[
    bool,
    typer.Option(
        "--operator",
        help="Act as the operator, in place of --key. The operator's facts start with embryo: "
        "or bootstrap:, and every tenant reads them.",
    ),
]


def store_fact(
    store: Store,
    fact: _Fact,
    text: Annotated[
        str | None,
        typer.Argument(
            metavar="TEXT",
            help="Without it, the text comes from stdin and stays out of the list of processes. "
            "One final newline is dropped, and a terminal does not show what you type.",
        ),
    ] = None,
    key: _Agent = None,
    operator: _Operator = False,
    layer: Annotated[
        Literal["L0", "L1", "L2", "L3"] | None,
        typer.Option(
            metavar="LAYER",
            help="Its layer in `wake`, from L0 to L3. The layers are identity, architecture, state "
            "and session. By default the start of its name decides.",
        ),
    ] = None,
    importance: Annotated[
        int, typer.Option(min=0, max=10, metavar="N", help="The higher loads first in `wake`.")
    ] = 5,
    no_read: Annotated[
        bool | None,
        typer.Option(
            "--no-read/--searchable",
            show_default=False,
            help="Hide it from all but `get-fact`, or undo that. "
            "Facts under secrets: are always --no-read. Otherwise the old version decides.",
        ),
    ] = None,
    visibility: Annotated[
        Visibility | None,
        typer.Option(
            metavar="CLASS",
            help=f"Who may read it. It is {CLASSES}.  [default: as before, or tenant-shared]",
        ),
    ] = None,
    roles: Roles = None,
    all_roles: Annotated[
        bool, typer.Option("--all-roles", help="Drop the old version's limit to some roles.")
    ] = False,
    parents: Parents = None,
    source: Source = None,
    tags: Tags = None,
    independent: Independent = False,
    json: Json = False,
) -> None:
    """Store a text under a name, and print its id.

    A fact is an engram with a name. It takes the place of the tenant's earlier fact of that name,
    and keeps that version's readers unless you name others.

    \b
    Example:
      engramgate store store-fact memory sprint:goal "Sign by May." \\
        --key acme.key
    """
    from engramgate.cli.store import copies
    from engramgate.cli.store.opening import posting, writer
    from engramgate.substrate import Origin

    _need_one_actor(key, operator)
    if operator and (no_read or visibility or roles or parents or source or tags or independent):
        raise InputError(
            "every tenant reads the operator's facts, "
            "so --operator goes only with --layer and --importance"
        )
    if roles and all_roles:
        raise InputError("give --role or --all-roles, not both")
    text = _piped_text() if text is None else text
    if not text:
        raise InputError("the fact has no text: give TEXT, or send it to stdin")
    if key is None:
        with writer(store) as memory:
            receipt = memory.store_operator_fact(fact, text, layer=layer, importance=importance)
    else:
        with posting(store, key) as agent, copies.explained():
            receipt = agent.store_fact(
                fact,
                text,
                layer=layer,
                importance=importance,
                no_read=no_read,
                visibility=visibility,
                roles=() if all_roles else roles or None,
                parents=engram_ids(parents),
                origin=Origin(source, tags=tuple(tags or ())),
                independent=independent,
            )
    show(json, receipt_record(receipt), [receipt.id])


def _need_one_actor(key: Path | None, operator: bool) -> None:
    if (key is None) != operator:
        raise InputError("say who acts, with either --key FILE or --operator")


def _piped_text() -> str:
    from engramgate.substrate.log.contents import MAX_TEXT

    if sys.stdin is None:
        return ""
    if sys.stdin.isatty():
        from getpass import getpass

        try:
            return getpass("Text (not shown): ")
        except EOFError:
            return ""
    most = 4 * MAX_TEXT + len("\r\n")
    if len(raw := sys.stdin.buffer.read(most + 1)) > most:
        raise InputError(f"a text is limited to {MAX_TEXT:,} characters")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeError:
        raise InputError("stdin is not UTF-8 text") from None
    return text.removesuffix("\r\n" if text.endswith("\r\n") else "\n")


def get_fact(
    store: Store,
    fact: _Fact,
    key: KeyPath,
    history: Annotated[
        bool, typer.Option("--history", help="Print every version, newest first.")
    ] = False,
    json: Json = False,
) -> None:
    """Print a fact.

    With --json it prints the fields of a hit, or with --history, hits.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        hits = agent.fact_history(fact) if history else _if_any(agent.get_fact(fact))
    if not hits:
        raise InputError("there is no such fact that this agent may see; `store facts` lists them")
    show(json, _as_hits(hits) if history else asdict(hits[0]), _lines(hits))


def facts(
    store: Store,
    key: KeyPath,
    prefix: Annotated[
        str, typer.Argument(metavar="PREFIX", help="How their names start, such as sprint:.")
    ] = "",
    limit: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How many at most.")
    ] = 100,
    json: Json = False,
) -> None:
    """List current facts, newest first.

    Secrets and other --no-read facts are never listed.

    With --json it prints hits.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        hits = agent.facts(prefix, limit)
    lines = _lines(hits) or ["No facts."]
    if len(hits) == limit:
        lines.append(f"There may be more than these {limit:,}: see --limit.")
    show(json, _as_hits(hits), lines)


def delete_fact(
    store: Store, fact: _Fact, key: _Agent = None, operator: _Operator = False, json: Json = False
) -> None:
    """Erase every version of a fact, for good.

    Only a principal erases a version that another agent wrote.
    """
    from engramgate.cli.store.opening import posting, writer

    _need_one_actor(key, operator)
    if key is None:
        with writer(store) as memory:
            receipt = memory.delete_operator_fact(fact)
    else:
        with posting(store, key) as agent:
            receipt = agent.delete_fact(fact)
    show_receipt(json, receipt, f"Erased every version of {fact}")
    say_what_stays(store)


def name_keeper(store: Store, name: Name, key: KeyPath, json: Json = False) -> None:
    """Choose who writes the tenant's conventions.

    These are the facts whose names start with conventions:. Until a keeper is named, the principals
    write them.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.name_keeper(name), f"{name} keeps the conventions")


def wake(
    store: Store,
    key: KeyPath,
    budget: Annotated[
        int,
        typer.Option(
            min=0,
            max=10**9,
            metavar="TOKENS",
            help="How much context to load. A token is taken to be four bytes.",
        ),
    ] = 4000,
    json: Json = False,
) -> None:
    """Print what an agent needs to start work.

    That is its identity, the most important facts of each layer, its notes, the sprint and its
    messages.

    With --json it prints identity, context, report, opening_note, sprint and messages.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        awake = agent.wake(budget)
    show(json, asdict(awake), _waking_lines(awake))


def _waking_lines(awake: "Waking") -> Iterator[str]:
    me, context = awake.identity, awake.context
    yield f"I am {me.name} of {me.tenant}, tier {me.tier}. {awake.report}"
    parts: dict[str, Sequence[Hit]] = {
        "Identity": _if_any(me.fact),
        **{f"Layer {layer}": hits for layer, hits in context.layers.items()},
        "Closing note": _if_any(context.closing_note),
        "Opening note": _if_any(awake.opening_note),
        "Sprint": awake.sprint,
        "Messages": awake.messages,
    }
    # The identity and the sprint also load as context.
    apart = {hit.id for hit in (*_if_any(me.fact), *awake.sprint)}
    for heading, hits in parts.items():
        if shown := [hit for hit in hits if hit.id not in apart or not heading.startswith("Layer")]:
            yield from ("", f"{heading}:", *_lines(shown))


def _if_any(hit: "Hit | None") -> list["Hit"]:
    return [hit] if hit else []


def _lines(hits: Iterable["Hit"]) -> list[str]:
    return [line for hit in hits for line in hit_lines(hit)]


def _as_hits(hits: Iterable["Hit"]) -> dict[str, object]:
    return {"hits": [asdict(hit) for hit in hits]}
