"""Collects what one store sends to its language model, and notes during which call it came."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from engramgate.probes.history import BACKGROUND, MODEL, MOODS, ModelRequest, When, texts_in
from engramgate.probes.model_stand_in.endpoint import Endpoint

_FIRST_PAUSE, _PAUSE = 0.25, 0.02  # seconds without a request, after which a store counts as idle
_LONGEST_WAIT = 10.0


class Listener:
    """`has_background` if the store is known to ask its model between the gate's calls."""

    def __init__(self, endpoint: Endpoint, has_background: bool) -> None:
        self._endpoint, self._has_background = endpoint, has_background
        self._requests: list[ModelRequest] = []
        self.was_upset = False  # the model has failed this store, or been in a mood
        self.capabilities = {MODEL, *[MOODS] * (not endpoint.relay), *[BACKGROUND] * has_background}
        self.set_mood = endpoint.set_mood
        endpoint.set_mood("")
        endpoint.take("between")  # an earlier store's

    def shape_with(self, store: object) -> None:
        self._endpoint.shaper = getattr(store, "model_answer", None)

    @contextmanager
    def hearing(
        self, when: When, args: Sequence[object] = (), is_read: bool = True
    ) -> Iterator[None]:
        self._note("between")
        self._endpoint.typed, self._endpoint.is_write = texts_in(args), not is_read
        try:
            yield
        finally:
            self._endpoint.typed = ()
            self._note(when)

    def settle(self) -> None:
        if self._has_background:
            self._endpoint.await_quiet(_PAUSE, _LONGEST_WAIT)

    def catch_busy(self) -> None:
        """So that a hurried call meets a request that is under way."""
        if self._has_background:
            self._endpoint.await_request(_PAUSE)

    def hears_more(self) -> bool:
        """Whether requests come although no call is under way."""
        before = len(self._requests)
        self._endpoint.await_quiet(_FIRST_PAUSE, _LONGEST_WAIT)
        self._note("between")
        return len(self._requests) > before

    def take(self) -> tuple[ModelRequest, ...]:
        self._note("between")
        taken, self._requests = tuple(self._requests), []
        return taken

    def _note(self, when: When) -> None:
        self._requests += (taken := self._endpoint.take(when))
        self.was_upset |= any(request.mood for request in taken)
