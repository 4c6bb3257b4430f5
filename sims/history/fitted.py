"""The scenarios that a history is run under: the user's choices, and its own estimates."""

from bisect import bisect_right
from dataclasses import replace

import numpy as np
from msgspec import structs

from engramgate.errors import InputError
from engramgate.sims.history.fit import Fit
from engramgate.sims.history.record import History
from engramgate.sims.material import MIN_TEXTS, Material
from engramgate.sims.model.world import by_label
from engramgate.sims.scenario import MAX_EVENTS, MAX_SHARED, MAX_TENANTS, Scenario

# All else is the history's to say.
CHOICES = ("opt_in", "share_rate", "searches_per_tenant", "alpha", "witnesses")
_TIMES = ("promotion_delay_days", "window_days")
_PROJECTED_PUBLIC = 10_000
_SKEWED_PUBLIC = 5000
_SKEWED_TENANTS = 600
_TEXTS_A_TOPIC = range(20, 100)


def fitted_scenario(history: History, fit: Fit | None, given: Scenario) -> Scenario:
    """The user's choices with the history's estimates. The model's limits do not bind it.

    Its `tenants` is how far the projection goes: see `wanted_tenants`. Unless the user set that, it
    stops early at 10,000 public engrams, or at half as many again as today's.

    With on-join timing, a text is shared when it is written. Unless the user set `window_days`, the
    window is then the least of 60 days, an eighth of the history, and 1.2 times the days for which
    a tenant writes. With continuous timing, the delay and the window hold as given.
    """
    today, usual = len(history.names), Scenario()
    if (public := given.opt_in * given.share_rate * len(history.days)) > MAX_SHARED:
        raise InputError(
            f"that makes {public:,.0f} texts public, and the limit is {MAX_SHARED:,}; "
            "lower opt_in or share_rate"
        )
    keys = {key: getattr(given, key) for key in (*CHOICES, *_TIMES)}
    keys |= {"timing": "continuous", "writes_per_tenant": len(history.days) / today}
    if fit:
        keys |= {key: estimate.value for key, estimate in fit.estimates.items()}
        keys["active_days"] = float(f"{min(fit.active_days, 100_000):.4g}")
        keys["arrival_rate"] = float(np.clip(keys["arrival_rate"], 1e-4, 1e6))
    if given.timing == "on-join":
        keys["promotion_delay_days"] = 0.0
    if given.timing == "on-join" and given.window_days == usual.window_days:
        # Long enough for a tenant's texts, and short enough for the history to hold several.
        window = min(given.window_days, history.today / 8, 1.2 * keys.get("active_days", np.inf))
        keys["window_days"] = float(f"{window:.3g}")
    scenario = structs.replace(usual, tenants=wanted_tenants(history, given), **keys)
    if not (fit and fit.growing):
        return structs.replace(scenario, tenants=today)
    asked = scenario.tenants == given.tenants != usual.tenants
    return cut_short(
        history, scenario, MAX_SHARED if asked else max(_PROJECTED_PUBLIC, 1.5 * public)
    )


def wanted_tenants(history: History, given: Scenario) -> int:
    """As far as was asked, or else twice today's and no fewer than the model's default."""
    today, usual = len(history.names), Scenario().tenants
    if usual != given.tenants >= today:
        return given.tenants
    return min(max(2 * today, usual), MAX_TENANTS)


def cut_short(history: History, scenario: Scenario, public: float) -> Scenario:
    """With fewer `tenants`, if a projection would have more than about so many public engrams."""
    today, ages = len(history.names), history.today - history.arrivals

    def texts_at(tenants: int) -> float:
        later = np.arange(tenants - today) / scenario.arrival_rate
        days, lifetime = len(later) / scenario.arrival_rate, max(scenario.active_days, 1e-9)
        writing = np.append(np.clip(lifetime - ages, 0, days), np.minimum(lifetime, later + 1e-9))
        return len(history.days) + scenario.writes_per_tenant * float(writing.sum()) / lifetime

    most = min(MAX_EVENTS, public / max(scenario.opt_in * scenario.share_rate, 1e-9))
    more = bisect_right(range(today + 1, scenario.tenants + 1), most, key=texts_at)
    return structs.replace(scenario, tenants=today + more)


def unused_keys(given: Scenario, used: Scenario) -> list[str]:
    """Those that were changed from their defaults, and that a replay takes no notice of."""
    return [
        key
        for key in given.__struct_fields__
        if getattr(given, key) not in (getattr(Scenario(), key), getattr(used, key))
    ]


def runnable(scenario: Scenario, public: int = MAX_SHARED) -> Scenario:
    """With fewer `tenants`, if the model could not draw so many, or would pass so many public."""
    writes = min(scenario.writes_per_tenant, public)
    by_public = public / max(writes * scenario.opt_in * scenario.share_rate, 1e-9)
    by_events = MAX_EVENTS / (writes + scenario.searches_per_tenant + 1)
    tenants = max(1, int(min(scenario.tenants, by_public, by_events)))
    return structs.replace(scenario, tenants=tenants, writes_per_tenant=writes)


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
    quick = structs.replace(
        scenario,
        tenants=min(scenario.tenants, _SKEWED_TENANTS),
        writes_per_tenant=scenario.writes_per_tenant * scenario.share_rate,
        share_rate=1,
        searches_per_tenant=0,
    )
    return runnable(quick, _SKEWED_PUBLIC), material
