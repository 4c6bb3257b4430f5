"""How large a file may be. docs/cli.md states these."""

from engramgate.errors import InputError

MAX_BYTES = 256 * 2**20
MAX_TEXTS = 1_000_000
MAX_TEXT_CHARACTERS = 100_000
HEADER_ROWS = 30
WORKBOOK_MEMORY = 2 * 2**30


def check_size(size: int, what: str = "it is") -> None:
    if size > MAX_BYTES:
        raise InputError(f"{what} larger than the limit of {MAX_BYTES >> 20} MB")


def check_count(count: int, what: str) -> None:
    if count > MAX_TEXTS:
        raise InputError(f"it has more than the limit of {MAX_TEXTS:,} {what}")
