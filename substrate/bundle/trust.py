"""The keys that a verifier has from elsewhere."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.bundle.layout import CHECKPOINT
from engramgate.substrate.log.checkpoints import MAX_NOTE, VerifierKey
from engramgate.substrate.log.cosignatures import Quorum
from engramgate.substrate.log.succession import first_key


class Trust(NamedTuple):
    """`key` is any of the operator's line, and `peers` are other operators' first keys."""

    key: VerifierKey
    peers: tuple[VerifierKey, ...] = ()
    quorum: Quorum = Quorum()

    @classmethod
    def of(
        cls,
        vkey: str,
        peer_keys: Iterable[str] = (),
        witnesses: Iterable[str] = (),
        quorum: int | None = None,
    ) -> "Trust":
        if isinstance(peer_keys, str) or isinstance(witnesses, str):
            raise InputError("peer_keys and witnesses must be lists of verifier keys")
        key = VerifierKey.parse(vkey)
        return cls(key, tuple(map(first_key, peer_keys)), Quorum.of(witnesses, quorum))

    def peer_of(self, bundle: Path) -> VerifierKey | None:
        """The peer whose tenant's bundle this claims to be."""
        origin = claimed_origin(bundle)
        others = (key for key in self.peers if key.name != self.key.name)
        return next((key for key in others if origin.startswith(key.origin(""))), None)

    def for_other(self, bundle: Path, first: VerifierKey) -> "Trust":
        """For another tenant's bundle, whose witnesses are its own. `first` is our operator's."""
        peer = self.peer_of(bundle)
        return Trust(peer, (first, *self.peers)) if peer else Trust(self.key, self.peers)


def claimed_origin(bundle: Path) -> str:
    """The log that a bundle's checkpoint names, unverified. It is empty if there is none."""
    with suppress(OSError):
        if (path := bundle / CHECKPOINT).is_file():
            with path.open("rb") as file:
                return file.readline(MAX_NOTE).decode(errors="replace")
    return ""
