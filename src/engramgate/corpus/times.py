"""Reads one time, as people export them. Whatever would need a guess is refused.

dateutil reads ISO 8601, and days with a month's name. It is not given a whole time in any other
form, as it would turn UTC+2 into -02:00, drop a zone that it does not know, swap a day and a month
that do not fit, and take ten seconds for 100,000 rows.
"""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import lru_cache

from dateutil import parser

from engramgate.errors import InputError

_ORDERS = ("dmy", "mdy")
_YEARS = range(1900, 2200)  # outside these it is a placeholder, such as 0001-01-01, or a slip
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
# From 1980 to a year from now, so that a number's size tells seconds from milliseconds and finer
# units, and a day and hour such as 2026013114 does not pass for a Unix time in 2034.
_UNIX_SECONDS = (315_532_800, int(datetime.now(UTC).timestamp()) + 366 * 86_400)
_EXAMPLE = "write it like 2026-01-31 14:05"

_NUMBER = re.compile(r"\d+(?:[.,]\d+)?(?P<exponent>E\+?\d+)?", re.IGNORECASE)
_ISO_DAY = r"\d{4}(?:-\d\d-\d\d|\d{4}|-?\d{3}|-?W\d\d-?\d)"
_ISO = re.compile(
    rf"{_ISO_DAY}(?:[T ]\d\d(?::?\d\d(?::?\d\d(?:[.,]\d+)?)?)?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
)
_NUMERIC_DAY = re.compile(r"(?:[A-Z]{3,9},? )?(\d{1,4}) ?[-/. ] ?(\d\d?) ?[-/. ] ?(\d{1,4})\.?")
_CLOCK = re.compile(
    r"""(?:^|,?\ (?:AT\ |-\ )?|(?<=\d)[T:_,])
    (?P<hour>\d\d?)
    (?: :(?P<minute>\d\d) (?::(?P<second>\d\d) (?:[.,](?P<fraction>\d+))? )? | (?=\ ?[AP]\.?M) )
    (?:\ ?(?P<half>[AP])\.?M\b\.?)?
    (?=$|[ +Z-])""",
    re.VERBOSE,
)
# A name after an offset only repeats it: "+0100 CET", "GMT+0100 (CET)", "+01:00[Europe/Paris]".
_OFFSET = re.compile(
    r"(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?"
    r"(?: ?(?:\(.*\)|\[.*\]|[A-Z]{2,5}))?"
)
# Hours east of UTC. Names with several meanings, such as IST and BST, are left out.
_ZONES = {"": 0, "Z": 0, "UT": 0, "UTC": 0, "GMT": 0, "CET": 1, "CEST": 2}
_ZONES |= {"EDT": -4, "EST": -5, "CDT": -5, "MDT": -6, "MST": -7, "PDT": -7, "PST": -8}
# Elsewhere CST may be China's time, but RFC 2822 defines it.
_CST_IN_MAIL = re.compile(r"^((?:[A-Z]{3}, )?\d\d? [A-Z]{3} \d{4} [\d:]+) CST$")


def readings(value: str) -> dict[str, datetime]:
    """The time in UTC, for each order of day and month that the value fits.

    An `InputError` ends a sentence that starts with the value.
    """
    value = " ".join(value.upper().replace("\N{MINUS SIGN}", "-").split())
    try:
        if len(value) > 100:
            raise ValueError
        if _NUMBER.fullmatch(value):
            times = dict.fromkeys(_ORDERS, _from_number(value))
        elif _ISO.fullmatch(value):
            times = dict.fromkeys(_ORDERS, parser.isoparse(value))
        else:
            times = _from_parts(value)
        if any(each.year not in _YEARS for each in times.values()):
            raise InputError(f"is not between the years {_YEARS[0]} and {_YEARS[-1]}")
        return {
            order: each.astimezone(UTC) if each.tzinfo else each.replace(tzinfo=UTC)
            for order, each in times.items()
        }
    except InputError:
        raise
    except (ValueError, ArithmeticError):
        raise InputError(f"is not a date that can be read; {_EXAMPLE}") from None


def with_year_first(value: str) -> date | None:
    """The day that 26/01/31 is if the year comes first, which `readings` takes it not to."""
    if found := re.match(r"(\d\d)[-/.](\d\d?)[-/.](\d\d)(?!\d)", value):
        with suppress(ValueError):
            return date(2000 + int(found[1]), int(found[2]), int(found[3]))
    return None


def _from_number(value: str) -> datetime:
    if "E" in value:
        raise InputError("is a rounded number, which has lost digits; export it in full")
    number = Decimal(value.replace(",", "."))
    digits = re.sub(r"[.,]0+$", "", value)
    if digits.isdecimal() and len(digits) in (8, 12, 14) and digits.startswith(("19", "20")):
        return parser.isoparse(f"{digits[:8]}T{digits[8:] or '00'}")
    for per_second in (1, 10**3, 10**6, 10**9):
        if _UNIX_SECONDS[0] <= number / per_second < _UNIX_SECONDS[1]:
            return _EPOCH + timedelta(microseconds=int(number * 10**6 / per_second))
    if 10_000 <= number < 100_000:  # which day it is depends on the workbook's first year
        raise InputError(
            "looks like a spreadsheet's serial number; format the column as dates and save it again"
        )
    raise InputError("is a number, but neither a day like 20260131 nor a recent Unix time")


def _from_parts(value: str) -> dict[str, datetime]:
    """For a day, then perhaps a clock and a zone."""
    value = _CST_IN_MAIL.sub(r"\1 -0600", value)
    day, clock, zone = value, time(), ""
    if found := _CLOCK.search(value):
        day, clock, zone = value[: found.start()], _clock(found), value[found.end() :]
        # Unix tools put the year after the clock: "Sat Jan 31 14:05:00 UTC 2026".
        if year := re.search(r" \d{4}\b", zone):
            day, zone = day + year[0], zone.replace(year[0], "", 1)
        elif not day:  # "14:05 31/01/2026"
            day, zone = zone, ""
    elif zoned := re.fullmatch(rf"({_ISO_DAY})(Z|[+-]\d\d:\d\d)", value):  # XML's dates
        day, zone = zoned.groups()
    days = _days(day.strip())
    tzinfo = _zone(zone.strip())
    return {order: datetime.combine(each, clock, tzinfo) for order, each in days.items()}


def _clock(found: re.Match[str]) -> time:
    hour, minute, second = (int(found[part] or 0) for part in ("hour", "minute", "second"))
    if found["half"] == "A" and hour > 12:
        raise ValueError
    if found["half"] and hour <= 12:
        hour = hour % 12 + (12 if found["half"] == "P" else 0)
    return time(hour, minute, second, int((found["fraction"] or "").ljust(6, "0")[:6]))


@lru_cache(maxsize=64)
def _zone(zone: str) -> timezone:
    if zone in _ZONES:
        return timezone(timedelta(hours=_ZONES[zone]))
    if found := _OFFSET.fullmatch(zone):
        offset = timedelta(hours=int(found["hours"]), minutes=int(found["minutes"] or 0))
        return timezone(-offset if found["sign"] == "-" else offset)
    raise InputError("has a zone that is unknown or has several meanings; write it like +01:00")


@lru_cache(maxsize=2**14)
def _days(day: str) -> dict[str, date]:
    """The day, for each order that it fits."""
    if re.fullmatch(_ISO_DAY, day):
        return dict.fromkeys(_ORDERS, parser.isoparse(day).date())
    if numeric := _NUMERIC_DAY.fullmatch(day):
        return _numeric_days(*numeric.groups())
    if re.fullmatch(r"|\d{1,4}[-/.]W?\d{1,4}\.?", day):
        raise _incomplete()
    if not re.search(r"JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC", day):
        raise ValueError
    # dateutil fills what is missing from a default, which two unlike defaults bring to light.
    one, other = (
        parser.parse(day, default=default, dayfirst=True, ignoretz=True)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 20, 1))
    )
    if one.date() != other.date():
        raise _incomplete()
    if one.time() != time() or one == other:  # it took something for a clock
        raise ValueError
    return dict.fromkeys(_ORDERS, one.date())


def _numeric_days(first: str, second: str, third: str) -> dict[str, date]:
    if len(first) == 4:
        return dict.fromkeys(_ORDERS, date(int(first), int(second), int(third)))
    year = datetime.strptime(third, "%y" if len(third) == 2 else "%Y").year
    days = {}
    for order, month, day in (("dmy", second, first), ("mdy", first, second)):
        with suppress(ValueError):
            days[order] = date(year, int(month), int(day))
    if not days:
        raise ValueError
    return days


def _incomplete() -> InputError:
    return InputError(f"lacks a year, a month or a day; {_EXAMPLE}")
