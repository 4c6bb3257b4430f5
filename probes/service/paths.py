"""Paths into a reply: JMESPath, with two functions for what is not in its JSON."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import jmespath
from jmespath import exceptions, functions

from engramgate.probes.service.placeholders import is_placeholder
from engramgate.probes.service.reply import Reply


class _Functions(functions.Functions):
    def __init__(self, headers: Mapping[str, str]) -> None:
        self._headers = headers

    @functions.signature({"types": ["string"]})
    def _func_header(self, name: str) -> str | None:
        return self._headers.get(name)

    @functions.signature({"types": []}, {"types": ["string"]})
    def _func_matches(self, text: object, pattern: str) -> list[Any] | None:
        regex = re.compile(pattern)  # even with no text, so that a flaw shows at once
        texts = [t for t in (text if isinstance(text, list) else [text]) if isinstance(t, str)]
        found = [match for each in texts for match in regex.findall(each)]
        return [list(match) if isinstance(match, tuple) else match for match in found] or None


def flaw(path: str) -> str:
    try:
        jmespath.search(path, None, jmespath.Options(custom_functions=_Functions({})))
    except exceptions.JMESPathTypeError:
        pass  # a real reply may have the right type
    except re.error as error:
        return f"= {json.dumps(path)} has an invalid regular expression: {error}"
    except exceptions.JMESPathError:
        return f'= {json.dumps(path)} is not JMESPath, such as "data.items" or "results[].id"'
    return ""


def pick(path: str, document: Any, reply: Reply) -> Any:
    """None if it finds nothing. `document` is the reply's, or a part of that."""
    if is_placeholder(path):
        return reply.values[path[1:-1]]
    try:
        return jmespath.search(
            path, document, jmespath.Options(custom_functions=_Functions(reply.headers))
        )
    except exceptions.JMESPathTypeError:
        return None


def is_present(path: str, document: Any, reply: Reply) -> bool:
    """Whether it leads to a field, which may be null."""
    return pick(path, _without_nulls(document), reply) is not None


def leaves(document: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Each plain value in a document, and the path to it."""
    if document and isinstance(document, dict):
        for key, part in document.items():
            step = key if re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) else json.dumps(key)
            yield from leaves(part, f"{path}.{step}" if path else step)
    elif document and isinstance(document, list):
        for part in document:
            yield from leaves(part, f"{path}[]")
    else:
        yield path or "@", document


def outline(document: Any) -> str:
    """A reply's paths without its values, which may be credentials."""
    found = list(dict.fromkeys(path for path, _ in leaves(document)))
    if found == ["@"]:
        return "it is plain text" if document and isinstance(document, str) else "it is empty"
    return f"it has {', '.join(found[:12])}{', ...' * (len(found) > 12)}"


def _without_nulls(document: Any) -> Any:
    if isinstance(document, dict):
        return {key: _without_nulls(part) for key, part in document.items()}
    if isinstance(document, list):
        return list(map(_without_nulls, document))
    return "" if document is None else document
