"""Which embedder a store uses."""

from engramgate.errors import InputError
from engramgate.substrate.embedders import Embedder, HashingEmbedder, MiniLMEmbedder
from engramgate.substrate.log.identity import check_name
from engramgate.substrate.storage import audiences
from engramgate.substrate.storage.audiences import Space
from engramgate.substrate.storage.database import Database, put_setting, setting


def chosen(db: Database, given: Embedder | None) -> tuple[Embedder, Space]:
    space = audiences.current_space(db)
    embedder = given or built_in(db, space)
    check_embedder(embedder)
    space = space or audiences.add_space(db, embedder.name, embedder.dimensions)
    if not space.is_of(embedder):
        raise InputError(
            f"this store was embedded with {space.embedder!r} in {space.dimensions} dimensions, "
            f"not {embedder.name!r} in {embedder.dimensions}; open it with its own embedder, which"
            " for a built-in one is the default"
        )
    adopt(db, space, embedder)
    return embedder, space


def check_embedder(embedder: Embedder) -> None:
    if not all(hasattr(embedder, name) for name in ("name", "dimensions", "embed")):
        raise InputError("an embedder needs `name`, `dimensions` and `embed(texts)`")
    check_name(embedder.name, "the embedder's")


def adopt(db: Database, space: Space, embedder: Embedder) -> None:
    put_setting(db, "space", str(space.row))
    if isinstance(embedder, MiniLMEmbedder):
        put_setting(db, "model_folder", str(embedder.folder or ""))


def built_in(db: Database, space: Space | None) -> Embedder:
    if space is not None and space.embedder == HashingEmbedder.name:
        return HashingEmbedder(space.dimensions)
    return MiniLMEmbedder(setting(db, "model_folder") or None)
