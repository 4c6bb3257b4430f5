"""Sends HTTP requests. It follows no redirect and keeps no cookie: each would mix up callers."""

from collections.abc import Callable
from contextlib import closing, suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from urllib.request import getproxies, proxy_bypass

import httpx

from engramgate.probes.runner import calling
from engramgate.probes.service.reply import Reply, ServiceError, check_size, parsed

LONGEST_WAIT = 300  # seconds, in all, for one request
_MOST_TRIES = 30
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
# The gate times each call itself.
_TIMEOUTS = {"connect": 10, "read": None, "write": None, "pool": None}
# Sooner than servers close an idle connection, so that none is closed under a request.
_POOL = httpx.Limits(keepalive_expiry=1)


class Web:
    def __init__(self) -> None:
        self._transports: dict[tuple[str, str], httpx.HTTPTransport] = {}

    def send(
        self,
        request: httpx.Request,
        *,
        waits: bool = True,
        is_whole: Callable[[bytearray], bool] = lambda _: False,
    ) -> tuple[httpx.Response, bytes]:
        """`is_whole` ends the reading of a stream that the server keeps open."""
        waited = 0.0
        for tries in range(_MOST_TRIES):
            response, body = self._once(request, is_whole)
            if response.status_code != 429 or not waits:
                return response, body
            delay = _delay(response.headers.get("retry-after", ""), tries)
            if waited + delay > LONGEST_WAIT:
                break
            calling.pause(delay)
            waited += delay
        raise ServiceError(
            "the service answered with status 429 (too many requests), and asks for more than the"
            f" gate allows: {_MOST_TRIES} tries or {LONGEST_WAIT} s of waiting"
        )

    def close(self) -> None:
        while self._transports:
            self._transports.popitem()[1].close()

    def _once(
        self, request: httpx.Request, is_whole: Callable[[bytearray], bool]
    ) -> tuple[httpx.Response, bytes]:
        request.extensions["timeout"] = _TIMEOUTS
        body = bytearray()
        try:
            # Not a Client, which logs each URL, with any secret in it.
            with closing(self._transport(request.url).handle_request(request)) as response:
                response.request = request
                for chunk in response.iter_bytes():
                    body += chunk
                    check_size(len(body))
                    if is_whole(body):
                        break
        except httpx.HTTPError as error:
            raise Unreachable(str(error) or type(error).__name__) from None
        return response, bytes(body)

    def _transport(self, url: httpx.URL) -> httpx.HTTPTransport:
        if (key := (url.scheme, url.host)) not in self._transports:
            is_direct = url.host in _LOOPBACK or proxy_bypass(url.host)
            proxy = None if is_direct else getproxies().get(url.scheme)
            self._transports[key] = httpx.HTTPTransport(proxy=proxy, limits=_POOL)
        return self._transports[key]


class Unreachable(ServiceError):
    """No reply came from the address."""


def reply_of(response: httpx.Response, body: bytes) -> Reply:
    status = response.status_code
    failure = "" if response.is_success else f"status {status}"
    failure += ", a redirect, which the gate does not follow" * (300 <= status < 400)
    return Reply(
        document=parsed(body.decode(response.encoding or "utf-8", "replace")),
        failure=failure,
        code=status,
        headers=response.headers,
        url=str(response.request.url),
        link=response.links.get("next", {}).get("url"),
    )


def _delay(retry_after: str, tries: int) -> float:
    """A short wait that did not help is doubled, since services round theirs down."""
    asked = None
    with suppress(ValueError, TypeError):
        asked = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
    with suppress(ValueError):
        asked = float(retry_after)
    doubled = 2.0**tries
    return min(doubled / 4, 30) if asked is None else max(min(doubled / 100, 10), asked)
