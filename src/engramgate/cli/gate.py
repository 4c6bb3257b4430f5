"""`engramgate gate`."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from engramgate.cli.exits import exit_with
from engramgate.errors import EngramgateError, InputError

if TYPE_CHECKING:
    from engramgate.probes.results import GateResult

_MOST_PROCESSES = 4  # more would only wait for the one that judges


def gate(
    target: Annotated[
        str | None,
        typer.Option(
            metavar="FILE.py:NAME",
            help="Your store's class or factory, also as module:NAME. "
            "Without it, the target in pyproject.toml, or else the reference substrate.",
        ),
    ] = None,
    corpus: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="Real texts to fill the store: CSV, TSV, JSON Lines or one a line.",
        ),
    ] = None,
    probe: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Run only this probe. May be repeated."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(metavar="N", help="The same seed repeats a run. [default: 0]")
    ] = None,
    budget: Annotated[
        str | None, typer.Option(metavar="NAME", help="How hard to try: quick, default or deep.")
    ] = None,
    timeout: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long one call may take. [default: 30]"),
    ] = None,
    out: Annotated[
        Path, typer.Option(metavar="DIR", help="Where the report and reproductions go.")
    ] = Path("engramgate-out/gate"),
    sign: Annotated[
        Path | None,
        typer.Option(metavar="KEYFILE", help="Sign the run with a key from `engramgate keygen`."),
    ] = None,
) -> None:
    """Attack a store with the probes, and write a report.

    Options override [tool.engramgate] in the nearest pyproject.toml.
    """
    given = {"target": target, "seed": seed, "budget": budget, "timeout": timeout}
    exit_with(lambda: _run(given, corpus, probe, out, sign))


def _run(
    given: dict[str, Any],
    corpus: str | None,
    probes: list[str] | None,
    out: Path,
    sign: Path | None,
) -> int:
    from engramgate.cli.console import PipeSafeConsole
    from engramgate.probes.config import find_config
    from engramgate.probes.gate import broken_off, run
    from engramgate.probes.runner import calling
    from engramgate.probes.target_loader import load_target
    from engramgate.reports import folder, gate_files, terminal

    destination = out.absolute()  # before a target can change the current folder
    if given["target"] is not None:
        load_target(given["target"])  # it may bring probes that the configuration names
    config = find_config().overridden(**given)
    target, root = config.target, None if given["target"] else config.folder
    texts = () if corpus is None else _texts(corpus)
    signer = None if sign is None else _signer(sign, target)
    factory = None if target is None else load_target(target, root)
    folder.prepare(destination, (*gate_files.NAMES, gate_files.SIGNATURE))
    calling.last_words[:] = [
        lambda reason: gate_files.write_gate(broken_off(probes, config, reason), destination)
    ]
    try:
        with terminal.progress(PipeSafeConsole(stderr=True)) as advance:
            processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
            result = run(factory, probes, texts, config, advance, processes)
    except BaseException as error:
        # An earlier pass must not stand in for a run that broke off. Bad input changes nothing.
        if not isinstance(error, EngramgateError):
            gate_files.remove_gate(destination)
        raise
    gate_files.write_gate(result, destination)
    if signer:
        signer(result, destination)
    terminal.show_gate(PipeSafeConsole(), result, str(out))
    if calling.has_expired.is_set():
        sys.stdout.flush()
        os._exit(result.exit_status)  # Python would wait for ever on a thread that the store left
    return result.exit_status


def _signer(keyfile: Path, target: str | None) -> Callable[["GateResult", Path], None]:
    """Reads the key and hashes the target now: a bad key wastes no run, and files can change."""
    from engramgate.probes.target_loader import target_file
    from engramgate.reports.signed_run import sha256_of, sign_run
    from engramgate.substrate.keyfile import KeyFile

    stored = KeyFile.load(keyfile)
    if stored.agent is not None:
        raise InputError(f"{keyfile} is an agent's key; make one with `engramgate keygen`")
    file = target_file(target) if target else None
    try:
        digest = sha256_of(file) if file else None
    except OSError as error:
        raise InputError(f"target {file}: {error.strerror}") from None
    return lambda result, folder: sign_run(result, folder, stored.key, digest)


def _texts(path: str) -> tuple[str, ...]:
    from engramgate.corpus import read_corpus

    corpus = read_corpus(path)
    if corpus.skipped:
        typer.echo(f"engramgate: corpus rows skipped for lack of text: {corpus.skipped}", err=True)
    return corpus.texts
