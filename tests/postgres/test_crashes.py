"""kill -9 on four writers and on the server.

ENGRAMGATE_KILL_ROUNDS=100 makes it the long run; add -s for the tally.
"""

import hashlib
import json
import os
import random
import subprocess
import sys
import time
from collections import Counter
from contextlib import ExitStack
from itertools import count
from pathlib import Path

import pytest

from engramgate.substrate import match_citations, verify_log

pytestmark = [pytest.mark.long, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]
TENANTS = ("acme", "globex", "acme", "initech")  # of the writers


class Writers:
    def __init__(self, folder, url, prefixes, store):
        self._folder, self._url, self._prefixes, self._store = folder, url, prefixes, store
        self._names, self._running = count(), {}
        self._held, self.tally = {}, Counter()
        for name in {*TENANTS, "reader"}:
            (agent := store.create_tenant(name)).opt_in()
            agent.save_key(folder / f"{name}.key")
        for number in range(len(TENANTS)):
            self.start(number)

    def start(self, number):
        script, name = Path(__file__).with_name("writer.py"), str(next(self._names))
        command = [*self._prefixes[number], sys.executable, script, self._folder, TENANTS[number]]
        with (said := self._folder / f"{name}.said").open("w") as file:
            process = subprocess.Popen([*command, name], stdin=subprocess.PIPE, stdout=file)
        with process.stdin:
            process.stdin.write(self._url.encode() + b"\n")
        self._running[number] = process, said

    def kill(self, number):
        process, _ = self._running.pop(number)
        process.kill()
        assert process.wait() == -9, "it died by itself"

    def kill_all(self):
        for number in [*self._running]:
            self.kill(number)

    def wait_until_all_write(self):
        sizes = {each: each[1].stat().st_size for each in self._running.values()}
        give_up = time.monotonic() + 120
        for (process, said), size in sizes.items():
            while said.stat().st_size == size:
                assert process.poll() is None and time.monotonic() < give_up
                time.sleep(0.01)

    def check(self):
        """Once all are dead."""
        store, folder = self._store, self._folder
        said = [
            line for file in folder.glob("*.said") for line in file.read_text().split("\n")[:-1]
        ]
        logs = {name: [*store.export_log(name)] for name in set(TENANTS)}
        reader, withdrawn = store.load_agent(folder / "reader.key"), []
        for tenant, kind, subject, seq, digest in map(json.loads, said):
            assert hashlib.sha256(b"\0" + logs[tenant][seq]).hexdigest() == digest
            withdrawn += [subject] * (kind == "withdrawal")
        assert withdrawn and not any(map(reader.get, withdrawn))
        for name in logs:
            store.export_bundle(name, folder / name, open_all=True)
            held = {"checkpoint": store.checkpoint(name), "since": self._held.get(name)}
            assert verify_log(store.export_log(name), store.vkey, **held)
            lines = (folder / name / "texts.jsonl").read_text().splitlines()
            texts = [json.loads(line)["content"]["text"] for line in lines]
            assert len(texts) == len(set(texts))  # none was entered twice
        for one, other in (("acme", "globex"), ("acme", "initech"), ("globex", "initech")):
            match = match_citations(folder / one, folder / other, store.vkey)
            assert match.ok and not match.undecided, match
            self.tally["citations"] += match.matched
        assert self.tally["citations"]
        self.tally |= {"acknowledged": len(said), "entries": sum(map(len, logs.values()))}

    def hold_checkpoints(self):
        self._held = self._held or {name: self._store.checkpoint(name) for name in set(TENANTS)}


@pytest.fixture
def site(helper, postgres, host, tmp_path):
    """Starts a server and the writers. With `standby`, their URL names that one too."""
    with ExitStack() as stack:
        address, prefixes = stack.enter_context(helper("namespaces.py").hosts(len(TENANTS)))
        print("in network namespaces:", bool(prefixes[0]))

        def start(standby=False):
            servers = [stack.enter_context(postgres.start(durable=True, host=address))]
            if standby:
                second = postgres.Server(postgres.programs, durable=True, host=address)
                servers.append(stack.enter_context(second))
                second.follow(servers[0])
            url = postgres.url_of(servers[0].dsn, port=",".join(str(s.port) for s in servers))
            writers = Writers(tmp_path, url, prefixes, host(url))
            stack.callback(writers.kill_all)
            writers.wait_until_all_write()
            writers.hold_checkpoints()
            return writers, *servers

        yield start


def test_nothing_acknowledged_is_lost_when_writers_and_the_server_are_killed(site):
    (writers, server), rng = site(), random.Random(0)
    for number in range(int(os.environ.get("ENGRAMGATE_KILL_ROUNDS", 3))):
        time.sleep(rng.random() / 5)
        writers.kill(doomed := number % len(TENANTS))
        time.sleep(rng.random() / 20)
        server.kill()
        server.start()
        writers.start(doomed)
        writers.wait_until_all_write()
    writers.kill_all()
    writers.check()
    print(dict(writers.tally))


def test_nor_when_a_synchronous_standby_is_promoted(site):
    writers, primary, standby = site(standby=True)
    time.sleep(0.5)
    writers.kill(0)
    primary.kill()
    standby.run("pg_ctl", "promote", "-w")
    writers.start(0)
    writers.wait_until_all_write()
    writers.kill_all()
    writers.check()
    print(dict(writers.tally))
