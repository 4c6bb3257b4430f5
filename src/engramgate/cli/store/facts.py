"""Commands for a tenant's workspace: facts under keys, and waking."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from engramgate.cli.store.options import (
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

_Fact = Annotated[str, typer.Argument(metavar="FACT", help="The fact's key, such as sprint:goal.")]
_Agent = Annotated[
    Path | None, typer.Option("--key", metavar="FILE", help="The key file of the agent that acts.")
]
_Operator = Annotated[
    bool, typer.Option("--operator", help="Act as the operator, for embryo: and bootstrap: facts.")
]


def store_fact(
    store: Store,
    fact: _Fact,
    text: Annotated[
        str | None, typer.Argument(metavar="[TEXT]", help="Left out, it is read from stdin.")
    ] = None,
    key: _Agent = None,
    operator: _Operator = False,
    layer: Annotated[
        Literal["L0", "L1", "L2", "L3"] | None,
        typer.Option(help="Identity, architecture, state or session.  [default: by namespace]"),
    ] = None,
    importance: Annotated[
        int, typer.Option(min=0, max=10, metavar="N", help="The higher loads first.")
    ] = 5,
    no_read: Annotated[
        bool | None,
        typer.Option(
            "--no-read/--searchable",
            help="Whether only get-fact finds it, as in secrets:.  [default: as before]",
            show_default=False,
        ),
    ] = None,
    visibility: Annotated[
        Visibility | None,
        typer.Option(help="Who may read it.  [default: as before, or tenant-shared]"),
    ] = None,
    roles: Roles = None,
    all_roles: Annotated[
        bool, typer.Option("--all-roles", help="Drop the roles that narrow the old version.")
    ] = False,
    parents: Parents = None,
    source: Source = None,
    tags: Tags = None,
    independent: Independent = False,
    json: Json = False,
) -> None:
    """Store a fact in place of the one under its key, and print its id.

    It keeps the old version's readers, unless you name others.
    """
    from engramgate.cli.store import copies
    from engramgate.cli.store.opening import posting, writer
    from engramgate.substrate import Origin

    _need_one_actor(key, operator)
    if operator and (no_read or visibility or roles or parents or source or tags or independent):
        raise InputError("every tenant reads the operator's facts: give only --layer, --importance")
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
                parents=parents or (),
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
    """Print the fact under a key."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        hits = agent.fact_history(fact) if history else _if_any(agent.get_fact(fact))
    if not hits:
        raise InputError("there is no such fact that this agent may see")
    show(json, _as_hits(hits) if history else asdict(hits[0]), _lines(hits))


def facts(
    store: Store,
    key: KeyPath,
    prefix: Annotated[
        str, typer.Argument(metavar="[PREFIX]", help="How their keys start, such as sprint:.")
    ] = "",
    limit: Annotated[
        int, typer.Option(min=1, max=10_000, metavar="N", help="How many at most.")
    ] = 100,
    json: Json = False,
) -> None:
    """List current facts, newest first. Secrets are never listed."""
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
    """Erase every version of a fact, for good."""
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
    """Make one agent the only writer of conventions: facts."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.name_keeper(name), f"{name} keeps the conventions")


def wake(
    store: Store,
    key: KeyPath,
    budget: Annotated[
        int, typer.Option(min=0, max=10**9, metavar="TOKENS", help="How much context to load.")
    ] = 4000,
    json: Json = False,
) -> None:
    """Print an agent's identity, context, notes, sprint and messages."""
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
