"""What a fact's key says about it: who owns it, who opens it, and when it is loaded."""

import unicodedata
from typing import Literal, NamedTuple, get_args

from engramgate.errors import InputError

Layer = Literal["L0", "L1", "L2", "L3"]
LAYERS: tuple[Layer, ...] = get_args(Layer)
MAX_KEY = 1024
OPERATOR_TENANT = "(operator)"
OPERATORS = ("embryo", "bootstrap")

_NAMESPACES = (*OPERATORS, "conventions", "agent", "comms", "sprint", "tensor", "secrets")
_FORMS = {
    "agent": "agent:NAME:...",
    "comms": "comms:RECIPIENT:DATE:TOPIC",
    "tensor": "tensor:AGENT:DATE:EVENT",
}
_LAYER_OF: dict[str, Layer] = {
    "embryo": "L0",
    "bootstrap": "L1",
    "conventions": "L1",
    "comms": "L3",
}
_NOTES: dict[str, Layer] = {"identity": "L0", "opening": "L3", "closing": "L3"}


class FactKey(NamedTuple):
    """`agent` is the segment that names the owner or the recipient, and `rest` what follows it."""

    namespace: str
    agent: str | None = None
    rest: str = ""

    @property
    def layer(self) -> Layer:
        note = _NOTES.get(self.rest) if self.namespace == "agent" else None
        return note or _LAYER_OF.get(self.namespace, "L2")

    @property
    def is_loaded(self) -> bool:
        """Messages and notes have their own steps in waking."""
        is_note = self.namespace == "agent" and self.rest in ("opening", "closing")
        return not is_note and self.namespace != "comms"

    def guards(self, no_read: bool) -> dict[str, bool]:
        """What the write's statement must say, so that the log's rules can hold it."""
        secret = self.namespace == "secrets"
        return {
            "no_read": no_read or secret,
            "author_only": secret and self.agent is not None,
            "permanent": self.namespace == "tensor",
        }


def segment(name: str) -> str:
    """An agent's name as it stands in a key, where `a` must not own what is `a:b`'s."""
    return name.replace("%", "%25").replace(":", "%3A")


def note_key(agent: str, note: str) -> str:
    return f"agent:{segment(agent)}:{note}"


def parse_key(key: object) -> FactKey:
    if not isinstance(key, str) or not key.strip() or len(key) > MAX_KEY:
        raise InputError(f"a fact's key is text of 1 to {MAX_KEY} characters, and not blank")
    first, *parts = key.split(":")
    if not parts or not _is_one_of(first, _NAMESPACES):
        return FactKey("")
    form = _FORMS.get(first)
    if first == "secrets" and len(parts) > 1 and _is_one_of(parts[0], ("agent",)):
        form, parts = "secrets:agent:NAME:...", parts[1:]
    if form is None:
        return FactKey(first)
    if len(parts) < 2 or not parts[0]:
        raise InputError(f"the key {key!r} should have the form {form}")
    return FactKey(first, parts[0], ":".join(parts[1:]))


def _is_one_of(word: str, names: tuple[str, ...]) -> bool:
    """`Secrets:` would otherwise be an ordinary key, and its text searchable."""
    folded = "".join(filter(str.isalnum, unicodedata.normalize("NFKC", word).casefold()))
    if folded in names and word != folded:
        raise InputError(f"{word!r} in this key looks like {folded!r}; write that exactly")
    return folded in names


def scope_of(prefix: str) -> str | None:
    """The namespace, with its agent if it has one; None if `prefix` stops short of that."""
    parts = prefix.split(":")
    length = 2 if parts[0] in _FORMS else 1
    return ":".join(parts[:length]) if len(parts) > length else None
