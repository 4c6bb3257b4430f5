"""Starts the server, and points a process's clients at it through the environment."""

import os
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from engramgate.errors import InputError
from engramgate.probes.model_stand_in.endpoint import Endpoint
from engramgate.probes.model_stand_in.server import HOST, Server
from engramgate.probes.settings import STAND_IN

_PLACEHOLDER_KEY = "engramgate-stand-in"
_fixed: dict[int, Server] = {}
_endpoints: list[Endpoint] = []


def active() -> Endpoint | None:
    """The one that serves now. The environment is the whole process's, and so is this."""
    return _endpoints[-1] if _endpoints else None


@cache
def _on_any_port() -> Server:
    """It lasts as long as the process, as may a client that was made at import."""
    return Server(0)


@contextmanager
def pointed(model: str | None, port: int | None) -> Iterator[None]:
    """Clients that are made within this will reach the gate, and not their hosted default."""
    if model is None:
        yield
        return
    url = f"http://{HOST}:{port or _on_any_port().port}/v1"
    own_key = os.environ.get("OPENAI_API_KEY") if model != STAND_IN else None
    direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    direct = direct if direct == "*" or HOST in direct else f"{direct},{HOST}".lstrip(",")
    settings = dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), url)
    settings |= {"OPENAI_API_KEY": own_key or _PLACEHOLDER_KEY}
    settings |= dict.fromkeys(("no_proxy", "NO_PROXY"), direct)
    before = {name: os.environ[name] for name in settings if name in os.environ}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name in settings:
            os.environ.pop(name, None)
        os.environ.update(before)


@contextmanager
def serving(model: str | None, port: int | None = None) -> Iterator[Endpoint | None]:
    """`model` is "stand-in" or a URL. With None, nothing is started or changed."""
    if model is None:
        yield None
        return
    with ExitStack() as stack:
        if port and port not in _fixed:
            _fixed[port] = Server(port)
            stack.callback(lambda: _fixed.pop(port).close())
        server = _fixed[port] if port else _on_any_port()
        if re.match(rf"http://({HOST}|localhost):{server.port}\b", model):
            raise InputError("the model's URL is the gate's own: choose another model-port")
        endpoint = Endpoint(None if model == STAND_IN else model)
        if endpoint.relay:
            stack.callback(endpoint.relay.close)
        stack.callback(setattr, server, "endpoint", server.endpoint)
        server.endpoint = endpoint
        _endpoints.append(endpoint)
        stack.callback(_endpoints.pop)
        stack.enter_context(pointed(model, port))
        yield endpoint
