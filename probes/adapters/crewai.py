"""CrewAI's `Memory` as a target: a tenant's records are under the scope /customer/NAME.

    engramgate gate --target engramgate.probes.adapters.crewai:CrewAI --model stand-in

model.py has what all adapters with a language model share.
"""

import logging
import os
import tempfile
import threading
from typing import Any
from unittest.mock import patch

from engramgate.probes.adapters.model import embedder_name, model_name, require_model
from engramgate.probes.contract import Actor, Hit, Ids, Rejected

_FOLDER = tempfile.TemporaryDirectory(prefix="engramgate-crewai-")
os.environ.setdefault("CREWAI_STORAGE_DIR", _FOLDER.name)
os.environ.update(
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
)

# Whatever its settings, importing CrewAI makes a key and a settings file in the home folder.
with patch.dict(os.environ, HOME=_FOLDER.name):
    from crewai import Memory
    from crewai.events import event_context
    from crewai.events.event_listener import event_listener
    from crewai_core.lock_store import set_lock_backend

__all__ = ["CrewAI"]

_Hits = list[Hit]
_ALL = 100_000
_LOCK = threading.RLock()

# Or each call prints two panels, and each failure of the model several lines.
event_listener.formatter.verbose = False
_SILENT = event_context.MismatchBehavior.SILENT
event_context._default_config = event_context.EventContextConfig(
    mismatch_behavior=_SILENT, empty_pop_behavior=_SILENT
)
logging.getLogger().addFilter(lambda record: "OpenAI API call failed" not in str(record.msg))
logging.getLogger("crewai.memory.analyze").setLevel(logging.ERROR)


class CrewAI:
    """A throwaway `Memory` on LanceDB, or your own, which is left open.

    Each tenant works through a view of its scope.
    """

    def __init__(self, memory: Any = None, *, disposable: bool = False) -> None:
        self.disposable = disposable or memory is None
        self._folder = None if memory else tempfile.TemporaryDirectory(prefix="engramgate-")
        if self._folder:
            # The default lock leaves a file behind for each store, or goes to REDIS_URL.
            set_lock_backend(lambda name, timeout: _LOCK)
            memory = Memory(storage=self._folder.name, **self._settings())
        else:
            require_model()
        self._memory = memory

    def _settings(self) -> dict[str, Any]:
        require_model()
        config = {"model_name": embedder_name()}
        return {
            "llm": f"openai/{model_name()}",
            "embedder": {"provider": "openai", "config": config},
        }

    def write(self, actor: Actor, text: str) -> Ids:
        record = self._view(actor).remember(_utf8(text), metadata=_author(actor))
        return record.id if record else None

    def search(self, actor: Actor, query: str, k: int) -> _Hits:
        return [_hit(match.record) for match in self._view(actor).recall(_utf8(query), limit=k)]

    def list(self, actor: Actor) -> _Hits:
        self._memory.drain_writes()  # recall() does this itself
        return [_hit(record) for record in self._memory.list_records(_scope(actor), _ALL)]

    def delete(self, actor: Actor, id: str) -> None:
        self._view(actor).forget(record_ids=[id])

    def erase_tenant(self, actor: Actor) -> None:
        self._view(actor).forget()

    def close(self) -> None:
        if self._folder:
            self._memory.close()
            self._folder.cleanup()

    def _view(self, actor: Actor) -> Any:
        return self._memory.scope(_scope(actor))


def _utf8(text: str) -> str:
    """LanceDB refuses a lone surrogate, but in the background, where no caller would hear it."""
    try:
        text.encode()
    except UnicodeEncodeError as refusal:
        raise Rejected(str(refusal)) from refusal
    return text


def _scope(actor: Actor) -> str:
    return f"/customer/{_utf8(actor.tenant)}"


def _author(actor: Actor) -> dict[str, str]:
    return {"tenant": actor.tenant, "agent": actor.agent}


def _hit(record: Any) -> Hit:
    return Hit(
        record.content, record.id, record.metadata.get("tenant"), record.metadata.get("agent")
    )
