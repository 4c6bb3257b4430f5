"""The reference on PostgreSQL as a target of the gate, with `another()` in a second process.

Run as a script, this is that process.
"""

import inspect
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from multiprocessing.managers import BaseManager, DictProxy
from pathlib import Path

from engramgate.probes.reference import Reference
from engramgate.substrate import Substrate

SHARED = ("_keys", "_rights", "_logs")
METHODS = [name for name, _ in inspect.getmembers(Reference, inspect.isfunction) if name[0] != "_"]


class Worker(Reference):
    """The workers of one store know the same keys, and nothing else of each other."""

    def __init__(self, url, key_file, known):
        self._url, self._key_file = url, key_file
        self._keys, self._rights, self._logs = known
        self._entropy, self._clock = os.urandom, lambda: time.time_ns() // 10**6
        self._make_folder()
        self._open()

    def open_substrate(self, folder, **options):
        return Substrate(self._url, operator_key=self._key_file, **options | {"clock": None})

    def agent(self, actor):
        if actor in self._handles and self._handles[actor].key.public != self._keys[actor].public:
            del self._handles[actor]  # the other worker has replaced its key
        return super().agent(actor)


class Second(BaseManager):
    pass


_known = {}
Second.register("known", lambda url, name: _known.setdefault((url, name), {}), DictProxy)
Second.register(
    "worker",
    lambda url, key_file: Worker(url, key_file, [_known[url, name] for name in SHARED]),
    exposed=METHODS,
)


@contextmanager
def target(postgres, server, folder):
    secret = os.urandom(16).hex()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as short,  # a socket's path has a limit
        subprocess.Popen([sys.executable, __file__, f"{short}/socket"], **pipes) as process,
    ):
        try:
            print(secret, file=process.stdin, flush=True)
            second = Second(process.stdout.readline().strip(), secret.encode())
            second.connect()
            yield _first_worker(postgres, server, Path(folder), second)
        finally:
            process.kill()


def _first_worker(postgres, server, folder, second):
    class OnPostgres(Worker):
        others = 0

        def __init__(self):
            self._schema = postgres.new_schema(server.dsn)
            url = postgres.url_of(server.dsn, schema=self._schema)
            known = [second.known(url, name) for name in SHARED]
            super().__init__(url, folder / f"{self._schema}.key", known)

        def another(self):
            OnPostgres.others += 1
            return Remote(second.worker(self._url, self._key_file), self.files)

        def files(self):
            return server.files_of(self._schema)

        def close(self):
            super().close()
            postgres.drop_schemas(server.dsn, [self._schema])

    return OnPostgres


class Remote:
    def __init__(self, proxy, files):
        vars(self).update({name: partial(getattr(proxy, name)) for name in METHODS}, files=files)


if __name__ == "__main__":
    serving = Second(sys.argv[1], input().encode()).get_server()
    print(serving.address, flush=True)
    serving.serve_forever()
