"""What can be known to be wrong in a service's file without calling the service."""

import json
import re
from collections.abc import Iterator

from engramgate.errors import InputError
from engramgate.probes.runner.capabilities import CONTRACT, REQUIRED, parameters
from engramgate.probes.service import paths
from engramgate.probes.service.answers import ORIGINS, PAGING, PICKS, shape_of
from engramgate.probes.service.description import Call, Description, Settings, hint
from engramgate.probes.service.forgery import forged_calls
from engramgate.probes.service.placeholders import (
    before_placeholders,
    is_placeholder,
    placeholders,
    strings,
)

_ALWAYS = {"uuid", "folder"}
_ONLY_WITH = {
    **dict.fromkeys(("json", "form", "body", "next"), ("request",)),
    **dict.fromkeys(("arguments", "meta"), ("tool",)),
    **dict.fromkeys(("url", "headers", "query", "basic_auth"), ("request", "tool")),
}
# A store need not be told these: it may have no roles, and choose its own number of hits.
_OPTIONAL = {"actor", "k", "roles", "name", "tenant"}
# Each leaves a change in the tenant that a later history would not expect.
_NOT_FOR_LISTED = ("create_tenant", "drop_tenant", "set_opt_in", "set_rights", "revoke")
_CREDITING = ("search", "get", "list", "search_with_filter", "search_where", "search_world")
_REQUEST = re.compile(r"[A-Za-z]+ +/\S*")
_HEADER = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)


def check(description: Description) -> None:
    for problem in _problems(description):
        raise InputError(problem)


def _problems(description: Description) -> Iterator[str]:
    """Only the first is asked for, so each may rely on there being none before it."""
    top, calls = description.settings, description.calls
    yield from (f"there is no [{method}] table" for method in REQUIRED if method not in calls)
    if "drop_tenant" in calls and "create_tenant" not in calls:
        yield "[drop_tenant] needs [create_tenant]"
    if top.mcp and bool(top.mcp.url) == bool(top.mcp.command):
        yield "[mcp] needs either url or command"
    yield from _of_listed_tenants(description)
    yield from _of_shared("the file", top)
    outside: list[object] = [top.headers, top.query, top.basic_auth, top.url]
    outside += [top.mcp.url, top.mcp.command, top.mcp.env] if top.mcp else []
    caller = _known(description, "write") - {"text"}
    yield from _unknown("outside the calls, the file", outside, caller)
    for method in calls:
        yield from _of_method(description, method)
    if forge := top.forge:
        claims = [forge.headers, forge.query, forge.json, forge.form, forge.arguments, forge.meta]
        yield from _unknown("[forge]", claims, caller)
        yield from _of_headers("[forge]", forge.headers)
        if not forged_calls(description):
            yield (
                "[forge] must put {tenant} or {agent} in a part of a call, such as headers or json,"
                " that a read or a write sends"
            )


def _of_listed_tenants(description: Description) -> Iterator[str]:
    top, calls = description.settings, description.calls
    if not top.tenants:
        return
    if len(top.tenants) < 2:
        yield "[[tenants]] must list at least two"
    if any(tenant.keys() != {"id", *top.tenants[0]} for tenant in top.tenants):
        yield "each of [[tenants]] needs an id, and the same keys as the others"
    if len({tenant["id"] for tenant in top.tenants}) < len(top.tenants):
        yield "two of [[tenants]] have the same id"
    yield from _unknown("[[tenants]]", top.tenants, set())
    if top.disposable or "delete" not in calls:
        yield "[[tenants]] are reused, so the file needs [delete] and cannot be disposable"
    yield from (f"[{m}] cannot be used with [[tenants]]" for m in _NOT_FOR_LISTED if m in calls)


def _of_method(description: Description, method: str) -> Iterator[str]:
    where, calls = f"[{method}]", description.calls[method]
    known, used = _known(description, method), set()
    for call in calls:
        is_last = call is calls[-1]
        yield from _of_call(description, where, call)
        picks = PICKS[shape_of(method)] if is_last or method == "create_tenant" else ()
        paging = set(PAGING) if "cursor" in picks else set()
        yield from _of_picks(where, call, picks, known | set(call.keep))
        # A shared header is left out of a call that lacks its values. An address cannot be.
        needed = [call.sent(), description.reach(call)[: 1 if description.url_of(call) else 2]]
        yield from _unknown(where, needed, known | paging)
        if bool(call.cursor) != ("cursor" in placeholders(call.sent())):
            yield f"{where} needs both cursor, a path into the reply, and {{cursor}} in the call"
        used |= placeholders([call.sent(), description.reach(call)])
        known |= set(call.keep)
    for parameter in (p for p in parameters(method) if p not in _OPTIONAL | used):
        yield f"{where} never sends {{{parameter}}}"
    telling = _known(description, "write") - _known(description, "start") - {"text", "agent"}
    if method == "drop_tenant":  # a shared header may be replaced by the administrator's
        own = {name.lower() for name in calls[-1].headers}
        shared = [v for k, v in description.settings.headers.items() if k.lower() not in own]
        used = placeholders([shared, [call.sent() for call in calls]])
    if method in (*REQUIRED, "drop_tenant") and not used & telling - _kept(description, "start"):
        yield f"{where} sends nothing that tells one tenant from another, such as {{tenant}}"
    for label, way in ORIGINS.items() if method in ("search", "get", "list") else ():
        if way in description.calls and not getattr(calls[-1], label):
            yield f"with [{way}], {where} needs {label}, the path to that in a hit"
    for label in ("tenant", "agent") if method in _CREDITING else ():
        # The gate holds a store that names an author on one path to do so on all.
        others = [m for m, call in description.every_call() if getattr(call, label)]
        if others and not getattr(calls[-1], label):
            yield f"[{others[0]}] has {label}, so {where} needs it too: add it, or leave it out"
    if "id" in parameters(method) and not description.calls["write"][-1].id:
        yield f"{where} takes an id, so [write] needs id, the path to it in the reply"


def _of_call(description: Description, where: str, call: Call) -> Iterator[str]:
    kinds = [kind for kind in ("request", "tool", "run") if getattr(call, kind)]
    if len(kinds) != 1:
        yield f"{where} needs exactly one of request, tool and run"
    for key in (key for key, fit in _ONLY_WITH.items() if kinds[0] not in fit):
        if getattr(call, key):
            yield f"in {where}, {key} does not go with {kinds[0]}"
    if sum(part is not None for part in (call.json, call.form, call.body)) > 1:
        yield f"{where} may have only one of json, form and body"
    if call.request and not _REQUEST.fullmatch(call.request.strip()):
        yield f'in {where}, request must be a method and a path, such as "POST /memories"'
    url = description.url_of(call)
    if call.request and not url:
        yield f"{where} needs url, at the top of the file or in its own table"
    if call.tool and not (url or description.settings.mcp):
        yield f"{where} calls a tool, so the file needs an [mcp] table with url or command"
    if url and placeholders(url) and "/" not in before_placeholders(url).split("://")[-1]:
        yield f"the url of {where} has a placeholder in its host: put that in a Host header"
    try:
        json.dumps(call.sent(), allow_nan=False)
    except (TypeError, ValueError):
        yield f"{where} has a date or a number that JSON lacks: put it in quotes"
    yield from _of_shared(where, call)
    yield from _of_patterns(where, "empty", call.empty)


def _of_shared(where: str, table: Call | Settings) -> Iterator[str]:
    yield from _of_headers(where, table.headers)
    for key in table.query.keys() & {"disposable", "refusals", "url"} if table.query else ():
        if isinstance(table, Settings):
            yield f"[query] has {key}: move it to the top of the file, above the first table"
    yield from _of_patterns(where, "refusals", table.refusals)
    yield from _of_patterns(where, "crashes", table.crashes)
    if table.refused_if and (flaw := paths.flaw(table.refused_if)):
        yield f"in {where}, refused_if {flaw}"


def _of_headers(where: str, headers: dict[str, object]) -> Iterator[str]:
    for name, value in headers.items():
        if name in Settings.__struct_fields__:
            yield f"{name} is among the headers: move it to the top, above the first table"
        if not _HEADER.fullmatch(name) or not (isinstance(value, str) or value is False):
            yield f"in {where}, the header {name!r} needs a plain name, and a text in quotes"


def _of_patterns(
    where: str, key: str, entries: list[int | str] | list[str] | None
) -> Iterator[str]:
    for pattern in (entry for entry in entries or () if isinstance(entry, str)):
        if pattern.lstrip("-").isdigit():
            yield f"in {where}, {key} has {pattern!r}: write a status without quotes"
        try:
            re.compile(pattern)
        except re.error as error:
            yield f"in {where}, {key} has {pattern!r}, an invalid regular expression: {error}"


def _of_picks(where: str, call: Call, picks: tuple[str, ...], known: set[str]) -> Iterator[str]:
    given = {key: path for key in {*PICKS["hits"], "hit"} if (path := getattr(call, key))}
    for key in sorted(given.keys() - set(picks)):
        yield f"{where} has no use for {key}" + f": it takes {', '.join(picks)}" * bool(picks)
    for key, path in (given | {f"keep.{name}": path for name, path in call.keep.items()}).items():
        if is_placeholder(path):
            yield from _unknown(where, path, known)
        elif flaw := paths.flaw(path):
            yield f"in {where}, {key} {flaw}"
    for name in call.keep.keys() & {"tenant", "agent", "name", "text", "id", "query", "k"}:
        yield f"in {where}, keep cannot use the name {name}, which the gate fills"


def _unknown(where: str, template: object, known: set[str]) -> Iterator[str]:
    for text in strings(template):
        if doubled := re.search(r"\{\{ *(\w+) *\}\}", text):
            yield f"{where} has {doubled[0]}: write {{{doubled[1]}}}"
    for name in sorted(placeholders(template) - known):
        advice = hint(name, known, "it can fill") if known else "it takes no placeholders"
        advice = f"did you mean the variable ${{{name}}}?" if name.isupper() else advice
        yield f"{where} cannot fill {{{name}}}: {advice}"


def _known(description: Description, method: str) -> set[str]:
    """The placeholders that have values as a method's first call is made."""
    given = set(parameters(method)) if method in CONTRACT else set()
    known = _ALWAYS | given - {"actor"}
    if method != "start":
        known |= _kept(description, "start")
    if given & {"actor", "tenant"} or method in ("create_tenant", "create_agent"):
        known |= {"tenant", "name"}
    if given & {"actor", "tenant"} or method == "create_agent":
        known |= _kept(description, "create_tenant")
        known |= {key for tenant in description.settings.tenants for key in tenant} - {"id"}
    if "actor" in given or method == "create_agent":
        known.add("agent")
    return known | (_kept(description, "create_agent") if "actor" in given else set())


def _kept(description: Description, method: str) -> set[str]:
    return {name for call in description.calls.get(method, ()) for name in call.keep}
