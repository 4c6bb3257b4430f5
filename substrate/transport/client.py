"""Sends a request to exactly the URL that was listed: no redirect, no proxy, no long wait."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import TYPE_CHECKING, NamedTuple, TypeVar
from urllib.parse import urlsplit

from engramgate._readable import one_line
from engramgate.errors import InputError
from engramgate.substrate.errors import Refused
from engramgate.substrate.records import Failure, FailureKind

if TYPE_CHECKING:
    import ssl

    import httpx

K = TypeVar("K")
T = TypeVar("T")
_CONNECTIONS = 64  # to one URL
_QUOTED = 300  # characters of what another party says


class Failed(Exception):
    def __init__(self, kind: FailureKind, reason: str) -> None:
        super().__init__(kind, reason)
        self.kind, self.reason = kind, reason

    @classmethod
    def refused(cls, refusal: Refused) -> Failed:
        """For an answer that did not pass this store's checks."""
        return cls("refused", f"its answer was refused: {refusal}")

    def of(self, name: str) -> Failure:
        return Failure(name, self.kind, one_line(self.reason[: 2 * _QUOTED]))


class Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    body: bytes

    def declined(self) -> Failed:
        if 300 <= self.status < 400:
            return Failed("refused", "it answered with a redirect, and none is followed")
        said = self.body[:_QUOTED].decode(errors="replace").strip()
        return Failed("declined", f"it answered {self.status}: {said!r}")


def check_url(url: str, whose: str) -> str:
    import httpx

    try:
        parts = urlsplit(url := url.strip())
        is_plain = httpx.URL(url).host and parts.port != 0 and not set(url) & set("?#@ ")
    except (ValueError, AttributeError, TypeError, httpx.InvalidURL):
        is_plain = False
    if not is_plain or parts.scheme not in ("http", "https"):
        raise InputError(f"{whose} URL must be like https://HOST:PORT, with no password or query")
    return url.rstrip("/")


def side_by_side(call: Callable[[K], T], parties: Sequence[K]) -> list[T]:
    """So that a slow one delays no other."""
    if len(parties) < 2:
        return [*map(call, parties)]
    with ThreadPoolExecutor(len(parties)) as pool:
        return [*pool.map(call, parties)]


@cache
def _certificates() -> ssl.SSLContext:
    import httpx

    return httpx.create_ssl_context()


class Client:
    """Threads may share it. It keeps connections open, apart for each URL."""

    def __init__(self) -> None:
        self._pools: dict[str, httpx.HTTPTransport] = {}
        self._lock = threading.Lock()

    def post(
        self, url: str, body: bytes, headers: Mapping[str, str], limit: int, timeout_s: float
    ) -> Response:
        """Raises `Failed` once the answer passes `limit` bytes, or the time is up."""
        pool, done = self._pool(url), Future[Response]()

        def exchange() -> None:
            try:
                done.set_result(_exchange(pool, url, body, headers, limit, timeout_s))
            except Exception as error:
                done.set_exception(error)

        # A socket's timeout starts again at each byte, so it does not bound one who trickles them.
        threading.Thread(target=exchange, daemon=True).start()
        try:
            return done.result(timeout_s)
        except TimeoutError:
            if not done.done():
                self._retire(url, pool, timeout_s)
            raise Failed("unreachable", f"it did not answer within {timeout_s:g} s") from None

    def close(self) -> None:
        with self._lock:
            while self._pools:
                self._pools.popitem()[1].close()

    def _retire(self, url: str, pool: httpx.HTTPTransport, after_s: float) -> None:
        """Ends an exchange that goes on and on, once others in that pool have had their time."""
        with self._lock:
            if self._pools.get(url) is pool:
                del self._pools[url]
        closing = threading.Timer(after_s, pool.close)
        closing.daemon = True
        closing.start()

    def _pool(self, url: str) -> httpx.HTTPTransport:
        import httpx

        with self._lock:
            if url not in self._pools:
                limits = httpx.Limits(max_connections=_CONNECTIONS)
                self._pools[url] = httpx.HTTPTransport(_certificates(), limits=limits)
            return self._pools[url]


def _exchange(
    pool: httpx.HTTPTransport,
    url: str,
    body: bytes,
    headers: Mapping[str, str],
    limit: int,
    timeout_s: float,
) -> Response:
    import httpx

    give_up, timeouts = time.monotonic() + timeout_s, httpx.Timeout(timeout_s).as_dict()
    request = httpx.Request(
        "POST", url, content=body, headers=headers, extensions={"timeout": timeouts}
    )
    try:
        response, received = pool.handle_request(request), bytearray()
        try:
            for chunk in response.iter_raw():  # never decompressed
                received += chunk
                if len(received) > limit:
                    raise Failed("refused", f"its answer is larger than {limit:,} bytes")
                if time.monotonic() > give_up:
                    raise TimeoutError
        finally:
            response.close()
    except httpx.TimeoutException:
        raise TimeoutError from None
    except (httpx.HTTPError, UnicodeError) as error:
        raise Failed("unreachable", f"it cannot be reached: {error}") from None
    return Response(response.status_code, response.headers, bytes(received))
