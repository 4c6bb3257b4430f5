"""Commands for federation: the operator's list of peers, and a tenant's consent."""

from dataclasses import asdict
from typing import Annotated

import typer

from engramgate.cli.exits import warn
from engramgate.cli.listening import PEER_TRAFFIC
from engramgate.cli.store.options import Json, KeyPath, Store, Url, VkeyFile
from engramgate.cli.store.output import (
    failure_records,
    say_what_stays,
    show,
    show_receipt,
    status_after,
)
from engramgate.cli.trusted import text_of

_Name = Annotated[str, typer.Argument(metavar="NAME", help="Your name for the peer.")]
_Peer = Annotated[
    str, typer.Argument(metavar="PEER", help="The peer's name in this store, or its public key.")
]


def peers(store: Store, json: Json = False) -> None:
    """List the peers, and what waits for each.

    A removed peer stays in the list while it is owed messages.

    With --json it prints peers, each as in `add-peer`.
    """
    from engramgate.cli.store.opening import reader

    with reader(store) as memory:
        listed = memory.peers.list()
    lines = []
    for peer in listed:
        url = peer.url or "removed"
        lines.append(f"{peer.name}  {url}  timeout {peer.timeout:g} s  waiting {peer.waiting}")
        lines.append(f"  {peer.vkey}")
    show(json, {"peers": [asdict(peer) for peer in listed]}, lines or ["No peers."])


def add_peer(
    store: Store,
    name: _Name,
    url: Url,
    vkey: VkeyFile,
    timeout: Annotated[
        float, typer.Option(metavar="SECONDS", help="How long to wait for its answer.")
    ] = 5,
    json: Json = False,
) -> None:
    """List another operator's store as a peer.

    The other operator must list this store too, and each runs `serve --peers`. Nothing of a
    tenant's is shared until it runs `federate`. Run this again to change the peer's name, URL or
    timeout.

    With --json it prints name, url, vkey, timeout and waiting.

    \b
    Example:
      engramgate store add-peer north south https://south.example \\
        --vkey south.vkey
    """
    from engramgate.cli.store.opening import writer
    from engramgate.server.exposure import plain_http

    key = text_of(vkey)
    with writer(store) as memory:
        memory.peers.add(name, url, key, timeout=timeout)
        peer = next(each for each in memory.peers.list() if each.name == name)
    if warning := plain_http(peer.url or "", PEER_TRAFFIC):
        warn(warning)
    line = (
        f"Listed {name} at {peer.url}. It must list you too. "
        "Each tenant then decides whether to share with it, by `store federate`."
    )
    show(json, asdict(peer), [line])


def remove_peer(
    store: Store,
    name: _Name,
    drop_waiting: Annotated[
        bool, typer.Option("--drop-waiting", help="Give up the messages that wait for it.")
    ] = False,
    json: Json = False,
) -> None:
    """End all exchange with a peer.

    This store's copies of its engrams are erased.

    With --json it prints name and waiting.
    """
    from engramgate.cli.store.opening import writer
    from engramgate.reports.wording import counted

    with writer(store) as memory:
        memory.peers.remove(name, drop_waiting=drop_waiting)
        waiting = sum(peer.waiting for peer in memory.peers.list() if peer.name == name)
    lines = [f"Removed {name}, and erased the copies of its engrams."]
    if waiting:
        lines.append(f"It is owed {counted(waiting, 'message')}, kept until it is listed again.")
    show(json, {"name": name, "waiting": waiting}, lines)
    say_what_stays(store)


def deliver(store: Store, json: Json = False) -> int:
    """Send the messages that wait for peers.

    These tell a peer of citations and withdrawals. A command that cites or withdraws waits up to
    two seconds for its message to arrive. If it does not, the command says so and exits 0. This
    command, or a running `serve`, sends it later. It exits 3 if a message still waits.

    With --json it prints failures, each with name, kind and reason.
    """
    from engramgate.cli.store.opening import writer

    with writer(store) as memory:
        failures = memory.peers.deliver()
    show(json, {"failures": failure_records(failures)}, [] if failures else ["Nothing waits."])
    return status_after(failures, "not delivered to")


def federate(store: Store, peer: _Peer, key: KeyPath, json: Json = False) -> None:
    """Share the tenant's public engrams with a peer.

    A principal decides this for its tenant. The peer's tenants can then read what this store's
    other tenants can.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.federate(peer), f"{agent.tenant} is federated with {peer}")


def unfederate(store: Store, peer: _Peer, key: KeyPath, json: Json = False) -> None:
    """Close the tenant's engrams to a peer."""
    from engramgate.cli.store.opening import posting

    with posting(store, key) as agent:
        show_receipt(json, agent.unfederate(peer), f"{agent.tenant} is not federated with {peer}")
