"""The simulation's cost, embedding apart. Linux only.

python tests/benchmarks/growth.py CORPUS.csv [FOLDER]

It times the whole command, with the reference memory and the report: on a history without labels,
and on the corpus at the defaults. Memory is the peak over all processes.
"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from engramgate.sims import Scenario, draw_history, load_history, load_material

TENANTS, TEXTS = 1000, 100_000


def memory_of(pid):
    """Megabytes of a process and its descendants, with a page that they share counted once."""
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
        lists = [each.read_text() for each in Path(f"/proc/{pid}/task").glob("*/children")]
        return own / 1024 + sum(map(memory_of, " ".join(lists).split()))
    return 0


def measure(name, *arguments):
    command = [sys.executable, "-m", "engramgate", "simulate", *map(str, arguments)]
    started, peak = time.perf_counter(), 0
    with subprocess.Popen(command) as process:
        while process.poll() is None:
            peak = max(peak, memory_of(process.pid))
            time.sleep(0.5)
    print(f"{name}: {time.perf_counter() - started:.0f} s, {peak:.0f} MB", flush=True)


corpus, folder = sys.argv[1], Path(sys.argv[2] if sys.argv[2:] else tempfile.mkdtemp())
# The last few to arrive have not written yet.
scenario = Scenario(tenants=TENANTS + 20, timing="continuous", writes_per_tenant=115, size_spread=1)
rows = draw_history(scenario, load_material(corpus)).drop(columns="label")
rows = rows[rows["tenant"].isin(rows["tenant"].unique()[:TENANTS])]
is_first = ~rows.duplicated("tenant")
rows = rows.drop(rows[~is_first].sample(len(rows) - TEXTS, random_state=0).index)
rows["text"] += [f" (case {number})" for number in range(TEXTS)]  # no two alike, as in real life
rows.to_csv(folder / "history.csv", index=False)
print(load_history(folder / "history.csv"), flush=True)  # embeds it, once
measure("history", "--history", folder / "history.csv", "--out", folder / "history")
measure("corpus", "--corpus", corpus, "--out", folder / "corpus")
