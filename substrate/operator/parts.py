"""What outlasts a transaction, and how it keeps up with the store's other processes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from engramgate.errors import InputError
from engramgate.substrate.embedders import Embedder
from engramgate.substrate.errors import StoreError
from engramgate.substrate.index.partitions import Index
from engramgate.substrate.log.identity import Key
from engramgate.substrate.operator import embedding
from engramgate.substrate.operator.wording import ServedTexts
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.database import Database

_YEAR_10000_MS = 253_402_300_800_000


@dataclass
class Parts:
    db: Database
    index: Index
    operator: Key
    embedder: Embedder
    clock: Callable[[], int]
    served: dict[str, ServedTexts] = field(default_factory=dict)  # by tenant

    def now_ms(self) -> int:
        if not 0 <= (now := self.clock()) < _YEAR_10000_MS:
            raise InputError(
                f"the store's clock says {now!r}, "
                "which is not a time in milliseconds between the years 1970 and 9999"
            )
        return int(now)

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
