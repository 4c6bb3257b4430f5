"""Gates the newest release of each memory that calls a language model, with the stand-in.

python tests/peers/with_models.py [EXTRA ...]   (or `make peers-models`)

Each runs at the quick budget and seed 0. The command fails if one crashes, never calls the model or
takes over two minutes, if a probe reaches no verdict, or if a finding's script does not show it.
"""

import json
import subprocess
import sys
import time
from dataclasses import dataclass

from environments import BUILD, ROOT, environment, python_that, uv

ADAPTERS = "engramgate.probes.adapters"
MOST_SECONDS = 120
QUIETLY = {"cwd": BUILD, "capture_output": True, "text": True}
COLUMNS = ("Release", "Calls", "Prompts", "Seconds", "Findings")


@dataclass(frozen=True)
class Library:
    extra: str  # of engramgate-slim, which names what to install
    package: str
    target: str
    python: tuple[int, int] = (3, 11)  # the oldest that will do


LIBRARIES = (
    Library("mem0", "mem0ai", f"{ADAPTERS}.mem0:Mem0Infer"),
    Library("langmem", "langmem", f"{ADAPTERS}.langmem:LangMem"),
    Library("llama-index", "llama-index-core", f"{ADAPTERS}.llama_index:LlamaIndex"),
    Library("graphiti", "graphiti-core", f"{ADAPTERS}.graphiti:Graphiti", (3, 12)),
    Library("crewai", "crewai", f"{ADAPTERS}.crewai:CrewAI"),
)


def gate(library):
    """Its row, and what went wrong. A finding is no problem, as long as its script shows it."""
    oldest = ".".join(map(str, library.python))
    if not (base := python_that(f"import sys; assert sys.version_info >= {library.python}")):
        return None, [f"found no Python {oldest} or newer"]
    python = environment(f"{library.extra}-with-model", base)
    slim = f"{ROOT / 'slim'}[{library.extra}]"
    fresh = ("--upgrade", "--reinstall-package", "engramgate-slim", "--compile-bytecode")
    uv("pip", "install", "--python", python, *fresh, slim)
    out = python.parents[1] / "gate"
    options = ("--target", library.target, "--model", "stand-in", "--budget", "quick", "--out", out)
    print(f"Gating {library.package} with the stand-in", file=sys.stderr)
    started = time.monotonic()
    ran = subprocess.run([python.with_name("engramgate"), "gate", *options], **QUIETLY)
    seconds = time.monotonic() - started
    if ran.returncode not in (0, 1, 3):
        return None, [ran.stderr.strip()[-300:]]
    run = json.loads((out / "gate.json").read_bytes())
    problems = [p["reason"] for p in run["probes"] if p["reason"] and p["verdict"] != "unsupported"]
    problems += ["the model was never called"] * (not run["model"]["prompts"])
    problems += [f"it took {seconds:.0f} s"] * (seconds > MOST_SECONDS)
    findings = [f for probe in run["probes"] for f in probe["findings"] if not f["same_as"]]
    for finding in findings:
        if subprocess.run([python, out / finding["script_name"]], **QUIETLY).returncode != 1:
            problems.append(f"the reproduction of {finding['kind']} does not show it")
    ask = f"from importlib.metadata import version; print(version({library.package!r}))"
    release = subprocess.check_output([python, "-c", ask], text=True).strip()
    counts = (f"{count:,}" for count in (run["calls"], run["model"]["prompts"]))
    kinds = ", ".join(f"`{finding['kind']}`" for finding in findings)
    return (f"{library.package} {release}", *counts, f"{seconds:.0f}", kinds), problems


def main():
    wanted = [
        library for library in LIBRARIES if library.extra in (sys.argv[1:] or [library.extra])
    ]
    BUILD.mkdir(parents=True, exist_ok=True)
    rows, problems = [COLUMNS, ("---",) * len(COLUMNS)], []
    for library in wanted:
        row, own = gate(library)
        rows += [row] * bool(row)
        problems += [f"{library.package}: {problem}" for problem in own]
    for cells in rows:
        print(f"| {' | '.join(cells)} |")
    sys.exit("\n".join(problems) or 0)


if __name__ == "__main__":
    main()
