"""What outlasts a transaction, and how it keeps up with the store's other processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from engramgate.substrate.embedders import Embedder
from engramgate.substrate.errors import StoreError
from engramgate.substrate.index.partitions import Index
from engramgate.substrate.operator import embedding
from engramgate.substrate.operator.clock import Clock
from engramgate.substrate.operator.wording import ServedTexts
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.database import Database
from engramgate.substrate.storage.keys import KeyRing


@dataclass
class Parts:
    db: Database
    index: Index
    keys: KeyRing
    embedder: Embedder
    clock: Clock
    served: dict[str, ServedTexts] = field(default_factory=dict)  # by tenant
    on_post: Callable[[], None] = lambda: None  # after a commit that added to the outbox

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Within it `embedder` is the store's, which may differ from the one before."""
        with self.db.transaction():
            space = audiences.current_space(self.db)
            if space is not None and space != self.index.space:
                embedder = embedding.built_in(self.db, space)
                if not space.is_of(embedder):
                    raise StoreError(
                        f"another process moved this store to the embedder {space.embedder!r}; "
                        "open it again with that one"
                    )
                self.embedder = embedder
                self.index.move_to(space)
            yield
