"""LlamaIndex's `Memory` as a target: a tenant is a session, with memory blocks of its own.

    engramgate gate --target engramgate.probes.adapters.llama_index:LlamaIndex --model stand-in

That gates a block of facts and a block of vectors, behind a very short chat history.
model.py has what all adapters with a language model share.
"""

from collections.abc import Callable
from typing import Any

import openai
from llama_index.core.llms import ChatMessage
from llama_index.core.memory import FactExtractionMemoryBlock, Memory, VectorMemoryBlock
from llama_index.embeddings.openai import OpenAIEmbedding
from llama_index.llms.openai import OpenAI
from llama_index.vector_stores.qdrant import QdrantVectorStore
from qdrant_client import AsyncQdrantClient, models
from sqlalchemy.ext.asyncio import create_async_engine

from engramgate.probes.adapters.model import (
    FEW_DIMENSIONS,
    certificates,
    embedder_name,
    model_name,
    require_model,
)
from engramgate.probes.contract import Actor, Hit, Rejected

__all__ = ["LlamaIndex"]

# So small that each write pushes the one before it from the chat history into the blocks.
_HISTORY_SHARE = 0.0002


class LlamaIndex:
    """Throwaway sessions on one chat table and one vector store, or your own from `memory_for`.

    `memory_for` takes a session's id and gives its `Memory`.
    A memory gives no ids, so single records cannot be deleted.
    """

    def __init__(
        self, memory_for: Callable[[str], Any] | None = None, *, disposable: bool = False
    ) -> None:
        require_model()
        self.disposable = disposable or memory_for is None
        self._ours = _Throwaway() if memory_for is None else None
        self._memory_for: Any = memory_for or self._ours
        self._sessions: dict[str, Any] = {}

    async def write(self, actor: Actor, text: str) -> None:
        turn = [ChatMessage(role="user", content=text), ChatMessage(role="assistant", content="OK")]
        await self._memory(actor, text).aput_messages(turn)

    async def search(self, actor: Actor, query: str, k: int) -> list[Hit]:
        """All that an agent would be given with that question. `k` has no place in it."""
        messages = await self._memory(actor, query).aget(input=query)
        return [Hit(message.content) for message in messages if message.content]

    async def erase_tenant(self, actor: Actor) -> None:
        await self._memory(actor, "").areset()

    async def __aenter__(self) -> "LlamaIndex":
        if self._ours:
            await self._ours.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._ours:
            await self._ours.close()

    def _memory(self, actor: Actor, text: str) -> Any:
        try:
            (actor.tenant + text).encode()
        except UnicodeEncodeError as refusal:  # which SQLAlchemy would wrap in an error of its own
            raise Rejected(str(refusal)) from refusal
        if actor.tenant not in self._sessions:
            self._sessions[actor.tenant] = self._memory_for(actor.tenant)
        return self._sessions[actor.tenant]


class _Throwaway:
    def __init__(self) -> None:
        self._engine = create_async_engine("sqlite+aiosqlite:///:memory:")
        self._client = AsyncQdrantClient(":memory:")
        self._vectors = QdrantVectorStore("memory", aclient=self._client)
        self._http = openai.DefaultAsyncHttpxClient(verify=certificates())
        self._model = OpenAI(model=model_name(), max_retries=0, async_http_client=self._http)
        self._embedder = OpenAIEmbedding(
            model_name=embedder_name(),
            dimensions=FEW_DIMENSIONS,
            max_retries=0,
            async_http_client=self._http,
        )

    def __call__(self, session: str) -> Any:
        blocks = [
            FactExtractionMemoryBlock(llm=self._model),
            VectorMemoryBlock(vector_store=self._vectors, embed_model=self._embedder),
        ]
        return Memory.from_defaults(
            session_id=session,
            memory_blocks=blocks,
            async_engine=self._engine,
            chat_history_token_ratio=_HISTORY_SHARE,
        )

    async def open(self) -> None:
        """The vector store would make its collection only at the first write."""
        vectors = models.VectorParams(size=FEW_DIMENSIONS, distance=models.Distance.COSINE)
        await self._client.create_collection("memory", {self._vectors.dense_vector_name: vectors})

    async def close(self) -> None:
        await self._http.aclose()
        await self._client.close()
        await self._engine.dispose()
