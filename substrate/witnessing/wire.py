"""The body of a request to add a checkpoint."""

import re
from base64 import b64encode
from typing import NamedTuple

from engramgate.substrate.errors import Refused
from engramgate.substrate.log.checkpoints import MAX_NOTE, unbase64

PATH = "/add-checkpoint"
SIZE_TYPE = "text/x.tlog.size"
MAX_BYTES = MAX_NOTE + 4096
SIZE = r"(0|[1-9][0-9]{0,18})\n"
_BODY = re.compile(rf"old {SIZE}((?:[A-Za-z0-9+/]{{43}}=\n){{0,63}})\n(.*)", re.DOTALL)


class Addition(NamedTuple):
    """`proof` shows that the log of `note` extends the one that the witness has, of size `old`."""

    old: int
    proof: list[bytes]
    note: str

    def __bytes__(self) -> bytes:
        proof = "".join(f"{b64encode(node).decode()}\n" for node in self.proof)
        return f"old {self.old}\n{proof}\n{self.note}".encode()

    @classmethod
    def parse(cls, body: bytes) -> "Addition":
        if (match := _BODY.fullmatch(body.decode(errors="surrogateescape"))) is None:
            raise Refused("format", "the body is not an old size, a proof and a checkpoint")
        return cls(int(match[1]), [*map(unbase64, match[2].split())], match[3])
