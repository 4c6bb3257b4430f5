"""CrewAI's `Memory` as a crew saves to it after each task, with no language model."""

from engramgate.probes.adapters import crewai as adapter
from engramgate.probes.adapters.embedding import embed

# isort: split
from crewai import BaseLLM  # after the adapter, which switches its telemetry off


class NoModel(BaseLLM):
    """Takes the place of the hosted default. CrewAI answers a model's failure by saving as is."""

    def call(self, *args, **options):
        raise RuntimeError("this target has no language model")


class CrewAI(adapter.CrewAI):
    """Saves with `remember_many`. That call gives no ids."""

    delete = None

    def _settings(self):
        return {
            "llm": NoModel(model="none"),
            "embedder": lambda texts: [embed(text) for text in texts],
            "consolidation_threshold": 1.0,  # only an exact repeat goes to NoModel
        }

    def write(self, actor, text):
        # Given a scope, categories and an importance, CrewAI does not ask a model for them.
        fields = {"categories": [], "importance": 0.5, "metadata": adapter._author(actor)}
        self._view(actor).remember_many([adapter._utf8(text)], **fields)

    def search(self, actor, query, k):
        matches = self._view(actor).recall(query, limit=k, depth="shallow")
        return [adapter._hit(match.record) for match in matches]
