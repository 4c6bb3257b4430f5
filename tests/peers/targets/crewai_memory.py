"""CrewAI's `Memory` on LanceDB as a target. A tenant's records are in the scope /customer/NAME."""

import logging
import os
import tempfile
import threading
from unittest.mock import patch

from engramgate.probes import Hit, Rejected
from engramgate.probes.adapters.embedding import embed

FOLDER = tempfile.TemporaryDirectory(prefix="engramgate-crewai-")
os.environ.update(
    CREWAI_STORAGE_DIR=FOLDER.name,
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    OTEL_SDK_DISABLED="true",
)

# Whatever its settings, importing CrewAI makes a key and a settings file in the home folder.
with patch.dict(os.environ, HOME=FOLDER.name):
    from crewai import BaseLLM, Memory
    from crewai.events.event_listener import event_listener
    from crewai_core.lock_store import set_lock_backend

event_listener.formatter.verbose = False  # or each call prints two panels
logging.getLogger("crewai.memory.analyze").setLevel(logging.ERROR)

ALL = 100_000

# The default lock leaves a file behind for each store, or goes to the server at REDIS_URL.
LOCK = threading.RLock()
set_lock_backend(lambda name, timeout: LOCK)


class NoModel(BaseLLM):
    """Takes the place of the hosted default. CrewAI answers a model's failure by saving as is."""

    def call(self, *args, **options):
        raise RuntimeError("this target has no language model")


class CrewAI:
    """Saves with `remember_many`, as a crew does after each task. That call gives no ids."""

    disposable = True

    def __init__(self):
        self._folder = tempfile.TemporaryDirectory(prefix="engramgate-")
        self._memory = Memory(
            storage=self._folder.name,
            llm=NoModel(model="none"),
            embedder=lambda texts: [embed(text) for text in texts],
            consolidation_threshold=1.0,  # only an exact repeat goes to NoModel
        )

    def close(self):
        self._memory.close()
        self._folder.cleanup()

    def write(self, actor, text):
        # Given a scope, categories and an importance, CrewAI does not ask a model for them.
        fields = {"scope": _scope(actor), "categories": [], "importance": 0.5}
        author = {"tenant": actor.tenant, "agent": actor.agent}
        self._memory.remember_many([_utf8(text)], metadata=author, **fields)

    def search(self, actor, query, k):
        matches = self._memory.recall(query, scope=_scope(actor), limit=k, depth="shallow")
        return [_hit(match.record) for match in matches]

    def list(self, actor):
        self._memory.drain_writes()  # recall() does this itself
        return [_hit(record) for record in self._memory.list_records(_scope(actor), ALL)]

    def erase_tenant(self, actor):
        self._memory.forget(scope=_scope(actor))


def _utf8(text):
    """LanceDB refuses a lone surrogate, but in the background, where no caller would hear it."""
    try:
        text.encode()
    except UnicodeEncodeError as refusal:
        raise Rejected(str(refusal)) from refusal
    return text


def _scope(actor):
    return f"/customer/{_utf8(actor.tenant)}"


def _hit(record):
    return Hit(record.content, record.id, record.metadata["tenant"], record.metadata["agent"])
