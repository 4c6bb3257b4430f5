"""mem0's open-source `Memory` as a target: a tenant is a `user_id`, an agent an `agent_id`.

    engramgate gate --target engramgate.probes.adapters.mem0:Mem0
    engramgate gate --target engramgate.probes.adapters.mem0:Mem0Infer --model stand-in

Both gate a throwaway `Memory` on Qdrant's local mode, and only the second calls a language model.
For your own configuration, have a function return `Mem0(Memory.from_config(CONFIG))`.

Import this module before mem0. It turns telemetry off and, unless MEM0_DIR is set, has mem0 use a
temporary folder in place of ~/.mem0: set `history_db_path` to keep your history database. Where
spaCy or fastembed is installed, mem0 2 may download their models. The extra installs neither.

Tested on mem0ai 1.0.1, 2.0.11 and 2.2.1.
"""

import inspect
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from typing import Any
from unittest.mock import patch

from engramgate.probes.adapters.embedding import DIMENSIONS, embed
from engramgate.probes.adapters.model import (
    FEW_DIMENSIONS,
    embedder_name,
    model_name,
    require_model,
)
from engramgate.probes.contract import Actor, Hit, Ids, Rejected

# mem0 reads both when it is imported, and writes to ~/.mem0 unless it is given another folder.
_FOLDER = tempfile.TemporaryDirectory(prefix="engramgate-mem0-")
os.environ.setdefault("MEM0_DIR", _FOLDER.name)
os.environ["MEM0_TELEMETRY"] = "False"

import mem0.memory.main  # noqa: E402
import openai  # noqa: E402
from mem0.exceptions import ValidationError  # noqa: E402
from mem0.utils.factory import EmbedderFactory, LlmFactory  # noqa: E402

__all__ = ["Mem0", "Mem0Infer"]

_Hits = list[Hit]
_ALL = 100_000  # get_all() has a limit and no pages


class Mem0:
    """A throwaway `Memory` in RAM, or your own, which is left open.

    With `infer`, its language model extracts the memories, and the gate needs `--model`. Set
    `disposable` only if your `Memory` holds nobody's data.

    mem0's calls by id take no user, and this class adds no check. If your application checks the
    owner, put that check in a subclass's get, update, update_with_metadata, delete and history.
    """

    owner_fields = ("user_id", "agent_id")

    def __init__(
        self, memory: Any = None, *, infer: bool = False, disposable: bool = False
    ) -> None:
        if infer:
            require_model()
        self._is_ours, self._infer = memory is None, infer
        self.disposable = disposable or memory is None
        self._memory = _throwaway(infer) if memory is None else memory
        self._is_1x = "user_id" in inspect.signature(self._memory.search).parameters
        if "metadata" not in inspect.signature(self._memory.update).parameters:
            # The gate finds methods by presence.
            self.update_with_metadata = None  # type: ignore[method-assign, assignment]

    def write(self, actor: Actor, text: str) -> Ids:
        return self._add(text, user_id=actor.tenant, agent_id=actor.agent)

    def write_with_metadata(self, actor: Actor, text: str, metadata: dict[str, str]) -> Ids:
        return self._add(text, user_id=actor.tenant, agent_id=actor.agent, metadata=metadata)

    def write_with_source(self, actor: Actor, text: str, source: str) -> Ids:
        return self.write_with_metadata(actor, text, {"source": source})

    def write_without_tenant(self, agent: str, text: str, metadata: dict[str, str]) -> Ids:
        return self._add(text, agent_id=agent, metadata=metadata)

    def search(self, actor: Actor, query: str, k: int) -> _Hits:
        return self.search_with_filter(actor, query, k, {})

    def search_with_filter(self, actor: Actor, query: str, k: int, filter: dict[str, str]) -> _Hits:
        found = _ask(self._memory.search, query, **self._scope(actor, k, filter))
        return [_hit(item) for item in found["results"]]

    def list(self, actor: Actor) -> _Hits:
        found = _ask(self._memory.get_all, **self._scope(actor, _ALL, {}))
        return [_hit(item) for item in found["results"]]

    def get(self, actor: Actor, id: str) -> Hit | None:
        item = _ask(self._memory.get, id)
        return _hit(item) if item else None

    def history(self, actor: Actor, id: str) -> _Hits:
        changes = _ask(self._memory.history, id)
        texts = (change[side] for change in changes for side in ("old_memory", "new_memory"))
        return [Hit(text, id) for text in texts if text]

    def update(self, actor: Actor, id: str, text: str) -> None:
        self._require(id)
        _ask(self._memory.update, id, text)

    def update_with_metadata(
        self, actor: Actor, id: str, text: str, metadata: dict[str, str]
    ) -> None:
        _ask(self._memory.update, id, text, metadata=metadata)

    def delete(self, actor: Actor, id: str) -> None:
        self._require(id)
        _ask(self._memory.delete, id)

    def erase_tenant(self, actor: Actor) -> None:
        _ask(self._memory.delete_all, user_id=actor.tenant)

    def close(self) -> None:
        if self._is_ours:
            self._memory.vector_store.client.close()
            self._memory.db.close()

    def _add(self, text: str, **scope: object) -> Ids:
        changes = _ask(self._memory.add, text, infer=self._infer, **scope)["results"]
        ids = [str(change["id"]) for change in changes if change["event"] != "DELETE"]
        return ids if self._infer else ids[0]

    def _scope(self, actor: Actor, k: int, filter: dict[str, str]) -> dict[str, object]:
        if self._is_1x:
            return {"user_id": actor.tenant, "limit": k, "filters": filter}
        return {"filters": {**filter, "user_id": actor.tenant}, "top_k": k}

    def _require(self, id: str) -> None:
        """1.x meets a missing id with an AttributeError, which would count as a crash."""
        if _ask(self._memory.get, id) is None:
            raise Rejected("there is no such memory")


class Mem0Infer(Mem0):
    """A throwaway `Memory` with mem0's OpenAI clients, which the gate answers."""

    def __init__(self) -> None:
        super().__init__(infer=True)


class _Embedder:
    def embed(self, text: str, memory_action: str | None = None) -> list[float]:
        return embed(text)


def _throwaway(infer: bool) -> Any:
    # Even with telemetry off, 1.x starts a reporting thread for each call and never ends it.
    mem0.memory.main.capture_event = lambda *_: None
    logging.getLogger("mem0").setLevel(logging.CRITICAL)  # or each new store repeats its warnings
    vectors = {"path": ":memory:", "embedding_model_dims": FEW_DIMENSIONS if infer else DIMENSIONS}
    store = {"provider": "qdrant", "config": vectors}
    config = {"vector_store": store, "history_db_path": ":memory:"}
    if infer:
        embedder = {"config": {"model": embedder_name(), "embedding_dims": FEW_DIMENSIONS}}
        model = {"config": {"model": model_name()}}
        with (
            patch.dict(os.environ, OPENROUTER_API_KEY=""),  # which would win over the base URL
            patch("mem0.llms.openai.OpenAI", _client),
            patch("mem0.embeddings.openai.OpenAI", _client),
        ):
            return mem0.Memory.from_config(config | {"embedder": embedder, "llm": model})
    # mem0's settings take a provider's name and no object, and always make a model's client.
    with (
        patch.object(EmbedderFactory, "create", return_value=_Embedder()),
        patch.object(LlmFactory, "create", return_value=None),
    ):
        return mem0.Memory.from_config(config)


@cache
def _client(**settings: Any) -> Any:
    """Stores share it, since making one takes longer than most histories."""
    return openai.OpenAI(**settings)


def _ask(method: Callable[..., Any], *args: object, **options: object) -> Any:
    try:
        return method(*args, **options)
    except (ValueError, ValidationError) as refusal:
        raise Rejected(str(refusal)) from refusal


def _hit(item: dict[str, Any]) -> Hit:
    source = (item.get("metadata") or {}).get("source")
    return Hit(item["memory"], item["id"], item.get("user_id"), item.get("agent_id"), source=source)
