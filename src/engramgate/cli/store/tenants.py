"""Commands that set up a store, its tenants and their agents."""

from typing import Annotated, Literal

import typer

from engramgate.cli.store.options import (
    Embedder,
    Json,
    KeyPath,
    Model,
    Name,
    NewKey,
    Store,
    Tenant,
)
from engramgate.cli.store.output import show, show_receipt
from engramgate.errors import InputError


def create(
    store: Store,
    embedder: Embedder = "minilm",
    model: Model = None,
    json: Json = False,
) -> None:
    """Make a new store.

    It prints the operator's public key, which verifies the store's logs, and saves it as
    STORE/operator.vkey. For a URL, that file goes beside the --operator-key.

    With --json it prints vkey and vkey_file.

    \b
    Example:
      engramgate store create memory --embedder hashing
    """
    from engramgate.cli.store import opening

    vkey, file = opening.create(store, embedder == "hashing", model)
    lines = [f"Created {store}. Give auditors this public key, saved in {file}:", vkey]
    show(json, {"vkey": vkey, "vkey_file": str(file)}, lines)


def add_tenant(
    store: Store,
    tenant: Tenant,
    new_key: NewKey,
    principal: Annotated[
        str, typer.Option(metavar="NAME", help="The name of its first agent.")
    ] = "principal",
    json: Json = False,
) -> None:
    """Add a tenant, and save its first agent's key.

    That agent is a principal: it adds the other agents, and decides what is shared. Nobody can
    replace the lost key of a tenant's only principal, so back it up or add a second. A new tenant
    is opted out of sharing.

    With --json it prints tenant, tenant_qnft, agent and key_file.

    \b
    Example:
      engramgate store add-tenant memory acme --new-key acme.key
    """
    from engramgate.cli.store import keys, opening

    with opening.writer(store) as memory, keys.saved_first(new_key, tenant, principal) as key:
        if tenant in memory.tenants():
            raise InputError(f"this store already has a tenant named {tenant!r}")
        agent = memory.create_tenant(tenant, principal=principal, key=key)
    record = {"tenant": tenant, "tenant_qnft": agent.tenant_qnft, "agent": principal}
    line = f"Added the tenant {tenant}. Its first agent is {principal}, whose key is in {new_key}."
    show(json, record | {"key_file": str(new_key)}, [line])


def add_agent(
    store: Store,
    name: Name,
    key: KeyPath,
    new_key: NewKey,
    tier: Annotated[
        Literal["member", "internal", "principal"],
        typer.Option(
            metavar="TIER",
            help="Its rank: member, internal or principal. An internal agent also reads its "
            "colleagues' private engrams. A principal does too, and manages the tenant.",
        ),
    ] = "member",
    roles: Annotated[
        list[str] | None,
        typer.Option(
            "--role", metavar="ROLE", help="Give it this role, such as hr. May be repeated."
        ),
    ] = None,
    may_publish: Annotated[
        bool,
        typer.Option(
            "--may-publish", help="Let it publish beyond the tenant. A principal always may."
        ),
    ] = False,
    replace: Annotated[
        bool,
        typer.Option(
            "--replace",
            help="Give an existing agent a new key and these rights. Use it for a key that was "
            "lost or revoked, and state all of the rights again.",
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Add an agent to a tenant, and save its key.

    --key must be a principal's. The agent joins that principal's tenant.

    With --json it prints a receipt and key_file.

    \b
    Example:
      engramgate store add-agent memory buyer --key acme.key \\
        --new-key buyer.key
    """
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
    """Replace an agent's key, in its file.

    The old key stops working. If the command breaks off, FILE and FILE.new both remain, and one of
    them works. Keep that one.
    """
    from engramgate.cli.store import keys, opening

    with opening.acting(store, key) as agent:
        receipt = keys.rotate(agent, key)
    show_receipt(json, receipt, f"Rotated the key in {key}")


def revoke(store: Store, name: Name, key: KeyPath, json: Json = False) -> None:
    """End an agent's key.

    What it signed stays valid. A principal can revoke anyone but the last principal, and any other
    agent only itself.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.revoke(name), f"Revoked the key of {name}")


def opt_in(store: Store, key: KeyPath, json: Json = False) -> None:
    """Share the tenant's network-public engrams.

    A principal decides this for its tenant. Every other tenant can then read them. Private and
    tenant-shared engrams stay closed.
    """
    from engramgate.cli.store.opening import acting

    with acting(store, key) as agent:
        show_receipt(json, agent.opt_in(), f"{agent.tenant} is opted in")


def opt_out(store: Store, key: KeyPath, json: Json = False) -> None:
    """Stop sharing the tenant's network-public engrams.

    A principal decides this for its tenant. What others have already read, they may still cite.
    World-public engrams stay open.
    """
    from engramgate.cli.store.opening import posting

    with posting(store, key) as agent:
        show_receipt(json, agent.opt_out(), f"{agent.tenant} is opted out")
