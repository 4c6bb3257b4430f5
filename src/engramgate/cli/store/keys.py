"""A key is on disk before the log names it, so no failure leaves an agent without its key."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from engramgate.errors import InputError
from engramgate.substrate import Agent, Key, Receipt, Refused
from engramgate.substrate.keyfile import KeyFile
from engramgate.substrate.log.identity import check_name


@contextmanager
def saved_first(path: Path, tenant: str, agent: str) -> Iterator[Key]:
    """Yields a new key, already in `path`, for the block to log."""
    check_name(tenant, "the tenant's")
    check_name(agent, "the agent's")
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and a new key never replaces a file; move it first")
    key = Key.generate()
    try:
        KeyFile(key, tenant, agent).save(path)
    except OSError as error:
        raise InputError(f"cannot write the key file {path}: {error.strerror}") from None
    try:
        yield key
    except (InputError, Refused):
        # Only these prove that nothing was logged. After any other failure the key may be live.
        path.unlink()
        raise


def pending(path: Path) -> Path:
    """Where a rotation keeps the new key until the log has it."""
    return Path(f"{path.resolve()}.new")


def rotate(agent: Agent, path: Path) -> Receipt:
    new = pending(path)
    with saved_first(new, agent.tenant, agent.name) as key:
        receipt = agent.rotate_key(key)
    try:
        new.replace(path.resolve())
    except OSError as error:
        raise InputError(
            f"the key was rotated and is in {new}, but cannot replace {path}: {error.strerror}"
        ) from None
    return receipt
