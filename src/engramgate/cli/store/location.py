"""The STORE argument: a folder, or a database's URL with the operator's key file."""

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

import typer

from engramgate._readable import DATABASE_URL, without_password
from engramgate.errors import InputError

if TYPE_CHECKING:
    from engramgate.substrate.storage.homes import Home

T = TypeVar("T")
_VARIABLE = "ENGRAMGATE_OPERATOR_KEY"
_OperatorKey = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help=f"The operator's secret key, if STORE is a URL. {_VARIABLE} can name it instead.",
    ),
]


@dataclass
class Location:
    text: str = field(repr=False)
    given_key: Path | None = None

    def __str__(self) -> str:
        return without_password(self.text) if self.is_url else self.text

    @property
    def is_url(self) -> bool:
        return bool(DATABASE_URL.match(self.text.strip()))

    @property
    def operator_key(self) -> Path | str | None:
        return self.given_key or (os.environ.get(_VARIABLE) or None if self.is_url else None)

    def home(self) -> "Home":
        from engramgate.substrate.storage.homes import home_of

        return home_of(self.text, self.operator_key)

    def existing(self) -> "Home":
        """Only `store create` makes a store, so a mistyped path is refused."""
        home = self.home()
        with suppress(OSError):  # opening it will name that fault
            if home.folder and not home.is_taken():
                raise InputError(
                    f"{self} is not a store; check the path, "
                    "or make one with `engramgate store create`"
                )
        return home


def keyed(command: Callable[..., T]) -> Callable[..., T]:
    """Gives a command whose `store` is a `Location` the option --operator-key."""

    @wraps(command)
    def run(*, store: Location, operator_key: Path | None, **arguments: object) -> T:
        store.given_key = operator_key
        return command(store=store, **arguments)

    signature = inspect.signature(command)
    option = inspect.Parameter(
        "operator_key", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=_OperatorKey
    )
    vars(run)["__signature__"] = signature.replace(
        parameters=[*signature.parameters.values(), option]
    )
    run.__annotations__ = command.__annotations__ | {"operator_key": _OperatorKey}
    return run
