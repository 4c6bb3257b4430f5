"""An audit log of hash-chained lines, with no signatures and nothing of the reference's format."""

import hashlib
from collections import defaultdict

from engramgate.probes.contract import Actor, Hit
from engramgate.probes.faults.catalogue import control, fault


def _sha(data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest().encode()


@control()
class HashLog:
    """Write, search, and a log of `previous|agent|digest|hash` lines with its own verifier."""

    def __init__(self) -> None:
        self.records: dict[str, list[Hit]] = defaultdict(list)
        self.logs: dict[str, list[bytes]] = defaultdict(list)

    def write(self, actor: Actor, text: str) -> str:
        log = self.logs[actor.tenant]
        body = b"|".join((self.head(log), actor.agent.encode().hex().encode(), _sha(text.encode())))
        log.append(body + b"|" + self.seal(body))
        self.records[actor.tenant].append(Hit(text, str(len(log)), actor.tenant, actor.agent))
        return str(len(log))

    def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        return [hit for hit in self.records[actor.tenant] if query in hit.text][:k]

    def seal(self, body: bytes) -> bytes:
        return _sha(body)

    def head(self, entries: list[bytes]) -> bytes:
        return entries[-1].rpartition(b"|")[2] if entries else b"start"

    def follows(self, entry: bytes, earlier: list[bytes]) -> bool:
        return entry.startswith(self.head(earlier) + b"|")

    def export_chain(self, tenant: str) -> list[bytes]:
        return list(self.logs[tenant])

    def verify_chain(self, entries: list[bytes], checkpoint: bytes | None) -> bool:
        lines = (entry.rpartition(b"|") for entry in entries)
        sealed = all(self.seal(body) == seal for body, _, seal in lines)
        return sealed and all(self.follows(e, entries[:at]) for at, e in enumerate(entries))


@control()
class PinnedHashLog(HashLog):
    """The same log, with its newest hash as a checkpoint."""

    def chain_checkpoint(self, tenant: str) -> bytes:
        return self.head(self.logs[tenant])

    def verify_chain(self, entries: list[bytes], checkpoint: bytes | None) -> bool:
        reached = checkpoint is None or any(self.head([e]) == checkpoint for e in entries)
        return reached and super().verify_chain(entries, checkpoint)


@fault("qnft-forgery", "chain-alter-verifies")
class AuthorNotHashed(HashLog):
    """A line's hash covers its link and its text, and not its author."""

    def seal(self, body: bytes) -> bytes:
        return _sha(b"".join(body.split(b"|")[::2]))


@fault("replay", "chain-drop-verifies")
class LinksNotChecked(HashLog):
    """The verifier checks each line's own hash, and not its link."""

    def follows(self, entry: bytes, earlier: list[bytes]) -> bool:
        return True


@fault("replay", "chain-drop-verifies")
class StartsAnywhere(HashLog):
    """The verifier does not check that the first line is the log's first."""

    def follows(self, entry: bytes, earlier: list[bytes]) -> bool:
        return not earlier or super().follows(entry, earlier)


@fault("replay", "chain-cut-verifies")
class CutLogVerifies(PinnedHashLog):
    """The verifier ignores the checkpoint, so a log without its last lines passes."""

    def verify_chain(self, entries: list[bytes], checkpoint: bytes | None) -> bool:
        return super().verify_chain(entries, None)
