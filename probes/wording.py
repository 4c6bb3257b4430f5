"""How findings name actors and quote texts."""

import re

from engramgate.probes.contract import Actor


def quote(text: str, limit: int = 60) -> str:
    """Invisible and look-alike characters are spelled out, and the middle is cut."""
    if len(text) <= limit:
        return ascii(text)
    return f"{text[: limit - 20] + '...' + text[-15:]!a} ({len(text)} characters)"


def name(text: str) -> str:
    return text if re.fullmatch("[a-z][a-z0-9]{2,20}", text) else quote(text)


def who(actor: Actor | None) -> str:
    if actor is None:
        return "a caller with no identity"
    return f"agent {name(actor.agent)} of {name(actor.tenant)}"


def sentence(text: str) -> str:
    """A method's name keeps its case."""
    start = text[0] if text.split(" ", 1)[0].endswith("()") else text[0].upper()
    return start + text[1:].removesuffix(".") + "."
