"""Verifying a bundle against raw Ed25519 in one run, and its peak memory.

Usage: python tests/benchmarks/verification.py [ENTRIES]

The log is signed here without a store, as a million commits would take far longer than the check:
a fifth writes, a fifth steps, and three fifths searches that were each served ten engrams.
"""

import hashlib
import json
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from nacl.signing import SigningKey

from engramgate.substrate import Key, verify_bundle
from engramgate.substrate.bundle import layout
from engramgate.substrate.log import merkle
from engramgate.substrate.log.canonical import STATEMENT_ID_TAG, canonical_record, tagged_hash
from engramgate.substrate.log.checkpoints import Checkpoint, VerifierKey, sign_note
from engramgate.substrate.log.identity import qnft


def history(operator, log, entries):
    rng, key, engrams = random.Random(0), Key.generate(), []
    header = {"v": 1, "log": log, "actor_qnft_seed_hex": qnft("a", log, ""), "key": key.public}
    for seq in range(entries):
        body, placed = {"commitment": rng.randbytes(32).hex()}, {}
        if seq == 0:
            kind, body = (
                "genesis",
                {"name": "t", "cause": "", "operator": operator, "principal": "a"},
            )
        elif seq % 5 == 1:
            kind = "write"
            body |= {
                "visibility_class": "private",
                "roles": [],
                "parent_chain": engrams[-1:],
                "step": None,
            }
        elif seq % 5 == 2:
            kind, body = "step", body | {"previous": None}
        else:
            kind, body = "read", body | {"op": "search", "step": None}
            placed = {"served": {log: rng.sample(engrams, min(10, len(engrams)))}}
        statement = header | {"type": kind, "n": seq + 1, "body": body}
        if kind == "write":
            engrams.append(tagged_hash(STATEMENT_ID_TAG, canonical_record(statement)))
        yield placed | {
            "chain_seq": seq,
            "time_ms": seq,
            "statement": statement,
            "sig": key.sign_statement(statement),
        }


def build(folder, entries):
    operator, tree, head = Key.generate(), merkle.RunningRoot(), bytes(32)
    log, vkey = qnft("t", operator.public, ""), VerifierKey.of(operator)
    with (folder / layout.ENTRIES).open("wb") as file:
        for leaf in history(operator.public, log, entries):
            file.write((raw := canonical_record(leaf | {"h_prev": head.hex()})) + b"\n")
            tree.add(head := merkle.leaf_hash(raw))
    empty, origin = hashlib.sha256().hexdigest(), vkey.origin(log)
    for name, text in {
        layout.TEXTS: "",
        layout.FOREIGN: "",
        layout.VKEY: str(vkey),
        layout.CHECKPOINT: sign_note(Checkpoint(origin, entries, tree.root()).text, operator),
        layout.MANIFEST: sign_note(
            layout.manifest_text(
                origin, entries, dict.fromkeys((layout.TEXTS, layout.FOREIGN), empty)
            ),
            operator,
        ),
    }.items():
        (folder / name).write_text(text, encoding="utf-8")


def raw_rate(count=10_000):
    key = SigningKey.generate()
    signed, began = key.sign(bytes(450)), time.process_time()
    for _ in range(count):
        key.verify_key.verify(signed)
    return count / (time.process_time() - began)


def measure(folder):
    before, began = raw_rate(), time.process_time()
    verdict = verify_bundle(folder, (folder / layout.VKEY).read_text())
    rate = verdict.entries / (time.process_time() - began)
    assert verdict, verdict
    raw = (before + raw_rate()) / 2
    peak_kb = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    figures = {"entries": verdict.entries, "per_second": rate, "raw_per_second": raw}
    return figures | {"ratio": rate / raw, "peak_mb": int(peak_kb) // 1024}


if __name__ == "__main__":
    argument = sys.argv[1] if sys.argv[1:] else "100000"
    if argument.isdigit():
        with tempfile.TemporaryDirectory() as scratch:
            build(Path(scratch), int(argument))
            subprocess.run([sys.executable, __file__, scratch], check=True)  # for a clean peak
    else:
        print(json.dumps(measure(Path(argument))))
