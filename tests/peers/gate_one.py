"""Runs in a release's own environment: gate_one.py TARGET PROBE OUT.json. It knows no release."""

import sys
from pathlib import Path

import msgspec

from engramgate.probes import run_gate
from engramgate.probes.target_loader import load_target

if __name__ == "__main__":
    target, probe, out = sys.argv[1:]
    result = run_gate(load_target(target), probes=[probe], target_spec=target)
    Path(out).write_bytes(msgspec.json.encode(result))
