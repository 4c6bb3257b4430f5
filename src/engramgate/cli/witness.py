"""`engramgate witness ...`: cosigns other operators' logs, so that none can fork one unseen."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from engramgate.cli import listening
from engramgate.cli.help_layout import Command
from engramgate.cli.store.options import Json
from engramgate.cli.store.output import guarded, show
from engramgate.cli.trusted import text_of

if TYPE_CHECKING:
    from engramgate.substrate import WitnessedLog

PORT = 8767
_Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The witness's folder.")]


def init(
    folder: _Folder,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="Its public name, such as audit.example/witness.")
    ],
    json: Json = False,
) -> None:
    """Make a witness, and print its public key.

    The key is also saved as DIR/witness.vkey, for operators and auditors.

    With --json it prints vkey and vkey_file.

    \b
    Example:
      engramgate witness init notary audit.example/witness
    """
    from engramgate.substrate import Witness
    from engramgate.substrate.witnessing.witness import VKEY

    vkey, file = Witness(folder, name).vkey, folder / VKEY
    lines = [f"Created {folder}. Give operators and auditors this public key, in {file}:", vkey]
    show(json, {"vkey": vkey, "vkey_file": str(file)}, lines)


def serve(
    folder: _Folder,
    operator_keys: Annotated[
        list[Path],
        typer.Option(
            "--operator-key",
            metavar="FILE",
            help="An operator's current public key. `store operator-key --current` prints it. May "
            "be repeated.",
        ),
    ],
    host: listening.Host = listening.HOST,
    port: listening.Port = PORT,
) -> None:
    """Cosign these operators' logs.

    It runs until Ctrl-C or SIGTERM. Never run it from a copy or a backup of its folder, which has
    forgotten what it cosigned since. When an operator rotates its key, restart the witness with the
    new one.

    \b
    Example:
      engramgate witness serve notary --operator-key memory/operator.vkey
    """
    from engramgate.server.diagnostics import log_to_stderr
    from engramgate.substrate import Witness

    witness, keys = Witness(folder), [text_of(file) for file in operator_keys]
    log_to_stderr()
    with listening.until_stopped(), witness.serve(keys, host, port) as listener:
        listening.announce(listener, "witnessing", listening.WITNESS_TRAFFIC)
        listening.idle()


def status(folder: _Folder, json: Json = False) -> int:
    """List the cosigned logs, and any proof of a fork.

    If an operator has signed two different checkpoints of one size, it prints both and exits 1.

    With --json it prints vkey and logs, each with origin, size, checkpoint and conflict.
    """
    from engramgate.substrate import Witness

    logs = (witness := Witness(folder)).logs()
    lines = [line for log in logs for line in _log_lines(log)] or ["No log is cosigned yet."]
    record = {"vkey": witness.vkey, "logs": [log._asdict() for log in logs]}
    show(json, record, [witness.vkey, *lines])
    return int(any(log.conflict for log in logs))


def _log_lines(log: "WitnessedLog") -> Iterator[str]:
    yield f"{log.origin}  size {log.size}"
    if log.conflict:
        yield "  CONFLICT. The operator signed both of these (--json has their exact bytes):"
        for note in log.conflict:
            yield from (f"  | {line}" for line in note.splitlines())


app = typer.Typer(
    help="Run a witness, which catches a forked log.\n\n"
    "A log is forked if its operator shows one history to some readers and another to "
    "others. A witness cosigns a log only if it extends the last that it saw. A "
    "tenant or an auditor runs it, and the operator lists it with `engramgate store "
    "add-witness`.",
    no_args_is_help=True,
    rich_markup_mode=None,
)
for _command in (init, serve, status):
    app.command(_command.__name__, cls=Command)(guarded(_command))
