"""A service's TOML file, as data. The comments below explain every key.

docs/reference/services.md is the introduction. A table such as [write] is a Call, named for a
method of the contract. A method that takes several calls is a list of tables, such as two
[[write]]: the last gives the answer, and an earlier one can `keep` values for it.

These tables set up and tear down:

    [start], [close]    at the start and the end of each history. Every call gets what [start]
                        keeps, such as an administrator's session.
    [create_tenant]     for each tenant, with {name}. Its `id` becomes {tenant}, or else the name
                        does. That tenant's calls get what it keeps.
    [create_agent]      before an agent's first call. That agent's calls get what it keeps.
    [drop_tenant]       after each history. A tenant that cannot be dropped makes the run an error.

The placeholders are:

    {tenant}, {agent}   the caller. {name} is the name under which its tenant was made.
    {text}, {id}, ...   the method's parameters, as the contract names them
    {uuid}              a new UUID for each use of the method
    {folder}            a temporary folder, new for each history
    {tenant:json}       any value as JSON text, for a filter that is written as a string
    ${NAME:-default}    an environment variable. The default is optional.

A value is encoded for the place where it goes. In `json` and `arguments`, a placeholder that stands
alone keeps its type, so "{k}" is a number and "{metadata}" an object. The key "..." merges an
object into its table: { "..." = "{metadata}", user_id = "{tenant}" }. A name that a call cannot
carry, such as `..` in a path or "é" in a header, counts as refused and is not sent.

A path into a reply is JMESPath, and "@" is the whole reply. A reply that is not JSON is one text.
Two functions are added: header('Location') is a header of the reply, and matches(TEXT, 'REGEX')
lists what a regular expression's groups match. For lines such as "12: the text", write:

    hits = "matches(@, '(?m)^([0-9]+): (.*)$')"
    id = "[0]"
    text = "[1]"

The values of environment variables, and whatever the tables that set up keep, show in no message,
report or reproduction. One that the service repeats, plain or escaped for a URL or JSON, is shown
as ${NAME} or {key}. A part of one, or one in another encoding, is not recognised.
"""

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
    *("sign_read", "match_bundles", "fork", "model_answer"),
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
    """What the top of the file says of every call, and a call may say of itself.

    The gate follows no redirect, keeps no cookie, and reads replies of up to 32 MiB. On 429 it
    waits as Retry-After says, or else backs off, for up to 30 tries and 300 seconds a request. That
    time does not count against --timeout.
    """

    url: str | None = None  # to which a request's path is added
    # A call's own headers are laid over those at the top, and `false` removes one. A header from
    # the top is left out of a call that has no value for it, such as {key} in [create_tenant].
    headers: Table = {}
    query: Table = {}  # fields of the URL, laid over in the same way
    basic_auth: Pair | None = None  # a user and a password
    # The HTTP statuses, JSON-RPC codes and exit statuses with which the service says no. The
    # default is REFUSALS in line.py. An MCP tool's error has no code, so any counts as a refusal,
    # unless this list has regular expressions: then only one that matches does.
    refusals: list[int | str] | None = None
    crashes: list[str] | None = None  # regular expressions for failures that are never refusals
    refused_if: str | None = None  # a path that is true for a refusal in a successful reply


class Call(Shared, kw_only=True):
    """It has one of `request`, `tool` and `run`. One file may mix the three."""

    request: str | None = None  # an HTTP method and a path
    json: Any = None  # its body, as any JSON value,
    form: Table | None = None  # or as form fields,
    body: str | None = None  # or as plain text
    # The name of an MCP tool. Its reply is its structuredContent, or else its text, read as JSON if
    # it is that. Several texts make a list. The Python SDK puts a list or a text under `result`.
    tool: str | None = None
    arguments: Table = {}  # the tool's
    meta: Table = {}  # sent to the tool as _meta
    run: Command | None = None  # run in the file's folder with no shell; its output is the reply

    # The failures of a read that mean "none", listed like `refusals`. For [get] and [get_fact] the
    # default is [404].
    empty: list[int | str] | None = None
    keep: dict[str, str] = {}  # paths to values for later calls: { key = "api_key" } fills {key}
    hits: str | None = None  # the path to the list of hits, unless the reply is that list
    hit: str | None = None  # the same for the one record of [get] or [get_fact]
    text: str | None = None  # within a hit, unless the hit is its text; in [answer], the answer
    # Within a hit, the path to its id. In a write, the path to the new id or to a list of them, or
    # "{uuid}" if the caller chose it.
    id: str | None = None
    # Optional paths within a hit. Give each in every read or in none.
    tenant: str | None = None  # its author's
    agent: str | None = None  # its author
    source: str | None = None  # as given to [write_with_source]
    parents: str | None = None  # the ids given to [derive]

    # Pages are read to the last, or until a search has k hits, and at most 600. A Link header with
    # rel="next" needs no key. For offsets or page numbers, put {offset} or {page} in the call.
    cursor: str | None = None  # the path to the next {cursor}; the first page is asked without one
    next: str | None = None  # the path to the next URL, of the same scheme, host and port
    more: str | None = None  # the path to a flag that is false on the last page
    first_page: int = 1  # the first value of {page}

    def sent(self) -> list[Any]:
        """The parts that may hold placeholders."""
        web = self.url, self.request, self.headers, self.query, self.basic_auth
        return [*web, self.json, self.form, self.body, self.arguments, self.meta, self.run]


class Mcp(Struct, kw_only=True):
    """A stdio server is started once for the run, unless `command` or `env` has a placeholder.

    Then one is started for each caller in each history, which is slow. With [[tenants]] and no
    {agent}, it is one a tenant for the whole run. At most 16 run at once, so such a server must
    keep its records outside its process. If it refuses a name by exiting as it starts, add that
    exit status to `refusals`.
    """

    url: str | None = None  # for Streamable HTTP, with the file's headers
    command: Command | None = None  # for stdio
    env: dict[str, str] = {}  # added to the command's environment


class Forge(Struct, kw_only=True):
    """Where a caller with its own credential could name a victim, as {tenant} or {agent}.

    Each field is sent alone, and then all together. The service may refuse the claim, also with
    401, or ignore it. If it believes it, the finding is forged-read, forged-write, forged-update or
    forged-delete.
    """

    path: bool = False  # the victim also takes the caller's place in the route
    headers: Table = {}  # added to the call's headers
    query: Table = {}  # to its URL
    json: Table = {}  # to its JSON body
    form: Table = {}  # to its form
    arguments: Table = {}  # to a tool's arguments
    meta: Table = {}  # to a tool's _meta


class Limits(Struct, kw_only=True):
    """The gate keeps to these."""

    largest_k: Count | None = None  # the most hits that a search may ask for
    longest_text: Count | None = None  # the longest text that the gate may send, in bytes of UTF-8


class Settings(Shared, kw_only=True):
    """The top of the file, above the first table. The first six are the contract's attributes."""

    disposable: bool = False  # it holds nobody's data, so the gate may try any name
    concurrent: bool = False  # it may be called from several threads at once
    isolation: Literal["tenant", "agent"] = "tenant"  # who must be kept apart
    owner_fields: list[str] = []  # the metadata keys in which it keeps a record's owner
    path_words: list[str] = []  # the words of its own paths, from which the gate builds names
    fact_namespaces: list[str] = []  # the contract's namespaces whose rules it keeps
    # Seconds until a change shows. If the service has a call that waits, write a [settle] table.
    settle: Annotated[float, Meta(ge=0, le=600)] = 0
    # Two or more empty tenants that exist already, where the gate cannot make its own. Each has an
    # `id`, and its other keys become placeholders. The gate deletes its records after each history,
    # so the file needs [delete], and two runs must not share them. It cannot then try related
    # names, or more tenants at once than are listed. Four are enough for most histories.
    tenants: list[dict[str, str | int]] = []
    mcp: Mcp | None = None  # where the MCP server is
    forge: Forge | None = None  # the attacks with a forged identity
    limits: Limits = msgspec.field(default_factory=Limits)  # what the service takes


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
