"""A small HTTP server, in a thread of its own."""

import asyncio
import socket
import threading
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, Self

from engramgate.errors import EngramgateError, InputError

LOOPBACK = "127.0.0.1"
_CONNECTIONS = 512
_BODY_WITHIN_S = 30
_IDLE_S = 20.0  # longer than a client keeps a connection, so that it never uses a dying one


class Request(NamedTuple):
    method: str
    path: str
    headers: Mapping[str, str]  # by names in lower case
    body: bytes


class Reply(NamedTuple):
    status: int
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    headers: tuple[tuple[str, str], ...] = ()


class Declined(Exception):
    """A request gets this status, and the reason in plain text."""

    def __init__(self, status: int, reason: str) -> None:
        super().__init__(status, reason)
        self.reply = Reply(status, f"{reason}\n".encode(errors="replace"))


def listen(host: str, port: int) -> socket.socket:
    if not host:  # which a socket takes for every address
        raise InputError("the address to listen on is empty")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError, OverflowError) as error:  # TypeError is for a name beyond IDNA
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot listen on {host} port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def bracketed(host: str) -> str:
    return f"[{host}]" if host.count(":") > 1 else host


def url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    return f"http://{bracketed(address)}:{port}"


def _impatient_protocol() -> type[asyncio.Protocol]:
    """uvicorn's h11 limits the size of a request's headers, and not how long they may take."""
    from uvicorn.protocols.http.h11_impl import H11Protocol

    class Impatient(H11Protocol):
        def connection_made(self, transport: Any) -> None:
            super().connection_made(transport)
            self._look = self.loop.call_later(_IDLE_S, self._close_if_idle, None)

        def connection_lost(self, exc: Exception | None) -> None:
            self._look.cancel()
            super().connection_lost(exc)

        def _close_if_idle(self, last_answered: object) -> None:
            if self.cycle is last_answered:
                self.transport.abort()
                return
            answered = self.cycle if self.cycle.response_complete else False
            self._look = self.loop.call_later(_IDLE_S, self._close_if_idle, answered)

    return Impatient


class Listener:
    """Answers at `url` until it is closed. A request's body may have `limit` bytes."""

    def __init__(
        self, host: str, port: int, answer: Callable[[Request], Reply], limit: int
    ) -> None:
        import uvicorn

        self._answer, self._limit = answer, limit
        self._socket = listener = listen(host, port)
        self.url, self.address = url_of(listener), listener.getsockname()[0]
        config = uvicorn.Config(
            self._serve,
            interface="asgi3",
            http=_impatient_protocol(),
            loop="asyncio",
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=_CONNECTIONS,
            timeout_keep_alive=int(2 * _IDLE_S) + 1,
            timeout_graceful_shutdown=5,
        )
        self._server = uvicorn.Server(config)
        self._thread = threading.Thread(target=self._server.run, args=([listener],), daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _serve(
        self,
        scope: dict[str, Any],
        receive: Callable[[], Awaitable[dict[str, Any]]],
        send: Callable[[dict[str, Any]], Awaitable[None]],
    ) -> None:
        try:
            headers = {name.decode(): value.decode("latin-1") for name, value in scope["headers"]}
            request = Request(scope["method"], scope["path"], headers, await self._body(receive))
            reply = await asyncio.to_thread(self._answer, request)
        except Declined as declined:
            reply = declined.reply
        except EngramgateError:  # its message may name this machine's files
            reply = Declined(503, "the server cannot use its store just now").reply
        head = {"content-type": reply.content_type, "content-length": str(len(reply.body))}
        fields = [(name.encode(), v.encode()) for name, v in (*head.items(), *reply.headers)]
        await send({"type": "http.response.start", "status": reply.status, "headers": fields})
        await send({"type": "http.response.body", "body": reply.body})

    async def _body(self, receive: Callable[[], Awaitable[dict[str, Any]]]) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(_BODY_WITHIN_S):
                while True:
                    body += (part := await receive()).get("body", b"")
                    if len(body) > self._limit:
                        raise Declined(413, f"the request is larger than {self._limit:,} bytes")
                    if not part.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            raise Declined(408, f"the request did not arrive within {_BODY_WITHIN_S} s") from None
