"""Builds a call's HTTP request or command line. A value that cannot be carried is a refusal."""

import base64
import json
import re
from collections.abc import Sequence
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

import httpx

from engramgate.probes.contract import Rejected
from engramgate.probes.service.description import Call, Description, Table
from engramgate.probes.service.placeholders import (
    Values,
    fill,
    fill_text,
    placeholders,
    spelled,
)
from engramgate.probes.service.reply import ServiceError
from engramgate.probes.service.secrecy import Secrets

_FIELD = re.compile(r"(?:[!-~](?:[ -~]*[!-~])?)?")  # what arrives as it was sent, in a header
_escaped = partial(quote, safe="")


def http_request(
    description: Description, call: Call, values: Values, secrets: Secrets
) -> httpx.Request:
    top = description.settings
    verb, path = (call.request or "").split() or ("POST", "")
    headers, content = {"user-agent": "engramgate", "accept": "application/json, */*;q=0.1"}, None
    if call.json is not None:
        headers["content-type"], content = "application/json", json.dumps(fill(call.json, values))
    elif call.form is not None:
        headers["content-type"] = "application/x-www-form-urlencoded"
        content = _encoded(fill(call.form, values))
    elif call.body is not None:
        headers["content-type"], content = "text/plain; charset=utf-8", fill_text(call.body, values)
    if pair := call.basic_auth or fillable({"": top.basic_auth}, values).get(""):
        token = base64.b64encode(":".join(fill_text(each, values) for each in pair).encode())
        secrets.add(token.decode(), "{basic_auth}")
        headers["authorization"] = f"Basic {token.decode()}"
    for name, template in (*fillable(top.headers, values).items(), *call.headers.items()):
        if template is False or any(values[each] is None for each in placeholders(template)):
            headers.pop(name.lower(), None)
        else:
            headers[name.lower()] = _header(name, template, values)
    query = fill(fillable(top.query, values) | call.query, values)
    url = _url(description.url_of(call) or "", path, query, values)
    return httpx.Request(verb.upper(), url, headers=headers, content=content)


def command_line(template: Sequence[str | int], values: Values) -> list[str]:
    words = [fill_text(str(word), values, without_nul) for word in template]
    for word, filled in zip(map(str, template), words, strict=True):
        if placeholders(word) and filled.startswith("-") and not word.startswith("-"):
            raise Rejected("a command would take that for an option")
        if placeholders(word) and ".." in filled.split("/") and ".." not in word:
            raise Rejected("a command might take that for a path out of its folder")
    return words


def without_nul(value: str) -> str:
    if "\0" in value:
        raise Rejected("a command cannot carry that")
    return value


def fillable(shared: Table, values: Values) -> Table:
    """An administrator's call goes without the shared headers that name a caller."""
    return {key: part for key, part in shared.items() if placeholders(part) <= values.keys()}


def _encoded(fields: Table) -> str:
    pairs = [
        (key, spelled(each))
        for key, value in fields.items()
        for each in (value if isinstance(value, list | tuple) else [value])
    ]
    return urlencode(pairs, quote_via=quote)


def _header(name: str, template: str, values: Values) -> str:
    def carry(value: str) -> str:
        if not _FIELD.fullmatch(value) or (name.lower() == "cookie" and set(value) & set(' ;,"\\')):
            raise Rejected(f"the header {name} cannot carry that")
        return value

    if not _FIELD.fullmatch(header := fill_text(template, values, carry).strip()):
        raise ServiceError(f"the header {name} has a character that is not printable ASCII")
    return header


def _segment(value: str) -> str:
    if not value:
        raise Rejected("a path cannot carry an empty value")
    return _escaped(value)


def _url(base: str, path: str, query: dict[str, Any], values: Values) -> httpx.URL:
    filled_base, _, first = fill_text(base, values, _segment).partition("?")
    path, _, second = path.partition("?")
    address = (filled_base.rstrip("/") if path else filled_base) + fill_text(path, values, _segment)
    if placeholders([base, path]) and {".", ".."} & set(address.split("/")):
        raise Rejected("a path cannot carry . or ..")
    fields = "&".join(filter(None, (first, fill_text(second, values, _escaped), _encoded(query))))
    try:
        origin = httpx.URL(filled_base)
    except httpx.InvalidURL as error:
        raise ServiceError(f"url {base} is not valid: {error}") from None
    if origin.scheme not in ("http", "https") or not origin.host or (origin.port or 0) > 65535:
        raise ServiceError(f"url {base} must start with http:// or https:// and name a host")
    if origin.userinfo:
        raise ServiceError("url has a user's name in it: give that as basic_auth")
    try:
        return httpx.URL(f"{address}?{fields}" if fields else address)
    except httpx.InvalidURL:
        raise Rejected("a URL cannot carry that") from None
