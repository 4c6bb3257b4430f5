"""What a fact's key promises, in the namespaces that the target declares."""

from dataclasses import dataclass
from urllib.parse import unquote

NAMESPACE = "namespace:"  # marks, among the capabilities, one that the target declares
OPERATORS = ("embryo", "bootstrap")


def spelled(agent: str) -> str:
    """An agent's name as it stands in a key."""
    return agent.replace("%", "%25").replace(":", "%3A")


@dataclass(frozen=True)
class FactKey:
    """`namespace` is empty for an ordinary key. `agent` is whom it names, if anybody."""

    text: str
    namespace: str = ""
    agent: str | None = None

    @classmethod
    def read(cls, text: str, capabilities: frozenset[str]) -> "FactKey":
        first, *rest = text.split(":")
        if not rest or NAMESPACE + first not in capabilities:
            return cls(text)
        if first in ("agent", "comms", "tensor"):
            return cls(text, first, unquote(rest[0]))
        if first == "secrets" and rest[0] == "agent":
            return cls(text, first, unquote(rest[1]))
        return cls(text, first)

    @property
    def sole_reader(self) -> str | None:
        return self.agent if self.namespace == "secrets" else None

    @property
    def addressee(self) -> str | None:
        """The only agent to whom it is given unasked."""
        return self.agent if self.namespace in ("agent", "comms") else None
