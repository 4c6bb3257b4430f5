"""Several agents, over streamable HTTP."""

import logging
import socket
from collections.abc import Sequence

import uvicorn
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from engramgate.server import limits
from engramgate.server.assembly import assemble
from engramgate.server.bearers import Bearers
from engramgate.server.tokens import Tokens
from engramgate.substrate import StoreError, Substrate
from engramgate.substrate.transport import listener as transport

PATH = "/mcp"
_LOOPBACK = ("127.0.0.1", "localhost", "::1")


def url_of(listener: socket.socket) -> str:
    return transport.url_of(listener) + PATH


def _unavailable_without_the_store(app: ASGIApp) -> ASGIApp:
    """Tokens may be in the database. A 401 would make a client give a good one up."""

    async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await app(scope, receive, send)
        except StoreError as error:
            logging.getLogger(__name__).error("no token can be checked: %s", error)
            reply = PlainTextResponse("The store cannot be reached. Try again.", 503)
            await reply(scope, receive, send)

    return guarded


def http_server(store: Substrate, tokens: Tokens, hosts: Sequence[str] = ()) -> uvicorn.Server:
    """`hosts` are the names, beside loopback's, by which clients may address it.

    A request with any other Host or Origin is refused. One without a live token gets a 401.
    """
    bearers = Bearers(store, tokens)
    # The SDK wants an issuer, but publishes it only with a resource URL. No OAuth is offered.
    auth = AuthSettings.model_validate(
        {"issuer_url": "http://localhost", "resource_server_url": None}
    )
    names = [
        transport.bracketed(host) + port for host in (*_LOOPBACK, *hosts) for port in ("", ":*")
    ]
    origins = [f"{scheme}://{name}" for scheme in ("http", "https") for name in names]
    server = assemble(bearers.seat, bearers.caller, token_verifier=bearers, auth=auth)
    app = server.streamable_http_app(
        streamable_http_path=PATH,
        # With no session and no standing stream, nothing outlives a token or passes to another.
        stateless_http=True,
        json_response=True,
        max_request_body_size=limits.MAX_BYTES,
        transport_security=TransportSecuritySettings(allowed_hosts=names, allowed_origins=origins),
    )
    app.add_middleware(_unavailable_without_the_store)
    return uvicorn.Server(
        uvicorn.Config(
            app, log_config=None, access_log=False, ws="none", timeout_graceful_shutdown=10
        )
    )
