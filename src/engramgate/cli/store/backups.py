"""A backup that can serve the store's tokens from any path, with the original gone."""

from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from engramgate.cli.store.location import Location
from engramgate.cli.store.opening import VKEY, reader
from engramgate.errors import InputError
from engramgate.server import tokens
from engramgate.substrate import Refused, Substrate


@dataclass
class Carried:
    """How many tokens will work, the agents' key files that they need, and what was amiss."""

    tokens: int = 0
    key_files: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def back_up(place: Location, folder: Path, *, with_tokens: bool) -> Carried:
    carried = Carried()

    def extras() -> dict[str, bytes]:
        files = _token_files(store, tokens.tokens_of(store), carried) if with_tokens else {}
        return files | {VKEY: f"{store.vkey}\n".encode()}

    with reader(place) as store:
        store._home.back_up(store._db, folder.absolute(), extras)
    return carried


def _token_files(store: Substrate, source: tokens.Tokens, carried: Carried) -> dict[str, bytes]:
    """A fault in a token must not cost the operator the backup of its texts."""
    try:
        listed = source.all()
    except InputError as error:
        carried.warnings.append(f"the backup has no tokens: {error}")
        return {}
    keys, kept = dict[str, bytes](), list[tokens.Token]()
    for token in listed:
        try:
            name = f"agent-{source.agent(store, token).qnft[:16]}.key"
            keys[name] = source.key_file(token).read_bytes()
        except (InputError, Refused, OSError) as error:
            carried.warnings.append(f"the backup has no key for token {token.id}: {error}")
            kept.append(token)  # its file may be back in its place by the time of a restore
        else:
            carried.tokens += 1
            kept.append(replace(token, key_file=name))
    carried.key_files = sorted(keys)
    return keys | ({tokens.FILE: tokens.encoded(kept)} if kept else {})
