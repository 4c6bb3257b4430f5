"""kill -9 on a writer. ENGRAMGATE_KILL_ROUNDS=100 makes it the long run; add -s for the tally."""

import hashlib
import json
import os
import random
import re
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from engramgate.substrate import HashingEmbedder, Substrate, verify_log

pytestmark = pytest.mark.once

# Each act, and about how long it takes, in seconds.
ACTS = {
    "write": 0.001,
    "promote": 0.0004,
    "erase": 0.003,
    "compact": 0.03,
    "demote": 0.0004,
    "search": 0.03,
}


def killed_during(kind, folder, number):
    """The acts that were acknowledged, each with its receipts, and the one under way, if any."""
    rng, lines = random.Random(number), []
    command = [sys.executable, Path(__file__).with_name("doomed_writer.py"), folder, str(number)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as writer:
        for line in writer.stdout:
            lines.append(line)
            if len(lines) > 20 and line.startswith(f'["{kind}"'):
                time.sleep(rng.random() * ACTS[kind])
                writer.kill()
                break
        lines += [line for line in writer.stdout if line.endswith("\n")]
    assert writer.returncode == -9
    said = [json.loads(line) for line in lines]
    done = [(*act, receipts) for act, (_, receipts) in zip(said[::2], said[1::2], strict=False)]
    return done, said[-1] if len(said) % 2 else ("nothing", None)


def after(state, kind, subject):
    """`state` maps an engram's id to its text and class."""
    if kind == "erase":
        return {id: engram for id, engram in state.items() if id not in subject}
    if kind in ("promote", "demote"):
        visibility = "private" if kind == "demote" else "network-public"
        return state | {subject: (state[subject][0], visibility)}
    return state


def test_a_killed_writer_loses_nothing_acknowledged_and_brings_nothing_back(tmp_path):
    with Substrate(tmp_path / "store", embedder=HashingEmbedder(32)) as store:
        for name in ("acme", "globex"):
            (agent := store.create_tenant(name)).opt_in()
            agent.save_key(tmp_path / f"{name}.key")
        agent.write("a note of globex's own")
        held = {name: store.checkpoint(name) for name in store.tenants()}
    state, tally = {}, Counter()
    for number in range(int(os.environ.get("ENGRAMGATE_KILL_ROUNDS", 4))):
        done, (kind, subject) = killed_during([*ACTS][number % len(ACTS)], tmp_path, number)
        tally[kind] += 1
        with Substrate(tmp_path / "store", exact_limit=20) as store:
            files = [path for path in (tmp_path / "store").rglob("*") if path.is_file()]
            on_disk = set(re.findall(rb"<<[\d.]+>>", b"".join(map(Path.read_bytes, files))))
            acme, globex = (store.load_agent(tmp_path / f"{name}.key") for name in held)
            leaves = list(store.export_log("acme"))
            for done_kind, done_subject, receipts in done:
                for index, (id, seq, h_self) in enumerate(receipts):
                    assert hashlib.sha256(b"\0" + leaves[seq]).hexdigest() == h_self
                    if done_kind == "write":
                        state[id] = (done_subject[index], "network-public")
                state = after(state, done_kind, done_subject)

            # The act under way took effect whole, or not at all.
            found = {hit.id: (hit.text, hit.visibility) for hit in acme.list()}
            if kind == "write" and (new := [id for id in found if id not in state]):
                state |= {id: (t, "network-public") for id, t in zip(new, subject, strict=True)}
            assert found in (state, after(state, kind, subject))
            state = found

            assert on_disk <= {text.split()[0].encode() for text, _ in state.values()}
            public = {id for id, (_, visibility) in state.items() if visibility != "private"}
            assert {hit.id for hit in globex.search("note", 1000) if hit.tenant == "acme"} == public
            for name, before in held.items():
                held[name] = now = store.checkpoint(name)
                assert verify_log(store.export_log(name), store.vkey, checkpoint=now, since=before)
    print("killed during", dict(tally))
