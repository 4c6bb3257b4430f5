"""Commands that decide what a tenant keeps, and that erase."""

from dataclasses import asdict
from typing import Annotated

import typer

from engramgate.cli.store.options import CLASSES, Json, KeyPath, Store, Visibility, engram_ids
from engramgate.cli.store.output import say_what_stays, show, show_receipt
from engramgate.errors import InputError

_Ids = Annotated[list[str], typer.Argument(metavar="ID", help="The engrams' ids.")]


def erase(
    store: Store,
    ids: Annotated[
        list[str], typer.Argument(metavar="ID", help="The ids of engrams, or of reasoning steps.")
    ],
    key: KeyPath,
    json: Json = False,
) -> None:
    """Destroy engrams' texts for good.

    The author or a principal may do this. The log keeps each entry without its text, so it still
    verifies. `compact` then clears the vectors. Backups and exported bundles are not reached.
    """
    from engramgate.cli.store.opening import posting

    with posting(store, key) as agent:
        show_receipt(json, agent.erase(*_checked(ids)), "Erased")
    say_what_stays(store)


def hold(store: Store, ids: _Ids, key: KeyPath, json: Json = False) -> None:
    """Keep engrams from being erased.

    A principal sets a hold. Until `release`, it stops every kind of erasure, including `expire` and
    `erase-tenant`.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.hold(*_checked(ids)), "Put on hold")


def release(store: Store, ids: _Ids, key: KeyPath, json: Json = False) -> None:
    """End the hold on engrams."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.release(*_checked(ids)), "Released")


def holds(store: Store, key: KeyPath, json: Json = False) -> None:
    """List the engrams on hold.

    With --json it prints holds.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        held = agent.holds()
    show(json, {"holds": held}, held or ["Nothing is on hold."])


def _checked(ids: list[str]) -> list[str]:
    return list(dict.fromkeys(engram_ids(ids)))


def retention(
    store: Store,
    visibility: Annotated[Visibility, typer.Argument(metavar="CLASS", help=f"One of {CLASSES}.")],
    key: KeyPath,
    days: Annotated[
        int | None,
        typer.Option(min=0, max=1_000_000, metavar="N", help="Erase them at this age."),
    ] = None,
    off: Annotated[bool, typer.Option("--off", help="Keep them for ever.")] = False,
    json: Json = False,
) -> None:
    """Set how long a class of engrams is kept.

    A principal decides this for its tenant. Nothing is erased until the operator runs `expire`.
    Current facts and secrets expire like any engram of their class.

    \b
    Example:
      engramgate store retention memory private --days 90 --key acme.key
    """
    from engramgate.cli.store.opening import acting
    from engramgate.reports.audit.wording import policy_terms

    if (days is None) != off:
        raise InputError("give either --days N or --off")
    with acting(store, key) as agent:
        receipt = agent.set_retention(visibility, days)
    terms = f"keep {visibility} engrams" if days is None else policy_terms(visibility, days)
    show_receipt(json, receipt, f"For {agent.tenant}, expire will {terms}")


def policies(store: Store, key: KeyPath, json: Json = False) -> None:
    """Print what the tenant shares and keeps.

    That is whether it is opted in, the peers that may read it, its retention and the keeper of its
    conventions.

    With --json it prints opted_in, retention_days, keeper and federated (peers' names, by key).
    """
    from engramgate.cli.store.opening import acting
    from engramgate.reports.audit.wording import policy_terms

    with acting(store, key) as agent:
        decided = agent.policies()
    terms = [f"Retention: {policy_terms(*each)}." for each in decided.retention_days.items()]
    shared = decided.federated.items()
    lines = [
        f"{agent.tenant} is opted {'in' if decided.opted_in else 'out'}.",
        *(f"Federated with {name or 'an unlisted operator'}: {vkey}" for vkey, name in shared),
        *(terms or ["Retention: nothing expires."]),
        f"Conventions are kept by {decided.keeper or 'its principals'}.",
    ]
    show(json, asdict(decided), lines)


def expire(
    store: Store,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List what is due, and change nothing.")
    ] = False,
    json: Json = False,
) -> None:
    """Erase what is past its retention.

    It covers all tenants. Nothing expires until this runs, so schedule it.

    With --json it prints dry_run and due (ids, by tenant).
    """
    from engramgate.cli.store.opening import reader, sender
    from engramgate.reports.wording import counted

    with reader(store) if dry_run else sender(store) as memory:
        due = memory.apply_retention(dry_run=dry_run)
    lines, verb = [], "Would erase" if dry_run else "Erased"
    for tenant, ids in due.items():
        lines += [f"{verb} {counted(len(ids), 'engram')} of {tenant}:", *(f"  {id}" for id in ids)]
    show(json, {"dry_run": dry_run, "due": due}, lines or ["Nothing is due."])
    if due and not dry_run:
        say_what_stays(store)


def erase_tenant(
    store: Store,
    tenant: Annotated[
        str, typer.Argument(metavar="TENANT", help="The tenant's exact name, to confirm.")
    ],
    key: KeyPath,
    json: Json = False,
) -> None:
    """Destroy all of a tenant's texts for good.

    --key must be a principal's of that tenant. Its log and its agents stay.
    """
    from engramgate.cli.store.opening import posting

    with posting(store, key) as agent:
        if tenant != agent.tenant:
            raise InputError(
                f"{key} is a key of {agent.tenant!r}, not {tenant!r}, so nothing was erased"
            )
        receipt = agent.erase_tenant()
    show_receipt(
        json, receipt, f"Erased the texts of {tenant}; `store compact` clears their vectors"
    )
    say_what_stays(store)
