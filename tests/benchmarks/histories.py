"""How a replay's methods do on histories whose truth is known.

python tests/benchmarks/histories.py CORPUS.csv

It draws 20 histories of 200 tenants at skew 1. In ten, tenants write about 50 texts on joining. In
ten, they differ in size and write about 20 over 20 days. The outage is one sentence, which some of
the last 100 tenants write once. It is tested against the history's own earlier part, with
everything shared. Skew 0 draws the corpus's own uneven mix.
"""

import os
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from engramgate.sims import Scenario, draw_history, load_history, load_material
from engramgate.sims.history import check, replay
from engramgate.sims.history.fit import fit
from engramgate.sims.history.fitted import fitted_scenario
from engramgate.sims.history.world import Setting
from engramgate.sims.model.network import Extensions
from engramgate.sims.model.substrate_memory import _Lookup
from engramgate.substrate import MiniLMEmbedder
from engramgate.substrate.embedders import unit_vectors

OUTAGE = "Login fails with error 503"
SCENARIOS = (
    Scenario(tenants=200),
    Scenario(
        tenants=200, timing="continuous", active_days=20, writes_per_tenant=20, size_spread=0.7
    ),
)


def setting_of(rows, embedder):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ENGRAMGATE_CACHE"] = folder
        rows.to_csv(Path(folder, "history.csv"), index=False)
        history = load_history(Path(folder, "history.csv"), embedder=embedder)
    return Setting(history, fit(history), replay._chances(history, None), 0)


def holds(setting, truth):
    found = setting.fit.estimates.items()
    return all(e.low <= getattr(truth, key) <= (e.high or np.inf) for key, e in found)


def alarms(setting):
    everything = fitted_scenario(setting.history, None, Scenario(opt_in=1, share_rate=1))
    return replay._replayed(setting, everything, 0, Extensions()).measures["any_significant"]


def checks_out(whole):
    half, given = check.first_half(whole), Scenario(tenants=len(whole.history.names))
    early, late = (fitted_scenario(each.history, each.fit, given) for each in (half, whole))
    predicted = [replay._predicted(half, early, n, Extensions()) for n in range(20)]
    replayed = [replay._replayed(whole, late, n, Extensions()).measures for n in range(20)]
    return check.check_table(whole, predicted, replayed)["within"].all()


def trial(truth, material, embedder, seed):
    rows = draw_history(truth, material, seed=seed)
    steady = setting_of(rows, embedder)
    unlabelled = setting_of(rows.drop(columns="label"), embedder)
    found = {
        "fit holds, with labels": holds(steady, truth),
        "fit holds, without": holds(unlabelled, truth),
        "second half predicted": checks_out(steady),
        "steady history alarms": alarms(steady),
    }
    later = rows[rows["tenant"].isin(rows["tenant"].unique()[100:])]
    for share in (0.2, 0.3, 0.5):
        reports = later.groupby("tenant").sample(random_state=0).sample(frac=share, random_state=0)
        troubled = pd.concat([rows, reports.assign(text=OUTAGE)])
        found[f"outage of {share:.0%} found"] = alarms(setting_of(troubled, embedder))
    even = draw_history(truth.replace(topic_skew=0), material, seed=seed).drop(columns="label")
    _, low, high = unlabelled.fit.estimates["topic_skew"]
    flat = setting_of(even, embedder).fit.estimates["topic_skew"].value
    return found, {"skew 1, low end": low, "skew 1, high end": high, "skew 0, estimate": flat}


material = load_material(sys.argv[1])
vectors = np.vstack([material.vectors, unit_vectors(MiniLMEmbedder(), [OUTAGE])])
embedder = _Lookup(replace(material, texts=(*material.texts, OUTAGE), vectors=vectors))
trials = joblib.Parallel(-1)(
    joblib.delayed(trial)(truth, material, embedder, seed)
    for truth in SCENARIOS
    for seed in range(200, 210)
)
counts, skews = map(pd.DataFrame, zip(*trials, strict=True))
print(counts.sum().to_string(), f"\nof {len(trials)}; medians without labels:")
print(skews.median().round(2).to_string())
