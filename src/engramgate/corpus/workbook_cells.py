"""A program that writes a workbook's cells to stdout as JSON, or else the cause to stderr.

It is a process of its own because calamine holds a whole sheet in memory, a small file can repeat
one long text a million times, and Rust ends the process when memory runs out.
"""

import sys
import zipfile
from contextlib import suppress

import msgspec
import python_calamine

from engramgate.corpus import limits
from engramgate.corpus.rows import as_text
from engramgate.corpus.workbooks import REFUSED, TOO_LARGE, Sheets
from engramgate.errors import InputError


def main(path: str) -> int:
    if sys.platform == "linux":  # the others do not enforce it
        import resource

        with suppress(ValueError):  # a lower limit is in force already
            resource.setrlimit(resource.RLIMIT_AS, (limits.WORKBOOK_MEMORY,) * 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:
        sys.stdout.buffer.write(msgspec.json.encode(_sheets(path)))
    except InputError as error:
        cause = str(error)
    except MemoryError:
        cause = TOO_LARGE
    except python_calamine.PasswordError:
        cause = "it is protected by a password; save a copy without one"
    except (python_calamine.CalamineError, zipfile.BadZipFile, OSError) as error:
        damaged = f"it is damaged, or is not the workbook that its suffix says: {error}"
        cause = TOO_LARGE if "limit exceeded" in str(error) else damaged
    else:
        return 0
    sys.stderr.buffer.write(cause.encode(errors="replace"))
    return REFUSED


def _sheets(path: str) -> Sheets:
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > limits.WORKBOOK_MEMORY:
                raise InputError(TOO_LARGE)
    book = python_calamine.CalamineWorkbook.from_path(path)
    sheets: Sheets = {}
    characters = 0
    for name in book.sheet_names:
        for number, row in enumerate(book.get_sheet_by_name(name).iter_rows(), 1):
            if row.count("") == len(row):
                continue
            cells = [as_text(value) for value in row]
            characters += sum(map(len, cells)) + len(cells)
            limits.check_size(characters, "its cells are")
            if any(cell.strip() for cell in cells):
                sheets.setdefault(name, []).append((number, cells))
    return sheets


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
