"""How large a file may be."""

from engramgate.errors import InputError

MAX_BYTES = 256 * 2**20  # of the file, and again of a workbook's or Parquet's unpacked values
MAX_TEXTS = 1_000_000  # and rows of Parquet, with or without a text
MAX_TEXT_CHARACTERS = 100_000
HEADER_ROWS = 30  # the header is among this many first rows that are not blank
WORKBOOK_MEMORY = 2 * 2**30  # of the process that unpacks one; only Linux enforces it


def check_size(size: int, what: str = "it is") -> None:
    if size > MAX_BYTES:
        raise InputError(f"{what} larger than the limit of {MAX_BYTES >> 20} MB; use a part of it")


def check_count(count: int, what: str) -> None:
    if count > MAX_TEXTS:
        raise InputError(f"it has more than the limit of {MAX_TEXTS:,} {what}; use a part of it")
