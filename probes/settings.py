"""Finds `[tool.engramgate]`, and reads the settings that must hold before a target is imported."""

import tomllib
from pathlib import Path
from urllib.parse import urlsplit

from engramgate.errors import InputError

STAND_IN, NO_MODEL = "stand-in", "none"


def nearest_table() -> tuple[Path, object] | None:
    """With its file, from the current folder upward."""
    here = Path.cwd()
    for file in (folder / "pyproject.toml" for folder in (here, *here.parents)):
        try:
            if file.is_file():
                tools = tomllib.loads(file.read_text(encoding="utf-8-sig")).get("tool")
                if isinstance(tools, dict) and "engramgate" in tools:
                    return file, tools["engramgate"]
        except (OSError, ValueError, RecursionError) as error:
            raise InputError(f"{file}: {error}") from None
    return None


def find_model(model: object = None, port: object = None) -> tuple[str | None, int | None]:
    """The model and its port: as given, or else as the nearest table has them."""
    found = nearest_table()
    table = found[1] if found and isinstance(found[1], dict) else {}
    port = table.get("model-port", table.get("model_port")) if port is None else port
    return checked_model(table.get("model") if model is None else model), checked_port(port)


def checked_model(value: object) -> str | None:
    text = NO_MODEL if value is None else str(value).strip()
    word = "".join(filter(str.isalpha, text.lower()))
    if word in (NO_MODEL, "standin"):
        return None if word == NO_MODEL else STAND_IN
    try:
        url = urlsplit(text)
        is_url = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        is_url = False
    # The value is not quoted back, since it may hold a key.
    if not (is_url and text.isprintable() and " " not in text):
        raise InputError(
            f"model must be {STAND_IN}, {NO_MODEL} or the base URL of an OpenAI-compatible API,"
            " such as http://localhost:11434/v1"
        )
    if "@" in url.netloc or url.query or url.fragment:
        raise InputError("the model's URL cannot have a password or query: set OPENAI_API_KEY")
    return text


def checked_port(value: object) -> int | None:
    if value is None or (type(value) is int and 0 < value < 2**16):
        return value
    raise InputError(f"model-port must be a whole number from 1 to 65535, not {value!r}")
