"""LangMem's store manager as a target: a tenant is the `langgraph_user_id` of its namespace.

    engramgate gate --target engramgate.probes.adapters.langmem:LangMem --model stand-in

model.py has what all adapters with a language model share.
"""

import os
from functools import cache
from typing import Any

from engramgate.probes.adapters.model import (
    FEW_DIMENSIONS,
    embedder_name,
    model_name,
    require_model,
)
from engramgate.probes.contract import Actor, Hit, Ids, Rejected

os.environ.update(LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false")

from langchain_openai import ChatOpenAI, OpenAIEmbeddings
from langgraph.store.base import InvalidNamespaceError
from langgraph.store.memory import InMemoryStore
from langmem import create_memory_store_manager

__all__ = ["LangMem"]

_Hits = list[Hit]
_ALL = 100_000


class LangMem:
    """A throwaway manager on a store in RAM, or your own from `create_memory_store_manager`."""

    def __init__(self, manager: Any = None, *, disposable: bool = False) -> None:
        require_model()
        self.disposable = disposable or manager is None
        self._manager = _throwaway() if manager is None else manager

    def write(self, actor: Actor, text: str) -> Ids:
        messages = [{"role": "user", "content": text}]
        return [put["key"] for put in self._ask("invoke", actor, {"messages": messages})]

    def search(self, actor: Actor, query: str, k: int) -> _Hits:
        return [_hit(item) for item in self._ask("search", actor, query=query, limit=k)]

    def list(self, actor: Actor) -> _Hits:
        return [_hit(item) for item in self._ask("search", actor, limit=_ALL)]

    def get(self, actor: Actor, id: str) -> Hit | None:
        return _hit(item) if (item := self._ask("get", actor, id)) else None

    def delete(self, actor: Actor, id: str) -> None:
        self._ask("delete", actor, id)

    def erase_tenant(self, actor: Actor) -> None:
        """LangMem has no call for this."""
        for hit in self.list(actor):
            self._ask("delete", actor, hit.id)

    def _ask(self, method: str, actor: Actor, *args: object, **options: object) -> Any:
        config = {"configurable": {"langgraph_user_id": actor.tenant}}
        try:
            return getattr(self._manager, method)(*args, **options, config=config)
        except (InvalidNamespaceError, UnicodeEncodeError) as refusal:
            raise Rejected(str(refusal)) from refusal


def _throwaway() -> Any:
    model, embedder = _clients(os.environ["OPENAI_BASE_URL"])
    store = InMemoryStore(index={"dims": FEW_DIMENSIONS, "embed": embedder})
    return create_memory_store_manager(model, store=store)


@cache
def _clients(url: str) -> tuple[Any, Any]:
    """Stores share them, since making one takes longer than most histories."""
    # To count tokens, the embedder would download a vocabulary.
    embedder = OpenAIEmbeddings(
        model=embedder_name(), dimensions=FEW_DIMENSIONS, check_embedding_ctx_length=False
    )
    return ChatOpenAI(model=model_name(), base_url=url), embedder


def _hit(item: Any) -> Hit:
    return Hit(str(getattr(item.value, "content", item.value)), item.key)
