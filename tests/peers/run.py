"""`make peers`: the gate must find each known fault on its release, and not on the fixed one.

The gate is told nothing about the release. It runs one probe at the default budget and seed 0,
through the same adapter for every release of a library. For each row of known_faults.py:

- The faulty release must give that kind of finding, and its script must exit 1 there.
- On the fixed release the probe must reach a verdict without a crash, and not give that kind. That
  says nothing of the release's other behaviour.
- The faulty release's script must exit 0 on the fixed one.

All rows take about half an hour; `make peers-quick` runs the first two. In the table that it
prints, seconds are for the probe's whole run, and steps are those of the shrunk reproduction. Each
release has its own environment under build/peers/, where the records and scripts stay. A release's
own dependencies are not pinned. mem0 runs on Qdrant's local mode with `infer=False`.
"""

import argparse
import json
import subprocess
import sys
from functools import cache
from importlib import metadata
from pathlib import Path

from environments import BUILD, ROOT, call, environment, python_that, uv
from known_faults import FAULTS

HERE = Path(__file__).resolve().parent
# All that gating a user's store needs. The peers' own pins conflict with constraints.txt.
GATE_NEEDS = ("hypothesis", "msgspec", "numpy")
PEER_NEEDS = {"langgraph-checkpoint-sqlite": ("orjson",)}
# Many builds of Python cannot load SQLite extensions. Debian's and conda's can.
LOADS_EXTENSIONS = (
    "import sqlite3, sys; assert sys.version_info >= (3, 11);"
    "sqlite3.connect(':memory:').enable_load_extension(True)"
)
COLUMNS = ("Fault", "Report", "Found on", "Not on", "Probe", "Finding", "Seconds", "Steps")


def label(release, extensions):
    return release.replace("==", "-") + ("-extensions" if extensions else "")


@cache
def python_with(release, extensions):
    name, version = release.split("==")
    if name == "chromadb" and metadata.version(name) == version:
        return Path(sys.executable)
    base = python_that(LOADS_EXTENSIONS) if extensions else sys.executable
    python = environment(label(release, extensions), base)
    needs = [f"{need}=={metadata.version(need)}" for need in GATE_NEEDS]
    uv("pip", "install", "--python", python, release, "httpx", *needs, *PEER_NEEDS.get(name, ()))
    uv("pip", "install", "--python", python, "--no-deps", "--editable", ROOT)
    return python


@cache
def gate(release, extensions, target, probe):
    python = python_with(release, extensions)
    print(f"Running {probe} on {release}", file=sys.stderr)
    record = BUILD / f"{label(release, extensions)}-{target.rpartition(':')[2]}-{probe}.json"
    call(python, HERE / "gate_one.py", target, probe, record, cwd=BUILD)
    return json.loads(record.read_bytes())["probes"][0]


def reproduce(fault, finding, release):
    script = BUILD / finding["script_name"]
    script.write_text(finding["script"], encoding="utf-8")
    python = python_with(release, fault.sqlite_extensions)
    return subprocess.run([python, script], cwd=BUILD, capture_output=True).returncode


def check_found(fault, kind, finding):
    if finding is None:
        yield f"{kind} was not found on {fault.shows_on}"
    elif (status := reproduce(fault, finding, fault.shows_on)) != 1:
        yield f"the reproduction of {kind} exits {status} on {fault.shows_on}"


def check_clean(fault, kind, finding):
    result = gate(fault.clean_on, fault.sqlite_extensions, fault.target, fault.probe)
    if result["verdict"] not in ("pass", "fail") or result["reason"]:
        yield f"the run on {fault.clean_on} shows nothing: {result['reason']}"
    if any(other["kind"] == kind for other in result["findings"]):
        yield f"{kind} was also found on {fault.clean_on}"
    if finding and (status := reproduce(fault, finding, fault.clean_on)) != 0:
        yield f"the reproduction of {kind} exits {status} on {fault.clean_on}"


def row(fault, result, findings):
    return (
        fault.name,
        fault.report,
        fault.shows_on.replace("==", " "),
        fault.clean_on.split("==")[1] if fault.clean_on else "",
        f"`{fault.probe}`",
        ", ".join(f"`{finding['kind']}`" for finding in findings) or "MISSED",
        f"{result['seconds']:.0f}",
        ", ".join(str(len(finding["steps"])) for finding in findings),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="only the part that CI runs")
    quick = parser.parse_args().quick
    BUILD.mkdir(parents=True, exist_ok=True)
    rows, problems = [COLUMNS, ("---",) * len(COLUMNS)], []
    for fault in (fault for fault in FAULTS if fault.quick or not quick):
        if fault.sqlite_extensions and not python_that(LOADS_EXTENSIONS):
            problems.append(f"{fault.name}: found no Python 3.11+ that loads SQLite extensions")
            continue
        result = gate(fault.shows_on, fault.sqlite_extensions, fault.target, fault.probe)
        found = {finding["kind"]: finding for finding in result["findings"]}
        for kind in fault.kinds:
            for check in (check_found, check_clean) if fault.clean_on else (check_found,):
                problems += [f"{fault.name}: {p}" for p in check(fault, kind, found.get(kind))]
        rows.append(row(fault, result, [found[kind] for kind in fault.kinds if kind in found]))
    for cells in rows:
        print(f"| {' | '.join(cells)} |")
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
