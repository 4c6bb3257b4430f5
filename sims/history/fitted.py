"""The scenarios that a history is run under: the user's choices, and its own estimates."""

from dataclasses import replace

import numpy as np

from engramgate.sims.history.fit import Fit
from engramgate.sims.history.record import History
from engramgate.sims.material import MIN_TEXTS, Material
from engramgate.sims.model.world import by_label
from engramgate.sims.scenario import MAX_EVENTS, MAX_TENANTS, Scenario

# All else is the history's to say.
CHOICES = ("opt_in", "share_rate", "searches_per_tenant", "alpha", "witnesses")
_TIMES = ("promotion_delay_days", "window_days")
_PROJECTED_PUBLIC = 20_000
_SKEWED_PUBLIC = 5000
_SKEWED_TENANTS = 600
_TEXTS_A_TOPIC = range(20, 100)


def fitted_scenario(history: History, fit: Fit | None, given: Scenario) -> Scenario:
    """Its `tenants` is how far the projection goes: twice today's, or as far as was asked."""
    today = len(history.names)
    keys = {key: getattr(given, key) for key in (*CHOICES, *_TIMES)}
    keys |= {"timing": "continuous", "writes_per_tenant": len(history.days) / today}
    if fit:
        keys |= {key: estimate.value for key, estimate in fit.estimates.items()}
        keys["active_days"] = float(f"{min(fit.active_days, 100_000):.4g}")
        keys["arrival_rate"] = float(np.clip(keys["arrival_rate"], 1e-4, 1e6))
        keys["writes_per_tenant"] = min(keys["writes_per_tenant"], MAX_EVENTS / today / 2)
    if given.timing == "on-join":
        # Long enough for a tenant's texts, and short enough for the history to hold several.
        window = min(given.window_days, history.today / 8, 1.2 * keys.get("active_days", np.inf))
        keys |= {"promotion_delay_days": 0.0, "window_days": float(f"{window:.3g}")}
    scenario = Scenario().replace(tenants=today, **keys)
    wanted = given.tenants if given.tenants > max(today, Scenario().tenants) else 0
    usual = within(scenario, max(2 * today, Scenario().tenants), _PROJECTED_PUBLIC)
    return scenario.replace(tenants=max(today, wanted or usual)) if fit else scenario


def unused_keys(given: Scenario, fit: Fit | None) -> list[str]:
    """Those that were changed from their defaults, and that a replay takes no notice of."""
    used = {*CHOICES, "tenants", "timing", "window_days", "active_days"}
    used |= {"promotion_delay_days"} if given.timing == "continuous" else set()
    found = {key: estimate.value for key, estimate in fit.estimates.items()} if fit else {}
    return [
        key
        for key in given.__struct_fields__
        if key not in used and getattr(given, key) not in (getattr(Scenario(), key), found.get(key))
    ]


def within(scenario: Scenario, tenants: int, public: int) -> int:
    """That many tenants, or fewer, so that a run has about so many public engrams at most."""
    writes = scenario.writes_per_tenant
    by_public = public / max(writes * scenario.opt_in * scenario.share_rate, 1e-9)
    by_events = MAX_EVENTS / (writes + scenario.searches_per_tenant + 1)
    return max(1, int(min(tenants, by_public, by_events, MAX_TENANTS)))


def against_even_topics(history: History, scenario: Scenario) -> tuple[Scenario, Material] | None:
    """A drawn network like the history's, on a corpus in which its topics are about equal."""
    whole = history.material
    shuffled = np.random.default_rng(0).permutation(len(whole.texts))
    topics = [each for each in by_label(shuffled, whole) if len(each) >= _TEXTS_A_TOPIC.start]
    if len(topics) < 2:
        return None
    most = min(_TEXTS_A_TOPIC.stop, int(np.median([len(each) for each in topics])))
    rows = np.concatenate([each[:most] for each in topics])
    if len(rows) < MIN_TEXTS:
        return None
    kept, labels = np.unique(whole.labels[rows], return_inverse=True)
    material = replace(
        whole,
        texts=tuple(whole.texts[row] for row in rows),
        vectors=whole.vectors[rows],
        labels=labels,
        label_names=tuple(whole.label_names[label] for label in kept),
    )
    # Writing only what would be shared gives the same public engrams, sooner.
    quick = scenario.replace(
        tenants=within(scenario, min(scenario.tenants, _SKEWED_TENANTS), _SKEWED_PUBLIC),
        writes_per_tenant=scenario.writes_per_tenant * scenario.share_rate,
        share_rate=1,
        searches_per_tenant=0,
    )
    return quick, material
