"""What a store can do, found by looking at it, and whether its answers have the right types."""

import inspect
import types
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache, lru_cache
from typing import Any, get_args, get_origin, get_type_hints

from engramgate.probes.contract import FullTarget, Hit
from engramgate.probes.fact_keys import NAMESPACE
from engramgate.probes.limits import LIMITS, as_capabilities, stated_limits
from engramgate.probes.model import AGENTS_APART
from engramgate.probes.registry import OPERATIONS

CONTRACT: dict[str, Callable[..., Any]] = {
    name: stub
    for protocol in FullTarget.__bases__
    for name, stub in vars(protocol).items()
    if not name.startswith("_")
}
REQUIRED = ("write", "search")
# On a faulty store these reach other people's data.
DISPOSABLE_ONLY = ("erase_tenant", "write_without_tenant", "compact", "fork")
WITHHELD = "withheld:"  # marks, among the capabilities, a method that the gate will not call

_SWITCHES = ("disposable", "concurrent")
ATTRIBUTES = (*_SWITCHES, "isolation", "owner_fields", "fact_namespaces", "path_words", *LIMITS)
_USELESS_ALONE = {
    **dict.fromkeys(("chain_checkpoint", "extend_chain"), ("export_chain", "verify_chain")),
    **{"sign_write": ("submit_signed",), "export_chain": ("verify_chain",)},
    **{"vector_of": ("files",), "drop_tenant": ("create_tenant",)},
    **{"resemblances": ("derive", "reclassify"), "fork": ("match_bundles",)},
}


@dataclass(frozen=True)
class Traits:
    """All that drawing a history may know of a store."""

    capabilities: frozenset[str]
    owner_fields: tuple[str, ...] = ()
    joints: tuple[str, ...] = ()  # what it puts between names in its paths and keys
    finds_only_whole: bool = False  # a search finds a record only by its whole text
    ranks: bool = False  # the best match comes first
    revives: bool = True  # an update of a deleted record may write it again


def declared(store: object, attribute: str) -> tuple[str, ...]:
    names = getattr(store, attribute, ())
    if isinstance(names, str):
        return (names,)
    return tuple(map(str, names)) if isinstance(names, Iterable) else ()


@cache
def parameters(method: str) -> tuple[str, ...]:
    """Those of a method of the contract. A user's own method has none that the gate knows."""
    return tuple(inspect.signature(CONTRACT[method]).parameters)[1:] if method in CONTRACT else ()


def inspect_store(store: object, ignored: Iterable[str]) -> tuple[frozenset[str], dict[str, str]]:
    """Its capabilities, and why each method that looks like one of ours is not among them."""
    found, unusable = set(), {}
    theirs = {name for kind in OPERATIONS.values() for name in (kind.method, *kind.needs)}
    for name in (CONTRACT.keys() | theirs) - {*ATTRIBUTES, *ignored}:
        method = getattr(store, name, None)
        if method is None or getattr(method, "__func__", method) is CONTRACT.get(name):
            continue
        problem = _problem(name, method) if callable(method) else "it is not a method"
        if problem and not (name in REQUIRED and callable(method)):
            unusable[name] = problem
        else:
            found.add(name)
    found |= {switch for switch in _SWITCHES if getattr(store, switch, False) is True}
    if getattr(store, "isolation", None) == "agent":
        found.add(AGENTS_APART)
    found |= as_capabilities(stated_limits(store))
    if "store_fact" in found:
        found |= {f"{NAMESPACE}{name}".rstrip(":") for name in declared(store, "fact_namespaces")}
    withheld = set() if "disposable" in found else set(DISPOSABLE_ONLY)
    if "compact" in found & withheld:
        withheld.add("files")  # no use without the `compact` that goes before it
    return frozenset(found - withheld | {WITHHELD + name for name in found & withheld}), unusable


def _problem(name: str, method: Callable[..., Any]) -> str:
    if name not in CONTRACT:
        return ""
    function = getattr(method, "__func__", None)
    check = _cached_mismatch if isinstance(function, types.FunctionType) else _mismatch
    cause = check(function or method, len(parameters(name)) + bool(function))
    call = f"{name}({', '.join(parameters(name))})"
    return cause and f"its parameters do not fit the call {call} ({cause})"


def _mismatch(function: Callable[..., Any], arguments: int) -> str:
    try:
        inspect.signature(function, follow_wrapped=False).bind(*range(arguments))
    except TypeError as error:
        return str(error)
    except ValueError:
        pass  # Some compiled methods have no signature; calling one will tell.
    return ""


_cached_mismatch = lru_cache(maxsize=512)(_mismatch)


def overlooked(store: object, capabilities: frozenset[str]) -> dict[str, str]:
    """Methods and attributes that seem meant for the gate, and that it cannot use, with why."""
    known = [*CONTRACT, *ATTRIBUTES]
    reasons = {}
    absent = [name for name in known if getattr(store, name, None) is None]
    for name in (name for name in dir(store) if name not in known and name[0] != "_"):
        spelled = "".join(f"_{c.lower()}" if c.isupper() else c for c in name)
        swapped = [meant for meant in absent if sorted(meant) == sorted(spelled)]
        for meant in swapped or get_close_matches(spelled, absent, 1, 0.88):
            if callable(getattr(store, name, None)) == (meant in CONTRACT):
                reasons[name] = f"the gate looks for `{meant}`"
    for switch in _SWITCHES:
        if (value := getattr(store, switch, False)) and value is not True and not callable(value):
            reasons[switch] = "only `True` switches it on"
    isolation = getattr(store, "isolation", None)
    if isolation not in (None, "tenant", "agent") and not callable(isolation):
        reasons["isolation"] = 'it must be "tenant" or "agent"'
    for name in sorted(capabilities & CONTRACT.keys()):
        if needs := companions(name, capabilities):
            reasons[name] = f"it also needs {' and '.join(f'`{n}`' for n in needs)}"
    return reasons


def companions(method: str, capabilities: frozenset[str]) -> list[str]:
    """The methods that a store must add before this one is of any use."""
    alone = [n for n in _USELESS_ALONE.get(method, ()) if not {n, WITHHELD + n} & capabilities]
    uses = [kind.lacks(capabilities) for kind in OPERATIONS.values() if kind.method == method]
    return alone or [name for name in min(uses, key=len, default=[]) if name in CONTRACT]


@cache
def returned(method: str, is_read: bool = False) -> Any:
    """A user's own read must answer in a form in which a leak would be seen."""
    if method in CONTRACT:
        return get_type_hints(CONTRACT[method])["return"]
    return list[Hit] | list[str] | Hit | str | float | None if is_read else object


def takes_list(annotation: Any) -> bool:
    options = get_args(annotation) if isinstance(annotation, types.UnionType) else (annotation,)
    return any(get_origin(option) in (list, Sequence) for option in options)


def fits(value: Any, annotation: Any) -> bool:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin is types.UnionType:
        return any(fits(value, option) for option in inner)
    if origin in (list, Sequence):
        return isinstance(value, list) and all(fits(item, inner[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(fits(item, inner[1]) for item in value.values())
    if annotation is Hit and isinstance(value, Hit):
        labels = value.id, value.tenant, value.agent, value.source
        return isinstance(value.text, str) and all(isinstance(x, str | None) for x in labels)
    if annotation is float:
        return hasattr(value, "__float__")
    return annotation is Any or isinstance(value, annotation)


def spelled_type(annotation: Any) -> str:
    origin, inner = get_origin(annotation), list(map(spelled_type, get_args(annotation)))
    if origin is types.UnionType:
        return " or ".join(inner)
    if origin:
        return f"a {'dict' if origin is dict else 'list'} of {inner[-1].removeprefix('a ')}"
    return "None" if annotation is types.NoneType else f"a {annotation.__name__}"
