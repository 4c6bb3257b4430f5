"""Real servers on loopback and in subprocesses, and the SDK's client made blocking."""

import threading
from contextlib import ExitStack, contextmanager

from anyio.from_thread import start_blocking_portal
from mcp import Client

from engramgate.cli.store.location import Location
from engramgate.cli.store.opening import writer
from engramgate.server import http
from engramgate.server.tokens import Tokens
from engramgate.substrate.transport.listener import listen


class ToolRefusal(Exception):
    pass


class Caller:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def result(self, tool, **arguments):
        return self.portal.call(self.client.call_tool, tool, arguments)

    def __call__(self, tool, **arguments):
        result = self.result(tool, **arguments)
        if result.is_error:
            raise ToolRefusal(result.content[0].text)
        return result.structured_content

    def refusal(self, tool, **arguments):
        result = self.result(tool, **arguments)
        assert result.is_error, result
        assert "Traceback" not in result.content[0].text
        return result.content[0].text


@contextmanager
def clients():
    """Yields a function that takes what `Client` takes, and connects."""
    with start_blocking_portal() as portal, ExitStack() as stack:

        def connect(server, **options):
            client = Client(server, read_timeout_seconds=120, **options)
            return Caller(portal, stack.enter_context(portal.wrap_async_context_manager(client)))

        yield connect


@contextmanager
def http_in_thread(path, hosts=()):
    """What `serve --http` runs, without the seconds that a new process takes. Yields its URL."""
    with writer(Location(str(path))) as store, listen("127.0.0.1", 0) as listener:
        server, url = http.http_server(store, Tokens(path), hosts), http.url_of(listener)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield url
        finally:
            server.should_exit = True
            thread.join()
