"""The few calls of Chroma's HTTP API that the index makes.

Chroma's own client has no timeout, and a server that hung would keep the store locked for every
process.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import count
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from engramgate.errors import InputError
from engramgate.substrate.embedders import Vectors
from engramgate.substrate.errors import StoreError

BATCH = 300  # Chroma Cloud's documented limit, for the records of a write and of an answer
TIMEOUT_S = 20


class ServerFault(StoreError):
    """The server answered, but is too busy for the call or failed at it."""


class Client:
    def __init__(self, url: str, token: str | None) -> None:
        try:
            address = httpx.URL(url)
        except (httpx.InvalidURL, TypeError):
            address = httpx.URL()
        if address.scheme not in ("http", "https") or not address.host or address.userinfo:
            raise InputError("the index's URL must be like http://HOST:PORT, with no password")
        if token is not None and not (token and token.isascii() and token.isprintable()):
            raise InputError("the index's token must be one line of ASCII")
        self._database_name = address.params.get("database")
        self._url = str(address.copy_with(query=None, fragment=None)).rstrip("/")
        # Chroma Cloud reads the first, and proxies mostly the second.
        headers = {"X-Chroma-Token": token, "Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(
            base_url=f"{self._url}/api/v2",
            headers=headers | {"Content-Type": "application/json"},
            timeout=TIMEOUT_S,
        )

    def collection(self, name: str, configuration: dict[str, Any]) -> "RemoteCollection":
        """Made if it is missing."""
        body = {"name": name, "configuration": configuration, "get_or_create": True}
        found = self.call("POST", self._collections, body)
        return RemoteCollection(self, f"{self._collections}/{found['id']}", found["metadata"] or {})

    def names(self) -> Iterator[str]:
        for offset in count(0, 100):
            if not (page := self.call("GET", f"{self._collections}?limit=100&offset={offset}")):
                return
            yield from (each["name"] for each in page)

    def drop(self, name: str) -> None:
        self.call("DELETE", f"{self._collections}/{name}")

    def close(self) -> None:
        self._http.close()

    @cached_property
    def _collections(self) -> str:
        me = self.call("GET", "/auth/identity")
        names = [self._database_name] if self._database_name else me["databases"]
        if len(names) != 1 or names == ["*"]:
            raise StoreError(
                f"{self._url} has several databases; end the index's URL with ?database=NAME"
            )
        tenant, database = quote(me["tenant"], safe=""), quote(names[0], safe="")
        return f"/tenants/{tenant}/databases/{database}/collections"

    def call(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        server = f"the Chroma server at {self._url}"
        try:
            content = None if body is None else msgspec.json.encode(body)
            answer = self._http.request(method, path, content=content)
        except httpx.HTTPError as error:
            raise StoreError(f"cannot reach {server}: {error or type(error).__name__}") from None
        if answer.status_code in (401, 403):
            raise StoreError(f"{server} refused the token, or wants one ({answer.status_code})")
        if not answer.is_success:
            kind = (
                ServerFault if answer.status_code == 429 or answer.is_server_error else StoreError
            )
            raise kind(f"{server} answered {answer.status_code}: {answer.text[:200]!r}")
        try:
            return msgspec.json.decode(answer.content)
        except msgspec.DecodeError:
            raise StoreError(f"{self._url} does not answer as a Chroma server does") from None


class RemoteCollection:
    def __init__(self, client: Client, path: str, metadata: dict[str, Any]) -> None:
        self.metadata = metadata
        self._call, self._path = client.call, path

    def count(self) -> int:
        return int(self._call("GET", f"{self._path}/count"))

    def get(self, **request: Any) -> Any:
        return self._call("POST", f"{self._path}/get", request)

    def upsert(self, *, ids: list[str], embeddings: Vectors) -> None:
        self._call("POST", f"{self._path}/upsert", {"ids": ids, "embeddings": embeddings.tolist()})

    def delete(self, *, ids: list[str]) -> None:
        self._call("POST", f"{self._path}/delete", {"ids": ids})

    def query(self, *, query_embeddings: Vectors, **request: Any) -> Any:
        request["query_embeddings"] = query_embeddings.tolist()
        return self._call("POST", f"{self._path}/query", request)

    def put_metadata(self, metadata: dict[str, Any]) -> None:
        self._call("PUT", self._path, {"new_metadata": metadata})
