"""Commands for the operator's own key."""

import shlex
from typing import Annotated

import typer

from engramgate.cli.store.options import Json, Store
from engramgate.cli.store.output import show


def operator_key(
    store: Store,
    current: Annotated[
        bool, typer.Option("--current", help="Print the key that signs today, for witnesses.")
    ] = False,
    json: Json = False,
) -> None:
    """Print the operator's public key.

    This is its first key, which auditors and peers keep through every rotation.

    With --json it prints vkey and current_vkey.
    """
    from engramgate.cli.store.opening import reader

    with reader(store) as memory:
        first, latest = memory.vkey, memory.current_vkey
    show(json, {"vkey": first, "current_vkey": latest}, [latest if current else first])


def rotate_operator_key(store: Store, json: Json = False) -> None:
    """Replace the operator's key.

    Every log records the new key, and the old secret is destroyed. STORE/operator.vkey is still the
    first key, which auditors and peers keep. Only witnesses need the new one.

    With --json it prints vkey, current_vkey and witnesses.
    """
    from engramgate.cli.store.opening import VKEY, writer

    with writer(store) as memory:
        new, first = memory.rotate_operator_key(), memory.vkey
        names = [each.name for each in memory.witnesses.list()]
    command = f"engramgate store operator-key {shlex.quote(str(store))} --current"
    lines = [
        "Rotated the operator's key. The new one is:",
        new,
        f"`{command}` prints it again.",
        f"Auditors and peers keep the first key, {VKEY}, which verifies old and new bundles.",
        "Take a new backup: earlier ones hold the old secret key.",
    ]
    if store.is_url:
        lines.append(f"Copy {store.operator_key} to every other host now.")
    if names:
        lines.append(f"These witnesses need it in place of the old, to cosign: {', '.join(names)}.")
    show(json, {"vkey": first, "current_vkey": new, "witnesses": names}, lines)
