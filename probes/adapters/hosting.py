"""What a database behind a URL adds to a call: a key, waits, and statuses that mean a refusal.

The URL and the key come from ENGRAMGATE_CHROMA_URL and ENGRAMGATE_CHROMA_API_KEY, or the same with
QDRANT. The arguments `location` and `api_key` win over them. The key shows in no message or report.

With the URL from the environment, each history gets a collection of its own, named `engramgate-`
and 16 hex digits. It is dropped afterwards, unless the process is killed. So the key must be
allowed to create and drop collections, and the service bills for the calls. Pass `collection` or
`location` to use one collection that stays.

This was tested only on the mocks in tests/adapters/hosted.py, never on the hosted services.
"""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import httpx

from engramgate.errors import EngramgateError
from engramgate.probes.contract import Rejected
from engramgate.probes.runner.calling import pause
from engramgate.probes.runner.store import Misconfigured

_REFUSALS = (400, 413, 422)  # how a quota or strict mode says no
_MOST_TRIES = 10  # of a request that is answered with 429
_LONGEST_WAIT = 60  # seconds: rates are counted by the minute
_reached: set[str] = set()  # URLs that have answered, and so are not mistyped


class ServerError(EngramgateError):
    def __init__(self, status: int, said: str) -> None:
        super().__init__(f"the server answered {status}: {said}")
        self.status = status


def setting(database: str, name: str) -> str | None:
    """Not the database's own variables, or a key meant for its cloud would go to any server."""
    return os.environ.get(_variable(database, name), "").strip() or None


def _variable(database: str, name: str) -> str:
    return f"ENGRAMGATE_{database.upper()}_{name}"


def is_url(location: str) -> bool:
    return location.startswith(("http://", "https://"))


def configured_url(database: str) -> str | None:
    url = setting(database, "URL")
    if url and not is_url(url):
        raise Misconfigured(f"{_variable(database, 'URL')} must start with http:// or https://")
    return url


def throwaway_name() -> str:
    return f"engramgate-{secrets.token_hex(8)}"


class Host:
    """One server. Every request of its client goes through `exchange`."""

    def __init__(self, database: str, url: str, header: str, key: str | None) -> None:
        self._url, self._header = url, header
        address = url.partition("//")[2].partition("/")[0].rpartition("@")[2]
        self._name = f"{database} at {address}"
        self._source = "api_key" if key else _variable(database, "API_KEY")
        self._key = (key or setting(database, "API_KEY") or "").strip()
        # httpx would quote it in its own complaint.
        if not (self._key.isascii() and self._key.isprintable()):
            raise Misconfigured(f"the key in {self._source} cannot be sent in an HTTP header")

    @property
    def has_key(self) -> bool:
        return bool(self._key)

    def exchange(
        self, request: httpx.Request, send: Callable[[httpx.Request], httpx.Response]
    ) -> httpx.Response:
        if self._key:
            request.headers[self._header] = self._key
        response = send(request)
        for attempt in range(1, _MOST_TRIES):
            if response.status_code != 429:
                break
            asked = response.headers.get("Retry-After", "")
            pause(min(int(asked) if asked.isdecimal() else 2**attempt / 8, _LONGEST_WAIT))
            response = send(request)
        if response.is_success:
            return response
        status, said = response.status_code, self._line(_complaint(response))
        if status in (401, 403):
            what = "refused the key in" if self._key else "needs a key in"
            raise Misconfigured(f"{self._name} {what} {self._source} ({status}: {said})")
        raise Rejected(said) if status in _REFUSALS else ServerError(status, said)

    @contextmanager
    def opening(self) -> Iterator[None]:
        """What fails within this is a wrong setting, unless the server is merely in trouble."""
        try:
            yield
        except Misconfigured:
            raise
        except Exception as error:
            cause = getattr(error, "source", error)  # as Qdrant's client wraps it
            is_cut_off = isinstance(cause, httpx.TransportError) and self._url in _reached
            if is_cut_off or (isinstance(error, ServerError) and error.status >= 429):
                raise
            raise Misconfigured(f"cannot open {self._name}: {self._line(str(cause))}") from None
        _reached.add(self._url)

    def _line(self, text: str) -> str:
        hidden = text.replace(self._key, "***") if self._key else text
        return "".join(filter(str.isprintable, " ".join(hidden.split())))[:300]


def _complaint(response: httpx.Response) -> str:
    """The words alone: the rest of a reply differs from run to run, which twin runs would see."""
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        body = response.json()
        return str(body.get("message") or body["status"]["error"])
    return response.text or response.reason_phrase
