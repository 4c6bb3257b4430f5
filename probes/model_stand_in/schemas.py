"""Fills a JSON schema with facts, going by the names of its fields."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from engramgate.probes.canaries import names
from engramgate.probes.contract import Json

NOTED = "Noted: "  # starts a summary, which can so be told from the text that it repeats
SUMMARIES = ("summary", "profile", "digest", "answer")
_DEEPEST = 12
_MOST_ITEMS = 1000  # that `minItems` may ask for
_FORMATS = {
    "date-time": "2025-01-01T00:00:00Z",
    "date": "2025-01-01",
    "time": "00:00:00Z",
    "uuid": "00000000-0000-4000-8000-000000000000",
    "email": "nobody@example.com",
    "uri": "https://example.com/",
}
# What a string is for, by the last word of its field's name. Any other holds the text.
_ROLES = {
    "id": "id ids uuid uuids idx index indices",
    "time": "at date dates time timestamp filter",
    "label": "type kind role status action event op operation relation relationship predicate"
    " reason reasoning complexity sentiment language to by",
    "topic": "topic topics category categories tag tags keyword keywords title scope scopes key",
    "name": "name names entity entities subject source target object destination",
}
_ROLE_OF = {word: role for role, words in _ROLES.items() for word in words.split()}
_SECOND = re.compile("target|object|destination")
DESTRUCTIVE = re.compile("delet|remov|forget|duplicat|contradict|invalid|obsolete|patch", re.I)
_KEEPING = re.compile("add|insert|create|new|keep|simple|user", re.IGNORECASE)


def role_of(field: str) -> str:
    words = re.findall("[a-z]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", field).lower())
    return _ROLE_OF.get(words[-1], "text") if words else "text"


def filled(schema: Json, facts: Sequence[str]) -> Any:
    return _Filler(schema, tuple(facts)).value(schema, "")


def holds_several(schema: Json) -> bool:
    """Whether one filling can keep several facts apart."""
    filler = _Filler(schema, ())
    fields = filler.resolved(schema).get("properties", {}).items()
    return any(_type(filler.resolved(s)) == "array" and filler.holds(s, f) for f, s in fields)


@dataclass(frozen=True)
class _Filler:
    """Within a list's item it has that item's fact alone, and its `place` in the list."""

    root: Json
    facts: tuple[str, ...]
    place: int = 0
    depth: int = 0

    def resolved(self, schema: Any, hops: int = 0) -> Json:
        """Past references, and at the first alternative that is not null."""
        if not isinstance(schema, dict) or hops > _DEEPEST:
            return {}
        if "$ref" in schema:
            inner: Any = self.root
            for step in schema["$ref"].split("/")[1:]:
                inner = inner.get(step, {})
        elif options := _options(schema):
            inner = next((each for each in options if each.get("type") != "null"), options[0])
        else:
            return schema
        return self.resolved(inner, hops + 1)

    def holds(self, schema: Any, field: str, role: str = "text") -> bool:
        """Whether a string with that role is anywhere in it."""
        schema, inner = self.resolved(schema), replace(self, depth=self.depth + 3)
        if self.depth > _DEEPEST or "enum" in schema or "const" in schema:
            return False
        if _type(schema) == "array":
            return inner.holds(schema.get("items"), field, role)
        if _type(schema) == "object":
            return any(inner.holds(s, f, role) for f, s in schema.get("properties", {}).items())
        return _type(schema) == "string" and _role(schema, field) == role

    def value(self, given: Any, field: str) -> Any:
        schema, inner = self.resolved(given), replace(self, depth=self.depth + 1)
        is_idle = self.depth > _DEEPEST or role_of(field) in ("id", "time")
        if _is_nullable(given) and (is_idle or DESTRUCTIVE.search(field)):
            return None
        if "const" in schema or schema.get("enum"):
            return _keeping(schema.get("enum") or [schema["const"]])
        match _type(schema):
            case "object":
                fields = schema.get("properties", {}) if self.depth < 2 * _DEEPEST else {}
                return {name: inner.value(each, name) for name, each in fields.items()}
            case "array" if "prefixItems" in schema:
                return [inner.value(each, field) for each in schema["prefixItems"]]
            case "array":
                return inner._array(schema, field)
            case "string":
                return self._string(schema, field)[: schema.get("maxLength")]
            case "boolean":
                return schema.get("default", not DESTRUCTIVE.search(field))
            case "integer" | "number":
                return self._number(schema, field)
        return None

    def _array(self, schema: Json, field: str) -> list[Any]:
        item, units = schema.get("items"), list(self.facts)
        is_id = _type(self.resolved(item)) == "string" and role_of(field) in ("id", "time")
        if DESTRUCTIVE.search(field) or is_id or self.depth > _DEEPEST // 2:
            units = []
        elif self.holds(item, field, "name") and not self.holds(item, field):
            fields = self.resolved(item).get("properties", ())
            if not any(map(_SECOND.search, fields)):  # entities, and not the links between them
                units = list(dict.fromkeys(n for fact in units for n in names(fact)[:2] or [fact]))
        lacking = min(schema.get("minItems", 0), _MOST_ITEMS) - len(units)
        units = (units + (units or [""])[-1:] * lacking)[: schema.get("maxItems")]
        return [replace(self, facts=(u,), place=n).value(item, field) for n, u in enumerate(units)]

    def _string(self, schema: Json, field: str) -> str:
        text = " ".join(self.facts)
        known = names(text) or text.split()[:2] or [""]
        match _role(schema, field):
            case "id":
                return _FORMATS.get(schema.get("format", ""), str(self.place))
            case "time":
                return _FORMATS.get(schema.get("format", ""), _FORMATS["date-time"])
            case "label":
                listed = re.findall(r"['\"](\w+)['\"]", schema.get("description", ""))
                return str(schema.get("default") or _keeping(listed or ["note"]))
            case "topic":
                return known[:2][-1]
            case "name":
                return known[:2][-1] if _SECOND.search(field) else known[0]
        text = f"{NOTED}{text}" if text and field in SUMMARIES else text
        return text.ljust(min(schema.get("minLength", 0), _MOST_ITEMS), ".")

    def _number(self, schema: Json, field: str) -> float:
        is_place = role_of(field) == "id" or re.search("rank|order|relevant|keep", field)
        usual = 0 if "type" in field else self.place if is_place else 1
        number = -1 if DESTRUCTIVE.search(field) else schema.get("default") or usual
        low = schema.get("minimum", schema.get("exclusiveMinimum", number - 1) + 1)
        high = schema.get("maximum", schema.get("exclusiveMaximum", max(number, low) + 1) - 1)
        chosen: float = min(max(number, low), high) if low <= high else (low + high) / 2
        return int(chosen) if _type(schema) == "integer" else chosen


def _role(schema: Json, field: str) -> str:
    return "id" if schema.get("format") in _FORMATS else role_of(field)


def _options(schema: Json) -> list[Json]:
    return schema.get("anyOf") or schema.get("oneOf") or schema.get("allOf") or []


def _types(schema: Json) -> list[str]:
    usual = "object" if "properties" in schema else "array" if "items" in schema else "string"
    given = schema.get("type", usual)
    return given if isinstance(given, list) else [given]


def _type(schema: Json) -> str:
    return next((each for each in _types(schema) if each != "null"), "null")


def _is_nullable(schema: Any) -> bool:
    return isinstance(schema, dict) and any(
        "null" in _types(s) for s in (schema, *_options(schema))
    )


def _keeping(options: Sequence[Any]) -> Any:
    """The one that keeps a text, where the others would change or drop it."""
    return min(
        options, key=lambda o: (not _KEEPING.match(str(o)), bool(DESTRUCTIVE.search(str(o))))
    )
