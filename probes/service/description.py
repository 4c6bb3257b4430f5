"""A service's TOML file, as data. docs/services.md explains its keys."""

import re
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from engramgate.errors import InputError
from engramgate.probes.operations.claims import CLAIMING
from engramgate.probes.runner.capabilities import CONTRACT

S = TypeVar("S", bound=Struct)
Table = dict[str, Any]
Command = Annotated[list[str | int], Meta(min_length=1)]
Pair = Annotated[list[str], Meta(min_length=2, max_length=2)]
Count = Annotated[int, Meta(ge=1)]

# They pass files, keys or objects, which only Python can.
_PYTHON_ONLY = (
    *("another", "files", "vector_of", "export_bundle", "sign_write", "submit_signed"),
    *("replace_key", "export_chain", "verify_chain", "chain_checkpoint", "extend_chain"),
    *("sign_read", "match_bundles", "fork"),
    # And a description has one service, where these need two.
    *("create_peer_tenant", "set_consent", "export_proof", "get_with_proof"),
)
METHODS = (
    *(name for name in CONTRACT if name not in _PYTHON_ONLY and not name.endswith(CLAIMING)),
    *("start", "create_agent"),
)
_LARGEST_FILE = 2**20
# What people write for a key of ours, where the spelling gives no hint.
_MEANT = {
    **{"base_url": "url", "method": "request", "path": "request", "params": "query"},
    **{"args": "arguments", "results": "hits", "items": "hits", "command": "run"},
}


class Shared(Struct, kw_only=True):
    """What the top of the file says of every call, and a call may say of itself."""

    url: str | None = None
    headers: Table = {}
    query: Table = {}
    basic_auth: Pair | None = None
    refusals: list[int | str] | None = None
    crashes: list[str] | None = None
    refused_if: str | None = None


class Call(Shared, kw_only=True):
    request: str | None = None
    json: Any = None
    form: Table | None = None
    body: str | None = None
    tool: str | None = None
    arguments: Table = {}
    meta: Table = {}
    run: Command | None = None

    empty: list[int | str] | None = None
    keep: dict[str, str] = {}
    hits: str | None = None
    hit: str | None = None
    text: str | None = None
    id: str | None = None
    tenant: str | None = None
    agent: str | None = None
    source: str | None = None
    parents: str | None = None

    cursor: str | None = None
    next: str | None = None
    more: str | None = None
    first_page: int = 1

    def sent(self) -> list[Any]:
        """The parts that may hold placeholders."""
        web = self.url, self.request, self.headers, self.query, self.basic_auth
        return [*web, self.json, self.form, self.body, self.arguments, self.meta, self.run]


class Mcp(Struct, kw_only=True):
    url: str | None = None
    command: Command | None = None
    env: dict[str, str] = {}


class Forge(Struct, kw_only=True):
    path: bool = False
    headers: Table = {}
    query: Table = {}
    json: Table = {}
    form: Table = {}
    arguments: Table = {}
    meta: Table = {}


class Limits(Struct, kw_only=True):
    largest_k: Count | None = None
    longest_text: Count | None = None


class Settings(Shared, kw_only=True):
    disposable: bool = False
    concurrent: bool = False
    isolation: Literal["tenant", "agent"] = "tenant"
    owner_fields: list[str] = []
    path_words: list[str] = []
    fact_namespaces: list[str] = []
    settle: Annotated[float, Meta(ge=0, le=600)] = 0
    tenants: list[dict[str, str | int]] = []
    mcp: Mcp | None = None
    forge: Forge | None = None
    limits: Limits = msgspec.field(default_factory=Limits)


@dataclass(frozen=True)
class Description:
    """`calls` has, for each method, the calls that make it, in order. The last gives its answer."""

    file: Path
    settings: Settings
    calls: dict[str, list[Call]]

    def every_call(self) -> Iterator[tuple[str, Call]]:
        return ((method, call) for method, calls in self.calls.items() for call in calls)

    def reach(self, call: Call) -> list[Any]:
        """The parts outside a call that go with it, and that may hold placeholders."""
        top = self.settings
        if call.run:
            return []
        if call.tool and top.mcp and top.mcp.command and not call.url:
            return [top.mcp.command, top.mcp.env]
        return [self.url_of(call), top.headers, top.query, top.basic_auth]

    def url_of(self, call: Call) -> str | None:
        top = self.settings
        return call.url or (top.mcp and top.mcp.url if call.tool else top.url) or None


def read_description(file: Path) -> Description:
    try:
        with file.open("rb") as stream:
            content = stream.read(_LARGEST_FILE + 1)
        if len(content) > _LARGEST_FILE:
            raise InputError("it is larger than 1 MiB")
        document = tomllib.loads(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8, as TOML must be") from None
    except (OSError, tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(getattr(error, "strerror", None) or str(error)) from None
    _check_keys(document, (*Settings.__struct_fields__, *METHODS), "the file")
    calls = {}
    for method in METHODS:
        given = document.get(method)
        if given is not None and not (method == "settle" and isinstance(given, int | float)):
            tables = given if given and isinstance(given, list) else [given]
            calls[method] = [_convert(table, Call, f"[{method}]") for table in tables]
    for name, kind in (("mcp", Mcp), ("forge", Forge), ("limits", Limits)):
        _convert(document.get(name, {}), kind, f"[{name}]")
    rest = {key: value for key, value in document.items() if key not in calls}
    return Description(file, _convert(rest, Settings, "the file"), calls)


def hint(word: str, known: Collection[str], otherwise: str) -> str:
    close = get_close_matches(word.lower(), known, 1)
    return f"did you mean {close[0]}?" if close else f"{otherwise} {', '.join(sorted(known))}"


def _convert(table: object, kind: type[S], where: str) -> S:
    if not isinstance(table, dict):
        raise InputError(f"{where} must be a table")
    _check_keys(table, kind.__struct_fields__, where)
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        cause, _, key = str(error).replace(" | null", "").partition(" - at `$.")
        cause = re.sub("`object`", "a table", cause).replace("Invalid enum", "It cannot have the")
        raise InputError(f"in {where}, {key.rstrip('`')} is not valid. {cause}") from None


def _check_keys(table: Table, known: Collection[str], where: str) -> None:
    for key in (key for key in table if key not in known):
        advice = hint(key, known, "its keys are")
        if key in _PYTHON_ONLY:
            advice = "only a target written in Python can have that method"
        elif key in Settings.__struct_fields__:
            advice = "move it to the top of the file, above the first table"
        elif _MEANT.get(key) in known:
            advice = f"did you mean {_MEANT[key]}?"
        raise InputError(f"{where} has no key {key!r}: {advice}")
