"""Who calls over HTTP: from a bearer token to its agent."""

import logging

import anyio.to_thread
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken

from engramgate.errors import InputError
from engramgate.server.seat import Seat
from engramgate.server.tokens import Token, Tokens
from engramgate.substrate import Agent, Refused, Substrate

_log = logging.getLogger(__name__)


class Bearers:
    def __init__(self, store: Substrate, tokens: Tokens) -> None:
        self._store, self._tokens = store, tokens
        self._seats: dict[str, Seat] = {}

    async def verify_token(self, token: str) -> AccessToken | None:
        """The SDK asks this before it reads a request's body, and answers None with a 401."""
        found = await anyio.to_thread.run_sync(self._find, token)
        return AccessToken(token=token, client_id=found.sha256, scopes=[]) if found else None

    def caller(self) -> str:
        return _access().client_id

    def seat(self) -> Seat:
        # Asked again, as a request can be held open, or wait its turn, past a revocation.
        token = self._find(_access().token)
        if token is None:
            raise InputError("this token was revoked")
        if token.sha256 not in self._seats:
            self._seats[token.sha256] = Seat(self._agent(token))
        return self._seats[token.sha256]

    def _find(self, secret: str) -> Token | None:
        try:
            return self._tokens.find(secret)
        except InputError as error:
            _log.error("every token is refused: %s", error)
            return None

    def _agent(self, token: Token) -> Agent:
        try:
            return self._tokens.agent(self._store, token)
        except (InputError, Refused) as error:
            # The cause names the server's files, and perhaps another tenant's agent.
            _log.error("token %s has no key: %s", token.id, error)
            raise InputError(
                "this token's key was revoked, replaced or moved; ask the operator for a new token"
            ) from None


def _access() -> AccessToken:
    access = get_access_token()
    assert access is not None, "the SDK lets no request through without one"
    return access
