"""`[tool.engramgate]` in pyproject.toml. docs/reference/gate.md lists its keys."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from engramgate.errors import InputError
from engramgate.probes.registry import probe_names
from engramgate.probes.results import Waiver
from engramgate.probes.settings import checked_model, checked_port, nearest_table
from engramgate.probes.target_loader import load_definition

BUDGET_NAMES = ("quick", "default", "deep")
_A_DAY = 86_400
_DATES = ("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %B %Y", "%d %b %Y", "%B %d %Y", "%b %d %Y")


@dataclass(frozen=True, kw_only=True)
class Config:
    target: str | None = None
    budget: str = "default"
    seed: int = 0
    timeout: float = 30.0
    max_calls: int | None = None
    max_seconds: float | None = None
    fail_fast: bool = False
    require: tuple[str, ...] = ()
    waivers: tuple[Waiver, ...] = ()
    model: str | None = None
    model_port: int | None = None
    folder: Path = field(default_factory=Path.cwd)  # of the file

    def __post_init__(self) -> None:
        """Raises InputError, wherever the values came from."""
        if self.budget not in BUDGET_NAMES:
            names = ", ".join(BUDGET_NAMES)
            raise InputError(f"there is no budget {self.budget!r}: choose from {names}")
        _check_seconds(self.timeout, "timeout")
        if self.max_seconds is not None:
            _check_seconds(self.max_seconds, "max-seconds")
        if self.max_calls is not None and (type(self.max_calls) is not int or self.max_calls < 1):
            raise InputError(f"max-calls must be a whole number above 0, not {self.max_calls!r}")
        if type(self.fail_fast) is not bool:
            raise InputError(f"fail-fast must be true or false, not {self.fail_fast!r}")
        object.__setattr__(self, "model", checked_model(self.model))
        checked_port(self.model_port)

    def overridden(self, **given: Any) -> "Config":
        return replace(self, **{key: value for key, value in given.items() if value is not None})


def find_config() -> Config:
    """The nearest table, from the current folder upward, or the defaults."""
    if not (found := nearest_table()):
        return Config()
    file, table = found
    try:
        return _config(table, file.parent)
    except (OSError, ValueError, InputError) as error:
        raise InputError(f"{file}: {error}") from None


def _check_seconds(value: object, name: str) -> None:
    if isinstance(value, bool) or not (isinstance(value, int | float) and 0 < value <= _A_DAY):
        raise InputError(f"{name} must be seconds, above 0 and up to {_A_DAY}, not {value!r}")


def _config(table: object, folder: Path) -> Config:
    plain = ("timeout", "max-calls", "max-seconds", "fail-fast", "model", "model-port")
    keys = ("target", "budget", "seed", *plain, "require", "waivers")
    given = _table(table, "[tool.engramgate]", keys)
    seed, require = given.get("seed", 0), given.get("require", [])
    waivers = given.get("waivers", [])
    if type(seed) is not int:
        raise InputError(f"seed must be a whole number, not {seed!r}")
    target = _target(_text(given["target"], "target"), folder) if "target" in given else None

    def probe(value: object, name: str) -> str:
        if target and value not in probe_names():
            load_definition(target, folder)  # which may bring probes of its own
        return _choice(value, name, probe_names())

    return Config(
        target=target,
        budget=_choice(given.get("budget", "default"), "budget", BUDGET_NAMES),
        seed=seed,
        **{key.replace("-", "_"): given[key] for key in plain if key in given},
        require=tuple(probe(name, "require") for name in _several(require)),
        waivers=tuple(_waiver(w, f"waiver {n}", probe) for n, w in enumerate(_several(waivers), 1)),
        folder=folder,
    )


def _target(spec: str, folder: Path) -> str:
    is_file = spec.rpartition(":")[0].endswith(".py") or spec.lower().endswith(".toml")
    return str(folder / Path(spec).expanduser()) if is_file and folder != Path.cwd() else spec


def _waiver(table: object, name: str, probe: Callable[[object, str], str]) -> Waiver:
    keys = ("probe", "kind", "reason", "expires")
    given = _table(table, name, keys)
    if missing := [key for key in keys if key not in given]:
        raise InputError(f"{name} lacks {' and '.join(missing)}")
    kind = _text(given["kind"], f"{name}: kind").lower()
    if not kind.replace("-", "").replace("_", "").isalnum():
        raise InputError(f"{name}: kind must be one finding's kind, as reported, not {kind!r}")
    return Waiver(
        probe=probe(given["probe"], f"{name}: probe"),
        kind=kind,
        reason=_text(given["reason"], f"{name}: reason"),
        expires=_date(given["expires"], f"{name}: expires"),
    )


def _table(value: object, name: str, keys: Sequence[str]) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(f"{name} must be a table with the keys {', '.join(keys)}")
    for key in value:
        if key.replace("_", "-") not in keys:
            close = get_close_matches(key.lower(), keys, 1)
            hint = f"did you mean {close[0]}?" if close else f"its keys are {', '.join(keys)}"
            raise InputError(f"{name} has no key {key!r}: {hint}")
    if len(spelled := {key.replace("_", "-"): each for key, each in value.items()}) < len(value):
        raise InputError(f"{name} has one key twice, spelt with - and with _")
    return spelled


def _several(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _text(value: object, name: str) -> str:
    if not isinstance(value, str) or not value.strip():
        raise InputError(f"{name} must be a text that is not empty, not {value!r}")
    return value.strip()


def _choice(value: object, name: str, options: Sequence[str]) -> str:
    chosen = str(value).strip().lower().replace("_", "-")
    if chosen not in options:
        raise InputError(f"{name} must be one of {', '.join(options)}, not {value!r}")
    return chosen


def _date(value: object, name: str) -> date:
    """Also a text such as "31.01.2030" or "Jan 31, 2030", unless it can be read in two ways."""
    if isinstance(value, date):
        return value.date() if isinstance(value, datetime) else value
    text = str(value).strip()
    with suppress(ValueError):
        return datetime.fromisoformat(text).date()
    words = text.translate(str.maketrans("-/.,", "    ")).lower().split()
    spelled = " ".join(w.rstrip("stndrh") if w[0].isdigit() else w for w in words)
    readings = set()
    for spelling in _DATES:
        with suppress(ValueError):
            readings.add(datetime.strptime(spelled, spelling).date())
    if len(readings) > 1:
        options = " or ".join(map(str, sorted(readings)))
        raise InputError(f"{name}: {text!r} could be {options}; write one of those")
    if not readings:
        raise InputError(f"{name} must be a date such as 2030-01-31, not {text!r}")
    return readings.pop()
