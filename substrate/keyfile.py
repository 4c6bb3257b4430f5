"""A signing key on disk, readable by its owner only."""

import os
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from engramgate.errors import InputError
from engramgate.substrate.log.identity import Key

FORMAT = 1
MAX_BYTES = 16_384


class _Stored(msgspec.Struct):
    format_version: int
    secret_hex: str
    tenant: str | None = None
    agent: str | None = None


def save_privately(path: Path, content: bytes) -> None:
    """Writes the file whole or not at all, readable by its owner only."""
    handle, draft = tempfile.mkstemp(dir=path.parent, suffix=".tmp")  # made with mode 0600
    try:
        with os.fdopen(handle, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(handle)
        Path(draft).replace(path)
        _keep_names_in(path.parent)
    finally:
        Path(draft).unlink(missing_ok=True)


def _keep_names_in(folder: Path) -> None:
    """Or a power cut could take a key that a log already names. Not every system allows it."""
    with suppress(OSError):
        handle = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(handle)
        finally:
            os.close(handle)


@dataclass(frozen=True)
class KeyFile:
    """A key and whose it is. The operator's has neither tenant nor agent."""

    key: Key
    tenant: str | None = None
    agent: str | None = None

    def save(self, path: Path) -> None:
        """Only the same agent's key file is replaced."""
        if path.exists():
            old = self.load(path)
            if (old.tenant, old.agent) != (self.tenant, self.agent):
                raise InputError(f"{path} holds someone else's key; choose another file")
        stored = _Stored(FORMAT, self.key._seed.hex(), self.tenant, self.agent)
        try:
            save_privately(path, msgspec.json.encode(stored) + b"\n")
        except OSError as error:
            raise InputError(f"cannot write the key file {path}: {error.strerror}") from None

    @classmethod
    def load(cls, path: Path) -> "KeyFile":
        try:
            with path.open("rb") as file:
                text = file.read(MAX_BYTES).decode("utf-8-sig")
            stored = msgspec.json.decode(text, type=_Stored)
            key = Key(bytes.fromhex(stored.secret_hex))
        except OSError as error:
            raise InputError(f"cannot read the key file {path}: {error.strerror}") from None
        except (ValueError, msgspec.MsgspecError, RecursionError) as error:
            raise InputError(f"{path} is not an engramgate key file: {error}") from None
        if stored.format_version != FORMAT:
            raise InputError(
                f"{path} has key format {stored.format_version}; this release reads {FORMAT}"
            )
        return cls(key, stored.tenant, stored.agent)
