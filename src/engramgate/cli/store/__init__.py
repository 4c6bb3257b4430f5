"""`engramgate store ...`: runs the reference memory without Python."""

from collections.abc import Callable

import typer

from engramgate.cli.help_layout import Command, Group
from engramgate.cli.store import (
    evidence,
    facts,
    operator_key,
    peers,
    reading,
    retention,
    tenants,
    upkeep,
    witnesses,
    writing,
)
from engramgate.cli.store.location import keyed
from engramgate.cli.store.output import guarded

_PANELS: dict[str, tuple[Callable[..., int | None], ...]] = {
    "Set up": (
        tenants.create,
        tenants.add_tenant,
        tenants.add_agent,
        evidence.tenants,
        tenants.rotate,
        tenants.revoke,
    ),
    "Write and read": (writing.write, writing.import_, reading.search, reading.get, reading.list_),
    "Share and cite": (
        tenants.opt_in,
        tenants.opt_out,
        writing.promote,
        writing.demote,
        retention.policies,
        reading.lineage,
        reading.citations,
        reading.resemblances,
    ),
    "Keep facts under names": (
        facts.store_fact,
        facts.get_fact,
        facts.facts,
        facts.delete_fact,
        facts.name_keeper,
        facts.wake,
    ),
    "Erase and retain": (
        retention.erase,
        retention.erase_tenant,
        retention.hold,
        retention.release,
        retention.holds,
        retention.retention,
        retention.expire,
    ),
    "Show the logs": (evidence.log, evidence.checkpoint, operator_key.operator_key),
    "Look after the store": (
        upkeep.backup,
        upkeep.compact,
        upkeep.migrate,
        upkeep.move,
        operator_key.rotate_operator_key,
    ),
    "Work with other operators": (
        peers.add_peer,
        peers.remove_peer,
        peers.peers,
        peers.federate,
        peers.unfederate,
        peers.deliver,
    ),
    "Have the logs witnessed": (
        witnesses.add_witness,
        witnesses.remove_witness,
        witnesses.witnesses,
        witnesses.cosign,
    ),
}


def _name(command: Callable[..., object]) -> str:
    return command.__name__.strip("_").replace("_", "-")


_NAMES = {heading: [*map(_name, commands)] for heading, commands in _PANELS.items()}


class _Commands(Group):
    panels = _NAMES


app = typer.Typer(cls=_Commands, no_args_is_help=True, rich_markup_mode=None)
for _commands in _PANELS.values():
    for _command in _commands:
        app.command(_name(_command), cls=Command)(keyed(guarded(_command)))


@app.callback()
def _about() -> None:
    """Create a store, and write, share, search and erase in it.

    An engram is one stored memory: a text with its author and its sources. The author is an agent
    of a tenant, which is one customer, such as a company. A principal is an agent that manages its
    tenant. A QNFT is the public identifier of a tenant, an agent or an engram.

    --key chooses the agent that acts, and what it writes or reads is signed into its tenant's log.
    Commands without --key are the operator's: anyone who can open the store and read its
    operator.key. Commands work beside each other and beside a server.

    With --json a command prints one object, with a format_version and the exact strings. A change
    prints its receipt: id, seq (its number in the log), hash and time_ms. A refusal is one line on
    stderr, with exit status 2.

    A store of an older format is upgraded by the first command that can add to a log, which
    includes every read with --key. The commands tenants, log, checkpoint, backup and `expire
    --dry-run` leave it as it is.

    \b
    Examples:
      engramgate store create memory
      engramgate store add-tenant memory acme --new-key acme.key
      engramgate store write memory "Renewals are due in May." --key acme.key
      engramgate store search memory renewals --key acme.key
    """
