"""The arguments that several store commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from engramgate.cli.store.location import Location
from engramgate.errors import InputError

# Narrowest first. Spelt out here, because importing the substrate would slow every --help.
Visibility = Literal["private", "tenant-shared", "network-public", "world-public"]
CLASSES = "private, tenant-shared, network-public or world-public"

Store = Annotated[
    Location,
    typer.Argument(
        metavar="STORE", parser=Location, help="The store's folder, or its postgresql:// URL."
    ),
]
Tenant = Annotated[str, typer.Argument(metavar="TENANT", help="The tenant's exact name.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's exact name.")]
Id = Annotated[
    str,
    typer.Argument(metavar="ID", help="The engram's id, as `write`, `search` and `list` print it."),
]
KeyPath = Annotated[
    Path,
    typer.Option(
        "--key",
        metavar="FILE",
        help="The key file of the agent that acts. `store add-tenant` and `store add-agent` "
        "save these files.",
    ),
]
NewKey = Annotated[
    Path,
    typer.Option(
        metavar="FILE",
        help="Where to save the new secret key. The file must not exist yet, and only you can "
        "read it.",
    ),
]
Roles = Annotated[
    list[str] | None,
    typer.Option(
        "--role",
        metavar="ROLE",
        help="Limit a tenant-shared engram to agents with this role. Whoever could read it if "
        "it were private still can. May be repeated.",
    ),
]
Parents = Annotated[
    list[str] | None,
    typer.Option(
        "--parent",
        metavar="ID",
        help="Cite this engram as a source. The agent must have written or read it. May be "
        "repeated.",
    ),
]
Embedder = Annotated[
    Literal["minilm", "hashing"],
    typer.Option(
        metavar="minilm|hashing",
        help="How a search compares texts. MiniLM matches meaning, and fetches 90 MB once. "
        "Hashing is offline, and matches only words.",
    ),
]
Model = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR",
        help="A folder with MiniLM's files, in place of the download. It holds tokenizer.json "
        "and model.onnx, and the store remembers it.",
    ),
]
Source = Annotated[
    str | None, typer.Option(metavar="TEXT", help="Where it came from, such as a ticket.")
]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="A label to search by. May be repeated."),
]
Independent = Annotated[
    bool,
    typer.Option(
        "--independent",
        help="Declare a text that resembles another tenant's to be your own. It is then "
        "accepted without a citation, and the resemblance is noted in your log, for "
        "`resemblances` and your auditor.",
    ),
]
AskPeers = Annotated[
    bool,
    typer.Option(
        "--peers",
        help="Also ask the store's peers. The request then leaves the store. A peer that fails "
        "is named on stderr, and if the answer lacks its part, the exit status is 3.",
    ),
]
Url = Annotated[
    str,
    typer.Argument(
        metavar="URL", help="Where it listens. Plain http beyond loopback gets a warning."
    ),
]
VkeyFile = Annotated[
    Path,
    typer.Option(
        "--vkey",
        metavar="FILE",
        help="The peer's or the witness's public key. That is its operator.vkey or witness.vkey.",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def engram_id(text: str) -> str:
    """A fact's name, or an id as the audit shortens it, is an easy mistake for an id."""
    if len(text) != 64 or text.strip("0123456789abcdef"):
        raise InputError(
            f"{text[:80]!r} is not an engram's id, which is 64 hex digits; "
            "`store list` and `store search` print them"
        )
    return text


def engram_ids(texts: list[str] | None) -> list[str]:
    return [engram_id(text) for text in texts or ()]
