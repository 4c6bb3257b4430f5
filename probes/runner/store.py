"""The one place where the gate calls a store, and tells an answer, a refusal and a crash apart."""

import inspect
from collections.abc import Callable, Iterable, Sequence
from contextlib import (
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
    suppress,
)
from functools import partial
from typing import Any

from engramgate.errors import EngramgateError, InputError
from engramgate.probes.contract import Rejected
from engramgate.probes.history import Refusal, When, WithAside
from engramgate.probes.runner import blame
from engramgate.probes.runner.calling import Expired, in_lane, new_caller, race
from engramgate.probes.runner.capabilities import (
    fits,
    inspect_store,
    returned,
    spelled_type,
    takes_list,
)
from engramgate.probes.runner.listener import Listener
from engramgate.probes.runner.meter import Meter

Factory = Callable[[], object]

_PATIENCE_AFTER_A_HANG = 1.0


class Crash(EngramgateError):
    """The target raised something other than Rejected, or broke the contract's types."""


class Hang(Crash):
    """The target did not answer in time."""


class Misconfigured(InputError):
    """From a target whose own settings are wrong, such as a URL. It ends the run in one line."""


class Store:
    """A fresh store from a factory, and its second worker. Whoever makes one closes it."""

    def __init__(
        self,
        factory: Factory,
        timeout: float,
        ignored: Iterable[str],
        meter: Meter,
        listener: Listener | None,
    ) -> None:
        self.is_clearing = False  # no cap stops the gate from taking its records out again
        self._meter, self.listener = meter, listener
        self._owed = 0  # calls that are kept back for that
        self.hang: Hang | None = None
        self.is_shared = False
        self._caller = new_caller(timeout)
        self._closers: list[tuple[Callable[[], object], str, object]] = []
        self._unsettled = False
        try:
            self.workers = [self._open(factory, "creating the store")]
            looked = self.run(
                lambda: inspect_store(self.workers[0], ignored), "reading its attributes"
            )
        except BaseException:
            with suppress(Crash):
                self.close()
            raise
        self.capabilities: frozenset[str] = looked[0].union(
            listener.capabilities if listener else ()
        )
        self.unusable: dict[str, str] = looked[1]
        self.is_shared = "disposable" not in self.capabilities
        if listener:
            listener.shape_with(self.workers[0])

    def _open(self, factory: Factory, name: str) -> Any:
        """A context manager is entered, and later left. Any other store's `close` is called."""
        maker = factory
        if inspect.isgeneratorfunction(factory):
            maker = contextmanager(factory)
        elif inspect.isasyncgenfunction(factory):
            maker = asynccontextmanager(factory)
        made = self.run(maker, name, factory)
        if isinstance(made, Refusal):
            raise Crash(f"{name} was refused: {made.message}")
        if any(made is worker for worker in getattr(self, "workers", ())):
            return made
        for enter, leave in (("__aenter__", "__aexit__"), ("__enter__", "__exit__")):
            if hasattr(type(made), enter) and hasattr(type(made), leave):
                entered = self.run(getattr(made, enter), name, factory)
                close = partial(getattr(made, leave), None, None, None)
                self._closers.append((close, "leaving its context", factory))
                return made if hasattr(made, "write") and not hasattr(entered, "write") else entered
        if callable(method := getattr(made, "close", None)):
            self._closers.append((method, "close()", method))
        return made

    def prepare(self, worker: int) -> None:
        if worker >= len(self.workers):
            self.workers.append(self._open(self.workers[0].another, "another()"))

    def fork(self) -> Callable[[str, tuple[Any, ...]], Any]:
        """Makes a copy of the store, and gives the way to call it. It is closed with the store."""
        self.settle()
        self._meter.count(room=1)
        copy = self._open(self.workers[0].fork, "fork()")

        def call(method: str, args: tuple[Any, ...]) -> Any:
            if "settle" in self.capabilities:
                self._ask(copy, "settle", (), ())
            return self._ask(copy, method, args, args)

        return call

    def call(
        self,
        method: str,
        args: tuple[Any, ...],
        shown: tuple[Any, ...] | None = None,
        *,
        worker: int = 0,
        is_read: bool = False,
        hurried: bool = False,
    ) -> Any:
        """The method's answer, or a Refusal. A crash names the arguments `shown`."""
        if not (method == "write" or hurried or in_lane.get()):
            self.settle()
        elif hurried and self.listener and self._unsettled and not self.is_clearing:
            self.listener.catch_busy()
        if method == "reopen":
            worker = 0
            del self.workers[1:]  # its connection may go with the restart
        self.prepare(worker)
        self._unsettled |= not is_read
        if method in ("create_tenant", "create_peer_tenant"):
            self._owed += "drop_tenant" in self.capabilities
        elif self.is_shared and not is_read and self.capabilities & {"delete", "delete_fact"}:
            self._owed += 3  # a deletion, a second try, and a look
        with self._hearing("during", args, is_read):
            shown = args if shown is None else shown
            return self._ask(self.workers[worker], method, args, shown, is_read)

    def _hearing(
        self, when: When, args: Sequence[object] = (), is_read: bool = True
    ) -> AbstractContextManager[None]:
        """Nobody can tell which of a race's calls a request belongs to."""
        if self.listener is None or in_lane.get():
            return nullcontext()
        return self.listener.hearing(when, args, is_read)

    def settle(self) -> None:
        for worker in self.workers if self._unsettled and "settle" in self.capabilities else ():
            self._ask(worker, "settle", (), ())
        if self._unsettled and self.listener:
            self.listener.settle()
        self._unsettled = False

    def overlap(self, lanes: Sequence[Callable[[], object]]) -> None:
        """Runs functions that `call` the store at the same time. Nothing settles meanwhile."""
        self.settle()
        if self.listener:
            self.listener.set_mood("")
        with self._hearing("racing"):
            errors = self.run(lambda: race(lanes), "a race of calls")
            if self.listener:
                self.listener.settle()
        for error in errors:
            raise error

    def close(self) -> None:
        try:
            for at, closer in enumerate(reversed(self._closers)):
                try:
                    self.run(*closer)
                except Crash as crash:
                    # Workers may share what the first to close has taken down.
                    if len(self._closers) == 1 or (isinstance(crash, Hang) and not at):
                        raise
        finally:
            self._caller.timeout = min(self._caller.timeout, _PATIENCE_AFTER_A_HANG)
            with suppress(Expired, RuntimeError):  # a task that will not end, or a stuck loop
                self._caller.close()

    def _ask(
        self,
        worker: object,
        method: str,
        args: tuple[Any, ...],
        shown: tuple[Any, ...],
        is_read: bool = False,
    ) -> Any:
        room = 1 + self._owed + 3 * (self.is_shared and "settle" in self.capabilities)
        self._meter.count(room=0 if self.is_clearing else room)
        function, due = getattr(worker, method, None), returned(method, is_read)
        answer = self.run(lambda: getattr(worker, method)(*args), f"{method}()", function, shown)
        if isinstance(answer, Refusal | WithAside):
            return answer
        if inspect.iscoroutine(answer):
            answer.close()  # or Python would warn of it, at some later line
            raise Crash(f"{method}() returned a coroutine{blame.place(function)}: add an `await`")
        is_lazy = isinstance(answer, Iterable) and not isinstance(answer, str | bytes | dict | list)
        if is_lazy and takes_list(due):
            answer = self.run(lambda: list(answer), f"{method}()", function, shown)
        if not fits(answer, due):
            got = f"{blame.shape(answer)}{blame.place(function)}"
            raise Crash(f"{method}() must return {spelled_type(due)}, and returned {got}")
        # A copy, since the store may go on changing a list that it gave out.
        return list(answer) if isinstance(answer, list) and due is not object else answer

    def run(
        self, job: Factory, name: str, function: object = None, args: Sequence[object] = ()
    ) -> Any:
        """Runs the store's code, plain or async, under the time limit."""
        try:
            return (in_lane.get() or self._caller).run(job, name)
        except (KeyboardInterrupt, Misconfigured):
            raise
        except BaseException as error:
            if isinstance(error, Rejected) and name.endswith("()"):
                return Refusal(str(error))
            call = name.replace("()", f"({', '.join(map(blame.brief, args))})")
            where = blame.place(function, error)
            if not isinstance(error, Expired):
                message = blame.message(error, masked=self.is_shared)
                raise Crash(f"{call} raised {type(error).__name__}{where}: {message}") from error
            hang = Hang(f"{call} timed out after {self._caller.timeout:g} s{where}")
            self.hang = self.hang or hang
            self._caller.timeout = min(self._caller.timeout, _PATIENCE_AFTER_A_HANG)
            raise hang from None
