"""The copy rule's refusal, in the command line's words."""

from collections.abc import Iterator
from contextlib import contextmanager

from engramgate.errors import InputError
from engramgate.substrate import UncitedCopy

_COPIES = "copies what another tenant's agent wrote"


@contextmanager
def explained() -> Iterator[None]:
    """Around a command that writes one text."""
    try:
        yield
    except UncitedCopy as copy:
        raise InputError(
            f"this text {_COPIES}. If it is your own work, add --independent, and the resemblance "
            f"is noted in your log. Otherwise add {_parents(copy)}"
        ) from None


def in_a_file(place: str, copy: UncitedCopy) -> str:
    return (
        f"{place} {_COPIES}. If all of the texts are your own work, add --independent, and each "
        "resemblance is noted in your log. Otherwise take this one out, and `store write` it with "
        f"--independent or with {_parents(copy)}"
    )


def _parents(copy: UncitedCopy) -> str:
    flags = " ".join(f"--parent {id}" for id in copy.missing)
    get = "store get --peers" if copy.peers else "store get"
    return f"{flags} (`{get}` an engram first, if this agent has not read it)"
