"""`engramgate keygen`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from engramgate.cli.exits import exit_with, say
from engramgate.errors import InputError


def keygen(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="Where the secret key goes, such as gate.key.")
    ],
) -> None:
    """Make a key that signs gate runs.

    The secret key goes to FILE, unencrypted and readable only by you. The public key goes beside it
    with the suffix .vkey, for whoever verifies. Neither replaces a file.

    \b
    Examples:
      engramgate keygen gate.key
      engramgate gate --sign gate.key --out out
      engramgate verify out --key gate.vkey
    """
    exit_with(lambda: _run(file))


def _run(file: Path) -> int:
    from engramgate.substrate.keyfile import KeyFile
    from engramgate.substrate.log.checkpoints import VerifierKey
    from engramgate.substrate.log.identity import Key

    if not file.name or file.suffix.lower() == ".vkey":
        raise InputError(f"{file} cannot be the secret key's file; choose a name like gate.key")
    public = file.with_suffix(".vkey")
    for path in (file, public):
        if os.path.lexists(path):
            raise InputError(f"{path} exists, and a key is never overwritten; choose another name")
    key = Key.generate()
    try:
        # First and exclusively, so that of two commands at once only one writes the secret.
        with public.open("xb") as stream:
            stream.write(f"{VerifierKey.of(key)}\n".encode())
    except OSError as error:
        raise InputError(f"cannot write {public}: {error.strerror}") from None
    try:
        KeyFile(key).save(file)
    except InputError:
        public.unlink()
        raise
    say(f"Keep {file} secret. Give {public} to whoever verifies.")
    return 0
