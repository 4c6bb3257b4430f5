"""The store that a test is about: its factory, the fixtures that it takes, and its settings."""

import inspect
import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pytest

from engramgate._readable import one_line
from engramgate.corpus import read_corpus
from engramgate.errors import EngramgateError, InputError
from engramgate.probes.config import Config, find_config
from engramgate.probes.in_pytest.loops import on_fixtures_loop
from engramgate.probes.model_stand_in.serving import pointed
from engramgate.probes.pytest_plugin import SUBJECT
from engramgate.probes.settings import find_model
from engramgate.probes.target_loader import load_target

Test = Callable[..., None]


@dataclass
class Subject:
    """`given` has the arguments of `gate_tests` that are settings."""

    target: Callable[..., Any] | str | None
    corpus: str | os.PathLike[str] | None
    given: dict[str, Any]
    text_column: str | None = None
    encoding: str | None = None

    def __post_init__(self) -> None:
        if not (self.target is None or callable(self.target) or isinstance(self.target, str)):
            raise InputError("the target must be a class or a function that makes a fresh store")
        if self.corpus is None and (self.text_column, self.encoding) != (None, None):
            raise InputError("text_column and encoding describe a corpus, but none is given")
        self.fixtures: list[str] = []
        # If the target cannot be loaded, each test says why. Some compiled ones have no signature.
        with suppress(EngramgateError, ValueError), self.pointed():
            parameters = inspect.signature(self._factory()).parameters.values()
            named = (p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY))
            self.fixtures = [p.name for p in named if p.default is p.empty]
        if "probe" in self.fixtures:
            raise InputError("the gate's tests have a parameter `probe`: rename the factory's")

    def _factory(self) -> Callable[..., Any]:
        if callable(self.target):
            return self.target
        if self.target:
            return load_target(self.target, fixtures=True)
        if (config := find_config()).target is None:
            raise InputError("give gate_tests a target, or set target in [tool.engramgate]")
        return load_target(config.target, config.folder, fixtures=True)

    def pointed(self, suite: pytest.Config | None = None) -> AbstractContextManager[None]:
        """Within this, a model's client reaches the gate, if this store's model is watched."""
        chosen = self._chosen(suite)
        return pointed(*find_model(chosen["model"], chosen["model_port"]))

    def _chosen(self, suite: pytest.Config | None) -> dict[str, Any]:
        """An option wins over an argument."""
        options = {key: suite and suite.getoption(f"engramgate_{key}", None) for key in self.given}
        return self.given | {key: value for key, value in options.items() if value is not None}

    def config(self, request: pytest.FixtureRequest) -> Config:
        config = find_config().overridden(**self._chosen(request.config))
        if self.target:
            return replace(config, target=self.target if isinstance(self.target, str) else None)
        return config

    def texts(self) -> tuple[str, ...]:
        if self.corpus is None:
            return ()
        return read_corpus(self.corpus, text_column=self.text_column, encoding=self.encoding).texts

    def as_test(self, body: Test, *own: str) -> Test:
        """Has pytest take the factory's parameters for the test's, and so set them up and, if they
        have parameters of their own, run the test for each."""
        names = dict.fromkeys((*own, "request", *self.fixtures))
        parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]
        vars(body).update({"__signature__": inspect.Signature(parameters), SUBJECT: self})
        return body

    @contextmanager
    def factory(self, request: pytest.FixtureRequest) -> Iterator[Callable[[], Any]]:
        """Every store of the test is made from the same fixtures."""
        values = {name: request.getfixturevalue(name) for name in self.fixtures}
        with on_fixtures_loop(request, self.fixtures):
            yield partial(self._factory(), **values) if values else self._factory()


def failure(error: EngramgateError) -> BaseException:
    return pytest.fail.Exception(one_line(str(error)), pytrace=False)
