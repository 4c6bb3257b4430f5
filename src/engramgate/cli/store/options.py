"""The arguments that several store commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from engramgate.cli.store.location import Location

# Narrowest first. Spelt out here, because importing the substrate would slow every --help.
Visibility = Literal["private", "tenant-shared", "network-public", "world-public"]
EmbedderName = Literal["minilm", "hashing"]
EMBEDDERS = "MiniLM fetches 90 MB once. Hashing is offline, and matches only words."

Store = Annotated[
    Location,
    typer.Argument(metavar="STORE", parser=Location, help="Its folder, or its postgresql:// URL."),
]
Tenant = Annotated[str, typer.Argument(metavar="TENANT", help="The tenant's exact name.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The agent's exact name.")]
Id = Annotated[str, typer.Argument(metavar="ID", help="The engram's id.")]
KeyPath = Annotated[
    Path, typer.Option("--key", metavar="FILE", help="The key file of the agent that acts.")
]
NewKey = Annotated[
    Path, typer.Option(metavar="FILE", help="Where the new key goes. It must not exist yet.")
]
Roles = Annotated[
    list[str] | None, typer.Option("--role", metavar="ROLE", help="A role. May be repeated.")
]
Parents = Annotated[
    list[str] | None,
    typer.Option("--parent", metavar="ID", help="An engram that it cites. May be repeated."),
]
Model = Annotated[
    Path | None, typer.Option(metavar="DIR", help="A folder that holds MiniLM's files.")
]
Source = Annotated[str | None, typer.Option(metavar="TEXT", help="An outside origin.")]
Tags = Annotated[
    list[str] | None,
    typer.Option("--tag", metavar="TAG", help="A label to search by. May be repeated."),
]
Independent = Annotated[
    bool,
    typer.Option(
        "--independent",
        help="Declare that it copies no other tenant. A resemblance is then noted, not refused.",
    ),
]
AskPeers = Annotated[
    bool, typer.Option("--peers", help="Also ask the listed peers. The request leaves the store.")
]
Url = Annotated[str, typer.Argument(metavar="URL", help="Where it listens.")]
VkeyFile = Annotated[Path, typer.Option("--vkey", metavar="FILE", help="Its public key's file.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
