"""The keys that a verifier has from elsewhere."""

from collections.abc import Iterable
from typing import NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.log.checkpoints import VerifierKey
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
