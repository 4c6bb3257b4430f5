"""One agent, over stdin and stdout."""

import signal

from engramgate.server.assembly import assemble
from engramgate.server.seat import Seat
from engramgate.substrate import Agent


def serve_stdio(agent: Agent) -> None:
    """A revocation stops the agent at its next call. After a rotation, restart the server.

    Ctrl-C and SIGTERM end the process at once, which loses nothing that was answered.
    """
    # After a KeyboardInterrupt the SDK would wait for another line. Each call is a transaction.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    seat = Seat(agent)
    assemble(lambda: seat, lambda: agent.qnft).run("stdio")
