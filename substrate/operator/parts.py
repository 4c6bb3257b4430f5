"""What outlasts a transaction, and how it keeps up with the store's other processes."""

import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from engramgate.substrate.embedders import Embedder
from engramgate.substrate.errors import StoreError
from engramgate.substrate.index.cache import Cache
from engramgate.substrate.index.partitions import Index
from engramgate.substrate.operator import embedding
from engramgate.substrate.operator.clock import Clock
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.audiences import Space
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.keys import KeyRing


@dataclass
class Parts:
    db: Database
    index: Index
    keys: KeyRing
    embedder: Embedder
    clock: Clock
    cache: Cache
    next_embedder: Embedder | None = None  # the one that this process is moving the store to
    on_post: Callable[[], None] = lambda: None  # after a commit that added to the outbox
    on_due: Callable[[Iterable[str]], None] = lambda _: None  # after one that left notices due
    _following: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def transaction(self, *, alone: bool = False) -> Iterator[None]:
        with self.db.transaction(alone=alone):
            self.follow()
            yield

    def follow(self) -> None:
        """For the rest of a transaction that writes, `embedder` is the store's. It may be new."""
        space = audiences.current_space(self.db)
        with self._following:
            if space is not None and space != self.index.space:
                self.embedder = self._embedder_of(space)
                self.index.move_to(space)

    def _embedder_of(self, space: Space) -> Embedder:
        if self.next_embedder is not None and space.is_of(self.next_embedder):
            return self.next_embedder
        if space.is_of(embedder := embedding.built_in(self.db, space)):
            return embedder
        raise StoreError(
            f"another process moved this store to the embedder {space.embedder!r}; "
            "open it again with that one"
        )
