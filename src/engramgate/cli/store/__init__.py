"""`engramgate store ...`: runs the reference memory without Python."""

import typer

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

app = typer.Typer(
    help="Run a store of the reference memory.", no_args_is_help=True, rich_markup_mode=None
)
for _command in (
    tenants.create,
    tenants.add_tenant,
    tenants.add_agent,
    tenants.rotate,
    tenants.revoke,
    tenants.opt_in,
    tenants.opt_out,
    writing.write,
    writing.import_,
    writing.promote,
    writing.demote,
    reading.search,
    reading.get,
    reading.list_,
    reading.lineage,
    reading.citations,
    reading.resemblances,
    facts.store_fact,
    facts.get_fact,
    facts.facts,
    facts.delete_fact,
    facts.name_keeper,
    facts.wake,
    retention.erase,
    retention.hold,
    retention.release,
    retention.holds,
    retention.retention,
    retention.policies,
    retention.expire,
    retention.erase_tenant,
    upkeep.compact,
    upkeep.migrate,
    upkeep.backup,
    upkeep.move,
    peers.peers,
    peers.add_peer,
    peers.remove_peer,
    peers.federate,
    peers.unfederate,
    peers.deliver,
    witnesses.witnesses,
    witnesses.add_witness,
    witnesses.remove_witness,
    witnesses.cosign,
    operator_key.operator_key,
    operator_key.rotate_operator_key,
    evidence.tenants,
    evidence.checkpoint,
    evidence.log,
):
    app.command(_command.__name__.strip("_").replace("_", "-"))(keyed(guarded(_command)))
