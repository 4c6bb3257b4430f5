"""The settings of one simulated network. docs/reference/simulation.md explains each."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from engramgate.errors import InputError
from engramgate.sims.detection.monitor import ALPHA, WINDOW_DAYS, WITNESSES

MAX_FILE_BYTES = 65_536
MAX_TENANTS = 20_000
MAX_EVENTS = 5_000_000
MAX_SHARED = 200_000

Share = Annotated[float, Meta(ge=0, le=1)]
Days = Annotated[float, Meta(ge=0, le=100_000)]


class Scenario(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format_version: Literal[1] = 1
    tenants: Annotated[int, Meta(ge=1, le=MAX_TENANTS)] = 300
    timing: Literal["on-join", "continuous"] = "on-join"
    tenancy: Literal["mixed", "groups"] = "mixed"
    opt_in: Share = 0.3
    writes_per_tenant: Annotated[float, Meta(ge=0, le=1e6)] = 50.0
    size_spread: Annotated[float, Meta(ge=0, le=3)] = 0.0
    share_rate: Share = 0.1
    topic_skew: Annotated[float, Meta(ge=0, le=10)] = 1.0
    concentration: Annotated[float, Meta(ge=0.01, le=1e6)] = 10.0
    arrival_rate: Annotated[float, Meta(ge=1e-4, le=1e6)] = 1.0
    active_days: Days = 60.0
    promotion_delay_days: Days = 7.0
    window_days: Days = WINDOW_DAYS
    searches_per_tenant: Annotated[float, Meta(ge=0, le=5000)] = 2.0
    derive_rate: Share = 0.0
    churn_rate: Annotated[float, Meta(ge=0, le=1e3)] = 0.0
    withdraw_share: Share = 0.5
    colluders: Annotated[int, Meta(ge=0, le=20_000)] = 0
    colluders_from: Annotated[int, Meta(ge=1, le=20_000)] = 1
    planted_share: Share = 0.0
    alpha: Annotated[float, Meta(ge=1e-9, le=0.5)] = ALPHA
    witnesses: Annotated[int, Meta(ge=2, le=100)] = WITNESSES

    def replace(self, /, **changes: Any) -> "Scenario":
        """A copy with these keys changed. Raises `InputError` if it cannot be run."""
        # NumPy's scalars are what a notebook's loop hands over.
        plain = {key: getattr(value, "item", lambda v=value: v)() for key, value in changes.items()}
        for key in plain.keys() - set(self.__struct_fields__):
            near = difflib.get_close_matches(key, self.__struct_fields__, n=1)
            hint = f"did you mean {near[0]}?" if near else f"the keys are {_KEYS}"
            raise InputError(f"a scenario has no key {key!r}; {hint}")
        fields = msgspec.structs.asdict(self) | plain
        try:
            scenario = msgspec.convert(fields, Scenario)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).replace("`", "").partition(" - at $.")
            problem = _CHOICES.get(place, problem[:1].lower() + problem[1:])
            problem += "; a share of 70% is written 0.7" * problem.endswith("<= 1.0")
            raise InputError(f"{place} cannot be {fields.get(place)!r}: {problem}") from None
        scenario._check_together()
        return scenario

    def _check_together(self) -> None:
        events = self.tenants * (self.writes_per_tenant + self.searches_per_tenant)
        if events > MAX_EVENTS:
            raise InputError(
                f"that is {events:,.0f} writes and searches; the limit is {MAX_EVENTS:,}, "
                "so lower tenants, writes_per_tenant or searches_per_tenant"
            )
        shared = self.tenants * self.writes_per_tenant * self.opt_in * self.share_rate
        if shared > MAX_SHARED:
            raise InputError(
                f"that is {shared:,.0f} public engrams; the limit is {MAX_SHARED:,}, "
                "so lower tenants, writes_per_tenant, opt_in or share_rate"
            )
        if self.colluders and self.colluders_from + self.colluders - 1 > self.tenants:
            raise InputError(
                f"{self.colluders} colluders from tenant {self.colluders_from} on "
                f"do not fit in {self.tenants} tenants"
            )
        if self.tenancy == "groups" and (self.derive_rate or self.colluders or self.planted_share):
            raise InputError(
                'with tenancy = "groups" no text is used twice, '
                "so derive_rate, colluders and planted_share must be 0"
            )


_KEYS = ", ".join(Scenario.__struct_fields__[1:])
_CHOICES = {
    "timing": 'it is "on-join" or "continuous"',
    "tenancy": 'it is "mixed" or "groups"',
    "format_version": "this release reads version 1",
}


def load_scenario(path: str | os.PathLike[str]) -> Scenario:
    """Reads a TOML file. A key that it leaves out keeps its default."""
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_FILE_BYTES + 1)
        if len(raw) > MAX_FILE_BYTES:
            raise InputError(f"it is over {MAX_FILE_BYTES} bytes")
        written = tomllib.loads(raw.decode("utf-8-sig"))
        settings = {key.lower(): _lower(value) for key, value in written.items()}
        if len(settings) < len(written):
            raise InputError("it sets one key twice, in different letter case")
        return Scenario().replace(**settings)
    except OSError as error:
        raise InputError(f"cannot read the scenario {path}: {error.strerror}") from None
    except tomllib.TOMLDecodeError as error:
        hint = "each line is like opt_in = 0.7, with a point and no %"
        raise InputError(f"cannot use the scenario {path}: {error}; {hint}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"cannot use the scenario {path}: {error}") from None


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value
