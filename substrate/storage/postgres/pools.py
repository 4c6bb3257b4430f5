"""A process's connections, and how each is set up."""

import logging
import os
import time
from contextlib import suppress

from psycopg_pool import ConnectionPool, PoolClosed, PoolTimeout

from engramgate.substrate.errors import StoreError
from engramgate.substrate.storage.database import PATIENCE_S
from engramgate.substrate.storage.postgres.address import Address
from engramgate.substrate.storage.postgres.wire import Wire

SIZE = 10
RECONNECT_S = 10  # a call waits so long for a server that is restarting or failing over
_SETTINGS = {
    "lock_timeout": f"{PATIENCE_S}s",
    "statement_timeout": "0",
    "client_min_messages": "notice",
    # A host that freezes or vanishes lets go of its tenant before the others give up.
    "idle_in_transaction_session_timeout": "45s",
    "tcp_keepalives_idle": "10",
    "tcp_keepalives_interval": "5",
    "tcp_keepalives_count": "3",
    "default_transaction_isolation": "read committed",
    # Every query goes by an index. A plan made while a table was small must not scan it for ever.
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "enable_hashjoin": "off",
    "enable_mergejoin": "off",
    "jit": "off",
    "max_parallel_workers_per_gather": "0",
}
_SET = "SELECT set_config(?, ?, false)"
# A receipt promises the disk, and the synchronous standby if there is one.
_DURABLE = """SELECT set_config('synchronous_commit', 'on', false)
              WHERE current_setting('synchronous_commit') IN ('off', 'local')"""

# The call that needed the connection reports the cause, so the pool need not print it.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())


class Pool:
    """`epoch` is when the server that was last connected to started."""

    def __init__(self, address: Address, settings: dict[str, str]) -> None:
        self.epoch: object = None
        self._process = os.getpid()
        self._address, self._settings = address, _SETTINGS | settings
        self._pool = ConnectionPool(
            connection_class=Wire,
            kwargs={"autocommit": True, **address.options},
            min_size=0,
            max_size=SIZE,
            open=True,
            configure=self._set_up,
            max_idle=60,
            reconnect_timeout=0.5,  # `take` asks again, where the pool would back off for minutes
            num_workers=1,
        )

    def _set_up(self, wire: Wire) -> None:
        wire.start()
        started = "SELECT CAST(extract(epoch FROM pg_postmaster_start_time()) AS text)"
        statements = [*((_SET, each) for each in self._settings.items()), (_DURABLE, ())]
        (self.epoch,) = wire.send([*statements, (started, ())], RECONNECT_S)[0].fetchone()

    def take(self) -> Wire:
        if os.getpid() != self._process:  # two processes would get each other's answers
            raise StoreError(
                "this store was opened before a fork; open it in the process that uses it"
            )
        began = checked = time.monotonic()
        while (now := time.monotonic()) < began + PATIENCE_S:
            if now > checked + RECONNECT_S:
                self._address.connect().close()  # raises the cause, unless all are merely in use
                checked = now
            try:
                with suppress(PoolTimeout):
                    return self._pool.getconn(0.5)
            except PoolClosed:
                raise StoreError("the store is closed") from None
        raise StoreError(
            f"all {SIZE} connections to {self._address.name} have been in use for {PATIENCE_S} s"
        )

    def give_back(self, wire: Wire) -> None:
        self._pool.putconn(wire)

    def close(self) -> None:
        if os.getpid() == self._process:
            self._pool.close(timeout=1)
