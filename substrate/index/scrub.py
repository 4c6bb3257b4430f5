"""Blanks the parts of Chroma's files that it fills with whatever was in the process's memory.

That may be an erased text or vector (chroma-core/chroma#7688).
"""

import os
import struct
from pathlib import Path

_HEADER = struct.Struct("<i16xQQ")  # its version, the vectors held, and the bytes of each
_KNOWN_VERSION = 1


def scrub(folder: Path) -> None:
    """Chroma must be closed. It reads no length where vectors are compared by inner product."""
    for header in folder.glob("*/header.bin"):
        version, count, size = _HEADER.unpack_from(header.read_bytes())
        if version == _KNOWN_VERSION:
            _blank(header.with_name("length.bin"), 0)
            _blank(header.with_name("data_level0.bin"), count * size)


def _blank(path: Path, start: int) -> None:
    end = path.stat().st_size
    os.truncate(path, min(start, end))
    os.truncate(path, end)
