"""`engramgate serve`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from engramgate.cli.exits import exit_with, warn
from engramgate.cli.listening import HOST, PEER_TRAFFIC, Host, Port, announce, idle, until_stopped
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Store
from engramgate.errors import InputError

if TYPE_CHECKING:
    from engramgate.substrate import Substrate

PORT, PEER_PORT = 8765, 8766
_PEERS = "Peers and witnesses"


class _Background(NamedTuple):
    """What runs beside the agents' server, or alone. `peers` is a host and a port."""

    peers: tuple[str, int] | None
    every_s: float

    @contextmanager
    def of(self, store: "Substrate") -> Iterator[None]:
        from engramgate.server.rounds import rounds

        if self.peers:
            announce(store.peers.serve(*self.peers), "serving peers", PEER_TRAFFIC)
            if not store.peers.list():
                warn("there is no peer yet: see `engramgate store add-peer --help`")
        with rounds(store, self.every_s):
            yield


@keyed
def serve(
    store: Store,
    key: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Serve this key's agent over stdio.")
    ] = None,
    http: Annotated[
        bool, typer.Option("--http", help="Serve each agent that has a token, over HTTP.")
    ] = False,
    host: Host = HOST,
    port: Port = PORT,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME",
            help="Another host name that clients or a proxy use. Requests for any name but these, "
            "--host and loopback are refused. May be repeated.",
        ),
    ] = None,
    peers: Annotated[
        bool,
        typer.Option(
            "--peers",
            help="Answer the store's peers, on a port of their own. It goes alone, or with --key "
            "or --http.",
            rich_help_panel=_PEERS,
        ),
    ] = False,
    peer_host: Annotated[
        str,
        typer.Option(metavar="ADDRESS", help="Where to listen for peers.", rich_help_panel=_PEERS),
    ] = HOST,
    peer_port: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, max=65535, help="The port for peers.", rich_help_panel=_PEERS
        ),
    ] = PEER_PORT,
    every: Annotated[
        float,
        typer.Option(
            metavar="SECONDS",
            help="How often to deliver to peers and ask witnesses to cosign.",
            rich_help_panel=_PEERS,
        ),
    ] = 60,
) -> None:
    """Give agents a store, over the Model Context Protocol (MCP).

    With --key it serves one agent over stdio, for a client that starts the server itself. With
    --http it serves each agent that has a token from `engramgate token add`. Any number of servers
    and commands can use one store at once.

    \b
    Examples:
      engramgate serve memory --key buyer.key
      engramgate serve memory --http --peers
    """

    def body() -> int:
        if (http and key is not None) or not (http or key or peers):
            raise InputError(
                "give either --key FILE, for one agent over stdio, or --http; "
                "--peers goes with one of them, or alone"
            )
        if not http and (host, port, allow_host or []) != (HOST, PORT, []):
            theirs = "; peers have --peer-host and --peer-port" if peers else ""
            raise InputError(f"--host, --port and --allow-host go with --http{theirs}")
        if not peers and (peer_host, peer_port) != (HOST, PEER_PORT):
            raise InputError("--peer-host and --peer-port go with --peers")
        if not (host and peer_host):  # which a socket takes for every address
            raise InputError(f"{'--peer-host' if host else '--host'} is empty")
        if not 0.1 <= every <= 86_400:
            raise InputError("--every is from 0.1 to 86,400 seconds")
        from engramgate.server.diagnostics import log_to_stderr

        log_to_stderr()
        background = _Background((peer_host, peer_port) if peers else None, every)
        if key is not None:
            _over_stdio(store, key, background)
        elif http:
            _over_http(store, host, port, allow_host or [], background)
        else:
            _to_peers_alone(store, background)
        return 0

    exit_with(body)


def _over_stdio(place: Store, key: Path, background: _Background) -> None:
    from engramgate.cli.store.opening import agent_of, writer

    with writer(place) as store:
        agent = agent_of(store, key)
        from engramgate.server.stdio import serve_stdio

        with background.of(store):
            serve_stdio(agent)


def _over_http(
    place: Store, host: str, port: int, allowed: list[str], background: _Background
) -> None:
    from engramgate.cli.store.opening import writer
    from engramgate.server import http
    from engramgate.server.exposure import exposure
    from engramgate.server.tokens import tokens_of
    from engramgate.substrate.transport.listener import listen

    with until_stopped(), writer(place) as store, listen(host, port) as listener:
        tokens, address = tokens_of(store), listener.getsockname()[0]
        server = http.http_server(store, tokens, [host, address, *allowed])
        notes = [
            exposure(address),
            None if tokens.all() else "there is no token yet: see `engramgate token add --help`",
            f"serving at {http.url_of(listener)}",
        ]
        with background.of(store):
            for note in filter(None, notes):
                warn(note)
            server.run([listener])


def _to_peers_alone(place: Store, background: _Background) -> None:
    from engramgate.cli.store.opening import writer

    with until_stopped(), writer(place) as store, background.of(store):
        idle()
