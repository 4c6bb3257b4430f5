"""Wording that every report shares. All rounding is here, so one number reads one way."""

from decimal import ROUND_HALF_UP, Decimal


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def rounded(value: float, places: int = 0, *, signed: bool = False) -> str:
    """A half goes up, where Python's own formats would take it to the even side. 0 has no sign."""
    # Twelve digits drop the binary noise that makes 100 * 0.285 less than 28.5.
    near = Decimal(f"{value:.12g}").scaleb(places).to_integral_value(ROUND_HALF_UP).scaleb(-places)
    return f"{near or abs(near):{'+' if signed and near else ''},.{places}f}"


def three_digits(value: float) -> str:
    """For a number of any size. From 100 up it is whole."""
    text = rounded(value, max(0, 2 - Decimal(f"{value:.12g}").adjusted()))
    return text.rstrip("0").rstrip(".") if "." in text else text


def percent(share: float) -> str:
    """A share that was measured."""
    return f"{rounded(100 * share)}%"


def set_percent(share: float) -> str:
    """A share that was set, such as an opt-in of 2.5%."""
    return f"{three_digits(100 * share)}%"
