"""A relay on loopback between a store and the tests' server, which breaks a commit off."""

import re
import select
import socket
import socketserver
import threading
from contextlib import contextmanager, suppress


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client = self.server, self.request
        if relay.is_down:
            return
        commit, is_armed = None, False
        with socket.create_connection(relay.target) as server, suppress(OSError):
            while data := (ready := select.select([client, server], [], [])[0][0]).recv(1 << 20):
                if ready is client:
                    prepared = re.search(rb"(s\d+\0)COMMIT\0", data)
                    commit = b"\0" + prepared[1] if prepared else commit
                    is_armed = relay.fault and (is_armed or relay.sign in data)
                    if is_armed and commit and commit in data:
                        self._break(server, data)
                        break
                (server if ready is client else client).sendall(data)

    def _break(self, server, data):
        relay = self.server
        fault, relay.fault = relay.fault, None
        if fault != "before":
            server.sendall(data)
            server.recv(1 << 20)
        if fault == "silence":
            self.request.recv(1)
        relay.is_down = relay.stays_down


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True
    fault, sign, is_down, stays_down = None, b"", False, False

    def cut(self, fault, sign, *, stays_down=False):
        """The commit after the bytes `sign`: "before" the server has it, "after" or "silence"."""
        self.fault, self.sign, self.stays_down = fault, sign, stays_down


@contextmanager
def relay_to(server):
    with Relay(("127.0.0.1", 0), _Connection) as relay:
        relay.target, relay.port = (server.host, server.port), relay.server_address[1]
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        yield relay
        relay.shutdown()
