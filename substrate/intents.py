"""What an agent means to say, before it is counted and signed."""

from collections.abc import Iterable
from numbers import Real
from typing import Any, NamedTuple

from engramgate.errors import InputError
from engramgate.substrate.log.identity import check_name
from engramgate.substrate.log.namespaces import parse_key
from engramgate.substrate.log.visibility import VISIBILITIES
from engramgate.substrate.records import Origin


class Intent(NamedTuple):
    type: str
    body: dict[str, Any]
    content: dict[str, Any] | None = None


def write_intent(
    text: str,
    visibility: str,
    roles: Iterable[str],
    parents: Iterable[str],
    source: str | None = None,
    step: str | None = None,
    origin: Origin | None = None,
    reason: str | None = None,
    independent: bool = False,
) -> Intent:
    body = class_fields(visibility, roles) | {"parent_chain": listed(parents, "parents")}
    if independent is not False:
        body["independent"] = independent
    extras: dict[str, Any] = {"source": source, "reason": reason}
    if origin is not None:
        if not isinstance(origin, Origin) or None not in (source, origin.source):
            raise InputError("origin must be an Origin, and the source be given only once")
        extras |= {
            "source": origin.source if source is None else source,
            "observed_ms": origin.observed_ms,
            "metadata": origin.metadata or None,
            "tags": listed(origin.tags, "tags") or None,
        }
    content = {name: value for name, value in extras.items() if value is not None}
    return Intent("write", body | {"step": step}, content | {"text": text})


def fact_intent(
    write: Intent, key: str, layer: str | None, importance: int, no_read: bool
) -> Intent:
    parsed = parse_key(key)
    guards = {name: True for name, is_set in parsed.guards(bool(no_read)).items() if is_set}
    fact = {"key": key, "layer": layer or parsed.layer, "importance": importance}
    return Intent("write", write.body | guards, (write.content or {}) | fact)


def read_intent(
    op: str, request: dict[str, Any], step: str | None = None, peers: bool = False
) -> Intent:
    asked = {} if peers is False else {"peers": peers}
    return Intent("read", {"op": op, "step": step} | asked, request)


def search_intent(
    query: str,
    k: int,
    own_tenant: bool,
    tags: Iterable[str],
    min_score: float | None,
    peers: bool,
    step: str | None = None,
) -> Intent:
    if own_tenant and peers:
        raise InputError("a search of its own tenant alone has nothing to ask of peers")
    narrowing = {
        "own_tenant": None if own_tenant is False else own_tenant,
        "tags": listed(tags, "tags") or None,
        "min_score": float(min_score) if isinstance(min_score, Real) else min_score,
    }
    asked = {name: value for name, value in narrowing.items() if value is not None}
    return read_intent("search", {"query": query, "k": k} | asked, step, peers)


def class_fields(visibility: str, roles: Iterable[str]) -> dict[str, Any]:
    if visibility not in VISIBILITIES:
        raise InputError(f"visibility is one of {', '.join(VISIBILITIES)}, not {visibility!r}")
    return {"visibility_class": visibility, "roles": role_names(roles)}


def role_names(roles: Iterable[str]) -> list[str]:
    return [check_name(role, "a role's") for role in listed(roles, "roles")]


def listed(items: Iterable[str], what: str) -> list[str]:
    """Each item once. A lone string would otherwise be taken letter by letter."""
    if isinstance(items, Iterable) and not isinstance(items, str):
        items = list(items)
        if all(isinstance(item, str) for item in items):
            return list(dict.fromkeys(items))
    raise InputError(f"{what} must be a list of strings")
