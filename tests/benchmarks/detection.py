"""How often the gate catches each seeded fault, and passes each sound store.

python tests/benchmarks/detection.py faults       the faults that each seed misses
python tests/benchmarks/detection.py curve        the faults found within so many calls
python tests/benchmarks/detection.py controls     the stores with no fault that get a wrong verdict
python tests/benchmarks/detection.py reference    the reference's verdict and time

It prints a line for each seed, so a run that is cut short still says how far it came. The curve
runs all probes together, and counts the calls until the first finding, before it is shrunk.

These arguments measure what docs/reference/evidence.md reports:

faults --seeds 1
curve --seeds 1
curve --seeds 1 --blind faulty more_faulty deployed_faulty short_faulty
controls --seeds 1 --budget quick
controls --seeds 20 --budget quick --with-model
"""

import argparse
import math
import sys
from functools import partial
from importlib import import_module
from itertools import chain, islice
from multiprocessing import Pool
from pathlib import Path

from engramgate.corpus import read_corpus
from engramgate.probes import PROBES, run_gate
from engramgate.probes.config import Config
from engramgate.probes.faults import CONTROLS, FAULTS
from engramgate.probes.faults.catalogue import model_for
from engramgate.probes.model_stand_in.serving import serving
from engramgate.probes.reproduction import told
from engramgate.probes.search import Search
from engramgate.probes.selftest import try_fault

sys.path.insert(0, str(Path(__file__).parents[1] / "blind"))
CAPS = (50, 100, 250, 500, 1000, 2500, 5000, 10_000, 100_000)


def model_of(store):
    return "stand-in" if store.__module__.startswith("model_") else model_for(store)


def faults(options, seed):
    tries = [try_fault(fault, seed, scripts=not options.no_scripts) for fault in FAULTS]
    missed = [each.name for each in tries if not each.caught]
    return f"caught {len(tries) - len(missed)} of {len(tries)}, missed {missed}"


def curve(options, seed):
    """Each seeded fault must give its own kind of finding, and a blind one any."""
    due = [(fault.store, {(fault.probe, fault.kind)}) for fault in FAULTS]
    if options.blind:
        due = [(s, None) for name in options.blind for s in import_module(name).FAULTY]
    caps = [cap for cap in CAPS if cap <= options.most]
    calls = [calls_until(store, wanted, seed, caps[-1]) for store, wanted in due]
    found = ", ".join(f"{sum(each <= cap for each in calls)} in {cap:,}" for cap in caps)
    return f"of {len(due)} faults, {found} calls"


def calls_until(store, wanted, seed, most):
    with serving(model_of(store)):
        search = Search(store, PROBES, Config(seed=seed, max_calls=most), polish=False)
        for _ in chain(search.histories(), [None]):  # the last may have been cut short
            if search.triage.cases.keys() & (wanted or search.triage.cases):
                return search.meter.searching
    return math.inf


def controls(options, seed):
    import deployed_bases
    import model_sound
    import more_bases
    import short_faulty
    import sound

    blind = (sound, more_bases, deployed_bases, short_faulty, model_sound)
    due = CONTROLS | {store: "pass" for module in blind for store in module.SOUND}
    due = {store: due[store] for store in due if model_of(store) or not options.with_model}
    if options.histories:
        stores = [store for store in due if due[store] == "pass"]
        faulted = {s.__name__: what for s in stores if (what := sample(s, seed, options.histories))}
        return f"{len(stores) - len(faulted)} of {len(stores)} are clean, not {faulted}"
    settings = {"seed": seed, "budget": options.budget}
    verdicts = {store: run_gate(store, model=model_of(store), **settings).verdict for store in due}
    wrong = {
        store.__name__: verdict for store, verdict in verdicts.items() if verdict != due[store]
    }
    return f"{len(due) - len(wrong)} of {len(due)} verdicts are right, not {wrong}"


def sample(store, seed, most):
    """Findings, crashes and failed controls in each probe's first histories."""
    with serving(model_of(store)):
        search = Search(store, PROBES, Config(seed=seed), scripts=False, polish=False)
        for name in PROBES:
            list(islice(search.histories([name]), most))
    troubles = [each for run in search.runs.values() for each in run.crashes + run.tally.doubts]
    cases = search.triage.cases.values()
    return [*((case.kind, *map(told, case.steps)) for case in cases), *troubles]


def reference(options, seed):
    texts = read_corpus(options.corpus).texts if options.corpus and seed % 2 else ()
    result = run_gate(seed=seed, corpus=texts, budget=options.budget)
    source = "corpus" if texts else "invented"
    return f"{result.verdict} on {source} texts, {result.calls:,} calls, {result.seconds:.0f} s"


if __name__ == "__main__":
    measures = {"faults": faults, "curve": curve, "controls": controls, "reference": reference}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=measures)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--seeds", type=int, default=4)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--no-scripts", action="store_true", help="faults: drawn histories alone")
    parser.add_argument("--histories", type=int, help="controls: only so many for each probe")
    parser.add_argument("--with-model", action="store_true", help="controls: only those with one")
    parser.add_argument("--budget", default="default", help="controls, reference")
    parser.add_argument("--most", type=int, default=10_000, help="curve: calls")
    parser.add_argument("--blind", nargs="+", help="curve: these modules of tests/blind instead")
    parser.add_argument("--corpus", help="reference: the texts for odd seeds")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    with Pool(options.workers) as pool:
        lines = pool.imap(partial(measures[options.what], options), seeds)
        for seed, line in zip(seeds, lines, strict=True):
            print(f"seed {seed}: {line}", flush=True)
