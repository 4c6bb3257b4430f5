"""`engramgate token ...`: who may call `engramgate serve --http`."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from engramgate._readable import one_line, utc
from engramgate.cli.help_layout import Command
from engramgate.cli.store.location import keyed
from engramgate.cli.store.options import Json, KeyPath, Store
from engramgate.cli.store.output import guarded, show

if TYPE_CHECKING:
    from engramgate.server.tokens import Token, Tokens

app = typer.Typer(
    help="Manage the tokens with which agents call `serve --http`.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command("add", cls=Command)
@keyed
@guarded
def add(store: Store, key: KeyPath, json: Json = False) -> None:
    """Print a new token for the key's agent.

    The token is shown only once. A client sends it as `Authorization: Bearer TOKEN`. The server
    signs for the agent with this key file, so the file must stay where it is. The token ends when
    the key is revoked or rotated.

    \b
    Example:
      engramgate token add memory --key buyer.key
    """
    from engramgate.cli.store.opening import agent_of, reader

    with _tokens(store, to_change=True) as tokens, reader(store) as opened:
        token, secret = tokens.add(agent_of(opened, key), key)
    show(json, _record(tokens, token) | {"token": secret}, [secret])
    if not json:
        typer.echo(one_line(f"Added {_named(token)}. It is shown only this once."), err=True)


@app.command("list", cls=Command)
@keyed
@guarded
def list_(store: Store, json: Json = False) -> None:
    """List the tokens' ids and agents."""
    with _tokens(store) as tokens:
        listed = tokens.all()
    lines = [f"{t.id}  {utc(t.created_ms)}  {t.agent} of {t.tenant}" for t in listed]
    show(json, {"tokens": [_record(tokens, token) for token in listed]}, lines or ["No tokens."])


@app.command("revoke", cls=Command)
@keyed
@guarded
def revoke(
    store: Store,
    id: Annotated[str, typer.Argument(metavar="ID", help="The token's id, from `token list`.")],
    json: Json = False,
) -> None:
    """End a token, also on a running server."""
    with _tokens(store, to_change=True) as tokens:
        token = tokens.revoke(id)
    show(json, _record(tokens, token), [f"Revoked {_named(token)}."])


@contextmanager
def _tokens(store: Store, *, to_change: bool = False) -> Iterator["Tokens"]:
    from engramgate.server.tokens import Tokens, tokens_in

    home = store.existing()
    if to_change:
        home.check_is_open()
    else:
        home.check_is_store()
    with ExitStack() as cleanup:
        # A folder's database is left alone, in whatever format it has.
        yield (
            Tokens(home.folder) if home.folder else tokens_in(home, home.open(cleanup, shared=True))
        )


def _named(token: "Token") -> str:
    return f"token {token.id}, for {token.agent} of {token.tenant}"


def _record(tokens: "Tokens", token: "Token") -> dict[str, object]:
    whose = {name: getattr(token, name) for name in ("id", "tenant", "agent")}
    return whose | {"key_file": str(tokens.key_file(token)), "created_ms": token.created_ms}
