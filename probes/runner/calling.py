"""Runs a store's code, plain or async, under a time limit.

The store stays on the caller's thread where it can, because a connection that was opened at import
may be bound to it. SIGVTALRM ends a call there, and if native code ignores that, the gate writes
its report and ends the process with status 3. Inside a running loop, off the main thread or on
Windows, the store gets a thread of its own.
"""

import asyncio
import inspect
import math
import os
import signal
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import ContextVar, copy_context
from functools import partial
from queue import SimpleQueue
from typing import Any

from engramgate._readable import one_line

_GRACE = 5.0  # seconds for an interrupted call to give way
# Told why, just before the process ends because a call can neither finish nor be interrupted.
last_words: list[Callable[[str], None]] = []
# Once set, a thread of some store's may never end, and Python would wait for it at exit.
has_expired = threading.Event()
# A loop that the store's clients were made on, such as a pytest fixture's. It is not running.
host_loop: ContextVar[asyncio.AbstractEventLoop | None] = ContextVar("host_loop", default=None)
_latest: ContextVar["Caller | None"] = ContextVar("latest", default=None)
in_lane: ContextVar["Caller | None"] = ContextVar("in_lane", default=None)


class Expired(BaseException):
    """Not an Exception, which a store's retry loop would swallow."""


class Caller:
    """One store's event loop, and the thread that its code runs on.

    All its async calls are awaited by one task, because a client that holds a task group must be
    opened, used and closed on the same one.
    """

    def __init__(self, timeout: float) -> None:
        self.timeout = timeout
        self.deadline = math.inf  # of the call in hand
        self._loop = self._host_loop = host_loop.get()
        _latest.set(self)
        self._task: asyncio.Task[None] | None = None
        self._awaiting: asyncio.Queue[tuple[Any, asyncio.Future[Any]]] = asyncio.Queue()

    def run(self, function: Callable[[], Any], name: str) -> Any:
        """The function's result, awaited if need be. Raises Expired when time is up."""
        raise NotImplementedError

    def stop(self) -> None:
        """Ends the thread that this started."""
        raise NotImplementedError

    def close(self) -> None:
        try:
            if (loop := self._loop) and (self._task or not self._host_loop):
                end = (
                    partial(_cancel, self._task)
                    if self._host_loop
                    else partial(_cancel_tasks, loop)
                )
                self.run(lambda: loop.run_until_complete(end()), "ending its tasks")
        finally:
            self.stop()
            if self._loop and not (self._host_loop or self._loop.is_running()):
                self._loop.close()

    def _complete(self, function: Callable[[], Any]) -> Any:
        answer = function()
        if inspect.isawaitable(answer) or inspect.isasyncgen(answer):
            answer = self._wait_for(answer)
        # A lazy answer runs the store's code too.
        is_lazy = hasattr(type(answer), "__next__")
        return list(answer) if is_lazy else answer

    def _wait_for(self, answer: Any) -> Any:
        if self._loop is None:
            self._loop = asyncio.new_event_loop()
            self._loop.set_default_executor(_DaemonExecutor())
        if self._task is None or self._task.done():
            self._awaiting = asyncio.Queue()
            self._task = self._loop.create_task(_await_each(self._awaiting))
        result = self._loop.create_future()
        self._awaiting.put_nowait((answer, result))
        try:
            is_error, outcome = self._loop.run_until_complete(result)
        except Expired:
            self._task.cancel()
            self._task = None
            raise
        if is_error:
            raise outcome
        return outcome


class _InLane(Caller):
    """For the threads of a race. The time limit is the whole race's."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._running = loop

    def run(self, function: Callable[[], Any], name: str) -> Any:
        return self._complete(function)

    def _wait_for(self, answer: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(_awaited(answer), self._running).result()


class _InPlace(Caller):
    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._call: str | None = None
        self._interrupted = False
        self._stopped = threading.Event()
        # Not SIGALRM, which pytest-timeout and stores use.
        self._handler = signal.signal(signal.SIGVTALRM, self._interrupt)
        self._watchdog = threading.Thread(target=self._watch, daemon=True)
        self._watchdog.start()

    def run(self, function: Callable[[], Any], name: str) -> Any:
        self._interrupted = False
        try:
            self.deadline = time.monotonic() + self.timeout
            self._call = name
            answer = self._complete(function)
        except Exception as error:
            if self._interrupted:
                raise Expired from error
            raise
        finally:
            self._call = None
        if self._interrupted:
            raise Expired
        return answer

    def stop(self) -> None:
        self._stopped.set()
        self._watchdog.join()
        signal.signal(signal.SIGVTALRM, self._handler or signal.SIG_DFL)

    def _interrupt(self, *_: object) -> None:
        if self._call and time.monotonic() > self.deadline:
            self._interrupted = True
            has_expired.set()
            raise Expired

    def _watch(self) -> None:
        tries = 0
        while not self._stopped.wait(0.1):
            call = self._call
            tries = tries + 1 if call and time.monotonic() > self.deadline else 0
            if call and tries > _GRACE / 0.1:
                _give_up(f"{call} timed out after {self.timeout:g} s, and cannot be interrupted")
            if tries:
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGVTALRM)


class _OnOwnThread(Caller):
    def __init__(self, timeout: float) -> None:
        super().__init__(timeout)
        self._jobs: SimpleQueue[tuple[Future[Any], Callable[[], Any]] | None] = SimpleQueue()
        threading.Thread(target=copy_context().run, args=[self._serve], daemon=True).start()

    def run(self, function: Callable[[], Any], name: str) -> Any:
        future: Future[Any] = Future()
        self.deadline = time.monotonic() + self.timeout
        self._jobs.put((future, lambda: self._complete(function)))
        while not wait([future], 0.1).done:
            if time.monotonic() > self.deadline:
                future.cancel()
                has_expired.set()
                raise Expired
        return future.result()

    def stop(self) -> None:
        self._jobs.put(None)

    def _serve(self) -> None:
        while job := self._jobs.get():
            _fulfil(*job)


class _DaemonExecutor(ThreadPoolExecutor):
    """For `asyncio.to_thread`: a call that hangs there must not keep the process alive."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        future: Future[Any] = Future()
        job = future, lambda: fn(*args, **kwargs)
        threading.Thread(target=_fulfil, args=job, daemon=True).start()
        return future


def new_caller(timeout: float) -> Caller:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        if threading.current_thread() is threading.main_thread() and hasattr(signal, "SIGVTALRM"):
            return _InPlace(timeout)
    return _OnOwnThread(timeout)


def pause(seconds: float) -> None:
    """For a target that was told to wait. That time does not count against its call."""
    if caller := _latest.get():
        caller.deadline = max(caller.deadline, time.monotonic() + seconds + caller.timeout)
    time.sleep(seconds)


def hurry(seconds: float) -> None:
    """The call in hand may take only so much longer."""
    if caller := _latest.get():
        caller.deadline = min(caller.deadline, time.monotonic() + seconds)


async def race(lanes: Sequence[Callable[[], object]]) -> list[BaseException]:
    """Starts the lanes together, each on a thread, and returns what they raised."""
    start = threading.Barrier(len(lanes))

    def run(lane: Callable[[], object]) -> None:
        start.wait()
        lane()

    entered = in_lane.set(_InLane(asyncio.get_running_loop()))
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)  # or a store in memory would finish one lane before the next began
    try:
        # Not the loop's own executor, which may have too few threads for all to start together.
        submit = partial(asyncio.get_running_loop().run_in_executor, _DaemonExecutor())
        threads = (submit(copy_context().run, run, lane) for lane in lanes)
        return [error for error in await asyncio.gather(*threads, return_exceptions=True) if error]
    finally:
        sys.setswitchinterval(usual)
        in_lane.reset(entered)


def _fulfil(future: Future[Any], function: Callable[[], Any]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)


async def _awaited(answer: Any) -> Any:
    if isinstance(answer, Awaitable):
        answer = await answer
    return [item async for item in answer] if inspect.isasyncgen(answer) else answer


async def _await_each(queue: asyncio.Queue[tuple[Any, asyncio.Future[Any]]]) -> None:
    while True:
        answer, result = await queue.get()
        try:
            result.set_result((False, await _awaited(answer)))
        except GeneratorExit:
            raise
        except BaseException as error:  # the store's own CancelledError and SystemExit too
            result.set_result((True, error))
            if isinstance(error, asyncio.CancelledError):
                return


async def _cancel(*tasks: asyncio.Task[Any] | None) -> None:
    await asyncio.gather(*(t for t in tasks if t and t.cancel()), return_exceptions=True)


async def _cancel_tasks(loop: asyncio.AbstractEventLoop) -> None:
    await _cancel(*asyncio.all_tasks() - {asyncio.current_task()})
    await loop.shutdown_asyncgens()


def _give_up(reason: str) -> None:
    try:
        print(f"engramgate: {one_line(reason)}", file=sys.__stderr__, flush=True)
        for tell in last_words:
            tell(reason)
    finally:
        os._exit(3)
