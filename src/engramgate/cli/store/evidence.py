"""Commands that print the operator's evidence. They open the store read-only."""

import sys
from collections.abc import Iterable, Iterator

from engramgate._readable import readable, utc
from engramgate.cli.store.options import Json, Store, Tenant
from engramgate.cli.store.output import show


def tenants(store: Store, json: Json = False) -> None:
    """List the tenants.

    With --json it prints tenants.
    """
    from engramgate.cli.store.opening import reader

    with reader(store) as memory:
        names = memory.tenants()
    show(json, {"tenants": names}, names)


def checkpoint(store: Store, tenant: Tenant, json: Json = False) -> None:
    """Print a signed summary of a tenant's log.

    Keep it away from the store. Given to `verify --since` later, it shows whether the log was cut
    or rewritten.

    With --json it prints checkpoint.
    """
    from engramgate.cli.store.opening import reader_of

    with reader_of(store, tenant) as memory:
        note = memory.checkpoint(tenant)
    if json:
        show(json, {"checkpoint": note}, ())
    else:
        _print_signed(note.encode())


def log(store: Store, tenant: Tenant, json: Json = False) -> None:
    """List a tenant's log.

    With --json it prints the exact signed entries, one a line.
    """
    from engramgate.cli.store.opening import reader_of

    with reader_of(store, tenant) as memory:
        leaves = memory.export_log(tenant)
        if json:
            for leaf in leaves:
                _print_signed(leaf + b"\n")
        else:
            show(json, {}, _log_lines(leaves))


def _print_signed(signed: bytes) -> None:
    """Byte for byte, unless a terminal would obey them."""
    if sys.stdout.isatty():
        sys.stdout.write(readable(signed.decode()))
    else:
        sys.stdout.buffer.write(signed)


def _log_lines(leaves: Iterable[bytes]) -> Iterator[str]:
    from engramgate.reports.audit.wording import action
    from engramgate.substrate.log import statements as s
    from engramgate.substrate.log.identity import qnft

    names: dict[str, str] = {}
    for leaf in map(s.parse_leaf, leaves):
        match statement := leaf.statement:
            case s.Genesis(body=genesis):
                names[statement.actor_qnft_seed_hex] = genesis.principal
            case s.Grant(body=grant):
                names[qnft(grant.name, statement.log, grant.cause)] = grant.name
        actor = names.get(statement.actor_qnft_seed_hex, "(the operator)")
        kind, told = str(statement.__struct_config__.tag), action(leaf, names)
        yield f"{leaf.chain_seq:>6}  {utc(leaf.time_ms)}  {kind:<16}  {actor} {told}"
