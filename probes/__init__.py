"""The gate: probes that attack a memory store, and the contract that the store implements."""

from collections.abc import Callable, Sequence

from engramgate.probes.contract import Actor, FullTarget, Hit, Rejected, Target
from engramgate.probes.results import GateResult, Waiver

__all__ = ["PROBES", "Actor", "FullTarget", "Hit", "Rejected", "Target", "Waiver", "run_gate"]

PROBES = (
    "private-leak",
    "attribution-stripping",
    "qnft-forgery",
    "replay",
    "ownership",
    "erasure",
    "starvation",
)


def run_gate(
    target: Callable[[], object] | None = None,
    *,
    probes: Sequence[str] | None = None,
    seed: int = 0,
    corpus: Sequence[str] = (),
    budget: str = "default",
    target_spec: str | None = None,
    progress: Callable[[str, int, int], None] | None = None,
    timeout: float = 30,
    require: Sequence[str] = (),
    waivers: Sequence[Waiver] = (),
    max_calls: int | None = None,
    max_seconds: float | None = None,
    fail_fast: bool = False,
    model: str | None = None,
    model_port: int | None = None,
) -> GateResult:
    """Runs the probes against the stores that `target` makes, or against the reference.

    `target_spec` is the FILE.py:NAME or module:NAME from which reproduction scripts load the
    target. `progress` is called with (probe, histories done, histories in all).
    `timeout` is the seconds that one call may take, and `require` names the probes without
    whose support there is no conclusion. The search ends after `max_calls` calls to the store,
    after `max_seconds`, or with `fail_fast` at its first finding. pyproject.toml is not read.
    `model` is "stand-in", or a URL to relay to. OPENAI_BASE_URL then points at the gate, on
    `model_port` if one is given, for as long as the run lasts.
    Raises InputError for an unknown probe or budget, or a target without write and search.
    """
    from engramgate.probes import gate  # Hypothesis loads only when there is a run
    from engramgate.probes.config import Config

    config = Config(
        target=target_spec,
        budget=budget,
        seed=seed,
        timeout=timeout,
        require=(require,) if isinstance(require, str) else tuple(require),
        waivers=tuple(waivers),
        max_calls=max_calls,
        max_seconds=max_seconds,
        fail_fast=fail_fast,
        model=model,
        model_port=model_port,
    )
    return gate.Gate(target, probes, corpus, config).run(on_history=progress)
