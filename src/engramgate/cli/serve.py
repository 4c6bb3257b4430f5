"""`engramgate serve`."""

from pathlib import Path
from typing import Annotated

import typer

from engramgate._readable import one_line
from engramgate.cli.exits import exit_with
from engramgate.cli.store.options import Store
from engramgate.errors import InputError

HOST, PORT = "127.0.0.1", 8765


def serve(
    store: Store,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve this key's agent over stdio.")
    ] = None,
    http: Annotated[
        bool, typer.Option("--http", help="Serve each agent that has a token, over HTTP.")
    ] = False,
    host: Annotated[str, typer.Option(metavar="ADDRESS", help="Where to listen.")] = HOST,
    port: Annotated[
        int, typer.Option(metavar="N", min=0, max=65535, help="0 takes a free one.")
    ] = PORT,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Another name that clients use. May be repeated."),
    ] = None,
) -> None:
    """Serve a store to agents, by the Model Context Protocol."""

    def body() -> int:
        if http == (key is not None):
            raise InputError("give either --key FILE, for one agent over stdio, or --http")
        if not http and (host, port, allow_host or []) != (HOST, PORT, []):
            raise InputError("--host, --port and --allow-host go with --http")
        if not host:  # which a socket takes for every address
            raise InputError("--host is empty")
        from engramgate.server.diagnostics import log_to_stderr

        log_to_stderr()
        if key is None:
            _over_http(store, host, port, allow_host or [])
        else:
            _over_stdio(store, key)
        return 0

    exit_with(body)


def _over_stdio(path: Path, key: Path) -> None:
    from engramgate.cli.store.opening import agent_of, writer

    with writer(path) as store:
        agent = agent_of(store, key)
        from engramgate.server.stdio import serve_stdio

        serve_stdio(agent)


def _over_http(path: Path, host: str, port: int, allowed: list[str]) -> None:
    from engramgate.cli.store.opening import writer
    from engramgate.server import http
    from engramgate.server.tokens import Tokens
    from engramgate.substrate.transport.listener import listen

    with writer(path) as store, listen(host, port) as listener:
        tokens, address = Tokens(path), listener.getsockname()[0]
        server = http.http_server(store, tokens, [host, address, *allowed])
        notes = [
            http.exposure(address),
            None if tokens.all() else "there is no token yet: see `engramgate token add --help`",
            f"serving at {http.url_of(listener)}",
        ]
        for note in filter(None, notes):
            typer.echo(one_line(f"engramgate: {note}"), err=True)
        server.run([listener])
