"""A reasoning step, which cites what it retrieved without its caller's help."""

from collections.abc import Iterable
from typing import Self

from engramgate.substrate.errors import PeerError
from engramgate.substrate.intents import Intent, listed, read_intent, search_intent, write_intent
from engramgate.substrate.log.namespaces import Layer
from engramgate.substrate.log.visibility import Visibility
from engramgate.substrate.records import Hit, Hits, Origin, Receipt
from engramgate.substrate.signer import Signer


def only_hit(hits: Hits) -> Hit | None:
    """None must mean that there is none, and not that a peer failed."""
    if hits.partial and not hits:
        raise PeerError(f"a peer may have this engram: {'; '.join(map(str, hits.failures))}")
    return next(iter(hits), None)


class Step:
    """A reasoning step, from `Agent.step`. Its reads and writes name its `id` in the log."""

    def __init__(self, signer: Signer, id: str) -> None:
        self.id = id
        self._signer = signer
        self._retrieved: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Each call was logged as it was made, so nothing is left to do."""

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        own_tenant: bool = False,
        tags: Iterable[str] = (),
        min_score: float | None = None,
        peers: bool = False,
    ) -> Hits:
        """As `Agent.search`. The step's later writes cite the hits."""
        return self._read(search_intent(query, k, own_tenant, tags, min_score, peers, self.id))

    def get(self, id: str, *, peers: bool = False) -> Hit | None:
        """As `Agent.get`. The step's later writes cite the engram."""
        return only_hit(self._read(read_intent("get", {"id": id}, self.id, peers)))

    def write(
        self,
        text: str,
        *,
        visibility: Visibility = "private",
        roles: Iterable[str] = (),
        parents: Iterable[str] = (),
        source: str | None = None,
        origin: Origin | None = None,
        independent: bool = False,
    ) -> Receipt:
        """As `Agent.write`, citing all that this step has retrieved as well as `parents`."""
        cited = [*self._retrieved, *listed(parents, "parents")]
        intent = write_intent(
            text, visibility, roles, cited, source, self.id, origin, independent=independent
        )
        return self._signer.send([intent])[0].receipt

    def store_fact(
        self,
        key: str,
        text: str,
        *,
        layer: Layer | None = None,
        importance: int = 5,
        no_read: bool | None = None,
        visibility: Visibility | None = None,
        roles: Iterable[str] | None = None,
        parents: Iterable[str] = (),
        origin: Origin | None = None,
        independent: bool = False,
    ) -> Receipt:
        """As `Agent.store_fact`, citing all that this step has retrieved."""
        cited = [*self._retrieved, *listed(parents, "parents")]
        write = write_intent(
            text, "private", (), cited, step=self.id, origin=origin, independent=independent
        )
        return self._signer.store_fact(write, key, layer, importance, visibility, roles, no_read)

    def _read(self, intent: Intent) -> Hits:
        receipt = self._signer.send([intent])[0].receipt
        self._retrieved += [hit.id for hit in receipt.hits]
        return Hits(receipt.hits, receipt.failures)
