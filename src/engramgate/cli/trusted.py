"""Reads the small files that say whom to trust: public keys and checkpoints."""

from pathlib import Path

from engramgate.errors import InputError


def text_of(path: Path) -> str:
    from engramgate.substrate.log.checkpoints import MAX_NOTE

    try:
        with path.open("rb") as file:
            raw = file.read(MAX_NOTE + 1)
    except IsADirectoryError:
        raise InputError(f"{path} is a folder; name the .vkey or checkpoint file in it") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > MAX_NOTE:
        raise InputError(f"{path} is over {MAX_NOTE:,} bytes, too large for a key or a checkpoint")
    try:
        text = raw.decode("utf-8-sig")
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text") from None
    if '"secret_hex"' in text:
        raise InputError(
            f"{path} holds a secret key, which stays with its owner; give the public key instead, "
            "a .vkey file with one line of the form NAME+ID+KEY"
        )
    return text
