"""Commands that set up a store, its tenants and their agents."""

from typing import Annotated, Literal

import typer

from engramgate.cli.store.options import (
    EMBEDDERS,
    EmbedderName,
    Json,
    KeyPath,
    Model,
    Name,
    NewKey,
    Roles,
    Store,
    Tenant,
)
from engramgate.cli.store.output import show, show_receipt
from engramgate.errors import InputError


def create(
    store: Store,
    embedder: Annotated[EmbedderName, typer.Option(help=EMBEDDERS)] = "minilm",
    model: Model = None,
    json: Json = False,
) -> None:
    """Make a new store, and print the key that verifies its logs."""
    from engramgate.cli.store import opening

    vkey, file = opening.create(store, embedder == "hashing", model)
    lines = [f"Created {store}. Give auditors this public key, saved in {file}:", vkey]
    show(json, {"vkey": vkey, "vkey_file": str(file)}, lines)


def add_tenant(
    store: Store,
    tenant: Tenant,
    new_key: NewKey,
    principal: Annotated[
        str, typer.Option(metavar="NAME", help="Its first principal's name.")
    ] = "principal",
    json: Json = False,
) -> None:
    """Found a tenant, opted out, and save its principal's key."""
    from engramgate.cli.store import keys, opening

    with opening.writer(store) as memory, keys.saved_first(new_key, tenant, principal) as key:
        if tenant in memory.tenants():
            raise InputError(f"this store already has a tenant named {tenant!r}")
        agent = memory.create_tenant(tenant, principal=principal, key=key)
    record = {"tenant": tenant, "tenant_qnft": agent.tenant_qnft, "agent": principal}
    line = f"Added the tenant {tenant}. The key of {principal} is in {new_key}."
    show(json, record | {"key_file": str(new_key)}, [line])


def add_agent(
    store: Store,
    name: Name,
    key: KeyPath,
    new_key: NewKey,
    tier: Annotated[
        Literal["member", "internal", "principal"], typer.Option(help="What it may read and do.")
    ] = "member",
    roles: Roles = None,
    may_publish: Annotated[
        bool, typer.Option("--may-publish", help="Let it publish beyond the tenant.")
    ] = False,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace an existing agent's key and all its rights.")
    ] = False,
    json: Json = False,
) -> None:
    """As a principal, add an agent and save its key."""
    from engramgate.cli.store import keys, opening

    with opening.writer(store) as memory:
        principal = opening.agent_of(memory, key)
        if not replace and principal._has_colleague(name):
            raise InputError(
                f"tenant {principal.tenant!r} already has an agent named {name!r}; "
                "--replace gives it a new key and new rights"
            )
        with keys.saved_first(new_key, principal.tenant, name) as new:
            receipt = principal.grant(
                name, new.public, tier=tier, roles=roles or (), may_publish=may_publish
            )
    done = f"Added {name} to {principal.tenant}, with its key in {new_key}"
    show_receipt(json, receipt, done, key_file=str(new_key))


def rotate(store: Store, key: KeyPath, json: Json = False) -> None:
    """Replace the key in its file. The old one stops working."""
    from engramgate.cli.store import keys, opening

    with opening.acting(store, key) as agent:
        receipt = keys.rotate(agent, key)
    show_receipt(json, receipt, f"Rotated the key in {key}")


def revoke(store: Store, name: Name, key: KeyPath, json: Json = False) -> None:
    """End an agent's key. What it signed stays valid."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.revoke(name), f"Revoked the key of {name}")


def opt_in(store: Store, key: KeyPath, json: Json = False) -> None:
    """Open the tenant's network-public engrams to other tenants."""
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.opt_in(), f"{agent.tenant} is opted in")


def opt_out(store: Store, key: KeyPath, json: Json = False) -> None:
    """Close the tenant's network-public engrams to other tenants."""
    from engramgate.cli.store.opening import posting

    with posting(store, key) as agent:
        show_receipt(json, agent.opt_out(), f"{agent.tenant} is opted out")
