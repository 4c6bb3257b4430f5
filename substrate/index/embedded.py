"""Chroma inside this process, in a folder of the store's."""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from engramgate.substrate.embedders import Vectors
from engramgate.substrate.errors import StoreError
from engramgate.substrate.index.exact import Scored
from engramgate.substrate.index.mirror import HNSW, Mirror
from engramgate.substrate.index.scrub import scrub
from engramgate.substrate.index.seal import seal, usable_folder
from engramgate.substrate.storage.audiences import Audience, Space
from engramgate.substrate.storage.database import Database


def _most_collections() -> int:
    """Each keeps four files open, and Chroma's cache does not close them in time.

    These are to take a quarter of what the process may open.
    """
    files = os.sysconf("SC_OPEN_MAX") if hasattr(os, "sysconf") else 512
    return files // 16 if files > 0 else sys.maxsize


def _may_wait(size: int) -> int:
    return min(64, 4 + size // 4)


class EmbeddedChroma:
    def __init__(self, home: Path) -> None:
        self._home = home
        self._open: tuple[Any, Path] | None = None
        self._mirrors: dict[tuple[int, int], Mirror] = {}
        self._room = _most_collections()

    def nearest(
        self, db: Database, space: Space, audience: Audience, query: Vectors, k: int
    ) -> Scored:
        if len(self._mirrors) >= self._room and (space.row, audience.row) not in self._mirrors:
            return []
        try:
            return self._mirror(db, space, audience).nearest(audience, query, k)
        except Exception:  # Chroma fails in many ways, and it is only a cache
            self.discard()
        try:
            return self._mirror(db, space, audience).nearest(audience, query, k)
        except Exception as error:
            self.discard()
            raise StoreError(f"cannot rebuild the index in {self._home}: {error}") from error

    def discard(self) -> None:
        """The folder goes, as Chroma keeps the vectors that it is told to delete."""
        self.close(keep=False)
        shutil.rmtree(self._home, ignore_errors=True)

    def close(self, *, keep: bool = True) -> None:
        self._mirrors.clear()
        if self._open is not None:
            (client, folder), self._open = self._open, None
            with suppress(Exception):  # without its seal, the folder is rebuilt
                client.close()
                if keep:
                    scrub(folder)
                    seal(folder)

    def _mirror(self, db: Database, space: Space, audience: Audience) -> Mirror:
        if (key := (space.row, audience.row)) not in self._mirrors:
            name = "space-{}-audience-{}".format(*key)
            collection = self._client().get_or_create_collection(
                name, configuration={"hnsw": dict(HNSW)}, embedding_function=None
            )
            self._mirrors[key] = Mirror(db, space, collection, batch=5000, may_wait=_may_wait)
        return self._mirrors[key]

    def _client(self) -> Any:
        if self._open is None:
            import chromadb
            from chromadb.config import Settings

            # Stated outright, or Chroma would take these from the environment or a .env file.
            settings = Settings(
                anonymized_telemetry=False,
                chroma_api_impl="chromadb.api.rust.RustBindingsAPI",
                chroma_otel_granularity=None,
            )
            folder = usable_folder(self._home)
            self._open = chromadb.PersistentClient(folder, settings), folder
        return self._open[0]
