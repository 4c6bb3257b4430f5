"""The HTTP server in front of an endpoint. It listens on loopback only."""

import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer

from engramgate.errors import InputError
from engramgate.probes.model_stand_in.endpoint import Endpoint
from engramgate.probes.model_stand_in.replies import Reply

HOST = "127.0.0.1"
_LARGEST_REQUEST = 32 * 2**20  # bytes


class Server(ThreadingTCPServer):
    """It serves from the moment that it is made. Its `endpoint` may be changed meanwhile."""

    allow_reuse_address = daemon_threads = True
    request_queue_size = 128

    def __init__(self, port: int) -> None:
        self.endpoint = Endpoint()
        self.connections: set[socket.socket] = set()
        try:
            super().__init__((HOST, port), _Handler)
        except OSError as error:
            raise InputError(f"model-port {port} cannot be used: {error.strerror}") from None
        self.port = self.server_address[1]
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def close(self) -> None:
        """A client that keeps its connection must not go on reaching this endpoint."""
        self.shutdown()
        self.server_close()
        for connection in list(self.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


class _Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        with suppress(OSError):  # the client has gone
            super().handle()
        self.server.connections.discard(self.connection)

    def finish(self) -> None:
        with suppress(OSError):
            super().finish()

    def handle_expect_100(self) -> bool:
        self.connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        return True

    def do_GET(self) -> None:
        self._serve(None)

    def do_POST(self) -> None:
        try:
            body = self._body()
        except ValueError:
            self.close_connection = True
            limit = f"a request must state its length, of at most {_LARGEST_REQUEST // 2**20} MiB"
            self._send(self.server.endpoint.refuse(413, limit))
        else:
            self._serve(body)

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("Transfer-Encoding", "").lower():
            return self._read(int(self.headers.get("Content-Length", 0)), 0)
        body = bytearray()
        while size := int(self.rfile.readline(80).partition(b";")[0], 16):
            body += self._read(size, len(body))
            self.rfile.readline(80)
        self.rfile.readline(80)
        return bytes(body)

    def _read(self, size: int, had: int) -> bytes:
        if not 0 <= size <= _LARGEST_REQUEST - had:
            raise ValueError(size)
        return self.rfile.read(size)

    def _serve(self, body: bytes | None) -> None:
        headers = {name.lower(): value for name, value in self.headers.items()}
        self._send(self.server.endpoint.handle(self.path.removeprefix("/v1"), headers, body))

    def _send(self, reply: Reply) -> None:
        self.send_response_only(reply.status)
        length = {"Content-Type": reply.content_type, "Content-Length": str(len(reply.body))}
        for name, value in (reply.headers | length).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body)

    def log_message(self, *_: object) -> None:
        pass
