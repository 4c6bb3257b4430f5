"""What the commands that listen share: their options, their first lines and how they stop."""

import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from engramgate.cli.exits import warn

if TYPE_CHECKING:
    from engramgate.substrate import Listener

HOST = "127.0.0.1"
PEER_TRAFFIC = "queries and shared engrams"
WITNESS_TRAFFIC = "the logs' origins and sizes"

Host = Annotated[
    str,
    typer.Option(
        metavar="ADDRESS",
        help="Where to listen. There is no TLS, so beyond loopback put a proxy in front.",
    ),
]
Port = Annotated[
    int,
    typer.Option(
        metavar="N",
        min=0,
        max=65535,
        help="The port to listen on. With 0 it takes a free one. The URL is printed on stderr.",
    ),
]


def announce(listener: "Listener", activity: str, traffic: str) -> None:
    from engramgate.server.exposure import exposure

    if warning := exposure(listener.address, traffic):
        warn(warning)
    warn(f"{activity} at {listener.url}")


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ctrl-C or SIGTERM ends the block. That is how a server is meant to end, so it is no error."""
    # SIGINT too, which a script's background job starts out ignoring.
    stops = signal.SIGINT, signal.SIGTERM
    before = {each: signal.signal(each, signal.default_int_handler) for each in stops}
    try:
        with suppress(KeyboardInterrupt):
            yield
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def idle() -> None:
    while True:
        time.sleep(1)  # briefly, as a signal that another thread takes does not end a sleep
