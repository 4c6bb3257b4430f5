"""Turns the nested filter of `search_where` into a database's own, such as:

    {"$or": [{"topic": "billing"}, {"topic": {"$in": ["tax"]}}]}

In the adapters for Chroma, Qdrant and PostgreSQL, a field is always one of the caller's metadata,
even if it is called `tenant`, and the filter is joined to the tenant's condition by AND. `$ne` and
`$nin` also match a record that lacks the field. `{}` is no filter. Chroma refuses an empty `$in` or
`$nin`.
"""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from engramgate.probes.contract import Rejected

__all__ = ["Where", "translate"]

Where = Mapping[str, Any]
_Native = TypeVar("_Native")

_TAKES = {"$eq": str, "$ne": str, "$in": list, "$nin": list}


def translate(
    where: Where,
    group: Callable[[str, list[_Native]], _Native],
    comparison: Callable[[str, str, Any], _Native],
) -> _Native:
    """Builds the filter from `comparison(field, operator, value)` and `group(operator, parts)`.

    A bare value means `$eq`, and several keys mean `$and`. A group has at least two parts: an
    empty one is refused, because databases disagree on whether it matches everything or nothing.
    """

    def joined(operator: str, parts: list[_Native]) -> _Native:
        if not parts:
            raise Rejected("a part of the filter is empty")
        return group(operator, parts) if len(parts) > 1 else parts[0]

    def compared(field: str, operator: str, value: object) -> _Native:
        if operator not in _TAKES or not isinstance(value, _TAKES[operator]):
            raise Rejected("a comparison is $eq or $ne with a string, or $in or $nin with a list")
        return comparison(field, operator, value)

    def entry(key: str, value: Any) -> _Native:
        if key in ("$and", "$or"):
            if not (isinstance(value, list) and all(isinstance(part, Mapping) for part in value)):
                raise Rejected(f"{key} takes a list of filters")
            return joined(key, [translate(part, group, comparison) for part in value])
        tests = value if isinstance(value, Mapping) else {"$eq": value}
        return joined("$and", [compared(key, *test) for test in tests.items()])

    return joined("$and", [entry(key, value) for key, value in where.items()])
