"""Large numbers in metadata. JavaScript sends 1.7e18 in plain digits, which Python takes for an
integer, and the log's canonical JSON has no integers of that size."""

from decimal import Decimal
from typing import Any

_SAFE = 2**53
_PLAIN_DIGITS_BELOW = 10**21


def with_doubles(value: Any) -> Any:
    """An integer that would lose a digit stays as it is, and so is refused."""
    if isinstance(value, dict):
        return {name: with_doubles(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [*map(with_doubles, value)]
    is_large = isinstance(value, int) and _SAFE <= abs(value) < _PLAIN_DIGITS_BELOW
    return float(value) if is_large and Decimal(repr(float(value))) == value else value
