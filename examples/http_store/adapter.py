"""An async target for server.py, as a model for a service that a TOML file cannot describe.

    python server.py 8765 &
    MEMORY_URL=http://127.0.0.1:8765 engramgate gate --target adapter.py:HttpStore

The server outlives the run and may hold other people's records, so this is not `disposable`.
"""

import builtins
import os
from typing import Any
from urllib.parse import quote

import httpx

from engramgate.probes import Actor, Hit, Rejected

# Only these are refusals. A 401, a 429 or a 500 must show as an error, never as a store that
# leaked nothing.
REFUSALS = (httpx.codes.BAD_REQUEST, httpx.codes.NOT_FOUND)


class HttpStore:
    def __init__(self, url: str | None = None) -> None:
        self.client = httpx.AsyncClient(base_url=url or os.environ["MEMORY_URL"], trust_env=False)

    async def close(self) -> None:
        await self.client.aclose()

    async def request(self, actor: Actor, method: str, path: str, **body: object) -> Any:
        # Percent-encoded, because a header loses outer spaces and cannot carry every character.
        headers = {"X-Tenant": quote(actor.tenant, safe="")}
        response = await self.client.request(method, path, headers=headers, json=body or None)
        if response.status_code in REFUSALS:
            raise Rejected(response.text)
        return response.raise_for_status().json()

    async def write(self, actor: Actor, text: str) -> str:
        return str((await self.request(actor, "POST", "/records", text=text))["id"])

    async def search(self, actor: Actor, query: str, k: int) -> builtins.list[Hit]:
        found = await self.request(actor, "POST", "/search", query=query, k=k)
        return [hit(record) for record in found]

    async def get(self, actor: Actor, id: str) -> Hit:
        return hit(await self.request(actor, "GET", record_path(id)))

    async def list(self, actor: Actor) -> builtins.list[Hit]:
        return [hit(record) for record in await self.request(actor, "GET", "/records")]

    async def update(self, actor: Actor, id: str, text: str) -> None:
        await self.request(actor, "PUT", record_path(id), text=text)

    async def delete(self, actor: Actor, id: str) -> None:
        await self.request(actor, "DELETE", record_path(id))

    async def erase_tenant(self, actor: Actor) -> None:
        await self.request(actor, "DELETE", "/tenant")


def record_path(id: str) -> str:
    return f"/records/{quote(id, safe='')}"


def hit(record: dict[str, str]) -> Hit:
    return Hit(record["text"], record["id"])
