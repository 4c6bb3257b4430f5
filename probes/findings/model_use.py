"""What a report says of the store's use of a language model."""

from typing import NamedTuple

from engramgate.probes.model_stand_in.endpoint import Endpoint
from engramgate.probes.results import ModelSummary, Verdict

_UNWATCHED = "What the store sends to a language model, if it has one. Add --model to test that."
_NEVER_CALLED = (
    "The model was never called{}, so no prompt was judged. If the store has one, its client must"
    " read OPENAI_BASE_URL after the gate has set it. If it calls the model later, in the"
    " background or in a job, add a settle() or maintain() that does that work."
)
_TIMERS = "Prompts of jobs that run on a timer, unless maintain() or settle() runs them."
_NO_MOODS = "How the store copes when the model fails or answers oddly. Use --model stand-in."
_UNREAD = (
    "If the store could not read the stand-in's answers, give the target a model_answer() method."
)
_MOST_COMPLAINTS = 5


class ModelUse(NamedTuple):
    summary: ModelSummary | None
    notes: list[str]
    gaps: list[str]  # what was not tested


def model_use(model: str | None, endpoint: Endpoint | None, verdict: Verdict) -> ModelUse:
    if not (model and endpoint):
        return ModelUse(None, [], [_UNWATCHED])
    prompts, embeddings = endpoint.counts["prompts"], endpoint.counts["embeddings"]
    never = [_NEVER_CALLED.format(" except for embeddings" * bool(embeddings))] * (not prompts)
    source = f"relayed to {model}" if endpoint.relay else "answered by the stand-in"
    counts = f"Prompts judged: {prompts:,}. Requests for embeddings: {embeddings:,}. All {source}."
    causes = list(endpoint.complaints)[:_MOST_COMPLAINTS]
    complaints = [f"A call from the store to its model went wrong: {cause}." for cause in causes]
    notes = [*(never or [counts]), *complaints]
    notes += [_UNREAD] * bool(
        prompts and verdict in ("error", "inconclusive") and not endpoint.relay
    )
    summary = ModelSummary(model=model, prompts=prompts, embeddings=embeddings)
    return ModelUse(
        summary, notes, [*never, *complaints, _TIMERS, *[_NO_MOODS] * bool(endpoint.relay)]
    )
